"""A file as people save it gives the scores of its clean twin, or a message with the cause."""

import bz2
import csv
import gzip
import io
import lzma

import numpy as np
import pytest
from support import write

from anomaly_cli.tables import source
from anomaly_cli.tables.formats.csv import records

CLEAN = "a,b\n10.5,20\n9,21.25\n11.75,19.5\n"
TWINS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "aligned": "    a      b\n 10.5     20\n    9 \t21.25  \n11.75   19.5\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'a,b\n"10,5",20\n9,"21,25"\n"11,75","19,5"\n',
    "quotes": '"a","b","c"\n"10.5","20","x, ""y""\nz"\n9,21.25,5" disk\n11.75,19.5,""\n',
    "space before a quote": 'a, b, c\n10.5, 20, "x, y"\n9, "21.25", z\n11.75, 19.5, "\n"\n',
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\na,b\n\n10.5,20\n,;;\n  \n9,21.25\n11.75,19.5\n,,,\n\n",
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters on rows": "a,b\n10.5,20,\n9,21.25,\n11.75,19.5,\n",
    "trailing delimiters on the header": CLEAN.replace("b", "b,,"),
    "trailing delimiters on one row": CLEAN.replace("25", "25,, "),
    "padding": " a , b \n 10.5 , 20 \n9,\u00a021.25\n11.75 ,19.5\n",
    "title": "Report for March 2026\n\n" + CLEAN,
    "padded title": "Report,\n,\n" + CLEAN,
    "metadata": "Author,Ops\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments": "# exported, nightly\n" * 300 + CLEAN,
    "commented header": "# from the pump\n# " + CLEAN,
    "commented aligned header": "# " + CLEAN.replace(",", "  "),
    "repeated header": "\ufeffTitle\na,b\n10.5,20\n\ufeffTitle\na,b\r\n9,21.25\na,b\n11.75,19.5\n",
    "row names from R": '"a" "b"\n"1" 10.5 20\n"2" 9 21.25\n"3" 11.75 19.5\n',
    "pandas index": ",a,b\n0,10.5,20\n1,9,21.25\n2,11.75,19.5\n",
    "exponents and signs": "a,b\n1.05E1,+20\n9.,2125e-2\n011.75,19.50\n",
}


def scores(anomaly, *arguments, code=0):
    return anomaly("score m.npz --format scores", *arguments, code=code).out


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("form", TWINS)
def test_twins(anomaly, form):
    assert scores(anomaly, write("twin.csv", TWINS[form])) == scores(anomaly, write("clean.csv", CLEAN))
    clean, twin = (
        anomaly(f"fit {name}.csv -o new.npz --model gaussian --json").json for name in ("clean", "twin")
    )
    assert (twin["columns"], twin["mean"], twin["rows"]) == (["a", "b"], clean["mean"], 3)


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(anomaly, ending, module):
    packed = module.compress(CLEAN.encode())
    assert scores(anomaly, write(f"x.csv.{ending}", packed)) == scores(anomaly, write("x.csv", CLEAN))
    assert (
        f"cannot read cut.{ending}" in anomaly("score m.npz", write(f"cut.{ending}", packed[:-9]), code=2).err
    )


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_other_encodings_need_the_flag(anomaly, encoding):
    write("x.csv", "a,b,c\n10,20,café\n".encode(encoding))
    assert "--encoding" in anomaly("score m.npz x.csv", code=2).err
    assert anomaly(f"score m.npz x.csv --encoding {encoding}").rows()[0]["c"] == "café"


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("10,20\n11,21\n", "--no-header"),
        ("x,10,20\ny,11,21\n", "--no-header"),
        ('a,b\n"1,234",20\n"2,345",21\n', "--decimal"),
        ("a\tb\n1,234\t20\n2,345\t21\n", "--decimal"),
        ("a;b\n1.234;20\n987;21\n2.345;22\n3.456;20\n", "--decimal"),
        ('a,b,c\n10,20,"open\n11,21,x\n', "line 2: a quote is opened and never closed"),
        ('a,b,"c\n10,20,x\n11,21,x\n', "line 1: a quote is opened and never closed"),
        ("a,b,c\n10,20\n11,21\n", "line 2: 2 fields where the table has 3"),
        ("a,b\n10,20,1\n11,21,2\n", "line 2: 3 fields where the table has 2"),
        ("a,b\n10,20\n11,21\nb,a\n21,11\n", "line 4: a second header"),
    ],
)
def test_files_that_cannot_be_read_name_the_cause(anomaly, text, words):
    write("x.csv", text)
    assert words in anomaly("score m.npz x.csv", code=2).err
    assert words in anomaly("fit x.csv -o new.npz", code=2).err


