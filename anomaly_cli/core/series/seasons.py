"""The trend, and the daily and weekly patterns: medians for each time of day, denoised and cross-validated.

A pattern is a table with one entry for each slot of a day or of a week, counted from 1970.
"""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.series.windows import (
    Array,
    forward_filled,
    median,
    nearer_zero,
    quantile,
    steady_change,
    zero_filled,
)
from anomaly_cli.core.times import DAY

GAIN = 0.85  # a pattern is kept if it cuts the error on held-out days to this share
SHARP = 3  # or if somewhere, as at a nightly job, it is this many times the errors' 98th percentile
NOISE = 2  # details within this many standard errors are shrunk away
TREND_PARTS = 16
# The days of the week that share a table, in the order in which they are tried. 1970 began on a Thursday.
EVERY_DAY, WEEKEND, EACH_DAY = [list(range(7))], [[2, 3]], [[day] for day in range(7)]


@dataclass(frozen=True)
class Seasons:
    centre: Array  # (groups, features, slots of a week, of a day, or 1)
    spread: Array  # (groups, features, slots of a day, or 1), about 1 on average
    periods: Array  # (groups, features, 2): whether there is a daily and a weekly pattern
    held_out: Array  # (groups, features, rows): the centre of each row, from other days


def trend(values: Array, instants: Floats) -> Floats:
    """The change in a second, if it is steady. The parts compared are whole days if there are enough."""
    span = instants[-1] - instants[0]
    length = DAY * np.ceil(span / DAY / TREND_PARTS) if span > 4 * DAY else span / TREND_PARTS
    edges = np.unique(np.searchsorted(instants, np.arange(instants[-1], instants[0], -length or -1)))
    if len(edges) < 5:
        return np.zeros(values.shape[:-1])
    middles = np.stack([median(part) for part in np.split(values, edges, axis=-1)[1:-1]], axis=-1)
    slopes = np.diff(middles) / np.diff([np.mean(part) for part in np.split(instants, edges)[1:-1]])
    slope = steady_change(slopes)
    # Noise often passes that test on a few parts, but seldom with slopes as alike as these.
    return np.where(np.abs(slope) > 2 * median(np.abs(slopes - slope[..., None])), slope, 0)


