"""Which columns tell apart the series that share a table."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints

MOST_CANDIDATES = 12
STRAY_REPEATS = 0.05  # the share of a series' rows that may repeat a time, as retries and overlaps do


def find_groups(instants: Floats, candidates: Mapping[str, Ints]) -> list[str]:
    """The one or two columns that split the rows into series, or none. A column is one code for each row."""
    if len(instants) < 4:
        return []
    recurring = [name for name, codes in candidates.items() if 1 < len(np.unique(codes)) <= len(codes) / 2]
    for size in (1, 2):
        found = {}
        for names in combinations(recurring[:MOST_CANDIDATES], size):
            columns = [candidates[name] for name in names]
            key = np.ravel_multi_index(columns, [codes.max() + 1 for codes in columns])
            if _separates(instants, key):
                found[names] = len(np.unique(key))
        if found:
            return list(min(found, key=found.__getitem__))
    return []


def _separates(instants: Floats, key: Ints) -> bool:
    """Whether the groups run side by side, each with times of its own that come regularly.

    Orders are unique by time and customer too, but a customer does not report at every step.
    """
    order = np.lexsort((instants, key))
    steps, pooled = np.diff(instants[order])[np.diff(key[order]) == 0], np.diff(np.sort(instants))
    if len(steps) < len(key) / 2 or (repeats := (steps == 0).mean()) > STRAY_REPEATS:
        return False
    step = np.median(steps)
    side_by_side = (pooled == 0).mean() > 2 * repeats + STRAY_REPEATS or step > 1.5 * np.median(pooled)
    steady = (np.abs(steps - step) <= step / 5).mean() >= 0.5
    full = len(key) >= 0.75 * (len(key) - len(steps)) * (np.count_nonzero(pooled) + 1)
    return bool(side_by_side and (steady or full))
