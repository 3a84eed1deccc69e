"""`fit --update`, and what a refit keeps."""

import pandas as pd
import pytest
from support import ROOT
from worlds import save, world

TRAIN, VALIDATION = (ROOT / "sample_data" / name for name in ("train.csv", "validation.csv"))
TUNED = ["threshold", "threshold_origin", "sensitivity", "group_thresholds", "group_sensitivities"]


def test_it_keeps_the_options_and_what_was_tuned(anomaly):
    anomaly("fit -o m.npz --update --only-high errors --timezone Europe/Berlin", TRAIN)
    anomaly("tune m.npz --label label", VALIDATION)
    before = anomaly("inspect m.npz --json").json
    after = anomaly("fit -o m.npz --update --json --last 7d", TRAIN).json
    assert before["threshold_origin"] == "tuned" and after["rows"] < before["rows"]
    assert all(after[key] == before[key] for key in [*TUNED, "only_high", "columns"])
    assert anomaly("fit -o m.npz --update --json --only-high latency_ms", TRAIN).json["rows"] == after["rows"]
    assert anomaly("inspect m.npz --json").json["only_high"] == ["latency_ms"]


def test_a_plain_refit_says_what_it_loses_even_when_quiet(anomaly):
    anomaly("fit -o m.npz", TRAIN)
    anomaly("tune m.npz --label label", VALIDATION)
    assert "--update" in anomaly("fit -q -o m.npz", TRAIN).err


@pytest.mark.parametrize("name", ["series-tuned", "tuned", "groups"])
def test_a_released_model_can_be_updated(anomaly, name):
    old = ROOT / f"tests/models/format-2-{name}.npz"
    with open("m.npz", "wb") as file:
        file.write(old.read_bytes())
    before = anomaly("inspect m.npz --json").json
    after = anomaly("fit -o m.npz --update --json", old.with_suffix(".csv")).json
    assert all(after[key] == before[key] for key in ["columns", "by", "threshold_origin", "sensitivity"])


def test_last_is_not_anchored_on_a_misdated_row(anomaly):
    table = world(0, days=10).reset_index(drop=True)
    table.loc[500, "time"] += pd.Timedelta(days=35)
    assert anomaly("fit --last 7d -o m.npz --json", save(table, "x.csv")).json["rows"] == 2 * 7 * 288
