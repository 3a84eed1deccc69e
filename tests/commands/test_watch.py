"""What `watch` tells of silence, how it tells it, and what it remembers."""

import os
import signal
import subprocess
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fleets import HOSTS, at, brief, during, eventful, fleet, text
from support import shell, write

from anomaly_cli.storage import state_file

KEYS = ["event", "time", "host", "kind", "start", "end", "rows", "peak_score", "reason", "outcome"]
KEYS += ["incident", "severity"]


@pytest.fixture
def watch(anomaly):
    anomaly("fit -o m.npz", write("train.csv", text(fleet(0, 1000))))

    def run(table, options="", code=0):
        data = table if isinstance(table, str) else text(table)
        return anomaly(f"watch m.npz --format jsonl {options}", write("x.csv", data), code=code)

    return run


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


def test_a_host_that_stops_is_one_incident(watch):
    table = fleet(1000, 2000)
    opened, closed = watch(table[~during(table, "web-1", 1100, 1964)]).jsonl
    assert brief([opened, closed]) == [
        ("opened", "web-1", "silent", None),
        ("closed", "web-1", "silent", "recovered"),
    ]
    assert (opened["start"], opened["time"], closed["end"]) == (at(1099), at(1105), at(1964))


def test_a_host_that_is_absent_from_the_start(watch):
    (event,) = watch(fleet(1000, 1050, HOSTS[1:]), "--exit-code", code=1).jsonl
    assert (event["host"], event["start"]) == ("db", at(999))


@pytest.mark.parametrize(
    ("options", "tick"), [("", 1105), ("--silent-after 3h", 1118), ("--silent-after 1s", 1101)]
)
def test_a_column_that_goes_empty_is_one_incident(watch, options, tick):
    table = fleet(1000, 1300)
    table.loc[during(table, "db", 1100, 1200), "mem"] = np.nan
    opened, closed = watch(table, options).jsonl
    assert (opened["host"], opened["reason"][0]["column"], opened["time"]) == ("db", "mem", at(tick))
    assert (closed["end"], closed["outcome"]) == (at(1200), "recovered")


def test_a_column_that_has_gone_from_the_export_is_silent(watch):
    assert brief(watch(fleet(1000, 1020).drop(columns="mem")).jsonl) == [
        ("opened", host, "silent", None) for host in HOSTS
    ]


def test_usual_gaps_shared_gaps_and_a_lagging_clock_are_no_silence(anomaly, watch, random):
    def gappy(table):
        table.loc[random.random(len(table)) < 0.6, "mem"] = np.nan
        return table[(table.host != "db") | (table.index % 144 > 50)]  # it sleeps at night

    anomaly("fit -o m.npz", write("train.csv", text(gappy(fleet(0, 1000)))))
    table = gappy(fleet(1000, 1600))
    table = table[(table.index < 1250) | (table.index > 1280)]
    table = table.iloc[np.argsort(table.index + 4 * (table.host == "web-2"), kind="stable")]
    assert "silent" not in watch(table).out


def test_a_retired_host_is_reported_once(anomaly, watch):
    assert brief(watch(fleet(1000, 2000, HOSTS[1:]), "--state s").jsonl) == [("opened", "db", "silent", None)]
    assert watch(fleet(2000, 3000, HOSTS[1:]), "--state s --exit-code", code=1).out == ""
    events = watch(fleet(3000, 6000, HOSTS[1:]), "--state s --exit-code").jsonl
    assert brief(events) == [("closed", "db", "silent", "new_normal")]


def test_a_host_retired_before_the_end_of_training_is_not_expected(anomaly, watch):
    table = fleet(0, 1000)
    anomaly("fit -o m.npz", write("train.csv", text(table[~during(table, "db", 700, 1000)])))
    assert watch(pd.concat([fleet(1000, 1100, HOSTS[1:]), fleet(1100, 1103)])).out == ""


def test_a_new_host_is_announced_once_and_then_missed(watch):
    first = watch(fleet(1000, 1100, [*HOSTS, "new"]), "--state s")
    assert first.out == "" and first.err.count("\n") == 1 and "'new'" in first.err
    assert watch(fleet(1100, 1110, [*HOSTS, "new"]), "--state s").err == ""
    assert brief(watch(fleet(1110, 1130), "--state s").jsonl) == [("opened", "new", "silent", None)]


def test_for_opens_only_what_lasts(watch):
    events = [event for event in watch(eventful(), "--for 1h").jsonl if event["kind"] != "silent"]
    assert (events[0]["start"], events[0]["time"], len(events)) == (at(1300), at(1306), 2)


def test_for_applies_to_silence_too(watch):
    table = fleet(1000, 1100)
    assert watch(table[~during(table, "db", 1020, 1030)], "--for 3h").out == ""


