"""Forecasts from a detector that is simple enough to reason about, for the tests of incidents.

Its level is the median of the day before, its noise has one deviation, and five of those open an incident.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.alerts.sharing import Sharing
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.times import Times
from anomaly_cli.storage import rules_file

START, STEP, DAY = 1_772_409_600, 300, 288  # 2 March 2026; and the rows of a day
NORMAL = {"cpu": 40.0, "disk": 50.0, "errors": 0.0}


@dataclass(frozen=True)
class Made:
    columns: Columns
    groups: Groups
    times: Times
    observed: np.ndarray
    expected: np.ndarray
    baseline: np.ndarray

    def __post_init__(self):
        severity = np.nan_to_num(np.abs(self.observed - self.expected) / 5)
        derived = {
            "severity": severity,
            "scores": severity.max(axis=1),
            "rule": np.zeros(severity.shape, int),
        }
        derived |= {"values": self.observed, "counter": np.zeros(severity.shape, bool)}
        self.__dict__.update(derived, low=self.expected - 2.58, high=self.expected + 2.58)

    def __getitem__(self, rows):
        arrays = (self.observed[rows], self.expected[rows], self.baseline[rows])
        return Made(self.columns, self.groups[rows], self.times[rows], *arrays)

    def cycle_rows(self, row, column):
        return 0

    def reason(self, row, column):
        value, expected = self.observed.item(row, column), self.expected.item(row, column)
        return Reason("high" if value > expected else "low", self.columns.names[column], value, expected)


class Fleet:
    """`fleet[host][column]` is an array to plant faults in."""

    def __init__(self, hosts=1, days=6, seed=0, step=STEP):
        random, self.step, self.rows = np.random.default_rng(seed), step, days * DAY
        self.names = [f"h{at}" for at in range(hosts)]
        self.columns = Columns(list(NORMAL), ["host", *NORMAL], by="host")
        self.values = [
            {name: level + random.normal(size=self.rows).clip(-3, 3) for name, level in NORMAL.items()}
            for _ in self.names
        ]
        self.instants = START + step * np.arange(self.rows, dtype=float)
        self.series = SimpleNamespace(names=self.names, step=step, fit_id=1, sensitivity=1, sensitivities={})
        shape = hosts, len(NORMAL)
        self.series.profile = SimpleNamespace(spike=np.zeros(shape), outlier=np.ones(shape))

    def __getitem__(self, host):
        return self.values[host]

    def forecasts(self):
        normal = np.array(list(NORMAL.values()))
        observed = np.stack([np.column_stack(list(own.values())) for own in self.values], axis=1)
        padded = np.concatenate([np.broadcast_to(normal, (DAY, *observed.shape[1:])), observed])
        levels = pd.DataFrame(padded.reshape(len(padded), -1)).rolling(DAY, min_periods=1).median()
        expected = levels.to_numpy()[DAY - 1 : -1].reshape(-1, len(normal))
        groups = Groups(np.tile(np.arange(len(self.names)), self.rows), self.names)
        instants = np.repeat(self.instants, len(self.names))
        baseline = np.broadcast_to(normal, expected.shape)
        observed = observed.reshape(expected.shape)
        return Made(self.columns, groups, Times(instants, instants), observed, expected, baseline)

    def rules(self, text):
        Path("rules.toml").write_text(text)
        return rules_file.load("rules.toml", self.columns)

    def events(self, rules="", lasting=0, cuts=(), between=None):
        """Each cut saves and recalls the state. An event's `row` is the number of its step."""
        forecasts, rules, found = self.forecasts(), self.rules(rules), []
        memory = ledger = None
        edges = [0, *cuts, len(forecasts.scores)]
        for first, last in pairwise(edges):
            incidents = Incidents(self.series, memory, lasting=lasting, rules=rules)
            sharing = Sharing(self.series, self.columns, ledger)
            events = between(incidents, self.instants[first // len(self.names)]) if between and first else []
            found += sharing.follow(events + incidents.follow(forecasts[first:last]), len(self.names))
            memory, ledger = incidents.memory(), sharing.memory()
        return [replace(event, row=self.tick(event.time)) for event in found]

    def tick(self, instant):
        return round((instant - START) / self.step)


def story(events):
    """Without the daily reminders."""
    return [event.outcome or event.event for event in events if event.event != "ongoing"]


def columns_of(event):
    return [reason.column for reason in event.reasons]
