"""`--expected`: each value's expectation and band."""

from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from worlds import fitted, world

READERS = {
    "csv": pd.read_csv,
    "jsonl": lambda name: pd.read_json(name, lines=True),
    "parquet": pd.read_parquet,
    "xlsx": pd.read_excel,
}


@pytest.mark.parametrize("ending", READERS)
def test_the_band_holds_99_in_100_normal_cells(anomaly, ending):
    fitted(anomaly, world(0, days=17))
    anomaly(f"score m.npz new.csv --expected -o out.{ending}")
    rows = READERS[ending](f"out.{ending}")
    added = [f"{name}_{part}" for name in ("cpu", "rps", "ms") for part in ("expected", "low", "high")]
    assert list(rows)[5:] == [*added, "anomaly_score", "is_anomaly"]
    for name in ("cpu", "rps", "ms"):
        assert 0.98 < rows[name].between(rows[f"{name}_low"], rows[f"{name}_high"]).mean() < 0.999
        assert (rows[name] - rows[f"{name}_expected"]).std() < 1.15


def test_dates_are_dates_in_a_workbook(anomaly):
    fitted(anomaly, world(0, days=15, step="1h"))
    anomaly("scan new.csv --expected -o out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == datetime(2026, 3, 16)


def test_a_model_without_time_gives_no_band(anomaly, model):
    rows = anomaly("score m.npz train.csv --expected").rows()
    assert list(rows[0]) == ["a", "b", "a_expected", "b_expected", "anomaly_score", "is_anomaly"]
    assert np.mean([float(row["b_expected"]) for row in rows]) == pytest.approx(20, abs=0.2)
