"""`--windows`: the file, and the incident figures that go with it."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from support import write, write_csv

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.times import Times
from anomaly_cli.tables.columns import windows_file as windows
from anomaly_cli.tables.source import Source

START = np.datetime64("2026-03-01T00:00:00")


def stamps(first, rows, minutes, ending=""):
    return [
        f"{time}{ending}" for time in START + np.arange(first, first + rows) * np.timedelta64(minutes, "m")
    ]


def hourly(random, ending="", hours=120):
    """data.csv: rows of the hosts a and b."""
    times = np.repeat(stamps(0, hours, 60, ending), 2)
    write_csv("data.csv", random.normal(size=(2 * hours, 2)), time=times, host=["a", "b"] * hours)


def marked(anomaly, text, options=""):
    found = anomaly(f"evaluate m.npz data.csv --windows {write('w.csv', text)} --json {options}").json
    return found["tp"] + found["fn"]


@pytest.fixture
def fleet(anomaly, random):
    hourly(random)
    anomaly("fit data.csv -o m.npz")


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("start,end\n2026-03-02T10:00,2026-03-02T12:00\n", 6),
        ("start,end,host\n2026-03-02 10:00,2026-03-02 12:00,a\n2026-03-02 11:00,2026-03-02 13:00,\n", 7),
        ("\ufeffnote;End;Start\r\nx, y; 02.03.2026 12:00 ;02.03.2026 12:00\r\n;;\r\n", 2),
        ("start,end\n2026-03-02,2026-03-03\n", 96),
        ("start,end\n2026-03-02 00:00,2026-03-03 00:00\n", 50),
        ("start,end\n1772409600,1772496000\n", 50),
        ("start,end\n03/05/2026 20:00,03/25/2026 00:00\n", 8),
        ("start,end,host\n2026-03-05T20:00,,b\n", 4),
        ("start,end\n2026-03-02T10:00,\nstart,end\n2026-03-02T10:00,2026-03-02T11:00\n", 4),
        ("event,kind,start,end\nopened,silent,2026-03-02T10:00,\n", 0),
        ("start,end\n", 0),
        ("", 0),
    ],
)
def test_which_rows_are_marked(anomaly, text, rows):
    assert marked(anomaly, text) == rows


@pytest.mark.usefixtures("fleet")
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("from,to\n2026-03-02,2026-03-03\n", "no columns"),
        ("start,end\n2026-03-02,2026-03-03\nsoon,2026-03-03\n", "line 3: the start"),
        ("start,end\n,2026-03-03\n", "line 2: the start"),
        ("start,end\n2026-03-02,2026-02-30\n", "line 2: the end"),
        ("start,end\n2026-03-03,2026-03-02\n", "before the start"),
        ("start,end\n02/03/2026,04/03/2026\n", "could be swapped"),
        ("start,end\n2026-03-02,\n2026-03-04,2026-03-04\n", "has no end"),
        ("start,end\n2026-03-02,2026-03-03\n2026-03-02,2026-03-03,x\n", "line 3"),
        ("start,end\n2025-03-02,2025-03-03\n", "no row lies in any window"),
        ("start,end,host\n2026-03-02,2026-03-03,a\n2026-03-04,2026-03-04,B\n", "names 'B'"),
        ("start,end\n" + "2026-03-02,2026-03-03\n" * 100_001, "limit"),
    ],
    ids=range(11),
)
def test_what_is_refused(anomaly, text, words):
    before = Path("m.npz").read_bytes()
    assert words in anomaly(f"tune m.npz data.csv --windows {write('w.csv', text)}", code=2).err
    assert Path("m.npz").read_bytes() == before


@pytest.mark.parametrize(
    ("ending", "options", "start", "rows"),
    [
        ("+02:00", "", "2026-03-05T20:00", 8),
        ("+02:00", "", "2026-03-05T20:00Z", 4),
        ("", "", "2026-03-05T20:00+02:00", 8),
        ("", "--timezone Europe/Berlin", "2026-03-05T20:00Z", 6),
        ("Z", "--timezone Europe/Berlin", "2026-03-05T20:00", 10),
    ],
)
def test_zones(anomaly, random, ending, options, start, rows):
    hourly(random, ending)
    anomaly(f"fit data.csv -o m.npz {options}")
    assert marked(anomaly, f"start,end\n{start},\n") == rows


@pytest.mark.parametrize("options", ["", "--no-time", "--model gaussian --by host"])
def test_fit_takes_them_as_it_takes_a_label(anomaly, random, options):
    hourly(random, hours=600)
    text = "start,end\n2026-03-02T10:00,2026-03-02T12:00\n"
    found = anomaly(f"fit data.csv -o m.npz --windows {write('w.csv', text)} --json {options}").json
    assert (found["rows"], found["learnt_anomalies"]) == (1194, 0 if "--model" in options else 6)
    assert marked(anomaly, text) == 6


@pytest.mark.usefixtures("model")
def test_misuse(anomaly):
    write("w.csv", "start,end\n")
    assert "needs a time column" in anomaly("evaluate m.npz train.csv --windows w.csv", code=2).err
    assert "--label or --windows" in anomaly("evaluate m.npz train.csv", code=2).err
    assert "together" in anomaly("evaluate m.npz train.csv --windows w.csv --label a", code=2).err
    assert "also an input" in anomaly("tune m.npz train.csv --windows w.csv -o w.csv", code=2).err


def test_a_mangled_file_is_read_or_refused(rounds=150, seed=0):
    random = np.random.default_rng(seed)
    good = (
        b"event,host,kind,start,end\nopened,a,spike,2026-03-02T10:00:00+01:00,\n"
        b'closed,a,spike,2026-03-02T10:00:00+01:00,2026-03-02T11:00:00+01:00\n,"b,c",,13/03/2026,1773500000\n'
    )
    pieces = [*(bytes([byte]) for byte in b',;"\n\r\t -:/.0129TZ+e\0\xff{['), b"", b"9999", b"nan", b"start"]
    columns = Columns(
        ["x"], [], "host", [], {}, {}, [], [], time=["t"], timezone="Europe/Berlin" if seed else None
    )
    times = Times(*np.full((2, 2), 1772445000.0))
    for _ in range(rounds):
        text = good
        for at in random.integers(len(good), size=random.integers(1, 5)):
            text = text[:at] + pieces[random.integers(len(pieces))] + text[at + random.choice([0, 1, 1, 9]) :]
        with suppress(UserError):
            found = windows.read_windows(Source(write("w.csv", text)), columns, None)
            assert all(
                (each.starts.instants <= each.ends.instants).all()
                for own in found.ranges.values()
                for each in own
            )
            assert found.mark(Groups(np.arange(2), ["a", "z"]), times).shape == (2,)


@pytest.fixture
def incidents(anomaly, random):
    """watch's lines for data.csv, in which a has four small spikes, and a and b one outage each."""

    def history(name, first, rows, changes):
        values = 10 * np.sin(np.arange(first, first + rows) * np.pi / 72)[:, None] + random.normal(
            size=(rows, 3)
        )
        for host, at, length, size in changes:
            values[at : at + length, host] += size
        times = np.repeat(stamps(first, rows, 10), 3)
        write_csv(name, values.reshape(-1, 1), time=times, host=["a", "b", "c"] * rows)

    history("train.csv", 0, 2000, [])
    spikes = [(0, at, 1, 11) for at in (100, 300, 500, 900)]
    history("data.csv", 2000, 1000, [*spikes, (0, 700, 8, 60), (1, 400, 8, 60)])
    anomaly("fit train.csv -o m.npz")
    return anomaly("watch m.npz data.csv --format csv").out


