"""The rows with the highest scores, for `--top`."""

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.output.rows import Scored


def highest(scores: Floats, number: int) -> Ints:
    """Highest first, and NaN last; of equal scores, the earliest."""
    ranks = np.nan_to_num(scores, nan=-np.inf)
    near = np.flatnonzero(
        ranks >= (np.partition(ranks, -number)[-number] if number < len(ranks) else -np.inf)
    )
    return near[np.argsort(-ranks[near], kind="stable")[:number]]


def best(parts: list[Scored], number: int) -> tuple[list[Scored], Ints]:
    """Of parts that are each highest first, the best rows; and the order in which to show those."""
    winners = highest(np.concatenate([part.scores for part in parts]), number)
    owners = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])[winners]
    kept = [parts[at].head(size) for at, size in enumerate(np.bincount(owners).tolist()) if size]
    return kept, winners.argsort().argsort()
