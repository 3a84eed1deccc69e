"""All that fitting needs of the training rows, in bounded memory. Summaries of files can be merged."""

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import HUGE
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.groups import Groups, check_group_count
from anomaly_cli.core.tabular.detectors import DETECTORS
from anomaly_cli.core.tabular.features.moments import Moments, Scatter
from anomaly_cli.core.tabular.features.training_sample import TrainingSample
from anomaly_cli.core.tabular.fitting.sample import GroupSample, Sample
from anomaly_cli.core.tabular.settings import Settings

SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_500_000
GROUP_ROWS, GROUP_CELLS, ROWS_FOR_EACH_GROUP = 400_000, 3_000_000, 100
ANOMALY_ROWS = 2000
BATCH_CELLS = 1 << 17
MAX_FULL_COLUMNS = 2000  # for the models that hold a matrix of columns by columns
MAX_CLASSIC_ROWS, MAX_CLASSIC_CELLS = 5_000_000, 200_000_000


def summary_for(settings: Settings, width: int, *, grouped: bool, file_number: int = 0) -> "Summary":
    """An empty summary that keeps what this model needs."""
    kind = DETECTORS[settings.model]
    if kind.holds_matrix and width > MAX_FULL_COLUMNS:
        raise UserError(
            f"{width:,} columns are more than the {kind.name} model's limit of {MAX_FULL_COLUMNS:,}. "
            "Try --model gaussian, or fewer --columns."
        )
    limit = min(MAX_CLASSIC_ROWS, MAX_CLASSIC_CELLS // width) if settings.classic else None
    fewest = 2 * width if kind.holds_matrix else 0
    most = limit or min(SAMPLE_ROWS, max(SAMPLE_CELLS // width, fewest))
    seed = [settings.seed, file_number]
    return Summary(width, most, seed, grouped=grouped, scatter=kind.inverts_covariance, every_row=bool(limit))


class Summary:
    """Moments of all rows, and a sample of `most`. With `every_row`, more rows than that are refused."""

    def __init__(
        self, width: int, most: int, seed: list[int], *, grouped: bool, scatter: bool, every_row: bool
    ) -> None:
        self._limit = most if every_row else None
        budget = self._limit or min(GROUP_ROWS, GROUP_CELLS // width)
        self.sample = Sample(width, most)
        self.groups = (
            GroupSample(width, most, budget, self._limit or ROWS_FOR_EACH_GROUP) if grouped else None
        )
        self.anomalies = Sample(width, ANOMALY_ROWS, least=1)  # labelled; they are in no other figure
        self.count = 0
        self.infinite = np.zeros(width, int)
        self._waiting = np.empty((0, width))
        self._moments = Moments.of(self._waiting)
        self._scatter = Scatter.of(self._waiting) if scatter else None
        self._random = np.random.default_rng(seed)
        (self._anomaly_random,) = self._random.spawn(1)

    def add(self, rows: Floats, groups: Groups | None = None) -> None:
        """Infinite cells count as missing, and a row with no value is left out."""
        if not -HUGE < rows.min(initial=0) <= rows.max(initial=0) < HUGE:
            infinite = np.abs(rows) > HUGE
            self.infinite += infinite.sum(axis=0)
            rows = np.where(infinite, np.nan, rows)
            usable = np.flatnonzero(~np.isnan(rows).all(axis=1))
            rows, groups = rows[usable], groups and groups[usable]
        keys = self._random.random(len(rows))
        self.sample.add(keys, rows)
        if self.groups:
            self.groups.add(keys, rows, groups)
        self._counted(len(rows))
        # Batches of a fixed size make the rounding, and so the model, the same whatever the block size.
        rows, size = np.concatenate([self._waiting, rows]), max(BATCH_CELLS // rows.shape[1], 1024)
        *batches, self._waiting = np.split(rows, range(size, len(rows) + 1, size))
        for batch in batches:
            self._absorb(batch)

    def add_anomalies(self, rows: Floats, groups: Groups | None) -> None:
        rows = np.where(np.abs(rows) > HUGE, np.nan, rows)
        usable = np.flatnonzero(~np.isnan(rows).all(axis=1))
        self.anomalies.add(self._anomaly_random.random(len(usable)), rows[usable], groups and groups[usable])

    def merge(self, later: "Summary") -> None:
        self._flush()
        later._flush()
        self._moments += later._moments
        if self._scatter and later._scatter:
            self._scatter += later._scatter
        self.sample.merge(later.sample)
        self.anomalies.merge(later.anomalies)
        if self.groups and later.groups:
            self.groups.merge(later.groups)
        self.infinite += later.infinite
        self._counted(later.count)

    def training_sample(self) -> TrainingSample:
        self._flush()
        return TrainingSample(self.count, self.sample.rows, self._moments, self._scatter)

    def _flush(self) -> None:
        self._absorb(self._waiting)
        self._waiting = self._waiting[:0].copy()

    def _absorb(self, batch: Floats) -> None:
        batch = np.asfortranarray(batch)
        self._moments += Moments.of(batch)
        if self._scatter:
            self._scatter += Scatter.of(batch)

    def _counted(self, more: int) -> None:
        self.count += more
        if self._limit and self.count > self._limit:
            raise UserError(
                f"a classic SVDD holds its rows in memory, and takes at most {self._limit:,} of this width. "
                "Leave out --nu and -C for the automatic one, which takes any number."
            )
        if self.groups:
            check_group_count(len(self.groups.ids))
