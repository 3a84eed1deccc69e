"""Damaged inputs never crash. FUZZ_SEEDS=500 runs it for longer."""

import io
import os
import random
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from fleets import fleet, text
from support import write

from anomaly_cli import cli
from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.cells.numbers import parse, read_numbers
from anomaly_cli.tables.cells.times import read_times
from anomaly_cli.tables.formats.opening import open_table
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

every_seed = pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", 4))))
NUMBERS = [*re.split(" ", "0 1 7 25 000 123 1e400 e5 inf . , - − + ( ) $ € % ms s m h K MiB /s m3 kr '"), " "]
TIMES = [*re.split(" ", "2026 03 02 31 13 00 59 60 9999 1772409600 - / . : T Z + , PM Mar UTC 年 e9"), " "]
SYNTAX = [
    *",;\t| \n\r\"'#{}[]:\\\0\x0b\x1c\x85\u2028\ufeff²٣",
    "sep=",
    "null",
    '"a":',
    "\\ud800",
    "  ",
    "9" * 5000,
]
TABLES = [
    'when,host,a,b\n2026-03-02 00:00,x,10.5,20\n2026-03-02 00:05,"y,z",9,21\n2026-03-02 00:10,x,11,-\n',
    "Report\n\na;b\nms;%\n10,5;1.020\n9;21\nTotal;41\n",
    "USER   a     b COMMAND\nroot  10   20K /sbin/init splash\nann    9  1.5M sh\n",
    'a,b,is_anomaly\n$10,2 ms,0\n"($1,009.50)",1m3s,1\n',
    '{"a": 10, "b": 20.5, "c": {"d": [1], "e": "x"}, "t": "2026-03-02T00:00:00Z"}\n' * 3,
    '{"a": "1ms", "b": 2, "anomaly_score": 1.5, "is_anomaly": 0}\n{"b": null}\n',
    "Linux 6.1 (box) \t01/05/26 \t_x86_64_\n\n"
    "10:00:00 AM  CPU  a  b\n10:01:00 AM  all  9  20\nAverage:  all  9  20\n",
]
LOGS = [
    '10.0.0.1 - ann [02/Mar/2026:14:05:00 +0100] "GET /a HTTP/1.1" 200 512 '
    '"-" "a \\"b\\"" 0.03 a=9 b="20"\n' * 3,
    'example.org:80 ::1 - - [02/Mar/2026:14:05:00 +0100] "-" 408 - a=9 b=20\n' * 3,
    '{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"__name__":"up","a":"1"},'
    '"values":[[1772409600,"1"],[1772409660.5,"NaN"]]},{"metric":{},"values":[[1772409600,"2"]]}]}}',
    '{"status":"error","errorType":"bad_data","error":"no"}',
]
LINES = [
    "fit x -o new.npz --model gaussian",
    "fit x -o new.npz --model gaussian --no-header --skip-bad-rows --time 1",
    "scan x --model gaussian --skip-bad-rows --explain",
    "score m.npz x --explain",
    "score m.npz x --format jsonl --top 2",
    "score m.npz x -o out.parquet",
    "score m.npz x -o out.tsv",
]


def damaged(chance, data, pieces):
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) + 1)
        data = data[:at] + chance.choice(pieces) + data[at + chance.choice([0, 0, 1, 4, 30]) :]
    return data


def survives(line, capfd, *more):
    data, code, message = Path("x").read_bytes(), cli.run([*line.split(), *more]), capfd.readouterr().err
    assert code in (0, 2) and b"bug in" not in message, f"{line} {more} {data[:300]} {message[-900:]}"


@every_seed
@pytest.mark.usefixtures("model")
def test_text(seed, capfdbinary):
    chance = random.Random(seed)
    for table in TABLES + LOGS:
        write("x", damaged(chance, table, chance.choice([SYNTAX, SYNTAX, NUMBERS, TIMES])))
        for line in chance.sample(LINES, 3):
            survives(line, capfdbinary)


