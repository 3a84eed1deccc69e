"""From the history to an expectation: each part is learnt from what the parts before it leave."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Ints
from anomaly_cli.core.columns import HUGE, Columns
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.series.expectation.cycles import learn_cycles
from anomaly_cli.core.series.expectation.grids import Extent, Table
from anomaly_cli.core.series.expectation.model import Expectation, Expected
from anomaly_cli.core.series.expectation.scale import learn_scale
from anomaly_cli.core.series.expectation.week import learn_week
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import median, zero_filled
from anomaly_cli.core.times import DAY, MINUTE


def learn_expectation(panels: list[Panel], columns: Columns) -> tuple[Expectation, list[Expected]]:
    """Also what is expected of each panel's own rows, by patterns that were learnt without them."""
    if not panels:
        return Expectation.blank(0, len(columns.owners)), []
    extents = [Extent.of(panel) for panel in panels]
    steps = np.concatenate([extent.step for extent in extents])
    each_day = round(DAY / np.clip(np.quantile(steps, 0.25, method="lower"), MINUTE, DAY))

    def learn(at: int) -> tuple[Expectation, Expected]:
        with np.errstate(all="ignore"):
            return _learn_panel(panels[at], extents[at], columns, each_day)

    learnt = list(ordered_map(learn, range(len(panels))))
    order = np.argsort(np.concatenate([panel.groups for panel in panels]))
    return _joined([part for part, _ in learnt], order), [expected for _, expected in learnt]


def _learn_panel(
    panel: Panel, extent: Extent, columns: Columns, each_day: int
) -> tuple[Expectation, Expected]:
    groups = np.arange(len(panel.groups))
    usable = np.abs(panel.values) < HUGE
    if not usable.all():
        panel = replace(panel, values=np.where(usable, panel.values, np.nan))
    plain = np.array([name not in columns.levels and name not in columns.log_units for name in columns.names])
    scale = learn_scale(panel, extent, plain[columns.owners])
    scaled = scale.scaled(groups, panel.times, panel.values)

    week, centre, clock_proven = learn_week(panel, extent, scaled, each_day)
    cycles, cycle_centre, cycle_proven = learn_cycles(panel, extent, scaled - centre)
    centre = centre + cycle_centre
    offset = zero_filled(median(scaled - centre)).astype(float)

    proven = clock_proven or cycle_proven or bool(scale.slope.any())
    expectation = Expectation(scale, offset, week, cycles, proven)
    held_out = centre + offset[..., None].astype(np.float32)
    return expectation, expectation.around(held_out, groups, panel.times, scaled)


def _joined(parts: list[Any], order: Ints) -> Any:
    """One for the groups of all the parts, in that order: of expectations, or of any piece of them."""
    first = parts[0]
    if isinstance(first, Table):
        return Table.joined(parts, order)
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)[order]
    if isinstance(first, bool):
        return any(parts)
    if isinstance(first, int):
        return first
    return type(first)(
        *(_joined([getattr(part, each.name) for part in parts], order) for each in fields(first))
    )
