"""Published answers and real exports. These skip unless the data sets are there."""

import json

import numpy as np
import pytest
from support import every_model, write


@pytest.mark.parametrize(
    ("name", "epsilon", "f1", "flagged"), [(1, 8.990853e-05, 0.875, 6), (2, 1.377229e-18, 0.615385, 117)]
)
def test_the_courses_answers(anomaly, public, name, epsilon, f1, flagged):
    train, valid = (public / f"course/ex8data{name}_{part}.csv" for part in ("train", "val"))
    anomaly(f"fit {train} -o m.npz --model gaussian --epsilon {epsilon}")
    assert anomaly(f"evaluate m.npz {valid} --label label --json").json["f1"] == pytest.approx(f1, abs=1e-6)
    assert anomaly(f"score m.npz {train}").flags.sum() == flagged
    assert anomaly(f"tune m.npz {valid} --label label --json").json["f1"] == {1: 0.875, 2: 0.75}[name]


def test_metal_etch(anomaly, public):
    train, test = (public / f"svdd/Metal_etch_2DPCA_{part}Data.csv" for part in ("training", "test"))
    anomaly(f"fit {train} -o m.npz --no-header --nu 0.01 --gamma 0.025 --no-scale")
    assert len(anomaly(f"score m.npz {test} --no-header --only-anomalies").out.splitlines()) == 17


@pytest.mark.parametrize(("kind", "most"), [("svdd", 0.07), ("multivariate", 0.03)])
def test_false_alarms_on_tennessee_eastman(anomaly, public, kind, most):
    anomaly(f"fit {public}/tennessee-eastman/d00_rows.dat -o m.npz --no-header --model {kind}")
    rows = anomaly(f"score m.npz {public}/tennessee-eastman/d00_te.dat --no-header --format jsonl").jsonl
    assert np.mean([row["is_anomaly"] for row in rows]) <= most


def test_hbk_in_any_order(anomaly, public, random):
    header, *lines = (public / "files/hbk.csv").read_text().splitlines(keepends=True)
    for order in (lines, random.permutation(lines), lines[::-1]):
        rows = anomaly("scan --only-anomalies", write("x.csv", header + "".join(order))).rows()
        assert sorted(int(row[""]) for row in rows) == list(range(1, 15))


@every_model
def test_skab(anomaly, public, kind):
    write("train.csv", "".join((public / "skab/0.csv").read_text().splitlines(keepends=True)[:401]))
    assert len(anomaly(f"fit train.csv -o m.npz --model {kind} --json").json["columns"]) == 8
    assert anomaly(f"evaluate m.npz {public}/skab/0.csv --label anomaly --json").json["roc_auc"] > 0.6


@pytest.mark.parametrize(
    ("name", "options", "rows", "columns"),
    [
        ("AirQualityUCI_semicolon.csv", "--na -200", 9326, 13),
        ("Friday-DDos_first300.csv", "", 299, 78),  # the two ports are codes
        ("airquality.csv", "", 153, 4),
        ("ec2_cpu_utilization_825cc2.csv", "", 4032, 1),
        ("kddcup.data_10_percent.gz", "--no-header", 494_021, 38),
    ],
)
def test_real_exports(anomaly, public, name, options, rows, columns):
    found = anomaly(f"fit {public}/files/{name} -o m.npz --model multivariate --json {options}").json
    assert (found["rows"], len(found["columns"])) == (rows, columns)


def test_several_tables_in_one_file_are_refused(anomaly, public):
    error = anomaly(f"fit {public}/files/expected.sadf-d-qu -o m.npz", code=2).err
    assert "line 6" in error and "another table" in error


def test_csv_spectrum(anomaly, public):
    for path in sorted((public / "csv-spectrum/csvs").iterdir()):
        expected = json.loads((public / f"csv-spectrum/json/{path.stem}.json").read_text())
        column = next(name for name in expected[0] if all(row[name].isdigit() for row in expected))
        anomaly("fit -o m.npz --model gaussian", write("train.csv", f"{column}\n1\n3\n"))
        assert [
            {name: row[name] for name in expected[0]} for row in anomaly("score m.npz", path).rows()
        ] == expected