def fit_seasons(values: Array, slots: Ints, each_day: int) -> Seasons:
    """`slots` counts the slots from 1970 to each row, and a day has `each_day` of them."""
    days, day_of_row = np.unique(slots // each_day, return_inverse=True)
    shape, cells = values.shape[:-1], day_of_row * each_day + slots % each_day
    periods, flat = np.zeros((*shape, 2), bool), np.ones((*shape, 1), np.float32)
    if np.ptp(slots) + 1 < 2 * each_day or len(slots) < len(days) * each_day / 50:
        return Seasons(0 * flat, flat, periods, 0 * flat)
    grid = _by_day(values, cells, len(days), each_day)
    errors = grid - _levels(grid)
    week, held_out = np.zeros((*shape, 7, each_day), np.float32), np.zeros_like(grid)
    for kinds in (EVERY_DAY, WEEKEND, EACH_DAY):
        members = [np.flatnonzero(np.isin(days % 7, kind)) for kind in kinds]
        if kinds is EVERY_DAY or (len(days) >= 7 and sum(len(at) > 1 for at in members) > len(kinds) / 2):
            tables, guesses, kept = _pattern(errors, members, weekly=kinds is not EVERY_DAY)
            for kind, table in zip(kinds, tables, strict=True):
                week[..., kind, :] += (table * kept[..., None])[..., None, :]
            held_out += guesses * kept[..., None, None]
            errors -= guesses * kept[..., None, None]
            periods[..., int(kinds is not EVERY_DAY)] |= kept
    daily, weekly = periods[..., 0].any(), periods[..., 1].any()
    centre = week.reshape(*shape, -1) if weekly else week[..., 0, : each_day if daily else 1]
    spread = np.where(periods[..., :1], _spread(np.abs(errors)), flat) if daily else flat
    return Seasons(centre, spread, periods, held_out.reshape(*shape, -1)[..., cells])


def _by_day(values: Array, cells: Ints, days: int, each_day: int) -> Array:
    """The mean of each cell of a grid of days by slots; NaN where it has no row."""
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    if len(starts) < len(cells):
        present = np.add.reduceat(~np.isnan(values), starts, axis=-1, dtype=np.float32)
        values = np.add.reduceat(zero_filled(values), starts, axis=-1) / present
    grid = np.full((*values.shape[:-1], days * each_day), np.nan, np.float32)
    grid[..., cells[starts]] = values
    return grid.reshape(*values.shape[:-1], days, each_day)


def _across_days(grid: Array, share: float = 0.5) -> Array:
    """For each slot. An empty one takes the value before it, round the clock."""
    table = quantile(np.ascontiguousarray(grid.swapaxes(-1, -2)), share)
    return zero_filled(forward_filled(np.tile(table, 2))[..., table.shape[-1] :])


def _levels(grid: Array) -> Array:
    """For each day, the median of the week round it, so that a change of level does not blur a pattern."""
    days = median(grid - _across_days(grid)[..., None, :]) + median(_across_days(grid))[..., None]
    starts = np.clip(np.arange(days.shape[-1]) - 3, 0, max(days.shape[-1] - 7, 0))
    return median(days[..., starts[:, None] + np.arange(min(7, days.shape[-1]))])[..., None]


def _pattern(errors: Array, kinds: list[Ints], *, weekly: bool) -> tuple[list[Array], Array, Array]:
    """A table for each kind of day, each day's table from the other half of them, and where they pay."""
    tables, guesses = [], np.zeros_like(errors)
    agreed = np.zeros(errors.shape[:-2], np.float32)
    for days in kinds:
        if len(days) < 2:
            tables.append(0 * guesses[..., 0, :])
            continue
        even, odd = (_across_days(errors[..., days[start::2], :]) for start in (0, 1))
        noise = (even - odd) / 2
        # With two days there is no majority, and an outage on one of them must not become the pattern.
        whole = nearer_zero(even, odd) if weekly and len(days) == 2 else _across_days(errors[..., days, :])
        whole, even, odd = _denoised(np.stack([whole, even, odd]), np.stack([noise, *[noise * 2**0.5] * 2]))
        guesses[..., days[0::2], :], guesses[..., days[1::2], :] = odd[..., None, :], even[..., None, :]
        agreed = np.maximum(agreed, np.abs(nearer_zero(even, odd)).max(axis=-1))
        tables.append(whole)
    days, shape = np.concatenate(kinds), (*agreed.shape, -1)
    before, after = (np.abs(each[..., days, :]).reshape(shape) for each in (errors, errors - guesses))
    cap = quantile(before, 0.99)[..., None]
    was, now = (zero_filled(np.minimum(each, cap)).sum(axis=-1) for each in (before, after))
    luck = 3 / np.sqrt(np.maximum((~np.isnan(before)).sum(axis=-1), 1))
    sharp = agreed > SHARP * quantile(after, 0.98)
    return tables, guesses, (now < np.minimum(GAIN, 1 - luck) * was) | (sharp & (luck < 1 - GAIN))


def _denoised(table: Array, noise: Array) -> Array:
    """Wavelet shrinkage (à trous, non-negative garrote): it smooths a wave and keeps a job's sharp edges."""

    def blurred(values: Array, step: int) -> Array:
        return np.asarray((2 * values + np.roll(values, step, -1) + np.roll(values, -step, -1)) / 4)

    details = np.zeros_like(table)
    for step in 2 ** np.arange((table.shape[-1] // 16).bit_length()):
        smooth, calm = blurred(table, step), blurred(noise, step)
        error = np.abs(noise - calm).mean(axis=-1, keepdims=True) * (NOISE * (np.pi / 2) ** 0.5)
        detail = table - smooth
        details += detail * np.fmax(1 - (error / detail) ** 2, 0)
        table, noise = smooth, calm
    return np.asarray(table + details)


def _spread(sizes: Array) -> Array:
    """How far off the pattern is on its worse days, at each time of day, and halfway to its mean."""
    even, odd = (_across_days(sizes[..., start::2, :], 0.8) for start in (0, 1))
    table = np.maximum(_denoised(_across_days(sizes, 0.8), even - odd), 0)
    return np.asarray((1 + np.nan_to_num(table / table.mean(axis=-1, keepdims=True), nan=1)) / 2)
