"""Labelled history, followed as `watch` would follow it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from anomaly_cli.core.alerts.backlog import Backlog
from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.alerts.monitor import Monitor, Update
from anomaly_cli.core.alerts.rules import NO_RULES, Rules
from anomaly_cli.core.alerts.settings import WatchSettings
from anomaly_cli.core.alerts.silence.departures import follow_incidents
from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.series.learnt import Series
from anomaly_cli.core.tuning.incident_metrics import Matches


def replay(
    model: Model, rows: Timed, anomalous: Mask, variants: Sequence[Series], rules: Rules = NO_RULES
) -> list[dict[str, Matches]]:
    """For each variant of the model's sensitivities, how each group's incidents match its labels.

    Labels are on rows, so a silence, which has none, is neither right nor wrong.
    """
    told = _events(model, rows, variants, rules)
    matches: list[dict[str, Matches]] = [{} for _ in variants]
    for code, at in positions_by_value(rows.named.codes):
        name, instants = rows.named.names[code], rows.times.instants[at]
        at = at[np.argsort(instants, kind="stable")[: np.isfinite(instants).sum()]]
        if not len(at):
            continue
        instants = rows.times.instants[at]
        for found, events in zip(matches, told, strict=True):
            found[name] = Matches.of(instants, anomalous[at], _spans(events[name], instants))
    return matches


def updates(monitor: Monitor, rows: Timed) -> Iterator[Update]:
    """Of rows that are all at hand, in any order."""
    backlog = Backlog(monitor)
    for part in backlog.slices(rows):
        block = rows[part]
        block = Timed(block.values.astype(float, copy=False), block.groups, block.times)
        yield from map(monitor.update, backlog.add(block))
    yield from map(monitor.update, backlog.release())


def _events(
    model: Model, rows: Timed, variants: Sequence[Series], rules: Rules
) -> list[dict[str, list[Event]]]:
    """The openings and closings, by variant and group. All variants share the monitor's forecasts."""
    stages = [None if series is model.series else Incidents(series, rules=rules) for series in variants]
    told: list[dict[str, list[Event]]] = [defaultdict(list) for _ in variants]
    for update in updates(Monitor(model, WatchSettings(rules=rules)), rows):
        for stage, by_group in zip(stages, told, strict=True):
            events = update.events
            if stage and update.forecasts is not None:
                events, _ = follow_incidents(stage, update.forecasts, update.departures)
            for event in events:
                if event.kind != "silent" and not event.update:
                    by_group[event.group or ""].append(event)
    return told


def _spans(events: list[Event], instants: Floats) -> Ints:
    """Each incident's opening row and last row, oldest first. A group's events open and close in turn."""
    times = [event.time if event.end is None else event.end for event in events]
    if len(times) % 2:
        times.append(instants[-1])
    rows = np.minimum(instants.searchsorted(times), len(instants) - 1).reshape(-1, 2)
    return np.maximum.accumulate(rows[np.argsort(rows[:, 0], kind="stable")].ravel())
