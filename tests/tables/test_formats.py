"""The same table gives the same scores in every format."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import shell, write

from anomaly_cli.tables import source
from anomaly_cli.tables.formats import excel
from anomaly_cli.tables.formats.jsonl import JsonBlock, Keys

SAVERS = {
    "jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True, date_format="iso"),
    "parquet": lambda frame, name: frame.to_parquet(name, row_group_size=170),
    "xlsx": lambda frame, name: frame.to_excel(name, index=False),
}


@pytest.fixture
def fleet(random):
    hours = np.arange(600) // 2
    frame = pd.DataFrame(
        {
            "when": pd.Timestamp("2026-03-02") + pd.to_timedelta(hours, "h"),
            "host": pd.Categorical(["web", "db"] * 300),
            "cpu": (50 + 20 * np.sin(hours * np.pi / 12) + random.normal(size=600)).round(2),
            "took": [f"{value} ms" for value in random.integers(200, 260, 600)],
            "queue": np.where(hours % 9 == 4, np.nan, random.integers(0, 30, 600)),
            "label": (hours == 200) * 1,
        }
    )
    frame.loc[400, "took"] = "2.1 s"
    frame.to_csv("x.csv", index=False)
    return frame


@pytest.mark.parametrize("ending", SAVERS)
def test_every_command_gives_what_it_gives_for_csv(anomaly, fleet, ending, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 8000)
    SAVERS[ending](fleet, f"x.{ending}")
    found = anomaly(f"fit x.{ending} -o m.npz --json").json
    assert (found["time"], found["by"], found["columns"]) == ("when", "host", ["cpu", "took", "queue"])
    assert found == anomaly("fit x.csv -o m.npz --json").json
    for line in (
        "score m.npz {} --format scores",
        "scan {} --format scores",
        "evaluate m.npz {} --label label --json",
    ):
        assert anomaly(line.format(f"x.{ending}")).out == anomaly(line.format("x.csv")).out
    piped = shell(f"cat x.{ending} | anomaly scan --format scores")
    assert piped.stdout == anomaly("scan x.csv --format scores").out


@pytest.mark.usefixtures("model")
def test_json_lines_come_back_as_typed_and_can_be_scored_again(anomaly):
    lines = ['{"a": 10.0, "b": 20, "tags": [1, {"c": "é"}]}', "", '{"b":"99", "new": {}}\r', "{}", "oops"]
    result = anomaly("score m.npz --explain", write("x.jsonl", "\n".join(lines)), code=2)
    assert result.out.startswith(lines[0][:-1] + ',"anomaly_score":')
    assert [row["is_anomaly"] for row in result.jsonl] == [0, 1, None, None]
    assert result.jsonl[3]["line"] == "oops" and "line 5: not a JSON object" in result.err
    assert anomaly("score m.npz --explain", write("again", result.out)).out == result.out


def test_nested_keys_are_columns_and_absent_ones_missing(anomaly):
    rows = [
        {"took": {"db": 1}},
        {"took": None, "n": 4},
        {"took.db": 3, "n": "-"},
        {"took": {"db": 5}, "n": 6.0},
    ]
    write("x.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    found = anomaly("fit x.jsonl -o m.npz --model gaussian --json").json
    assert (found["columns"], found["mean"]) == (["took.db", "n"], [3, 5])
    assert anomaly("score m.npz", write("y.jsonl", '{"n": 5}\n')).jsonl[0]["is_anomaly"] == 0
    assert "no columns 'took.db', 'n'" in anomaly("score m.npz", write("y.jsonl", '{"m": 5}\n'), code=2).err


@pytest.mark.parametrize("odd", ['"n/a"', '"12.5"', "12", "null", "[1]", '{"c": 1}', "true", "1.e"])
@pytest.mark.usefixtures("model")
def test_only_odd_lines_are_read_one_by_one_and_with_the_same_result(anomaly, random, monkeypatch, odd):
    lines = [json.dumps({"a": a, "b": b, "id": 7}) for a, b in random.normal([10, 20], 1, (60, 2)).tolist()]
    lines[5], lines[20], lines[40] = f'{{"a": {odd}, "b": 20.5, "id": "x"}}', lines[20][:9], "starting up"
    write("x.jsonl", "\n".join([*lines, ""]))
    slowly, objects = [], JsonBlock._objects
    monkeypatch.setattr(JsonBlock, "_objects", lambda *task: slowly.append(task[1].sum()) or objects(*task))
    sifted = anomaly("score m.npz x.jsonl --format csv", code=2)
    # No pattern finds every broken line, and Arrow has no type for a key with both objects and values.
    assert max(slowly) == (60 if odd in ("1.e", '{"c": 1}') else 3)
    assert "line 21: not a JSON object" in sifted.err
    monkeypatch.setattr(Keys, "odd_line", lambda *_: "")
    assert anomaly("score m.npz x.jsonl --format csv", code=2) == sifted and max(slowly) == 60


def test_keys_that_start_late_are_used_or_named(anomaly):
    write("x.jsonl", '{"a": 1}\n{"a": 3}\n' * 9000 + '{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n')
    assert anomaly("fit x.jsonl -o m.npz --model gaussian --json").json["mean"] == [2, 3]
    write("y.jsonl", '{"a": 1}\n' * 1100 + '{"a": 1, "note": "x"}\n' + '{"a": 1}\n' * 90_000)
    assert "keys that its first lines lack: 'note'" in anomaly("score m.npz y.jsonl -o out.csv", code=2).err


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[{"a": 1}]', "jq -c '.[]'"),
        ('{\n "a": 1\n}', "jq -c ."),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "limit of 32 levels"),
        ('{"a":1,"b":2}\n{"a":1,"b":2}{"a":1,"b":2}\n', "line 2: not a JSON object"),
        ('{"a":1,"b":2}\n{"a":true,"b":2}\n', "line 2, column 'a': 'true' is not a number"),
        (b"PAR1\x15 cut short", "as Parquet"),
        (b"PK\x03\x04 cut short", "as a workbook"),
        (b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_names_the_cause(anomaly, text, words):
    assert words in anomaly("score m.npz", write("x", text), code=2).err


@pytest.mark.usefixtures("model")
def test_parquet_of_any_type_comes_back_as_csv(anomaly):
    columns = {
        "a": pa.array([10, None]).cast(pa.decimal128(21, 1)),
        "b": pa.array([20_000, 21_500], pa.duration("ms")),
        "at": pa.array([0, 1500], pa.timestamp("ms", "Europe/Paris")),
        "in": [{"list": [1, 2]}, None],
        "raw": [b"\xff", None],
    }
    pq.write_table(pa.table(columns), "x.parquet")
    assert [list(row.values())[:5] for row in anomaly("score m.npz x.parquet").rows()] == [
        ["10.0", "20", "1970-01-01 01:00:00+01:00", "[1, 2]", "\\xff"],
        ["", "21.5", "1970-01-01 01:00:01.500+01:00", "", ""],
    ]


def test_sheets_titles_totals_and_percentages(anomaly, monkeypatch):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Report"], [], ["day", "share"], ["Mon", 0.07], ["Tue", 0.29], ["Total", 0.36]):
        sheet.append(row)
    for cell in sheet["B"]:
        cell.number_format = "0%"
    book.save("x.xlsx")
    assert "sheet 'Data', line 6: a row of totals" in anomaly("scan x.xlsx", code=2).err
    assert anomaly("fit x.xlsx -o m.npz --sheet 2 --skip-bad-rows --model gaussian --json").json["mean"] == [
        18
    ]
    assert "It has 'Sheet', 'Data'" in anomaly("scan x.xlsx --sheet Dat", code=2).err
    assert "sheet 'Sheet'" in anomaly("scan x.xlsx --sheet SHEET", code=2).err
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 1 << 20)
    with zipfile.ZipFile("x.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bytes(2 << 20))
    assert "limit of 1 MB" in anomaly("scan x.xlsx", code=2).err