@pytest.mark.parametrize(
    ("text", "options", "mean"),
    [
        ('a\n"1,234.5"\n"2,000.5"\n', "", 1617.5),
        ("a;b\n1.234,5;x\n2 000,5;y\n", "", 1617.5),
        ('a,b\n"1,234",x\n766,y\n', "--decimal .", 1000),
        ("a;b\n1.234;x\n766;y\n", "--decimal ,", 1000),
        ("a;b\n1,234;x\n1,766;y\n", "", 1.5),
        ("a\n1,5\n2\n2,5\n", "", 2),
        ("a\n−1.5\n−2.5\n", "", -2),
        ("a;b\n-200,0;x\n-200;y\n1,5;z\n2,5;z\n", "--na -200", 2),
        ("a,b\nNA,x\nnUll,x\n#N/A,x\n n/a ,x\nNaN,x\n?,x\n1,x\n3,x\n", "--na ?", 2),
        ("2025,x\n1,x\n3,x\n", "--header", 2),
        ("7,7\n8,8\na,b\n1,x\n3,x\n", "--skip-lines 2", 2),
        ("a:b\n1:x\n3:x\n", "-d :", 2),
        ("# comment\n1,x\n3,x\n", "--no-header", 2),
    ],
)
def test_numbers(anomaly, text, options, mean):
    assert anomaly(f"fit {write('x.csv', text)} -o m.npz --model gaussian --json {options}").json["mean"] == [
        mean
    ]


@pytest.mark.usefixtures("model")
def test_the_first_fraction_settles_the_decimal_mark(anomaly, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 64)
    result = anomaly("score m.npz", write("x.csv", "a;b\n" + "10;20\n" * 100 + "10,5;20\n10.5;20\n"), code=2)
    assert [bool(row["anomaly_score"]) for row in result.rows(";")[-2:]] == [True, False]
    assert "line 103, column 'a'" in result.err


@pytest.mark.usefixtures("model")
def test_without_a_header_columns_match_by_their_place_in_training(anomaly):
    anomaly("fit -o m.npz --model gaussian", write("train.csv", "host,b,a\nx,20,10\ny,22,11\n"))
    assert scores(anomaly, write("x.csv", "z,21,10\n"), "--no-header") == scores(
        anomaly, write("y.csv", "a,b\n10,21\n")
    )
    assert "position" in anomaly("score m.npz --no-header", write("x.csv", "21,10\n"), code=2).err


@pytest.mark.usefixtures("model")
def test_names_match_whatever_their_order_case_or_padding(anomaly):
    assert scores(anomaly, write("x.csv", " B ,c,A\n21,x,10\n")) == scores(
        anomaly, write("y.csv", "a,b\n10,21\n")
    )


def test_repeated_names_and_missing_ones(anomaly):
    anomaly(
        "fit -o m.npz --model gaussian", write("train.csv", "x,x,T,t,latency_ms\n1,50,3,70,9\n2,51,4,71,8\n")
    )
    assert not anomaly("score m.npz", write("x.csv", "t,x,latency_ms,T,x\n70,1,9,3,50\n")).flags.any()
    error = anomaly("score m.npz", write("x.csv", "x,x,T,t,latency\n1,50,3,70,9\n"), code=2).err
    assert "no column 'latency_ms'. Nearest: 'latency'" in error


def test_na_is_remembered_by_the_model(anomaly):
    anomaly("fit -o m.npz --model gaussian --na -200", write("train.csv", "a,b\n1,5\n-200,6\n2,7\n"))
    assert not anomaly("score m.npz", write("x.csv", "a,b\n-200.0,6\n")).flags.any()


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("12ms,20", "column 'a': '12ms' is not a number"),
        ("True,20", "'True' is not a number"),
        ("down,down", "'down' is not a number"),
        ("Total,61", "'Total' is not a number"),
        ("1\x000,20", "is not a number"),
        ("10", "1 field where the table has 2"),
        ("10,1,0,0", "4 fields where the table has 2"),
    ],
)
@pytest.mark.parametrize("line", [2, 4])
def test_unreadable_rows(anomaly, row, words, line):
    lines = CLEAN.splitlines()
    lines.insert(line - 1, row)
    write("x.csv", "\n".join(lines))
    for command in ("fit x.csv -o new.npz", "scan x.csv", "score m.npz x.csv"):
        result = anomaly(command, code=2)
        assert f"x.csv, line {line}" in result.err and words in result.err
    assert [row["is_anomaly"] for row in result.rows()] == ["" if at == line else "0" for at in range(2, 6)]
    assert anomaly("score m.npz x.csv --skip-bad-rows").out == result.out
    assert anomaly("fit x.csv -o new.npz --skip-bad-rows --json").json["rows"] == 3


