"""What a picture or a report needs of the scored rows. It is bounded, and merged block by block."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.model import Model
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.tabular.fitting.sample import Sample
from anomaly_cli.output.charts.score_axis import ScoreAxis
from anomaly_cli.tables.block import Block

ODD_ROWS = 20
SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 1_000_000
TRACE_GRID = (1000, 100)  # finer than any chart that is drawn from it


@dataclass(frozen=True)
class Trace:
    """Scores along a file or along time."""

    x: Floats
    scores: Floats

    def __getitem__(self, points: Mask | Ints) -> "Trace":
        return Trace(self.x[points], self.scores[points])

    def merged(self, later: "Trace", threshold: float, shift: float = 0) -> "Trace":
        both = Trace(np.append(self.x, later.x + shift), np.append(self.scores, later.scores))
        return both.thinned(threshold, *TRACE_GRID) if len(both.x) > 2 * np.prod(TRACE_GRID) else both

    def thinned(self, threshold: float, across: int, up: int) -> "Trace":
        """One point from each cell of a grid, on each side of the threshold, so a lone alarm always stays."""
        heights = ScoreAxis.around(self.scores, threshold).place(self.scores)
        owners = np.full((across, up, 2), -1)
        cells = slices(self.x, across), slices(heights, up), (self.scores > threshold).astype(int)
        owners[cells] = np.arange(len(self.x))
        return self[owners[owners >= 0]]


def slices(values: Floats, number: int) -> Ints:
    """Which of `number` equal slices of their range each value lies in."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return np.asarray(np.minimum((values - low) * (number / (high - low or 1)), number - 1), int)


def empty_sample(width: int) -> Sample:
    return Sample(width, min(SAMPLE_ROWS, SAMPLE_CELLS // width))


@dataclass(frozen=True)
class OddRow:
    block: Block  # of this row alone
    positions: Mapping[str, int]  # in it, of the model's columns
    values: Floats
    group: str | None
    score: float
    reasons: list[Reason]


@dataclass(frozen=True)
class Findings:
    rows: int
    threshold: float
    by_row: Trace
    by_time: Trace | None  # None unless every flagged row has a time
    span: Floats  # the first and last time on the clock, or NaN
    normal: Sample
    normal_by_group: Sample
    flagged: Sample
    groups: set[str]
    unused: list[str]  # columns of the first input
    oddest: list[OddRow]

    @classmethod
    def of_nothing(cls, model: Model) -> "Findings":
        none, width = np.zeros(0), len(model.columns.names)
        samples = empty_sample(width), empty_sample(width), empty_sample(width)
        return cls(0, model.threshold.value, Trace(none, none), None, span_of(none), *samples, set(), [], [])

    def merged(self, later: "Findings") -> "Findings":
        """It takes over our samples."""
        self.normal.merge(later.normal)
        self.normal_by_group.merge(later.normal_by_group)
        self.flagged.merge(later.flagged)
        return Findings(
            self.rows + later.rows,
            self.threshold,
            self.by_row.merged(later.by_row, self.threshold, self.rows),
            self.by_time and later.by_time and self.by_time.merged(later.by_time, self.threshold),
            span_of(np.append(self.span, later.span)),
            self.normal,
            self.normal_by_group,
            self.flagged,
            self.groups | later.groups,
            self.unused,
            sorted(self.oddest + later.oddest, key=lambda row: -row.score)[:ODD_ROWS],
        )


def span_of(times: Floats) -> Floats:
    return np.array([np.fmin.reduce(times, initial=np.nan), np.fmax.reduce(times, initial=np.nan)])
