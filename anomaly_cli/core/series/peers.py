"""A group that training never saw is judged by the profile of the peer that it most resembles."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.groups import split_name
from anomaly_cli.core.series.detector.memory import Memory
from anomaly_cli.core.series.learnt import Series
from anomaly_cli.core.series.windows import zero_filled
from anomaly_cli.core.times import Times

GROSS = 3  # times the highest of its peers, or a third of the lowest: no newcomer is that different


def first_memory(series: Series, columns: Columns, names: list[str], first_rows: Floats) -> Memory:
    """For its first day a new group may be at any level near its peers'. Meanwhile it learns its own."""
    memory = Memory.blank(len(names), first_rows.shape[1], series.pace)
    seasoned = np.flatnonzero(2 * series.memory.rows >= series.memory.rows.max())
    parts = None
    if len(columns.by_columns) > 1:
        parts = np.array([split_name(series.names[at]) for at in seasoned], object)
    lowest, highest = np.empty((2, *first_rows.shape))
    for at, name in enumerate(names):
        peers = seasoned if parts is None else seasoned[_sharing_most(parts, split_name(name))]
        typical = series.profile.typical[peers]
        memory.profile[at] = peers[_nearest(typical, first_rows[at], series.profile.counter[peers])]
        lowest[at], highest[at] = typical.min(axis=0), typical.max(axis=0)
    lowest = np.minimum(lowest * GROSS, lowest / GROSS)
    highest = np.maximum(highest * GROSS, highest / GROSS)

    ends = np.stack([lowest, series.profile.typical[memory.profile], highest], axis=-1)
    untimed = Times(*np.full((2, len(names), 3), np.nan))
    scaled = series.expectation.scaled(memory.profile, untimed, ends)
    memory.level_range[:] = series.profile.level_range[memory.profile] + scaled[..., ::2] - scaled[..., 1:2]
    memory.trusted_from[:], memory.unused[:] = series.pace.settling, True
    memory.rule_out_records()
    return memory


def _sharing_most(parts: np.ndarray, own: list[str]) -> Ints:
    """In a long table, the peers of a new host's `cpu` are the other hosts' `cpu`."""
    shared = np.count_nonzero(parts == np.array(own, object), axis=1)
    return np.flatnonzero(shared == shared.max())


def _nearest(typical: Floats, row: Floats, counter: np.ndarray) -> int:
    """By the relative differences. A counter's first total says nothing of its rate."""
    differences = zero_filled(np.abs(typical - row) / (np.abs(typical) + np.abs(row)))
    return int(np.where(counter, 0, differences).sum(axis=1).argmin())
