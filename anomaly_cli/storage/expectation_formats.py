"""What a series model of format 2 expected, as today's `Expectation`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anomaly_cli.core.series.expectation import Expectation
from anomaly_cli.core.series.expectation.grids import Table
from anomaly_cli.core.series.expectation.scale import LARGEST
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import require


def expectation_of_format_2(
    metadata: Mapping[str, Any], arrays: Mapping[str, Array], groups: int, width: int
) -> Expectation:
    """Its `unit` stays the scaled unit. Raises ValueError or KeyError for parts that do not make one."""
    each_day, shape = metadata["each_day"], (groups, width)
    require(type(each_day) is int and 0 < each_day <= 1440, "each_day")
    blank = Expectation.blank(groups, width)
    if not groups:
        return blank

    def stored(name: str, *shapes: tuple[int, ...]) -> Array:
        array = arrays[f"series.{name}"]
        require(array.shape in shapes and array.dtype.kind in "fb" and np.isfinite(array).all(), name)
        return array

    def whole_week(name: str) -> Array:
        """A pattern was stored for 1 slot, a day or a week: (lines, 7, slots of a day)."""
        pattern = stored(name, *((*shape, slots) for slots in (1, each_day, 7 * each_day)))
        return np.tile(pattern, 7 * each_day // pattern.shape[-1]).reshape(-1, 7, each_day).astype(float)

    middle, slope, unit, cap = (stored(name, shape) for name in ("middle", "slope", "unit", "cap"))
    origin, constant = stored("origin", (groups,)), cap < LARGEST / 2
    scale = replace(blank.scale, middle=middle, slope=slope, origin=origin, unit=unit, constant=constant)

    centre, spread = whole_week("centre"), whole_week("spread")[:, 0]
    require((spread > 0).all(), "spread")
    daily = np.where(stored("periods", (*shape, 2))[..., 0].reshape(-1, 1), np.median(centre, axis=1), 0)
    relative = np.where(
        np.ptp(spread, axis=-1, keepdims=True), spread / spread.mean(axis=-1, keepdims=True), 1
    )
    week = replace(
        blank.week,
        each_day=each_day,
        phase=stored("phase", (groups,)),
        daily=Table.of(daily, shape),
        weekly=Table.of(centre - daily[:, None], shape),
        hour_spread=Table.of(np.maximum(relative, 0.01) - 1, shape),
    )
    step, proven = float(np.median(stored("step", (groups,)))), bool(centre.any() or slope.any())
    found = replace(blank, scale=scale, week=week, step=step, proven=proven)
    return Expectation.load(found.metadata(), found.arrays(), groups, width)
