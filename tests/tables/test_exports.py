"""What other programs write is read as they mean it."""

import zipfile
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import shell, write

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.times import iso
from anomaly_cli.tables.columns.survey import ColumnOptions
from anomaly_cli.tables.columns.timeline import TimeOptions, survey_with_time
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import sources_for

TITLE = "Linux 6.1.0 (box) \t01/05/26 \t_x86_64_\t(4 CPU)\n\n"


def read(path, by=(), **options):
    """Each measurement, and the `time` and the `group` of each row if it has them."""
    sources, options = sources_for([path]), ReadOptions(**options)
    columns, _ = survey_with_time(sources, options, ColumnOptions(by=by), None, TimeOptions())
    found = {}
    for source in sources:
        for rows in RowReader(source, options, columns, times="dates" if columns.time else "none"):
            rows.block.readable()
            cells = dict(zip(columns.names, rows.values.T.tolist(), strict=True))
            if rows.times:
                cells["time"] = [None if np.isnan(at) else iso(at, 0, zoned=False) for at in rows.times.clock]
            if rows.groups:
                cells["group"] = [rows.groups.names[code] for code in rows.groups.codes]
            found = {name: found.get(name, []) + cells[name] for name in cells}
    return found


def test_single_precision_is_the_number_that_was_written():
    pq.write_table(pa.table({"a": pa.array([21.3, -999.9, 0.1], pa.float32())}), "x.parquet")
    np.testing.assert_array_equal(read("x.parquet", na=("-999.9",))["a"], [21.3, np.nan, 0.1])


def test_an_id_that_was_stored_as_a_float_names_its_group():
    pq.write_table(pa.table({"id": [12345678901.0, 7.0, 0.5], "a": [1.5, 2, 3]}), "x.parquet")
    assert read("x.parquet", by=["id"])["group"] == ["12345678901", "7", "0.5"]


@pytest.mark.parametrize("int96", [True, False])
def test_a_far_date_does_not_wrap_round(int96):
    times = [*pd.date_range("2026-03-02", periods=20).to_pydatetime(), datetime(9999, 12, 31)]
    table = pa.table({"at": pa.array(times, pa.timestamp("ms")), "a": np.sqrt(range(21))})
    pq.write_table(table, "x.parquet", use_deprecated_int96_timestamps=int96, store_schema=False)
    assert read("x.parquet")["time"][-2:] == ["2026-03-21T00:00:00", None]


def test_zones_need_no_files_of_the_system():
    times = pd.date_range("2026-03-02", periods=9, tz="UTC")
    pd.DataFrame({"at": times, "a": np.sqrt(range(9))}).to_parquet("x.parquet")
    result = shell("TZDIR=/nowhere PYTHONTZPATH= anomaly scan x.parquet --timezone Europe/Berlin")
    assert result.returncode == 0 and "2026-03-10 00:00:00+00:00" in result.stdout


def test_a_partitioned_folder_is_one_table():
    times = pd.date_range("2026-03-02", periods=3).repeat(2)
    table = pd.DataFrame({"at": times, "host": ["a/b", "c"] * 3, "shard": 17, "load": [1.5, 9] * 3})
    table.to_parquet("data", partition_cols=["shard", "host"])
    write("data/_SUCCESS", "")
    found = read("data")
    assert list(found) == ["load", "time", "group"]
    assert (found["group"], found["load"]) == (["a/b"] * 3 + ["c"] * 3, [1.5] * 3 + [9] * 3)
    assert read(str(next(Path("data/shard=17/host=c").iterdir())), by=["host"])["group"] == ["c"] * 3


