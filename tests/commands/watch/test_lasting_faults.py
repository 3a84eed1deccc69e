"""Faults that last, from the rows to the exit code: none turns green while it does."""

import numpy as np
import pytest
from support import write
from worlds import during, save, story, watched, world

seeds = pytest.mark.parametrize("seed", range(2))


def still_open(anomaly, options=""):
    anomaly(f"watch m.npz new.csv --state s {options}")
    return anomaly("status s --format jsonl --exit-code", code=1).jsonl


@seeds
def test_a_leak_stays_open_while_it_rises(anomaly, seed):
    table = world(seed, days=22)
    table["ms"] += (table.host == "web-1") * np.clip(table.index - 24, 0, None) * 0.27
    assert "new_normal" not in story(watched(anomaly, table))
    assert [line["kind"] for line in still_open(anomaly)] == ["drift"]


@seeds
def test_a_gross_change_stays_open_until_it_is_accepted(anomaly, seed):
    table = world(seed)
    table.loc[during(table, 10, 999), "ms"] *= 125
    assert set(story(watched(anomaly, table))) <= {"opened", "worsened"}
    (line,) = still_open(anomaly)
    anomaly("accept s", line["incident"])
    assert story(anomaly("watch m.npz new.csv --state s --format jsonl").jsonl) == ["new_normal"]


def test_a_new_host_that_is_wrong_from_birth(anomaly):
    table = world(0, days=17, hosts=("a", "b", "c", "new"))
    table.loc[table.host == "new", "ms"] *= 80
    events = watched(anomaly, table[(table.host != "new") | (table.index >= 5)])
    assert (events[0]["host"], events[0]["hour"]) == ("new", 5) and still_open(anomaly)


def test_a_limit_in_the_long_form_is_told_days_ahead(anomaly, random):
    table = world(0, days=24)[["time", "host", "cpu"]]
    table["disk"] = (
        60 + (table.index + 336) / 16 * (table.host == "web-1") + random.normal(0, 0.05, len(table))
    )
    long = table.melt(["time", "host"], var_name="metric", ignore_index=False).sort_index(kind="stable")
    write("rules.toml", '[[rule]]\nmatch = { column = "disk" }\nabove = 95\n')
    assert watched(anomaly, long) == []
    lines = anomaly(
        "watch m.npz --format jsonl --rules rules.toml", save(long[long.index >= 0], "x.csv")
    ).jsonl
    pages = [(line["kind"], line["time"][:10]) for line in lines if line["event"] in ("opened", "worsened")]
    assert pages == [("limit", "2026-03-22"), ("limit", "2026-03-25")]
