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
    quantiles,
    steady_change,
    zero_filled,
)
from anomaly_cli.core.times import DAY

# A pattern is kept if it cuts the errors on held-out days to this share, and by more than luck would.
DAILY_GAIN, WEEKLY_GAIN, LUCK = 0.85, 0.92, 4
JUMPS = 4  # the weight of the errors' jumps in that: a level makes up for a smooth error, but not a rough one
SHARP = (
    3  # part of one is kept, as for a nightly job, where it is this many times the errors' 98th percentile
)
NOISE = 3  # details within this many standard errors are shrunk away
DISCORD = 1.5  # and so are those within this many times the disagreement of the two halves of the days
AGREEMENT = 0.05  # of the variance: with less in common between the halves, no pattern gains enough
TREND_PARTS = 16
# The days of the week that share a table, in the order in which they are tried. 1970 began on a Thursday.
EVERY_DAY, WEEKEND, EACH_DAY = [list(range(7))], [[2, 3], [4, 5, 6, 0, 1]], [[day] for day in range(7)]


@dataclass(frozen=True)
class Seasons:
    centre: Array  # (groups, features, slots of a week, of a day, or 1)
    spread: Array  # (groups, features, slots of a day, or 1), about 1 on average
    periods: Array  # (groups, features, 2): whether there is a daily and a weekly pattern
    held_out: Array  # (groups, features, rows): the centre of each row, from other days
    proven: bool  # some pattern is more than a few days' coincidence


def phase(clock: Floats, step: float) -> float:
    """What to add to the clock, so that rows which come at a regular `step` lie in the middle of one."""
    turn = np.angle(np.exp(2j * np.pi * (clock % step / step)).sum()) / (2 * np.pi)
    return float(step * (0.5 - (turn + 0.25) % 1 + 0.25))


def slots_of(clock: Floats, phase: Floats, each_day: int) -> Array:
    return np.asarray(np.floor((clock + phase) * (each_day / DAY)), int)


def at_slots(table: Array, slots: Array) -> Array:
    """A pattern's entry for each row. `slots` is (groups or 1, rows)."""
    if table.shape[-1] == 1:
        return table
    places = slots % table.shape[-1]
    if (places == places[0]).all():
        return np.asarray(table.take(places[0], axis=-1))
    return np.take_along_axis(table, places[:, None], -1)


def trend(values: Array, instants: Floats) -> Floats:
    """The change in a second, if it is steady. The parts compared are whole days if there are enough."""
    span = instants[-1] - instants[0]
    length = DAY * np.ceil(span / DAY / TREND_PARTS) if span >= 7 * DAY else span / TREND_PARTS
    edges = np.unique(np.searchsorted(instants, np.arange(instants[-1], instants[0], -length or -1)))
    if len(edges) < 7:
        return np.zeros(values.shape[:-1])
    middles = np.stack([median(part) for part in np.split(values, edges, axis=-1)[1:-1]], axis=-1)
    slopes = np.diff(middles) / np.diff([np.mean(part) for part in np.split(instants, edges)[1:-1]])
    slope = steady_change(slopes)
    # Noise often passes that test on a few parts, but seldom with slopes as alike as these.
    return np.where(np.abs(slope) > 2 * median(np.abs(slopes - slope[..., None])), slope, 0)


