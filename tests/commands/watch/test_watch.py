"""How `watch` tells, and what it remembers."""

import fcntl
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleets import HOSTS, at, brief, during, eventful, fleet, text, watching
from support import write

from anomaly_cli.storage import state_file

KEYS = ["event", "time", "host", "kind", "start", "end", "rows", "peak_score", "reason", "outcome"]
KEYS += ["incident", "severity"]

watch = pytest.fixture(watching)


@pytest.mark.parametrize("form", ["text", "csv", "jsonl"])
def test_nothing_to_tell_prints_nothing(watch, form):
    result = watch(fleet(1000, 1300), f"--format {form} --exit-code --state s")
    assert (result.out, result.err) == ("", "")


def test_the_three_formats_tell_the_same(watch):
    events, rows = watch(eventful()).jsonl, watch(eventful(), "--format csv").rows()
    lines = watch(eventful(), "--format text").out.splitlines()
    assert len(events) == len(rows) == len(lines) == 8
    for event, row, line in zip(events, rows, lines, strict=True):
        assert list(event) == list(row) == KEYS
        assert all(
            row[key] == str("" if event[key] is None else event[key]) for key in KEYS if key != "reason"
        )
        assert line.startswith(f"{event['event']}  host={event['host']}  {event['kind']}")
        assert event["start"].replace("T", " ") in line and row["reason"] in line
    assert (events[0]["time"], events[0]["end"], events[0]["reason"][0]["column"]) == (at(1050), None, "cpu")


def test_for_opens_only_what_lasts(watch):
    events = [event for event in watch(eventful(), "--for 1h").jsonl if event["kind"] != "silent"]
    assert (events[0]["start"], events[0]["time"], len(events)) == (at(1300), at(1306), 2)


def test_the_exit_code_is_one_while_an_incident_is_open(watch):
    table = pd.concat([eventful().loc[:1099], fleet(1100, 1200)])
    watch(table.loc[:1051], "--state s --exit-code", code=1)
    assert watch(table.loc[:1051], "--state s --exit-code", code=1).out == ""
    assert brief(watch(table, "--state s --exit-code").jsonl)[0][0] == "closed"


@pytest.mark.parametrize(
    ("written", "options", "told"),
    [
        (lambda times: times + "+05:30", "", at(1050) + "+05:30"),
        (
            lambda times: (pd.to_datetime(times) - pd.Timestamp(0)) // pd.Timedelta("1ms"),
            "",
            at(1050) + "+00:00",
        ),
        (lambda times: times + "Z", "--timezone Asia/Tokyo", at(1104) + "+09:00"),
        (
            lambda times: pd.to_datetime(times).dt.strftime("%m/%d/%y %H:%M"),
            "--timezone Asia/Tokyo",
            at(1050),
        ),
    ],
)
def test_times_have_an_offset_if_the_input_had_one(anomaly, watch, written, options, told):
    train, table = (rows.assign(at=written(rows["at"])) for rows in (fleet(0, 1000), eventful()))
    anomaly(f"fit -o m.npz {options}", write("train.csv", text(train)))
    assert watch(table).jsonl[0]["time"] == told


@pytest.mark.parametrize("refit", ["", "--columns cpu", "--by host,site"])
def test_after_a_refit_nothing_is_repeated_and_all_closes(anomaly, watch, refit):
    table = fleet(0, 1500).assign(site="x")
    table.loc[during(table, "db", 1098, 1103), "cpu"] += 40
    table.loc[during(table, "web-1", 1080, 1120), "mem"] = np.nan
    table = table[~during(table, "web-2", 1090, 1130)]
    opened = watch(table.loc[1000:1100], "--state s").jsonl
    anomaly(f"fit -o m.npz {refit}", write("train.csv", text(table.loc[:1100])))
    closed = watch(table.loc[900:], "--state s --exit-code", code=int("site" in refit)).jsonl
    assert len(opened) == 3
    assert {(event["host"], event["start"]) for event in opened} <= {
        (event["host"], event["start"]) for event in closed if event["event"] == "closed"
    }
    assert all(event["time"] > at(1100) for event in closed)


def start(*options, **settings):
    command = ["anomaly", "watch", "m.npz", "--format", "jsonl", *options]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **settings)


def test_a_pipe_is_answered_at_once_and_missed_when_idle(watch):
    table = eventful()
    with start("--silent-after", "2s", stdin=subprocess.PIPE) as process:
        for rows, awaited in (
            (table.loc[:1050], '"spike"'),
            (table[:0], '"silent"'),
            (table.loc[1051:1051], '"closed"'),
        ):
            print(text(rows, header=False), end="", file=process.stdin, flush=True)
            assert awaited in process.stdout.readline()
        process.stdin.close()
    assert process.returncode == 0


def test_two_runs_at_once_do_not_both_report(watch, monkeypatch):
    whole = watch(eventful()).out
    runs = [start("x.csv", "--state", "s") for _ in range(2)]
    assert sorted(run.communicate()[0] for run in runs) == ["", whole]
    monkeypatch.setattr(state_file, "PATIENCE_SECONDS", 0)
    with state_file.locked("s"):
        assert "another" in watch(eventful(), "--state s", code=2).err


