"""The promises of `watch`, on logs with late, repeated, shuffled and misdated rows, cut anywhere."""

import os
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fleets import HOSTS, at, during, fleet, in_runs, shifted, text, watching
from support import write

from anomaly_cli.core.alerts.arrival import repeats
from anomaly_cli.jobs.watch import Watch, WatchOptions
from anomaly_cli.storage import model_file
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

watch = pytest.fixture(watching)
seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("ANOMALY_TRIALS", 8))))


def untidy(random):
    """A log in the order of arrival. `serial` numbers the rows, of which some come twice."""
    table = pd.concat([fleet(1000, 1600), fleet(1200, 1600, ["new"])]).sort_index(kind="stable")
    table["serial"] = np.arange(len(table))
    arrival = table.index.to_numpy(float, copy=True)

    def stretch(longest):
        first = random.integers(1020, 1500)
        return during(table, random.choice(HOSTS), first, first + random.integers(1, longest)).to_numpy()

    arrival += np.where(random.random(len(table)) < 0.01, random.integers(1, 300, len(table)), 0)
    backfill = stretch(40)
    arrival[backfill] = arrival[backfill].max() + random.integers(0, 100)
    for days in random.choice([-400, -1, 1, 28, 4000], 3):
        table = shifted(table, stretch(4), days=days)
    table = shifted(table, stretch(60), hours=-1)
    twice = random.random(len(table)) < 0.02
    arrival = np.append(arrival, arrival[twice] + random.integers(0, 100, twice.sum()))
    return pd.concat([table, table[twice]]).iloc[np.argsort(arrival, kind="stable")]


def cut(random, table, *, shuffled, overlapping=True):
    """Into exports that may overlap, and be in any order within."""
    for start, end in pairwise([0, *np.sort(random.integers(0, len(table), 7)), len(table)]):
        part = table[random.choice([0, start, random.integers(start + 1)]) if overlapping else start : end]
        ways = [
            part,
            part[::-1],
            part.sample(frac=1, random_state=random),
            part.sort_values("host", kind="stable"),
        ]
        yield ways[random.integers(4) if shuffled else 0]


def refit(anomaly, table):
    history = pd.concat([fleet(0, 1000), table.drop(columns="serial")])
    anomaly("fit -o m.npz", write("train.csv", text(history)))


@seeded
def test_a_gross_fault_planted_anywhere_is_told(anomaly, watch, seed):
    random = np.random.default_rng(seed)
    table, events = untidy(random), []
    misdated = table.serial[table["at"] != [at(tick) for tick in table.index]]
    late = table.serial[table.serial < table.serial.cummax() - 8]
    serial = random.choice([table.serial, misdated, late][seed % 3])
    table.loc[table.serial == serial, random.choice(["cpu", "mem"])] = 5000
    for part in cut(random, table, shuffled=True):
        events += watch(part.drop(columns="serial"), "--state s").jsonl
        if random.random() < 0.25:
            refit(anomaly, part)
    pages = [event for event in events if event["event"] in ("opened", "worsened")]
    assert any(reason["value"] == 5000 for event in pages for reason in event["reason"])


@seeded
def test_every_row_is_judged_once_or_counted(anomaly, watch, monkeypatch, seed):
    random = np.random.default_rng(seed)
    if forgetful := seed % 2:
        monkeypatch.setattr(repeats, "KEPT_STEPS", (30, 30))
        monkeypatch.setattr(repeats, "SHORTEST_MEMORY", 0)
    table, judged, warnings = untidy(random), Counter(), []
    table["mem"] += table.serial * 1e-5  # so that the values tell the rows apart
    for part in cut(random, table, shuffled=True, overlapping=not forgetful):
        model = model_file.load("m.npz")
        job = Watch(model, WatchOptions(state="s"), ReadOptions(), warnings.append)
        for update in job.run([Source(write("x.csv", text(part.drop(columns="serial"))))]):
            if found := update.forecasts:
                mem = found.observed[:, model.columns.names.index("mem")]
                hosts = np.array(found.groups.names)[found.groups.codes]
                judged.update(zip(hosts, found.times.instants, mem.round(5), strict=True))
        if random.random() < 0.25:
            refit(anomaly, part)
    counted = sum(
        int(number.replace(",", "")) for number in re.findall(r"([\d,]+) old row", " ".join(warnings))
    )
    assert set(judged.values()) == {1}
    assert table.serial.nunique() - len(judged) <= counted


@seeded
def test_any_cutting_of_an_untidy_log_gives_the_lines_of_one_run(watch, seed):
    random = np.random.default_rng(seed)
    table = untidy(random).drop(columns="serial")
    table.loc[during(table, "web-1", 1300, 1303), "cpu"] += 400
    table.loc[during(table, "web-2", 1400, 1440), "mem"] = np.nan
    table = table[~during(table, "db", 1100, 1130) & ((table.index < 1450) | (table.index > 1470))]
    told = watch(table).jsonl
    assert len(told) >= 8
    assert in_runs(watch, cut(random, table, shuffled=False)) == told
