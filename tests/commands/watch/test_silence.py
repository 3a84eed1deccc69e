"""When a group, a column or the whole input is silent, and when it is not."""

import time

import numpy as np
import pandas as pd
import pytest
from fleets import (
    HOSTS,
    at,
    brief,
    during,
    fleet,
    in_runs,
    silences,
    text,
    watching,
)
from support import write

watch = pytest.fixture(watching)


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


def test_usual_gaps_and_a_lagging_clock_are_no_silence(anomaly, watch, random):
    def gappy(table):
        table.loc[random.random(len(table)) < 0.6, "mem"] = np.nan
        return table[(table.host != "db") | (table.index % 144 > 50)]  # it sleeps at night

    anomaly("fit -o m.npz", write("train.csv", text(gappy(fleet(0, 1000)))))
    table = gappy(fleet(1000, 1600))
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


def test_for_applies_to_silence_too(watch):
    table = fleet(1000, 1100)
    assert watch(table[~during(table, "db", 1020, 1030)], "--for 3h").out == ""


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
    assert later(360, table.loc[:1080]).startswith("opened")  # one run that caught up sets no pace


def test_an_export_that_comes_every_few_hours_is_not_silent_between(watch, monkeypatch):
    def later(hours):
        monkeypatch.setattr(time, "time", lambda: 1.8e9 + 3600 * hours)
        return watch(fleet(1000, 1100).loc[: 1017 + 18 * min(hours // 3, 3)], "--state s").jsonl

    assert [later(hours) for hours in (0, 3, 5, 6, 8, 9, 14)] == [[]] * 7
    assert silences(later(16)) == [(None, 1071)]


def office(table):
    """db reports from 9 to 17 on weekdays."""
    times = pd.to_datetime(table["at"]).dt
    return (table.host == "db") & ~((times.hour >= 9) & (times.hour < 17) & (times.day_of_week < 5))


@pytest.mark.parametrize("whose", ["group", "column", "input"])
def test_gaps_at_night_hide_none_by_day(anomaly, watch, whose):
    table = fleet(0, 4500, ["db"] if whose == "input" else HOSTS)
    away = office(table) | during(table, "db", 3516, 3552)  # a Thursday, from 10 to 16
    table = table.assign(mem=table.mem.mask(away)) if whose == "column" else table[~away]
    anomaly("fit -o m.npz --by host", write("train.csv", text(table.loc[:3023])))
    assert silences(watch(table.loc[3024:]).jsonl) == [(None if whose == "input" else "db", 3515)]


def test_outages_in_the_history_hide_no_other(anomaly, watch):
    table = fleet(0, 2500)
    outages = [during(table, "db", first, first + 100) for first in (200, 950, 1500, 2200)]
    table = table[~np.any(outages, axis=0)]
    anomaly("fit -o m.npz", write("train.csv", text(table.loc[:1999])))
    (opened, _) = watch(table.loc[2000:]).jsonl
    assert (opened["host"], opened["time"]) == ("db", at(2205))


@pytest.mark.parametrize("hosts", [HOSTS, ["db"]])
def test_a_gap_in_the_whole_input_is_one_incident(anomaly, watch, hosts):
    anomaly("fit -o m.npz --by host", write("train.csv", text(fleet(0, 1000, hosts))))
    table = pd.concat([fleet(1000, 1100, hosts), fleet(1130, 1200, hosts)])
    opened, closed = watch(table).jsonl
    assert (opened["host"], closed["start"], closed["end"]) == (None, at(1099), at(1130))
    assert in_runs(watch, [table.loc[:1099], table.loc[:1130], table]) == [opened, closed]


def test_a_gap_that_was_told_while_it_lasted_is_not_told_again(watch, monkeypatch):
    events = []
    for hours, table in ((0, fleet(1000, 1100)), (2, ""), (5, fleet(1130, 1140))):
        monkeypatch.setattr(time, "time", lambda hours=hours: 1.8e9 + 3600 * hours)
        events += watch(table, "--state s").jsonl
    assert brief(events) == [("opened", None, "silent", None), ("closed", None, "silent", "recovered")]


def test_the_hour_that_summer_time_skips_is_no_gap(watch):
    table = fleet(3850, 3950)
    assert silences(watch(table[~table["at"].str.startswith("2026-03-29T02")]).jsonl) == []


@pytest.mark.parametrize(
    ("step", "missing"), [("D", 10), ("B", 10), ("W", 8), ("MS", 8), ("QS", 8), ("YS", 8)]
)
def test_calendar_steps_are_silent_only_when_rows_are_missing(anomaly, random, step, missing):
    days = pd.date_range("1900-01-01" if step == "YS" else "1990-01-01", periods=120, freq=step)
    table = pd.DataFrame({"day": days, "sales": random.uniform(90, 110, 120)})
    anomaly("fit -o m.npz", write("train.csv", text(table[:80])))
    later = write("x.csv", text(table[80:].drop(range(100, 100 + missing))))
    events = [
        event for event in anomaly("watch m.npz --format jsonl", later).jsonl if event["kind"] == "silent"
    ]
    assert [event["end"] for event in events] == [None, days[100 + missing].isoformat()]


@pytest.mark.parametrize("each_run_sorted", [False, True])
def test_a_host_that_is_steadily_late_is_not_silent_in_every_run(watch, each_run_sorted):
    table = fleet(1000, 1500)
    table = table.set_axis(table.index + 12 * (table.host == "db")).sort_index(kind="stable").loc[1012:1499]
    parts = [table.loc[first : first + 17] for first in range(1012, 1500, 18)]
    if each_run_sorted:  # the first run cannot know
        assert len(in_runs(watch, [part[part["at"] >= at(1012)].sort_values("at") for part in parts])) == 2
    else:
        assert in_runs(watch, parts) == watch(table).jsonl == []


def test_a_host_that_has_been_late_is_still_missed(watch):
    table = fleet(1000, 1300)
    table = table[~during(table, "db", 1150, 1165)]
    arrival = np.where(during(table, "db", 1100, 1130), 1130, table.index)
    assert silences(watch(table.iloc[np.argsort(arrival, kind="stable")]).jsonl) == [
        ("db", 1099),
        ("db", 1149),
    ]


def test_short_exports_sorted_by_host_are_no_silence(watch):
    parts = [fleet(first, first + 8).sort_values(["host", "at"]) for first in range(1000, 1100, 8)]
    assert in_runs(watch, parts) == watch(pd.concat(parts)).jsonl == []


@pytest.mark.parametrize(("factor", "most"), [(5, 0), (12, 2)])
def test_a_longer_step_becomes_the_pace(watch, factor, most):
    table = fleet(1000, 2200)
    table = table[((table.index < 1100) | (table.index % factor == 0)) & ~during(table, "db", 1900, 2100)]
    *false, real = silences(watch(table).jsonl)
    assert len(false) <= most and real == ("db", 1899 // factor * factor)


def test_a_fleet_is_missed_at_once_by_the_one_host_that_is_left(anomaly, watch):
    hosts = [f"web-{number}" for number in range(20)]
    anomaly("fit -o m.npz", write("train.csv", text(fleet(0, 400, hosts))))
    events = watch(pd.concat([fleet(400, 420, hosts), fleet(420, 450, hosts[:1])])).jsonl
    assert [event["time"] for event in events] == [at(425)] * 19
    assert len({event["incident"] for event in events}) == 1


def test_groups_like_those_that_came_and_went_leave_without_a_word(anomaly, watch):
    visitors = [fleet(first, first + 30, [f"auto-{first:x}"]) for first in range(100, 1400, 144)]
    others = [fleet(1000, 1300, ["auto-stays"]), fleet(1050, 1070, ["cache-1"])]
    table = pd.concat([fleet(0, 1500), *visitors, *others]).sort_index(kind="stable")
    anomaly("fit -o m.npz", write("train.csv", text(table.loc[:990])))
    result = watch(table.loc[991:])
    assert silences(result.jsonl) == [("cache-1", 1069), ("auto-stays", 1299)]
    assert "cache-1" in result.err and "auto" not in result.err


@pytest.mark.parametrize(
    ("rule", "opened"),
    [
        ('match = { host = "db" }\nsilent_after = "never"', [("web-1", 1105), (None, 1230)]),
        ('match = { column = "mem" }\nsilent_after = "3h"', [("db", 1055), ("web-1", 1118), (None, 1230)]),
        (f"mute = [[{at(1040)}, {at(1110)}]]", [("web-1", 1110), (None, 1230)]),
        (f"mute = [[{at(1040)}, {at(1060)}], [{at(1090)}, {at(1230)}]]", [("db", 1060)]),
    ],
)
def test_rules_for_silences(watch, rule, opened):
    table = pd.concat([fleet(1000, 1200), fleet(1230, 1250)])
    table.loc[during(table, "web-1", 1100, 1150), "mem"] = np.nan
    events = watch(
        table[~during(table, "db", 1050, 1080)], f"--rules {write('r.toml', '[[rule]]' + chr(10) + rule)}"
    )
    found = [(event["host"], event["time"]) for event in events.jsonl if event["event"] == "opened"]
    assert found == [(host, at(tick)) for host, tick in opened]
