"""Many small files are parsed together, and give what they would one by one."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleets import eventful, fleet, text
from support import write, write_csv

from anomaly_cli.tables import bundles, source
from anomaly_cli.tables.rows import RowReader

ODD = {
    3: "b,a\n20.5,10.5\n",
    9: "a;b\n10,5;20,25\n",
    10: "a,b\n",
    15: "a,b\r\n10.5,20.5,\r\n\r\n9.5,19",
    16: "a,b\n10,20\n",
    21: "a,b\n10.5,20.5\n70.5,20.5\n",
    30: '{"a": 10.5, "b": 21}\n',
}


@pytest.fixture
def files(random):
    texts = [
        "a,b\n" + "".join(f"{a:.3f},{b:.3f}\n" for a, b in random.normal([10, 20], 1, (9, 2)))
        for _ in range(40)
    ]
    names = [write(f"{at}.csv", ODD.get(at, own)) for at, own in enumerate(texts)]
    return [*names, write("40.csv.gz", gzip.compress(texts[0].encode()))]


@pytest.fixture
def both(anomaly, monkeypatch):
    """What a command prints and writes, once it is known to be the same without bundles."""

    def run(line, files, code=0):
        results = []
        for fewest in (len(files) + 1, bundles.FEWEST_FILES):
            monkeypatch.setattr(bundles, "FEWEST_FILES", fewest)
            result = anomaly(line, *files, code=code)
            results.append((result, {path.name: path.read_text() for path in Path().glob("out/*")}))
            for path in Path().glob("out/*"):
                path.unlink()
        assert results[0] == results[1]
        return results[1]

    return run


def test_bundles_keep_the_order_and_leave_large_files_alone(files, monkeypatch):
    monkeypatch.setattr(bundles, "BUNDLE_BYTES", 1000)
    names = [write("empty.csv", ""), *files[:20], write("large.csv", "1\n" * 600), "absent.csv", *files[20:]]
    found = [[each.name for each in bundle] for bundle in bundles.bundled(source.sources_for(names))]
    assert [name for bundle in found for name in bundle] == names
    assert ["large.csv"] in found and ["absent.csv"] in found and len(found) < 12


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("options", ["", "--top 3 --explain", "--only-anomalies", "--format jsonl"])
@pytest.mark.parametrize("where", ["", "--output-dir out"])
def test_scores(both, files, options, where):
    result, written = both(f"score m.npz {options} {where}", files)
    assert "70.5" in (result.out or "".join(written.values()))
    assert len(written) == (len(files) if where else 0)


@pytest.mark.usefixtures("model")
def test_a_fault_is_named_in_its_own_file_and_spares_the_others(both, files):
    write("12.csv", "a,b\n10.5,20.5\nx,20.5\n")
    assert "12.csv, line 3" in both("score m.npz", files, 2)[0].err
    assert "12.csv, line 3" in both("fit -o n.npz", files, 2)[0].err
    write("14.csv", "")
    result, written = both("score m.npz --output-dir out", files, 2)
    assert "14.csv is empty" in result.err and len(written) == len(files) - 1


@pytest.mark.usefixtures("model")
def test_a_report_names_each_rows_own_file(anomaly, files):
    anomaly("score m.npz --report r.html", *files)
    assert "21.csv, line 3" in Path("r.html").read_text()


def test_many_indicators_shorten_a_bundles_blocks_too(anomaly, both, random, monkeypatch):
    files = [
        write_csv(f"{at}.csv", random.normal(size=(10, 2)), status=random.integers(0, 20, 10))
        for at in range(40)
    ]
    anomaly("fit -o m.npz --categorical status --model gaussian", *files)
    sizes, read = [], RowReader.read
    monkeypatch.setattr("anomaly_cli.tables.rows.BLOCK_INDICATORS", 1000)
    monkeypatch.setattr(RowReader, "read", lambda *task: sizes.append(len(task[1])) or read(*task))
    both("score m.npz --explain", files)
    assert 10 < max(sizes) <= 1000 / 20


def test_a_fit_counts_every_row(anomaly, files):
    plain = [name for at, name in enumerate(files) if at not in (9, 15, 30)]
    rows = pd.concat(map(pd.read_csv, plain)).astype(float)
    found = anomaly("fit -o m.npz --model multivariate --json", *plain).json
    assert found["rows"] == len(rows)
    assert found["covariance"] == pytest.approx(np.cov(rows.T, bias=True))


@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "[%d-%m-%Y %H:%M]"])
def test_files_in_the_order_of_time_are_one_series(anomaly, both, form):
    def saved(name, rows, files):
        rows = rows.assign(at=pd.to_datetime(rows["at"]).dt.strftime(form))
        parts = np.array_split(np.arange(len(rows)), files)
        return [write(f"{name}{number}.csv", text(rows.iloc[at])) for number, at in enumerate(parts)]

    found = anomaly("fit -o m.npz --json", *saved("train", fleet(1000, 2000), 40)).json
    assert (found["by"], found["first_time"]) == ("host", "2026-03-08T22:40:00")
    whole = anomaly("score m.npz --explain", *saved("whole", fleet(2000, 2400), 1)).out
    assert both("score m.npz --explain", saved("part", fleet(2000, 2400), 40))[0].out == whole


def test_each_file_of_a_series_keeps_its_own_order(anomaly, both):
    anomaly("fit -o m.npz", write("train.csv", text(fleet(0, 1000))))
    rows = eventful()
    parts = [rows.iloc[at] for at in np.array_split(np.arange(len(rows)), 40)]
    files = [write(f"{at}.csv", text(part[:: -1 if at % 3 else 1])) for at, part in enumerate(parts)]
    whole = anomaly("score m.npz", write("x.csv", text(rows))).scores
    np.testing.assert_array_equal(np.sort(both("score m.npz", files)[0].scores), np.sort(whole))
