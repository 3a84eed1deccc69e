"""Following many series at once: sorting their rows into cohorts, and putting the results back in order."""

from collections.abc import Iterator

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, order_by_id, positions_by_value
from anomaly_cli.core.series.following import Steps, follow
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.core.series.levels import LONG, acceptance_rows
from anomaly_cli.core.series.profile import Context, Memory, Profile

COHORT_CELLS = 1 << 17  # so that the arrays of one step stay in the processor's cache


def follow_fleet(
    profile: Profile,
    memory: Memory,
    context: Context,
    features: Floats,
    ids: Ints,
    rows: Ints,
    into: Forecasts,
) -> None:
    """Judge some `rows` of the input, given their `features` and the `ids` of their series."""
    order = order_by_id(ids)
    ids, rows = ids[order], rows[order]
    starts = np.flatnonzero(np.diff(ids, prepend=-1))
    groups, ends = ids[starts], np.append(starts[1:], len(ids))
    instants, clock = into.times.instants[rows], into.times.clock[rows]
    before, earlier = _earlier_times(instants, starts, ends, groups, memory)
    late, interval = instants < before, np.abs(instants - np.maximum(before, earlier))
    paused = ~late & (interval > profile.pause[ids])
    stale = np.flatnonzero(paused)
    stale = stale[interval[stale] > (profile.step * acceptance_rows(1) / LONG * profile.block)[ids[stale]]]
    away = np.zeros(len(ids))
    away[stale] = interval[stale]

    detail, lines = bool(into.features.size), np.ascontiguousarray(features.T)
    for own, places in _cohorts(profile, memory, groups, starts, ends, stale):
        at, part = rows[places], memory[own]
        steps = Steps(instants[places], clock[places], late[places], paused[places], away[places[:, 0]])
        values = lines.take(order[places], axis=1).swapaxes(0, 1)
        found = follow(profile[own], part, values, steps, context.sides, context.each_day, detail=detail)
        memory[own] = part
        for name, array in found.items():
            vars(into)[name][at] = array.swapaxes(1, 2) if array.ndim == 3 else array


def _earlier_times(
    instants: Floats, starts: Ints, ends: Ints, groups: Ints, memory: Memory
) -> tuple[Floats, Floats]:
    """Of the row before each in its series, and of the one before that. Two, so that a late row is no gap."""
    before = np.roll(instants, 1)
    before[starts] = memory.times[groups, 1]
    earlier = np.roll(before, 1)
    earlier[starts] = memory.times[groups, 0]
    memory.times[groups] = np.column_stack([before[ends - 1], instants[ends - 1]])
    return before, earlier


def _cohorts(
    profile: Profile, memory: Memory, groups: Ints, starts: Ints, ends: Ints, breaks: Ints
) -> Iterator[tuple[Ints, Ints]]:
    """Groups that can take a step together, and their next places. No step crosses one of the `breaks`."""
    most, breaks = max(COHORT_CELLS // profile.unit.shape[1], 256), np.append(breaks, ends[-1])
    while len(groups):
        sizes = np.minimum(np.minimum(breaks[breaks.searchsorted(starts, "right")], ends) - starts, most)
        keys = np.column_stack([sizes, memory.seen[groups], profile.block[groups]])
        kinds = np.unique(keys, axis=0, return_inverse=True)[1] if np.ptp(keys, axis=0).any() else 0 * sizes
        for _, alike in positions_by_value(kinds.ravel()):
            size = sizes[alike[0]]
            for at in np.array_split(alike, min(len(alike) * (size + 64) // most + 1, len(alike))):
                yield groups[at], starts[at, None] + np.arange(size)
        left = starts + sizes < ends
        groups, starts, ends = groups[left], (starts + sizes)[left], ends[left]
