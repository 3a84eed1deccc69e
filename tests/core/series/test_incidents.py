"""The scenes that decide whether `watch` belongs on a pager."""

import numpy as np
import pytest
from worlds import during, story, watched, world

seeds = pytest.mark.parametrize("seed", range(2))


@pytest.mark.parametrize(("step", "hosts"), [("1min", 2), ("5min", 10), ("1h", 60)])
def test_a_quiet_week(anomaly, step, hosts):
    table = world(hosts, step=step, hosts=[f"h{at}" for at in range(hosts)])
    assert story(watched(anomaly, table)).count("opened") <= (table.index >= 0).sum() / 10_000


@seeds
@pytest.mark.parametrize("size", [10, -10])
def test_a_spike_opens_one_incident_on_its_row(anomaly, seed, size):
    table = world(seed)
    table.loc[during(table, 30, 0.01), "cpu"] += size
    opened, closed = watched(anomaly, table)
    assert (opened["hour"], opened["host"], opened["kind"]) == (30, "web-1", "spike")
    (reason,) = opened["reason"]
    assert (reason["column"], reason["direction"]) == ("cpu", "high" if size > 0 else "low")
    assert (closed["start"], closed["end"], closed["outcome"]) == (
        opened["time"],
        opened["time"],
        "recovered",
    )


@seeds
def test_a_burst_is_one_incident(anomaly, seed):
    table = world(seed)
    table.loc[during(table, 30, 50 / 60), "ms"] += 10
    _, closed = watched(anomaly, table)
    assert (closed["rows"], closed["outcome"]) == (10, "recovered")


@pytest.mark.parametrize("minutes", [1, 5, 15])
def test_flapping_is_one_incident(anomaly, minutes):
    table = world(minutes, days=16, step="1min")
    table.loc[during(table, 30, 1) & (table.time.dt.minute // minutes % 2 == 0), "ms"] += 10
    events = watched(anomaly, table)
    assert story(events) == ["opened", "recovered"] and (events[1]["kind"] == "noisy" or minutes == 15)


@seeds
@pytest.mark.parametrize("step", ["1min", "5min", "15min"])
def test_a_leak_is_reported_before_it_is_half_way(anomaly, seed, step):
    table = world(seed, days=18, step=step)
    table["ms"] += (table.host == "web-1") * np.clip((table.index - 24) / 7.2, 0, None)
    (opened,) = (event for event in watched(anomaly, table) if event["event"] == "opened")
    assert 24 < opened["hour"] < 24 + 36 and opened["reason"][0]["column"] == "ms"


@seeds
@pytest.mark.parametrize("step", ["1min", "5min"])
def test_a_deploy_becomes_normal_and_a_later_spike_is_caught(anomaly, seed, step):
    table = world(seed, days=18, step=step)
    table.loc[during(table, 10, 999), "cpu"] += 10
    table.loc[during(table, 50, 0.01), "cpu"] += 10
    events = watched(anomaly, table)
    assert story(events) == ["opened", "new_normal", "opened", "recovered"]
    assert (events[0]["hour"], events[1]["kind"], events[2]["hour"]) == (10, "shift", 50)


@pytest.mark.parametrize("hours", [3, 12])
@pytest.mark.parametrize("left", [0, 0.1])
def test_an_outage_recovers_and_is_reported_again_next_week(anomaly, hours, left):
    table = world(hours, days=23)
    table.loc[during(table, 10, hours) | during(table, 178, hours), "rps"] *= left
    events = watched(anomaly, table)
    assert story(events) == ["opened", "recovered"] * 2
    assert [event["hour"] for event in events[::2]] == [10, 178]
    assert all(event["kind"] == "shift" and event["hour"] % 168 < 13 + hours for event in events[1::2])


@seeds
@pytest.mark.parametrize("column", ["cpu", "ms"])
def test_a_value_that_sticks(anomaly, seed, column):
    table = world(seed)
    table.loc[during(table, 30, 24), column] = table.loc[during(table, 30, 0.01), column].item()
    opened, closed = watched(anomaly, table)
    assert (opened["kind"], opened["reason"][0]["column"]) == ("stuck", column) and opened["hour"] < 32
    assert (closed["kind"], closed["outcome"]) == ("stuck", "recovered") and 54 <= closed["hour"] < 57


def test_no_errors_for_days_is_not_stuck(anomaly, random):
    table = world(0)
    table["errors"] = random.poisson(0.1, len(table)) * (table.index < 0)
    assert watched(anomaly, table) == []


@seeds
def test_lasting_noise_becomes_normal(anomaly, seed):
    table = world(seed)
    noisy = during(table, 10, 999)
    table.loc[noisy, "ms"] += np.random.default_rng(9).normal(0, 6, noisy.sum())
    events = watched(anomaly, table)
    assert story(events) == ["opened", "new_normal"] and events[1]["kind"] == "noisy"


@seeds
@pytest.mark.parametrize("arrival", [0, 96])  # a Monday, and a Friday: it has never seen a weekend
def test_a_new_host_is_quiet_until_its_fault_on_its_second_day(anomaly, seed, arrival):
    table = world(seed, days=24, hosts=("web-1", "web-2", "new"))
    table.loc[during(table, arrival + 30, 0.5, "new"), "cpu"] += 10
    events = watched(anomaly, table[(table.host != "new") | (table.index >= arrival)])
    assert [(event["host"], event["hour"]) for event in events if not event["outcome"]] == [
        ("new", arrival + 30)
    ]


def test_independent_rows_can_be_watched_too(anomaly):
    table = world(0)[["time", "host", "ms"]]
    table.loc[during(table, 30, 0.01), "ms"] += 10
    assert story(watched(anomaly, table)) == ["opened", "recovered"]
    assert not anomaly("inspect m.npz --json").json["by_time"]
