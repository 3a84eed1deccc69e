"""Which columns tell apart the series that share a table."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, order_by_id
from anomaly_cli.core.times import HOUR

MOST_CANDIDATES = {1: 12, 2: 12, 3: 6, 4: 6}  # how many columns are tried, for each number that are joined
STRAY_REPEATS = 0.05  # the share of a series' rows that may repeat a time, as retries and overlaps do
LONGER = 1.5  # a step that is this many times another is not the same step


def find_groups(instants: Floats, candidates: Mapping[str, Ints], numbers: Mapping[str, Ints]) -> list[str]:
    """The fewest columns that split the rows into series, or none. A column is one code for each row.

    Columns of `numbers` may be measurements, so they are taken only where rows share their times and
    the other `candidates` will not do.
    """
    if len(instants) < 4:
        return []
    order = np.argsort(instants, kind="stable")
    instants = instants[order]
    found = _fewest(instants, _recurring(candidates, order))
    if not found and numbers and (np.diff(instants) == 0).mean() > STRAY_REPEATS:
        found = _fewest(instants, _recurring({**candidates, **numbers}, order))
    return found


def numbers_the_groups(codes: Ints, groups: Sequence[Ints]) -> bool:
    """Whether a column has one value for each group, and no two groups share one."""
    key = _key(groups)
    return len(np.unique(codes)) == len(np.unique(key)) == len(np.unique(_key([key, codes])))


def names_of_numbered(numbers: Ints, candidates: Mapping[str, Ints]) -> list[str]:
    """The fewest columns that tell the same series apart as their `numbers` do, or none."""
    recurring = _recurring(candidates, np.arange(len(numbers)))
    for names in _choices(list(recurring)):
        if numbers_the_groups(numbers, [candidates[name] for name in names]):
            return list(names)
    return []


def needed_labels(series: Sequence[Mapping[str, str]], labels: Sequence[str]) -> list[str]:
    """The `labels` less those, from the last, without which the series can still be told apart."""

    def told_apart(names: Sequence[str]) -> int:
        return len({tuple(each.get(name, "") for name in names) for each in series})

    needed, everyone = list(labels), told_apart(labels)
    for label in reversed(labels):
        others = [name for name in needed if name != label]
        if told_apart(others) == everyone:
            needed = others
    return needed


def _recurring(candidates: Mapping[str, Ints], order: Ints) -> dict[str, Ints]:
    return {
        name: codes[order]
        for name, codes in candidates.items()
        if 1 < len(np.unique(codes)) <= len(codes) / 2
    }


def _fewest(instants: Floats, candidates: Mapping[str, Ints]) -> list[str]:
    """Of hosts that take turns, every third looks like a series too. The true ones have a longer step."""
    best: list[str] = []
    best_step, best_count = 0.0, 0
    for names in _choices(list(candidates)):
        if best and len(names) > len(best) + 1:
            break
        key = _key([candidates[name] for name in names])
        step, count = _step_of_groups(instants, key), int(key.max()) + 1
        fewer_groups = len(names) == len(best) and count < best_count and LONGER * step > best_step
        longer_step = step > LONGER * best_step and best_step < HOUR
        if step and (longer_step or fewer_groups):
            best, best_step, best_count = list(names), step, count
    return best


def _choices(names: list[str]) -> Iterator[tuple[str, ...]]:
    for size, most in MOST_CANDIDATES.items():
        yield from combinations(names[:most], size)


def _key(columns: Sequence[Ints]) -> Ints:
    """A number from 0 for each combination of codes."""
    key = np.zeros(len(columns[0]), int)
    for codes in columns:
        key = np.unique(key * (codes.max() + 1) + codes, return_inverse=True)[1]
    return key


def _step_of_groups(instants: Floats, key: Ints) -> float:
    """The step of groups that run side by side, each with regular times of its own, or else 0.

    Orders are unique by time and customer too, but a customer does not report at every step.
    """
    order = order_by_id(key)
    steps = np.diff(instants[order])[np.diff(key[order]) == 0]
    if len(steps) < len(key) / 2:
        return 0
    pooled, step, repeats = np.diff(instants), float(np.median(steps)), (steps == 0).mean()
    in_step = (pooled == 0).mean() > 2 * repeats + STRAY_REPEATS
    # Rows that come evenly, hours or days apart, are one series. Its weekdays do not take turns.
    by_the_calendar = np.median(pooled) >= HOUR and _share_near_median(pooled) > 0.75
    out_of_step = step > LONGER * np.median(pooled) and not by_the_calendar
    groups, times = len(key) - len(steps), np.count_nonzero(pooled) + 1
    regular = _share_near_median(steps) >= 0.5 or len(key) >= 0.75 * groups * times
    return step if repeats <= STRAY_REPEATS and (in_step or out_of_step) and regular else 0


def _share_near_median(steps: Floats) -> float:
    step = np.median(steps)
    return float((np.abs(steps - step) <= step / 5).mean())
