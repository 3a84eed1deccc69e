"""Baselines for the groups of `--by`: one for each large group, and one that the others share."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask, medians, positions_by_value, thinned
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.detectors import DETECTORS
from anomaly_cli.core.tabular.features import scaling
from anomaly_cli.core.tabular.features.moments import Moments
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.fitting.sample import GroupSample
from anomaly_cli.core.tabular.fitting.summary import BATCH_CELLS
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.tabular.shared_baseline import SharedBaseline

FEWEST_ROWS = 10  # for a centre and a scale
# A baseline of its own takes so many rows, so many for each column, and so many for each group that there is.
OWN_ROWS, FOR_EACH_COLUMN, FOR_EACH_GROUP = 50, 3, 8
SVDD_ROWS = 100_000  # that the groups' own automatic SVDDs learn from, all together
# New rows stray farther from a centre and a scale than the n rows that gave them do. Widening the scale by
# this over n makes up for that at rates from 1% to 0.1%.
STUDENT = 6

Learn = Callable[[TrainingSample, Settings], Baseline]


def group_baselines(
    sample: GroupSample | None, settings: Settings, learn: Learn, *, new_rows: bool
) -> tuple[dict[str, Baseline], SharedBaseline | None, list[str]]:
    """The baselines by name, the shared one, and the names of the groups that are too small for either."""
    if sample is None:
        return {}, None, []
    found, rows, kind = sample.by_group(), sample.rows, DETECTORS[settings.model]
    for_matrix = FOR_EACH_COLUMN * rows.shape[1]
    enough = max(OWN_ROWS, for_matrix if kind.holds_matrix else 0, FOR_EACH_GROUP * len(found))
    large = {name: at for name, at in found.items() if len(at) >= enough}
    most = min(SVDD_ROWS // max(len(large), 1), settings.max_samples // 2)
    quick = replace(settings, max_samples=most, equal_weights=True)
    own = {}
    for name, at in large.items():
        low, high = sample.ranges([name])[:, 0]
        own[name] = learn(_within(rows[at], low, high), quick)

    members = {name: at for name, at in found.items() if FEWEST_ROWS <= len(at) < enough}
    # The large groups lend some rows, so that even a single small one has enough to learn from.
    pool = [*members.values(), *(thinned(at, enough) for at in large.values())]
    if not members or (kind.inverts_covariance and sum(map(len, pool)) < for_matrix):
        return own, None, [name for name in found if name not in large]
    shared = _shared(sample, list(members), pool, lambda part: learn(part, settings), new_rows=new_rows)
    return own, shared, [name for name, at in found.items() if len(at) < FEWEST_ROWS]


def _shared(
    sample: GroupSample,
    names: list[str],
    pool: list[Ints],
    learn: Callable[[TrainingSample], Baseline],
    *,
    new_rows: bool,
) -> SharedBaseline:
    """`pool` has the rows of each group in `names`, and then those that other groups lend."""
    sizes = np.array([len(at) for at in pool])
    centres, scales, varied = _standardising(sample.rows, pool, sizes)
    chosen = thinned(np.arange(sizes.sum()), sample.most)
    group = np.repeat(np.arange(len(pool)), sizes)[chosen]
    residuals = (sample.rows[np.concatenate(pool)[chosen]] - centres[group]) / scales[group]
    widened = np.where(varied & new_rows, scales * (1 + STUDENT / sizes[:, None]), scales)

    members = slice(len(names))
    low, high = (sample.ranges(names) - centres[members]) / scales[members]
    baseline = learn(_within(residuals, np.fmin.reduce(low), np.fmax.reduce(high)))
    return SharedBaseline(names, centres[members], widened[members], baseline, residuals)


def _within(rows: Floats, low: Floats, high: Floats) -> TrainingSample:
    """A value that was seen breaks no constant, even if the sample missed it."""
    moments = Moments.of(rows)
    wider = replace(moments, low=np.fmin(low, moments.low), high=np.fmax(high, moments.high))
    return TrainingSample(len(rows), rows, wider, None)


def _standardising(rows: Floats, groups: list[Ints], sizes: Ints) -> tuple[Floats, Floats, Mask]:
    """Each group's medians, its deviations without the outliers, and whether those are its own."""
    centres, scales, spreads = np.empty((3, len(groups), rows.shape[1]))

    def measure(alike: Ints) -> None:
        """Groups of one size are done at once."""
        cells = rows[np.array([groups[at] for at in alike]).T].reshape(sizes[alike[0]], -1)
        first = scaling.clipped(cells)
        cells = np.abs(cells - first.centre)
        present, inner = np.count_nonzero(cells >= 0, axis=0), cells <= scaling.CLIP * first.scale
        spread = np.sqrt((np.where(inner, cells, 0) ** 2).sum(axis=0) / inner.sum(axis=0).clip(1))
        varied = 2 * np.count_nonzero(cells > 0, axis=0) > present
        parts = np.where(present, first.centre, np.nan), first.scale, np.where(varied, spread, 0)
        centres[alike], scales[alike], spreads[alike] = np.reshape(parts, (3, len(alike), -1))

    batches = []
    for size, alike in positions_by_value(sizes):
        number = len(alike) * size * rows.shape[1] // BATCH_CELLS + 1
        batches += np.array_split(alike, min(number, len(alike)))
    list(ordered_map(measure, batches))
    # Where a column is mostly one value, a group's few departures say less than those of all the groups.
    usual = medians(np.where(scales > 0, scales, np.nan))
    return centres, np.where(spreads > 0, spreads, np.where(usual > 0, usual, 1)), spreads > 0