@every_seed
@pytest.mark.usefixtures("model")
def test_parquet_and_workbooks(seed, capfdbinary):
    chance, frame = random.Random(seed), pd.read_csv(io.StringIO(TABLES[0]), parse_dates=["when"])
    for save in (frame.to_parquet, frame.to_parquet, frame.to_excel):
        save(file := io.BytesIO())
        data = bytearray(file.getvalue())
        data[chance.randrange(len(data))] = chance.randrange(256)
        write("x", bytes(data))
        survives(chance.choice(LINES), capfdbinary)


RULES = """[[rule]]
match = { host = "db-*", column = "cpu" }
direction = "high"
min_change = "5%"
above = 95
for = "15m"
silent_after = "never"
mute = [[2026-03-09T02:00:00, 2026-03-09T04:00:00Z]]
"""
WORDS = [
    "(",
    ")",
    ",",
    "=",
    ">=",
    "!",
    "p",
    "100",
    "-1",
    "1e999",
    "nan",
    "inf",
    "count",
    "cpu",
    "true",
    "[",
    "]",
    '"',
]


@every_seed
def test_rules_measures_and_holidays(anomaly, seed, capfdbinary):
    chance = random.Random(seed)
    anomaly("fit -o m.npz", write("log.csv", text(fleet(0, 60))))
    for pieces in (SYNTAX, NUMBERS, TIMES, WORDS):
        write("x", damaged(chance, RULES, pieces))
        survives("watch m.npz log.csv --rules x", capfdbinary)
        write("x", damaged(chance, "2026-03-02\n2026-12-25\n", pieces))
        survives("fit log.csv -o new.npz --holidays x", capfdbinary)
        measures = damaged(chance, "count,p95(cpu),share(host=db),share(mem>=30),missing(mem)", pieces)
        survives("fit log.csv -o new.npz --every 20m --measure", capfdbinary, measures)


@every_seed
def test_growing_logs(seed):
    chance = random.Random(seed)
    for table in [TABLES[0], TABLES[0] * 2, *LOGS]:
        source = Source(write("x", damaged(chance, table, [*SYNTAX, *'""""""'])))
        with suppress(UserError):
            opened = open_table(source, ReadOptions(growing=True))
            for block in opened.blocks():
                assert {len(cells) for cells in block.texts(range(len(opened.layout.names)))} == {len(block)}


@every_seed
def test_a_column_reads_as_its_cells_do(seed):
    chance = random.Random(seed)
    cells = ["".join(chance.choices(NUMBERS, k=chance.randint(0, 5))) for _ in range(500)]
    decimal, unit = chance.choice(".,"), chance.choice(["", "$", "ms", "%", "MiB"])
    expected = [
        number.value(decimal, unit) if number and decimal in number.marks else np.nan
        for number in map(parse, cells)
    ]
    np.testing.assert_allclose(read_numbers(pa.array(cells), decimal, unit)[0], expected, rtol=1e-12)


@every_seed
def test_times(seed):
    chance = random.Random(seed)
    forms = ["2026-03-02T00:05:00+01:00", "02/03/2026 1:05 PM", "1772409600", "2 Mar 2026", "20260302"]
    forms += ["Mar  2 14:05:00", "Mon  2 Mar 14:05:00 MSK 2026", "2026 Q1", "2026-W06", "2026 Jan"]
    for form in forms:
        cells = pa.array([damaged(chance, form, TIMES) for _ in range(chance.choice([1, 1, 50]))])
        times = read_times(
            cells,
            chance.choice([None, "Europe/Paris"]),
            chance.choice([None, None, "%d/%m/%Y", "%b %d %H:%M:%S %Z", "%G %V"]),
        )
        assert len(times.instants) == len(cells) and not np.isinf(times.instants).any()


@every_seed
@pytest.mark.usefixtures("model")
def test_durations(seed, capfdbinary):
    chance = random.Random(seed)
    write("x", TABLES[0])
    for _ in range(3):
        duration = "".join(damaged(chance, "1h30m", NUMBERS + SYNTAX).split())
        survives(f"fit x -o new.npz --model gaussian --time when --last={duration}", capfdbinary)
