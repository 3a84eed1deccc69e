"""Each rule that opens incidents has a fault that only it finds, and tells its name."""

import numpy as np
import pandas as pd
import pytest
from worlds import MONDAY, during, scored, watched, world

from anomaly_cli.core.series.detector import rules


def plain(days=21):
    return world(0, days=days, hosts=("web-1",))[["time", "host", "ms"]]


def burst_of_noise():
    """No row of it is far out, and its mean is as ever."""
    table = plain()
    fault = during(table, 30, 2)
    table.loc[fault, "ms"] = 50 + 3.2 * (-1) ** np.arange(fault.sum())
    return table


def among_many():
    table = world(0, hosts=("web-1",))
    noise = np.random.default_rng(1).normal(size=(len(table), 30))
    return table.assign(**{f"m{at}": 50 + noise[:, at] for at in range(30)})


def one_cell_of_many():
    table = among_many()
    table.loc[during(table, 30, 0.01), "cpu"] += 7.5
    return table


def higher_than_any_burst():
    table, random = plain(), np.random.default_rng(1)
    table["ms"] += 100 * (random.random(len(table)) < 0.03)
    table.loc[during(table, 30, 0.01), "ms"] = 185
    return table


def slow_climb():
    """Its daily swing hides it from the records."""
    table = among_many()
    table["cpu"] += np.clip((table.index - 24) / 12, 0, None)
    return table


def frozen():
    table = plain()
    table.loc[during(table, 30, 6), "ms"] = 50.2
    return table


FAULTS = {
    "peak": burst_of_noise,
    "outlier": one_cell_of_many,
    "record": higher_than_any_burst,
    "drift": slow_climb,
    "stuck": frozen,
}


@pytest.mark.parametrize("rule", rules.RULES)
def test_a_fault_that_takes_this_rule(anomaly, monkeypatch, rule):
    opened = watched(anomaly, FAULTS[rule](), "--time time")[0]
    assert opened["reason"][0]["rule"] == rule and opened["hour"] >= 30

    working = getattr(rules, rule)
    monkeypatch.setattr(rules, rule, lambda *arguments: 0 * working(*arguments))
    without = watched(anomaly, FAULTS[rule](), "--time time")
    assert all(event["hour"] > opened["hour"] + 6 for event in without)


def test_gross_spikes_are_told_however_many_came_before(anomaly):
    table, hours = plain(days=28), 10.0 + 20 * np.arange(15)
    table.loc[hours, "ms"] += np.linspace(100, 660, 15)
    assert [
        event["hour"] for event in watched(anomaly, table) if event["event"] == "opened"
    ] == hours.tolist()


def test_a_job_that_stops_is_one_incident(anomaly):
    table = plain()
    table["ms"] += 80 * ((np.arange(len(table)) % 20 == 0) & ~during(table, 30, 24))
    opened, closed = watched(anomaly, table)
    assert 30 <= opened["hour"] < 32 and closed["hour"] > 54


def with_a_job(later_by):
    """It runs every 100 minutes. From hour 30 on, it runs so many rows later."""
    table = plain()
    rows = np.arange(len(table)) - later_by * (table.index >= 30)
    table["ms"] += 80 * (rows % 20 == 0)
    return table


@pytest.mark.parametrize("later_by", [1, 7, 15])
def test_a_job_that_is_restarted_is_one_incident_and_is_then_watched_at_its_new_time(anomaly, later_by):
    table = with_a_job(later_by)
    table.loc[during(table, 120, 2), "ms"] = 50  # a run is missed
    events = watched(anomaly, table)
    assert [event["event"] for event in events] == ["opened", "closed"] * 2
    assert 30 <= events[0]["hour"] < 32 and events[1]["hour"] < 48 and 120 <= events[2]["hour"] < 122


def test_a_wave_that_slips_is_soon_normal_again(anomaly):
    table = plain()
    table["ms"] += 30 * np.sin(2 * np.pi * (np.arange(len(table)) + 11 * (table.index >= 30)) / 37)
    rows = scored(anomaly, table)
    assert rows.flag[during(rows, 30, 2)].mean() > 0.5
    assert rows.flag[rows.index > 60].mean() < 0.03


def test_one_run_at_the_wrong_time_moves_no_later_run(anomaly):
    table = with_a_job(0)
    run = np.flatnonzero((table.index > 60) & (table["ms"] > 100))[0]
    table.iloc[[run, run + 6], table.columns.get_loc("ms")] = 50, 130
    opened, closed = watched(anomaly, table)
    assert closed["rows"] <= 8 and closed["hour"] < opened["hour"] + 4


def test_a_heap_that_is_collected_is_no_counter(anomaly, random):
    times = pd.date_range(MONDAY, periods=3000, freq="5min")
    climbed = random.uniform(8, 16, len(times)).cumsum() % 600
    pd.DataFrame({"time": times, "heap": 300 + climbed, "total": climbed}).to_csv("x.csv", index=False)
    assert anomaly("fit x.csv -o m.npz --json").json["counters"] == ["total"]