def test_the_lines_of_watch_are_windows(anomaly, incidents):
    found = anomaly(f"evaluate m.npz data.csv --windows {write('w.csv', incidents)} --json").json
    assert incidents.count("opened") == found["events"] == found["caught"] == 6
    assert (found["false_incidents"], found["median_delay_seconds"]) == (0, 0)
    assert "false incidents" in anomaly("evaluate m.npz data.csv --windows w.csv").out


def test_deleting_a_hosts_false_incidents_quietens_that_host(anomaly, incidents):
    outages = stamps(2700, 1, 10) + stamps(2400, 1, 10)
    header, *lines = incidents.splitlines(keepends=True)
    write("w.csv", header + "".join(line for line in lines if any(start in line for start in outages)))
    found = anomaly("tune m.npz data.csv --windows w.csv --json").json
    assert (found["before"]["false_incidents"], found["false_incidents"], found["caught"]) == (4, 0, 2)
    assert (found["sensitivity"], list(found["group_sensitivities"])) == (1, ["a"])
    told = anomaly("watch m.npz data.csv --format jsonl").jsonl
    assert sorted(line["start"] for line in told if line["event"] == "opened") == sorted(outages)


@pytest.mark.usefixtures("incidents")
def test_the_search_keeps_a_series_that_nothing_beats(anomaly):
    write("w.csv", "start,end,host\n" + "".join(f"{at},{at},a\n" for at in stamps(2100, 1000, 10)[:401:200]))
    found = anomaly("tune m.npz data.csv --windows w.csv --train train.csv --json").json
    assert found["leaderboard"][0]["model"] == "the model as it is"
    assert anomaly("inspect m.npz --json").json["by_time"]
