"""Numbers as they are displayed."""

import numpy as np
import pyarrow as pa
import pytest
from support import write

from anomaly_cli.tables.cells.numbers import common_unit, parse, read_numbers

WRITTEN = [
    ("$87,606.05", ".", "$", 87606.05),
    ("($325.89)", ".", "$", -325.89),
    ("$ (325.89)", ".", "$", -325.89),
    ("-$5", ".", "$", -5),
    ("$-5", ".", "$", -5),
    ("$1.5M", ".", "$", 1.5e6),
    ("1.234,50 €", ",", "€", 1234.5),
    ("1\u202f234,5\u00a0€", ",", "€", 1234.5),
    ("2 k€", ",", "€", 2000),
    ("CHF 1'250.50", ".", "CHF", 1250.5),
    ("12.5 USD", ".", "USD", 12.5),
    ("₹1,23,456", ".", "₹", 123456),
    ("Rs.50", ".", "Rs.", 50),
    ("120-", ".", "", -120),
    ("−.5e1", ".", "", -5),
    ("-Infinity", ".", "", -np.inf),
    ("14.65%", ".", "%", 14.65),
    ("(3 %)", ".", "%", -3),
    ("7.5GiB", ".", "MiB", 7680),
    ("512Mi", ".", "GiB", 0.5),
    ("2 kB", ".", "B", 2000),
    ("900 kB/s", ".", "MB/s", 0.9),
    ("2 Gbps", ".", "Mbit/s", 2000),
    ("2.1 s", ".", "ms", 2100),
    ("250µs", ".", "ms", 0.25),
    ("1h2m3.5s", ".", "s", 3723.5),
    ("2 min 30 s", ".", "s", 150),
    ("3 days", ".", "hours", 72),
    ("1.5 km", ".", "m", 1500),
    ("1.2K", ".", "", 1200),
    ("0B", ".", "", 0),
    ("21.5 °C", ".", "°C", 21.5),
    ("35 µg/m3", ".", "µg/m³", 35),
    ("1 item", ".", "items", 1),
    ("12", ".", "ms", 12),
]
UNREADABLE = [
    *(("12ms", ""), ("12 MB", "ms"), ("€5", "$"), ("70 °F", "°C"), ("5 MB/s", "MB"), ("5 m3", "m²")),
    *(("(5", ""), ("--5", ""), ("1,5", ""), ("0,123", ""), ("1.2.3", ""), ("10:30", ""), ("<0.1", "")),
    *(("3rd", "rd"), ("5 Jan", "Jan"), ("2m3kg", "m"), ("1" * 100_000 + "x", "x"), ("", "")),
]


@pytest.mark.parametrize(("cell", "decimal", "unit", "value"), WRITTEN)
def test_a_cell_is_brought_to_its_columns_unit(cell, decimal, unit, value):
    values, unreadable = read_numbers(pa.array(["x", "7", cell, "", "0"])[1:], decimal, unit)
    np.testing.assert_allclose(values, [7, value, np.nan, 0], rtol=1e-15)
    assert unreadable.tolist() == [False, False, True, False]
    assert parse(cell).value(decimal, unit) == pytest.approx(value)


@pytest.mark.parametrize(("cell", "unit"), UNREADABLE, ids=range(len(UNREADABLE)))
def test_what_cannot_be_converted_is_never_a_bare_number(cell, unit):
    values, unreadable = read_numbers(pa.array([cell]), ".", unit)
    assert np.isnan(values[0]) and unreadable[0]


@pytest.mark.parametrize(
    ("cells", "unit"),
    [
        ("5ms 6ms 2s", "ms"),
        ("0 0 0 4MB", "MB"),
        ("5 6 7ms", ""),
        ("$5 6 7", "$"),
        ("4.0K 8.0K 2M", ""),
        ("$2K $3K", "$"),
    ],
)
def test_a_columns_unit(cells, unit):
    assert common_unit(map(parse, cells.split())) == unit


def test_the_model_remembers_the_unit(anomaly):
    rows = "".join(f"{200 + row % 7} ms,{row % 5}\n" for row in range(50))
    anomaly("fit -o m.npz --model gaussian", write("train.csv", "took,n\n" + rows))
    result = anomaly("score m.npz --explain", write("x.csv", "took,n\n0.203s,2\n2.1 s,2\n3 MB,2\n"), code=2)
    assert [row["is_anomaly"] for row in result.rows()] == ["0", "1", ""]
    assert "line 4, column 'took': '3 MB' is not a number in ms" in result.err


@pytest.mark.parametrize("word", ["-", "—", "?", "None", "+nan", "-nan(ind)", "#DIV/0!", " no data "])
def test_words_for_no_value(anomaly, word):
    write("x.csv", f"a,b\n1,5\n{word},6\n{word},7\n{word},8\n3,9\n")
    assert anomaly("fit x.csv -o m.npz --model gaussian --json").json["mean"] == [2, 7]


def test_any_other_word_names_na_and_never_advises_dropping_the_row(anomaly):
    error = anomaly("scan", write("x.csv", "a\n1\n2\ntimeout\n3\n"), code=2).err
    assert "--na 'timeout'" in error and "--skip-bad-rows" not in error


def test_none_is_still_a_category(anomaly):
    write("x.csv", "a,kind\n1,disk\n2,disk\n3,net\n")
    anomaly("fit x.csv -o m.npz --model gaussian --categorical kind")
    assert anomaly("score m.npz", write("y.csv", "a,kind\n2,none\n")).flags.all()


@pytest.mark.parametrize("delimiter", [";", "\t", ","])
def test_a_comma_among_hundreds_separates_thousands(anomaly, delimiter):
    write("x.csv", 'shop;units\na;861\nb;"1,025"\nc;994\n'.replace(";", delimiter))
    assert anomaly("fit x.csv -o m.npz --model gaussian --json").json["mean"] == [960]


def test_a_later_file_with_only_thousands_is_read_as_training_was(anomaly):
    anomaly("fit -o m.npz --model gaussian", write("x.csv", "shop;units\na;861\nb;1,025\nc;994\n"))
    assert (
        anomaly("score m.npz --format jsonl", write("y.csv", "shop;units\na;1,010\n")).jsonl[0]["units"]
        == 1010
    )


def test_dollars_have_commas_for_thousands_and_a_dash_for_nothing(anomaly):
    write("x.csv", 'item,cost\na,"$1,200"\nb, $ -  \nc,"$2,400"\n')
    assert anomaly("fit x.csv -o m.npz --model gaussian --json").json["mean"] == [1200]


@pytest.mark.parametrize("tail", ["x", ",x", ".x", " 1", "e"])
def test_a_long_cell_is_text(anomaly, tail):
    rows = "".join(f'{row % 3},"{"1" * 100_000}{tail}"\n' for row in range(4))
    assert anomaly("fit -o m.npz --json", write("x.csv", "a,b\n" + rows)).json["columns"] == ["a"]
