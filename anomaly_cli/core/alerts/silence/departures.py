"""What becomes of the incidents of a group that is gone."""

from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.alerts.incidents import Incidents
from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.series.forecasts import Forecasts


@dataclass(frozen=True)
class Departure:
    """A group is gone, and any incident that it has will never close by itself."""

    group: str
    row: int
    time: float


def follow_incidents(
    incidents: Incidents, forecasts: Forecasts, departures: list[Departure]
) -> tuple[list[Event], Mask]:
    """The events and the abnormal rows. An incident closes as its group departs, before it can come back."""
    size = len(forecasts.scores)
    last_rows = _last_rows(forecasts) if departures else {}
    cuts = sorted({each.row for each in departures if each.row <= last_rows.get(each.group, -1)} | {size})
    events, abnormal, start = [], np.zeros(size, bool), 0
    waiting = sorted(departures, key=lambda each: (each.row, each.group), reverse=True)
    for end in cuts:
        part = forecasts if end - start == size else forecasts[start:end]
        events += [replace(event, row=start + event.row) for event in incidents.follow(part)]
        abnormal[start:end], start = incidents.abnormal, end
        while waiting and waiting[-1].row <= end:
            departure = waiting.pop()
            events += incidents.forget([departure.group], departure.row, departure.time)
    return sorted(events, key=lambda event: event.row), abnormal


def _last_rows(forecasts: Forecasts) -> dict[str, int]:
    if forecasts.groups is None:
        return {"": len(forecasts.scores) - 1}
    rows = np.full(len(forecasts.groups.names), -1)
    rows[forecasts.groups.codes] = np.arange(len(forecasts.scores))
    return dict(zip(forecasts.groups.names, rows.tolist(), strict=True))