@pytest.mark.parametrize("start", ["Total,", '"Grand total:",', ",SUM"])
def test_a_totals_row_is_not_data(anomaly, start):
    write("x.csv", f"day,host,a\nMon,total-1,1\nsummer,x,3\n{start},4\n")
    assert "line 4: a row of totals" in anomaly("fit x.csv -o m.npz", code=2).err
    assert anomaly("fit x.csv -o m.npz --skip-bad-rows --json").json["rows"] == 2
    assert anomaly("fit x.csv -o m.npz --by day --json").json["rows"] == 3


@pytest.mark.usefixtures("model")
def test_only_the_first_few_unreadable_rows_are_named(anomaly):
    error = anomaly(
        "score m.npz --exit-code", write("x.csv", 'a,b,c\n1,2,"x\ny"\n' + "x,20,z\n" * 50), code=2
    ).err
    assert "line 4," in error and "50 unreadable rows" in error
    assert len(error.splitlines()) == 6


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("text", ['a,b\n10,"' + "x\n" * 9000, "x" * 20_000])
def test_an_endless_row_is_refused(anomaly, monkeypatch, text):
    monkeypatch.setattr(records, "MAX_RECORD_BYTES", 5000)
    monkeypatch.setattr(source, "CHUNK_BYTES", 1000)
    assert "longer than the limit" in anomaly("score m.npz", write("x.csv", text), code=2).err


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_and_block_boundary_keeps_cells_and_scores(anomaly, monkeypatch, seed):
    random = np.random.default_rng(seed)
    delimiter, ending = random.choice(list(",;\t| ")), random.choice(["\n", "\r\n", "\r"])
    mark, order = random.choice(list(".,")), random.permutation(4)
    pieces = ["x", "é", " ", '"', ",", ";", "|", "\t", "\n", "\r\n", "#", "007", "1.5"]
    numbers = [
        [f"{value:.2f}" if random.random() > 0.1 else "NA" for value in row]
        for row in random.normal(15, 5, (30, 2))
    ]
    rows = [
        [*(cell.replace(".", mark) for cell in row), "w" + "".join(random.choice(pieces, 3)), "007"]
        for row in numbers
    ]
    table = [[row[at] for at in order] for row in (["a", "b", "note", "code"], *rows)]
    text = io.StringIO()
    for row in table:
        quoting = csv.QUOTE_ALL if delimiter == " " else random.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
        csv.writer(text, delimiter=delimiter, quoting=int(quoting), lineterminator="\r\n").writerow(row)
        text.seek(text.tell() - 2)
        text.write(str(ending) * int(random.integers(1, 3)))
        text.truncate()
    expected = scores(
        anomaly, write("clean.csv", "a,b\n" + "".join(f"{a},{b}\n" for a, b in numbers))
    ).split()
    monkeypatch.setattr(source, "CHUNK_BYTES", int(random.integers(1, 300)))
    monkeypatch.setattr(records, "BLOCK_ROWS", int(random.integers(1, 9)))
    written = anomaly("score m.npz", write("x.csv", text.getvalue())).out
    found = list(csv.reader(io.StringIO(written, newline=""), delimiter=delimiter))
    assert [row[:4] for row in found] == table
    assert [row[4].replace(",", ".") or "nan" for row in found[1:]] == expected


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize("seed", range(60))
def test_rubbish_never_crashes_or_loses_its_place(anomaly, monkeypatch, seed):
    random = np.random.default_rng(seed)
    pieces = ["10", "20.5", ",", ",", ",", "\n", "\n", "\r", '"', '""', " ", "x", "\t", "\0", "e9", "#"]
    write("x.csv", "a,b,c\n10.5,20,x\n" + "".join(random.choice(pieces, 150)) + '"\n10,20,"x"y\n')
    results = []
    for size in (1 << 20, int(random.integers(1, 40))):
        monkeypatch.setattr(source, "CHUNK_BYTES", size)
        results.append(anomaly("score m.npz x.csv", code=2))
    assert results[0] == results[1]
    rows = csv.reader(io.StringIO(results[0].out, newline=""), skipinitialspace=True)
    assert {len(row) for row in rows} == {5}
