"""How often `watch` would have opened an incident on the model's own history."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.alerts.incidents.policy import SEVERAL
from anomaly_cli.core.alerts.monitor import Monitor
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.series.history import RECENT_ROWS, History
from anomaly_cli.core.times import WEEK

MOST_CELLS = 500_000  # are replayed, so that this adds little to a large fit


@dataclass(frozen=True)
class Rehearsal:
    incidents_a_week: float
    seconds: float  # at the end of the history, which were replayed
    is_sample: bool  # of the groups


def rehearse(model: Model, history: History) -> Rehearsal | None:
    """None if `watch` could not follow the model, or there is too little to replay."""
    if model.series is None or not model.series.step:
        return None
    width, groups, step = len(model.columns.names), len(model.series.cadence.active), model.series.step
    steps = min(max(MOST_CELLS // (width * groups), RECENT_ROWS[0]), history.recent)
    every = math.ceil(groups / max(MOST_CELLS // (width * steps), 1))
    rows = _last_rows(model, history, steps, every)
    if not len(rows):
        return None

    # The model's levels are those of the history's end, so the jump back to these rows may look like a fault.
    start = rows.times.instants[0] + SEVERAL * step
    seconds = float(rows.times.instants[-1] - start)
    if seconds <= 0:
        return None
    events = Monitor(model).update(rows).events
    sizes = Counter(event.incident for event in events if event.event == "opened" and event.time > start)
    # The groups that were left out would add incidents of their own, and join those that are shared.
    incidents = sum(every if size == 1 else 1 for size in sizes.values())
    return Rehearsal(incidents * WEEK / seconds, seconds, every > 1)


def _last_rows(model: Model, history: History, steps: int, every: int) -> Timed:
    """Those of the last `steps` steps, of one group in `every`, oldest first."""
    assert model.series and model.series.step
    since = model.series.cadence.end - steps * model.series.step
    parts = []
    for name, values, times in list(history.series())[::every]:
        groups = Groups(np.zeros(len(values), int), [name]) if model.columns.by else None
        rows = Timed(values, groups, times)[-steps:]
        parts.append(rows[rows.times.instants > since])
    rows = Timed.joined(parts)
    return rows[np.argsort(rows.times.instants, kind="stable")]