def test_the_exit_code_is_one_while_an_incident_is_open(watch):
    table = pd.concat([eventful().loc[:1099], fleet(1100, 1200)])
    watch(table.loc[:1051], "--state s --exit-code", code=1)
    assert watch(table.loc[:1051], "--state s --exit-code", code=1).out == ""
    assert brief(watch(table, "--state s --exit-code").jsonl)[0][0] == "closed"


def test_exports_in_any_order_tell_what_the_log_does(anomaly, watch):
    table = eventful()
    log = watch(table).out
    assert watch(table[::-1]).out == log
    assert sorted(watch(table.sort_values(["host", "at"])).out.split()) == sorted(log.split())
    by_host = [write(f"{host}.csv", text(table[table.host == host])) for host in HOSTS]
    rotated = write("a.csv", text(table.loc[1100:])), write("a.csv.1", text(table.loc[:1099]))
    for files in (by_host, rotated):
        assert anomaly("watch m.npz --format jsonl", *files).out == log


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("way", ["growing", "fresh", "overlapping", "rotated"])
def test_any_way_of_cutting_the_input_gives_the_lines_of_one_run(watch, way, seed):
    random = np.random.default_rng(seed)
    table = pd.concat([eventful(), fleet(1020, 1380, ["new"])]).sort_index(kind="stable")
    header, *lines = text(table).splitlines(keepends=True)
    for row in random.integers(10, len(lines) - 10, 5):
        lines.insert(row + 8, lines.pop(row))  # a late row
        lines.insert(
            row, lines[row - 1].replace(".", "1.", 1)[: -random.integers(1, 3)] + "\n"
        )  # a repeated time
    whole = watch(header + "".join(lines)).out
    assert whole.count("\n") >= 8
    cuts, told, start = [0, *np.sort(random.integers(0, len(lines), 12)), len(lines)], "", 0
    for before, cut in pairwise(cuts):
        if way == "fresh" or (way == "rotated" and random.random() < 0.4):
            start = before
        elif way == "overlapping":
            start = random.integers(before + 1)
        unfinished = "".join(lines[cut : cut + 1])[: random.integers(25)]
        top = "" if way == "rotated" and start % 2 else header
        told += watch(top + "".join(lines[start:cut]) + unfinished, "--state s").out
    assert told == whole


def test_other_formats_tell_the_same_once(anomaly, watch):
    whole, table = watch(eventful()).out, eventful()
    table.assign(at=pd.to_datetime(table["at"])).to_parquet("x.parquet", index=False)
    table.to_json("x.jsonl", orient="records", lines=True)
    table.to_csv("x.csv.gz", index=False)
    table.to_csv("wide.csv", index=False, encoding="utf-16")
    for name in ("x.parquet", "x.jsonl", "x.csv.gz", "wide.csv"):
        assert [anomaly(f"watch m.npz {name} --state {name}.s --format jsonl").out for _ in "12"] == [
            whole,
            "",
        ]
    assert shell("cat x.parquet | anomaly watch m.npz --state s --format jsonl").stdout == whole


def test_a_grown_file_is_read_from_where_it_had_ended(watch):
    old, new = text(fleet(1000, 1400)), text(fleet(1400, 1410), header=False)
    watch(old, "--state s")
    spoilt = old[:20_000] + "\0" * 100 + old[20_100:] + new
    assert watch(spoilt, "--state s").err == ""
    assert "line 1232" in watch(spoilt + f"{at(1410)},db,high,1\n", "--state s", code=2).err
    assert watch(spoilt + f"{at(1410)},db,high,1\n", "--state s").err == ""


def test_a_row_with_no_time_or_a_wild_one_is_judged_and_stops_nothing(watch):
    table = eventful()
    table.iloc[31, 0], table.iloc[151, 0] = "2206-03-02T00:00:00", ""
    result = watch(table)
    assert brief(result.jsonl) == brief(watch(eventful()).jsonl) and result.err == ""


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


def test_an_input_that_stops_growing_is_silent_by_the_wall_clock(watch, monkeypatch):
    def later(minutes, table):
        monkeypatch.setattr(time, "time", lambda: 1.8e9 + 60 * minutes)
        return watch(table, "--state s --format text").out

    table = fleet(1000, 1100)
    assert later(0, table.loc[:1050]) == later(45, table.loc[:1050]) == ""
    assert (
        later(55, table.loc[:1050]) == "opened  silent since 2026-03-09 07:00:00: no new rows in the input\n"
    )
    assert later(300, "") == ""
    assert later(301, table.loc[:1080]).startswith("closed  silent from")
    assert later(600, table.loc[:1080]) == ""  # rows now come five hours at a time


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
        pods = [fleet(first, first + 30, [f"pod-{turn}-{number}"]) for number in range(5)]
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