KILLED_AT = """
import os, signal, sys
from anomaly_cli import cli
name, left = sys.argv.pop(1), int(sys.argv.pop(1))
def dying(*arguments, real=getattr(os, name)):
    global left
    left -= 1
    return real(*arguments) if left >= 0 else os.kill(os.getpid(), signal.SIGKILL)
setattr(os, name, dying)
cli.main()
"""


@pytest.mark.parametrize("moment", ["pread 0", "pread 4", "fsync 0", "replace 0", "_exit 0"])
def test_kill_9_loses_no_line(watch, moment):
    table = eventful()
    whole, first = watch(table).out, watch(table.loc[:1051], "--state s").out
    write("x.csv", text(table))
    command = [
        "python",
        "-c",
        KILLED_AT,
        *moment.split(),
        "watch",
        "m.npz",
        "x.csv",
        "--state=s",
        "--format=jsonl",
    ]
    killed = subprocess.run(command, capture_output=True, text=True)
    assert killed.returncode == -signal.SIGKILL
    told = first + killed.stdout + watch(table, "--state s").out
    assert list(dict.fromkeys(told.splitlines())) == whole.splitlines()


def test_lines_that_could_not_be_written_are_told_next_time(watch):
    whole = watch(eventful()).out
    with open("/dev/full", "w") as full:
        assert (
            subprocess.run(["anomaly", "watch", "m.npz", "x.csv", "--state", "s"], stdout=full).returncode
            == 2
        )
    assert watch(eventful(), "--state s").out == whole


def test_the_state_stays_bounded_while_hosts_come_and_go(watch):
    sizes = []
    for turn in range(5):
        first = 1000 + 5000 * turn
        pods = [fleet(first, first + rows, [f"pod-{turn}-{rows}"]) for rows in (1, 5, 30, 50)]
        watch(pd.concat([fleet(first, first + 5000), *pods]).sort_index(kind="stable"), "--state s")
        sizes.append(os.path.getsize("s"))
    assert max(sizes) < 1.05 * sizes[0]


def test_names_stay_text(watch):
    table = fleet(1000, 1100, [*HOSTS, 'a,"b"\x1b[2J\nc'])
    table = table[table.host.isin(HOSTS) | (table.index < 1050)]
    assert (
        watch(table).jsonl[0]["host"] == watch(table, "--format csv").rows()[0]["host"] == table.host.iloc[3]
    )
    result = watch(table, "--format text")
    assert result.out.count("\n") == 1 and "\x1b" not in result.out + result.err


def test_what_watch_refuses(anomaly, watch):
    assert "time column" in watch(fleet(1000, 1010).drop(columns="at"), code=2).err
    assert "no column 'host'" in watch(fleet(1000, 1010).drop(columns="host"), code=2).err
    before = Path("train.csv").read_bytes()
    for path in ("m.npz", "x.csv", "train.csv", ".", "none/s"):
        assert watch(eventful(), f"--state {path}", code=2).out == ""
    assert Path("train.csv").read_bytes() == before
    anomaly("fit train.csv --no-time -o m.npz")
    assert "--time" in watch(eventful(), code=2).err


def test_the_state_of_another_job_is_refused(anomaly, watch):
    watch(fleet(1000, 1100), "--state s")
    before, names = Path("s").read_bytes(), {"cpu": "rps", "mem": "errors"}
    anomaly("fit -o m.npz", write("train.csv", text(fleet(0, 1000).rename(columns=names))))
    assert "own --state" in watch(fleet(1000, 1100).rename(columns=names), "--state s", code=2).err
    assert Path("s").read_bytes() == before


@pytest.mark.parametrize("since", [0, 1000])
def test_a_refit_that_adds_a_column_opens_nothing(anomaly, watch, since):
    table = fleet(0, 1500)
    table["disk"] = (2 * table.mem).where(table.index >= since)
    assert watch(table.loc[1000:1200], "--state s").out == ""
    anomaly("fit -o m.npz", write("train.csv", text(table.loc[:1200])))
    result = watch(table.loc[1000:], "--state s")
    assert (result.out, result.err) == ("", "")


def test_a_measurement_that_the_model_lacks_is_named_once(watch):
    table = fleet(1000, 1100).assign(disk=lambda rows: rows.mem * 2, note="fine", label=0)
    warnings = watch(table.loc[:1050], "--state s").err
    assert warnings.count("\n") == 1 and "'disk'" in warnings
    assert watch(table, "--state s").err == ""


def test_what_is_accepted_closes_in_the_next_run(anomaly, watch):
    table = fleet(1000, 1200)
    table.loc[during(table, "web-1", 1050, 1200), "mem"] = np.nan
    table.loc[during(table, "web-2", 1060, 1200), "cpu"] += 500
    table = table[~during(table, "db", 1070, 1200)]
    opened = watch(table.loc[:1100], "--state s").jsonl
    anomaly("accept s", *{event["incident"] for event in opened})
    closed = watch(table.loc[:1100], "--state s --exit-code").jsonl
    assert sorted((event["host"], event["outcome"]) for event in closed) == [(h, "new_normal") for h in HOSTS]
    assert watch(table, "--state s --exit-code").out == ""


def test_the_lock_is_open_for_writing_as_nfs_needs(monkeypatch):
    modes = []
    monkeypatch.setattr(fcntl, "flock", lambda file, _: modes.append(fcntl.fcntl(file, fcntl.F_GETFL)))
    with state_file.locked("s"):
        assert modes[0] & os.O_ACCMODE == os.O_RDWR
