"""`-o` writes what its ending says."""

import os

import openpyxl
import pandas as pd
import pytest
from support import write

from anomaly_cli.output import files

pytestmark = pytest.mark.usefixtures("model")
TABLE = "=note,a,b\n=1+1,10.5,20\n007,30,\n#N/A\x01,10,Infinity\n"


@pytest.mark.parametrize(
    "ending", ["tsv", "jsonl", "parquet", "xlsx", "csv.gz", "csv.bz2", "jsonl.xz", "zst"]
)
def test_what_is_written_reads_back(anomaly, ending):
    expected = anomaly("score m.npz --format scores", write("x.csv", TABLE)).out
    anomaly(f"score m.npz x.csv --explain -o out.{ending}")
    assert anomaly(f"score m.npz out.{ending} --format scores").out == expected
    assert list(anomaly(f"score m.npz out.{ending} --format jsonl").jsonl[0])[2:] == [
        "b",
        "anomaly_score",
        "is_anomaly",
    ]


def test_others_can_read_it(anomaly):
    write("x.csv", TABLE)
    for name, read in (
        ("o.parquet", pd.read_parquet),
        ("o.tsv.gz", pd.read_table),
        ("o.xlsx", pd.read_excel),
    ):
        anomaly(f"score m.npz x.csv --top 2 -o {name}")
        assert read(name)[["a", "is_anomaly"]].to_numpy().tolist() == [[10, 1], [30, 1]]


def test_parquet_keeps_its_types_even_with_no_rows(anomaly):
    frame = pd.DataFrame({"at": pd.to_datetime(["2026-03-02"], utc=True), "a": [10], "b": [20.0]})
    frame.to_parquet("x.parquet")
    anomaly("score m.npz x.parquet -o out.parquet --only-anomalies")
    assert pd.read_parquet("out.parquet").dtypes.tolist() == [*frame.dtypes, "float64", "int8"]


def test_text_stays_text_in_a_workbook(anomaly, monkeypatch):
    anomaly("score m.npz -o out.xlsx", write("x.csv", TABLE))
    cells = openpyxl.load_workbook("out.xlsx").active["A"]
    assert [cell.value for cell in cells] == ["=note", "=1+1", "007", "#N/A\\u0001"]
    assert {cell.data_type for cell in cells} == {"s"}
    monkeypatch.setattr(files, "MAX_ROWS", 3)
    assert "holds 2 rows" in anomaly("score m.npz x.csv -o more.xlsx", code=2).err


@pytest.mark.parametrize(
    "options", ["x.xls", "x.json", "x.zip", "x.parquet.gz", "x.csv --format jsonl", "x.xlsx --format csv"]
)
def test_an_ending_is_never_belied(anomaly, options):
    assert "ending" in anomaly(f"score m.npz train.csv -o {options}", code=2).err
    assert sorted(os.listdir()) == ["m.npz", "train.csv"]


def test_output_dir_names_results_by_their_format(anomaly):
    pd.read_csv("train.csv").to_parquet("x.parquet")
    anomaly("score m.npz x.parquet --output-dir out", write("y.ndjson", '{"a": 1}\n'))
    assert sorted(os.listdir("out")) == ["x.csv", "y.ndjson"]


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_users_own_labels_are_kept(anomaly, form):
    write("x.csv", "a,b,is_anomaly\n10,20,yes\n")
    first = anomaly(f"score m.npz x.csv --format {form}")
    (row,) = first.rows() if form == "csv" else first.jsonl
    assert (row["is_anomaly"], int(row["is_anomaly#2"])) == ("yes", 0)
    assert anomaly("score m.npz", write("scored", first.out)).out == first.out


def test_reasons_have_the_unit(anomaly):
    anomaly("fit -o m.npz --model gaussian", write("train.csv", "took\n190ms\n210ms\n"))
    (row,) = anomaly("score m.npz --explain", write("x.csv", "took\n2.1s\n")).rows()
    assert row["anomaly_reason"] == "high took=2100 ms (expected 200 ms)"
