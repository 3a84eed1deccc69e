"""Labelled history, followed as `watch` would follow it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.arrays import Floats, Ints, Mask, positions_by_value
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.series.forecaster import Forecaster
from anomaly_cli.core.series.learnt import Series
from anomaly_cli.core.tuning.incident_metrics import Matches
from anomaly_cli.core.tuning.metrics import Figures

BATCH_CELLS = 1 << 19


def incident_figures(model: Model, rows: Timed | None, anomalous: Mask) -> Figures:
    """None at all, unless `watch` could follow these rows."""
    if rows is None or model.series is None:
        return {}
    return Matches.total(replay(model, rows, anomalous, [model.series])[0].values()).figures()


def replay(
    model: Model, rows: Timed, anomalous: Mask, variants: Sequence[Series]
) -> list[dict[str, Matches]]:
    """For each variant of the model's sensitivities, how each group's incidents match its labels."""
    order = np.argsort(rows.times.instants, kind="stable")[: np.isfinite(rows.times.instants).sum()]
    tracker, followers = Forecaster(variants[0], model.columns), [Incidents(series) for series in variants]
    told: list[dict[str, list[Event]]] = [defaultdict(list) for _ in variants]
    size = max(BATCH_CELLS // rows.values.shape[1], 1)
    for start in range(0, len(order), size):
        batch = rows[order[start : start + size]]
        forecasts = tracker.update(batch.values, batch.groups, batch.times)
        for incidents, events in zip(followers, told, strict=True):
            for event in incidents.follow(forecasts):
                events[event.group or ""].append(event)
    matches: list[dict[str, Matches]] = [{} for _ in variants]
    groups = rows.named
    for code, at in positions_by_value(groups.codes[order]):
        name, instants, labels = groups.names[code], rows.times.instants[order[at]], anomalous[order[at]]
        for found, events in zip(matches, told, strict=True):
            found[name] = Matches.of(instants, labels, _spans(events[name], instants))
    return matches


def _spans(events: list[Event], instants: Floats) -> Ints:
    """Each incident's opening row and last row. A group's events open and close in turn."""
    times = [event.time if event.end is None else event.end for event in events]
    rows = instants.searchsorted([*times, *[instants[-1]] * (len(times) % 2)])
    return np.maximum.accumulate(rows)