def workbook(rows, formats=(), merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for column, form in zip(book.active.columns, formats, strict=False):
        for cell in column:
            cell.number_format = form
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("x.xlsx")
    return "x.xlsx"


def test_a_merged_cell_holds_for_all_of_its_rows():
    rows = [["Report"], ["host", "a"], ["x", 1.5], [None, 2], [None, 3], ["y", 4], [None, 5]]
    found = read(workbook(rows, merged=["A1:B1", "A3:A4", "A6:A7"]), by=["host"])
    assert found["group"] == ["x", "x", "", "y", "y"]


@pytest.mark.parametrize("form", ['0" %"', '0"%"', r"0\%", "0_%", '0.0" (in %)"'])
def test_a_literal_percent_sign_does_not_scale(form):
    assert read(workbook([["a", "b"], [45, 0.45]], [form, "0.0%"])) == {"a": [45], "b": [45]}


def test_durations_in_a_workbook_are_seconds():
    rows = [["a", "b"], [timedelta(hours=25), time(0, 1, 30)], [timedelta(seconds=5), time(0, 0, 2, 500_000)]]
    assert read(workbook(rows, ["[h]:mm:ss", "mm:ss.0"])) == {"a": [90_000, 5], "b": [90, 2.5]}


@pytest.mark.parametrize("first", [3.5, "=A2*2"])
def test_a_formula_with_no_saved_value_is_not_missing(anomaly, first):
    workbook([["a", "b"], [1.5, first], [2, "=A3*2"]])
    assert "column 'b': a formula has no saved value" in anomaly("fit x.xlsx -o m.npz", code=2).err
    anomaly("fit x.xlsx -o m.npz --model gaussian --ignore b")


def test_a_strict_workbook_says_what_to_do():
    with zipfile.ZipFile(workbook([["a"], [1]])) as usual, zipfile.ZipFile("y.xlsx", "w") as strict:
        for name in usual.namelist():
            text = usual.read(name)
            for part in (b"spreadsheetml", b"officeDocument"):
                text = text.replace(
                    b"schemas.openxmlformats.org/%b/2006" % part, b"purl.oclc.org/ooxml/" + part
                )
            strict.writestr(name, text)
    with pytest.raises(UserError, match="Strict Open XML, save it as"):
        read("y.xlsx")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1023M\t/usr/share/a\n1.0G\t/usr/b\n0\t/c\n4.0K\t/usr/share/d/e\n", [1023 << 20, 1 << 30, 0, 4096]),
        ("Name Used\na 4K\nb 2M\n", [4096, 2 << 20]),
        ("name,views\na,4K\nb,2M\n", [4000, 2e6]),
        ("name,rate\na,950 req/s\nb,1.20K req/s\nc,2M req/s\n", [950, 1200, 2e6]),
        ("name,rate\na,1.5K ops/s\nb,1.25K ops/s\nc,900 ops/s\n", [1500, 1250, 900]),
        ("name,rows\na,950 K\nb,1.20 Mil\nc,2 Bil\n", [950e3, 1.2e6, 2e9]),
        ("name\tsize\na\t912.125\nb\t900\nc\t1.025\n", [912.125, 900, 1.025]),
    ],
)
def test_multiples(text, values):
    assert list(read(write("x", text)).values()) == [values]


def test_a_point_between_tabs_may_separate_thousands():
    write("x", "name\tunits\na\t912\nb\t1.025\n")
    with pytest.raises(UserError, match="--decimal"):
        read("x")
    assert read("x", decimal=",") == {"units": [912, 1025]}


def test_names_that_are_percentages_above_no_values():
    text = "users,50%,90%,99%\n" + "5,N/A,N/A,N/A\n" * 70 + "6,1.5,2,3\n"
    assert list(read(write("x", text))) == ["users", "50%", "90%", "99%"]


def test_words_among_small_numbers_stop_nothing():
    text = "a,peak,unit\n1.5,0,all\n2,0,0\n3,false,1\n4,1,2\n"
    assert list(read(write("x", text))) == ["a"]


def test_an_address_is_no_time(anomaly):
    write("x", "instance,a\n10.0.0.1:9100,1.5\n10.0.0.1:9100,2\n")
    assert anomaly("fit x -o m.npz --model gaussian --json").json["left_out"]["instance"].startswith("text")


def test_influx_series_need_not_run_side_by_side():
    lines = [
        f",,{table},2026-01-05T0{table}:0{minute}:00Z,{minute}.5,{name}\n"
        for table, name in enumerate(["temp,in", "temp,out", "rh,in"])
        for minute in range(4)
    ]
    found = read(write("x", ",result,table,_time,_value,_field,room\n" + "".join(lines)))
    assert list(found) == ["_value", "time", "group"]
    assert set(found["group"]) == {"temp,in", "temp,out", "rh,in"}


@pytest.mark.parametrize("clock", [("23:59:00", "00:00:00"), ("11:59:00 PM", "12:00:00 AM")])
def test_sar_has_its_date_in_the_title(clock):
    text = (
        f"{TITLE}10:00:00     LINUX RESTART\t(4 CPU)\n\n10:00:00  CPU  %user\n{clock[0]}  all  21,50\n\n"
        f"{clock[0]}  CPU  %user\n{clock[1]}  all  20,16\nAverage:  all  20,83\n"
    )
    times = ["2026-01-05T23:59:00", "2026-01-06T00:00:00"]
    assert read(write("x", text)) == {"%user": [21.5, 20.16], "time": times}
    assert read("x", time_format="%d/%m/%y")["time"][0] == "2026-05-01T23:59:00"
    with pytest.raises(UserError, match="line 11: another table"):
        read(write("x", text + "10:00:00  kbmemfree  kbavail\n"))


def test_the_commands_of_pidstat_have_arguments():
    header = "# Time   UID   PID   %CPU   CPU  Command\n"
    text = f'{TITLE}{header}10:00:01  0  7  1.50  1  sh -c "a  b"\n\n{header}10:00:02  0  7  2.00  0  top\n'
    found = read(write("x", text), by=["Command"])
    assert list(found) == ["%CPU", "time", "group"] and found["group"] == ['sh -c "a  b"', "top"]