def fit_seasons(values: Array, slots: Ints, each_day: int, donors: Array) -> Seasons:
    """A day has `each_day` slots. The patterns of `donors`, if any, are tried first."""
    if not donors.size:
        return _own_seasons(values, slots, each_day)
    borrowed = _borrowed(values, slots, donors)
    own = _own_seasons(values - (at_rows := at_slots(borrowed, slots[None])), slots, each_day)
    length = max(borrowed.shape[-1], own.centre.shape[-1])
    centre = np.add(*(np.tile(each, length // each.shape[-1]) for each in (borrowed, own.centre)))
    own.periods[..., int(borrowed.shape[-1] > each_day)] |= borrowed.any(axis=-1)
    return Seasons(centre, own.spread, own.periods, own.held_out + at_rows, own.proven)


def _borrowed(values: Array, slots: Array, donors: Array) -> Array:
    """The multiple of a donor's pattern that fits a feature best, if it explains half the variance."""
    clipped, present = zero_filled(values).clip(-2, 2), (~np.isnan(values)).astype(np.float32)
    shapes = donors[..., slots % donors.shape[-1]]
    shapes = shapes - shapes.mean(axis=-1, keepdims=True)
    products = np.einsum("gft,dft->gfd", clipped, shapes)
    factors = products / (np.einsum("gft,dft->gfd", present, shapes**2) + 1e-9)
    best = (factors * products).argmax(axis=-1)[..., None]
    factor, explained = (np.take_along_axis(each, best, -1) for each in (factors, factors * products))
    useful = 2 * explained > clipped.var(axis=-1, keepdims=True) * values.shape[-1]
    return np.asarray(donors[best[..., 0], np.arange(values.shape[1])] * factor * (useful & (factor > 0)))


def _own_seasons(values: Array, slots: Ints, each_day: int) -> Seasons:
    days, day_of_row = np.unique(slots // each_day, return_inverse=True)
    shape, cells = values.shape[:-1], day_of_row * each_day + slots % each_day
    periods, flat = np.zeros((*shape, 2), bool), np.ones((*shape, 1), np.float32)
    if np.ptp(slots) + 1 < 2 * each_day or len(slots) < len(days) * each_day / 50:
        return Seasons(0 * flat, flat, periods, 0 * flat, False)
    grid = _by_day(values, cells, len(days), each_day)
    rest = errors = grid - _levels(grid)  # what the patterns so far leave: on their own days, and held out
    week, start, proven = np.zeros((*shape, 7, each_day), np.float32), rest, False
    for kinds in (EVERY_DAY, WEEKEND, EACH_DAY):
        members = {tuple(kind): np.flatnonzero(np.isin(days % 7, kind)) for kind in kinds}
        members = {kind: at for kind, at in members.items() if len(at) > 1}
        if kinds is EVERY_DAY or (len(days) >= 7 and 2 * len(members) > len(kinds)):
            tables, errors, sure = _pattern(rest, errors, members, weekly=kinds is not EVERY_DAY)
            week, proven = week + tables, proven or sure
            rest = start - week[..., days % 7, :]
            periods[..., int(kinds is not EVERY_DAY)] |= tables.any(axis=(-1, -2))
    daily, weekly = periods[..., 0].any(), periods[..., 1].any()
    centre = week.reshape(*shape, -1) if weekly else week[..., 0, : each_day if daily else 1]
    spread = np.where(periods[..., :1], _spread(np.abs(errors)), flat) if daily else flat
    return Seasons(centre, spread, periods, (start - errors).reshape(*shape, -1)[..., cells], proven)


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
    table = quantile(grid.swapaxes(-1, -2), share)
    return zero_filled(forward_filled(np.tile(table, 2))[..., table.shape[-1] :])


def _levels(grid: Array) -> Array:
    """For each day, the median of the week round it, so that a change of level does not blur a pattern."""
    overall = median(grid.reshape(*grid.shape[:-2], -1))
    days = median(grid - _across_days(grid)[..., None, :]) + overall[..., None]
    starts = np.clip(np.arange(days.shape[-1]) - 3, 0, max(days.shape[-1] - 7, 0))
    return median(days[..., starts[:, None] + np.arange(min(7, days.shape[-1]))])[..., None]


def _pattern(
    rest: Array, errors: Array, kinds: dict[tuple[int, ...], Ints], *, weekly: bool
) -> tuple[Array, Array, bool]:
    """A week of tables, 0 where they do not pay; the errors when held out; and `Seasons.proven`."""
    shape, slots = rest.shape[:-2], rest.shape[-1]
    rest, errors = (each.reshape(-1, *each.shape[-2:]) for each in (rest, errors.copy()))  # a line a feature
    week, proven = np.zeros((len(rest), 7, slots), np.float32), False
    bound = SHARP * quantile(np.abs(rest).reshape(len(rest), -1), 0.98)[:, None]
    for kind, days in kinds.items():
        if not len(lines := np.flatnonzero(_halves_agree(before := rest[:, days], bound))):
            continue
        before, cells = before[lines], np.ix_(lines, days)
        even, odd = (_across_days(before[:, start::2]) for start in (0, 1))
        noise = (even - odd) / 2
        # With two days there is no majority, and an outage on one of them must not become the pattern.
        whole = nearer_zero(even, odd) if weekly and len(days) == 2 else _across_days(before)
        whole, even, odd = _denoised(np.stack([whole, even, odd]), np.stack([noise, *[noise * 2**0.5] * 2]))
        left = before - np.stack([odd, even], axis=-2)[..., np.arange(len(days)) % 2, :]
        share = _error(left, before)
        if before.shape[-1] > 24:  # at a coarser step, jumps are the pattern itself
            share *= _error(np.diff(left), np.diff(before)) ** JUMPS
        sizes = np.abs(left).reshape(*whole.shape[:-1], -1)
        luck = np.exp(-LUCK / np.sqrt((~np.isnan(sizes)).sum(axis=-1, keepdims=True)))
        agreed = np.abs(nearer_zero(nearer_zero(even, odd), whole))
        sharp, sure = (
            (agreed > SHARP * usual[..., None]) & (luck > 0.5) for usual in quantiles(sizes, 0.98, 0.998)
        )
        gained = share < np.minimum(luck, WEEKLY_GAIN if weekly else DAILY_GAIN)
        kept = gained | sharp | np.roll(sharp, 1, -1) | np.roll(sharp, -1, -1)
        proven |= bool(gained.any() or (sharp if len(days) > 4 else sure).any())
        week[np.ix_(lines, np.array(kind))] = (whole * kept)[:, None]
        errors[cells] = np.where(kept[:, None], left, errors[cells])
    return week.reshape(*shape, 7, slots), errors.reshape(*shape, -1, slots), proven


def _halves_agree(days: Array, bound: Array) -> Array:
    """A quick test that spares most columns the rest: the two halves' means correlate, or share a peak."""
    clipped = zero_filled(days).clip(-bound[..., None], bound[..., None])
    counts = (
        np.maximum((~np.isnan(days[..., start::2, :])).sum(axis=-2, dtype=np.float32), 1) for start in (0, 1)
    )
    even, odd = (clipped[..., start::2, :].sum(axis=-2) / count for start, count in enumerate(counts))
    shared = (even * odd).mean(axis=-1, keepdims=True) / np.square(clipped).mean(axis=(-1, -2))[..., None]
    return np.asarray((shared > AGREEMENT) | ((even * odd).max(axis=-1, keepdims=True) >= bound**2 / 2))


def _error(errors: Array, before: Array) -> Array:
    """The mean size of the errors, as a share of those before. The very largest count as no larger."""
    errors, before = (np.abs(each).reshape(*each.shape[:-2], -1) for each in (errors, before))
    cap = np.maximum(quantile(before, 0.99), quantile(errors, 0.99))[..., None]
    now, was = (np.fmax(np.minimum(each, cap), 0).sum(axis=-1, keepdims=True) for each in (errors, before))
    return np.asarray(now / was)


def _denoised(table: Array, noise: Array) -> Array:
    """Wavelet shrinkage (à trous, non-negative garrote): it smooths a wave and keeps a job's sharp edges."""

    def blurred(values: Array, step: int) -> Array:
        return np.asarray((2 * values + np.roll(values, step, -1) + np.roll(values, -step, -1)) / 4)

    details = np.zeros_like(table)
    for step in 2 ** np.arange((table.shape[-1] // 16).bit_length()):
        smooth, calm = blurred(table, step), blurred(noise, step)
        error = np.abs(noise - calm)
        error = np.maximum(error.mean(axis=-1, keepdims=True) * (NOISE * (np.pi / 2) ** 0.5), DISCORD * error)
        detail = table - smooth
        details += detail * np.fmax(1 - (error / detail) ** 2, 0)
        table, noise = smooth, calm
    return np.asarray(table + details)


def _spread(sizes: Array) -> Array:
    """How far off the pattern is on its worse days, at each time of day, and halfway to its mean."""
    even, odd = (_across_days(sizes[..., start::2, :], 0.8) for start in (0, 1))
    table = np.maximum(_denoised(_across_days(sizes, 0.8), even - odd), 0)
    return np.asarray((1 + np.nan_to_num(table / table.mean(axis=-1, keepdims=True), nan=1)) / 2)
