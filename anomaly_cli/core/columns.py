"""The model's columns, and the step that turns them into the features a detector sees."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.groups import split_name

HUGE = 1e150  # squares of larger values overflow, so they count as infinite
OCTAVES = 8000, (-500, 500)  # bins, and their range in powers of two


@dataclass(frozen=True)
class Events:
    """How rows that are events become buckets. The model's columns are named as its measures are written."""

    every: int  # seconds
    source: "Columns"  # of the events
    lateness: float  # seconds for which a bucket waits after its end
    first_time: float = 0.0  # of the history
    usual_start: float = 0.0  # seconds into a bucket at which its first event comes
    usual_end: float = 0.0  # and its last


@dataclass(frozen=True)
class Columns:
    """A matrix of values has one column for each name. A category is held as its index in `levels`.

    `log_units` has the unit u of each column that is seen as asinh(x / u). That is ln x plus a
    constant for x well above u, and is also defined for zeros and negatives.
    """

    names: list[str]
    header: list[str]  # of the training file, to match files that have none
    by: str | None = None  # the column of the groups, or several as one joined name
    na: list[str] = field(default_factory=list)
    log_units: dict[str, float] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)
    only_high: list[str] = field(default_factory=list)
    only_low: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)  # such as ms, to which a column's cells are brought
    complete: list[str] = field(default_factory=list)  # those with no missing value in training
    semicolon_decimal: str | None = None  # the training file's decimal mark, if its delimiter was ;
    by_found: bool = False  # nobody asked for the groups, so an input need not have them
    time: list[str] = field(default_factory=list)  # one column, or a date and an hour
    timezone: str | None = None
    time_format: str | None = None
    day_first: bool | None = None  # None unless the training rows showed it
    zoned: bool = False  # the training times had an offset, or were epoch numbers
    counters: list[str] = field(default_factory=list)  # as the user named them
    holidays: str | None = None  # as --holidays gave them; None lets `fit` find the country
    holiday_dates: list[str] = field(default_factory=list)  # in ISO 8601, if that named a file
    # Where a row is a bucket of events, a figure of few events is less sure than one of many.
    events: Events | None = None
    event_count: str | None = None  # the column that counts them
    shares: list[str] = field(default_factory=list)  # between 0 and 1
    averages: list[str] = field(default_factory=list)  # means, medians and percentiles
    unwatched: list[str] = field(default_factory=list)  # they add to no score, and open nothing

    @cached_property
    def by_columns(self) -> list[str]:
        return [] if self.by is None else [self.by] if self.by in self.header else split_name(self.by)

    @cached_property
    def owners(self) -> Ints:
        """The column of each feature. A category has an indicator for each level, and one for all others."""
        widths = [len(self.levels[name]) + 1 if name in self.levels else 1 for name in self.names]
        return np.repeat(np.arange(len(self.names)), widths)

    @cached_property
    def starts(self) -> Ints:
        """The first feature of each column."""
        return np.searchsorted(self.owners, np.arange(len(self.names)))

    @cached_property
    def feature_names(self) -> list[str]:
        return [
            feature
            for name in self.names
            for feature in (
                [f"{name}={level}" for level in [*self.levels[name], "(other)"]]
                if name in self.levels
                else [name]
            )
        ]

    @cached_property
    def sides(self) -> Floats:
        """For each feature: 1 if only high values matter, -1 if only low ones do, else 0."""
        sides = dict.fromkeys(self.only_high, 1) | dict.fromkeys(self.only_low, -1)
        return np.array([sides.get(name, 0) for name in self.names], float)[self.owners]

    def features(self, values: Floats) -> Floats:
        if not (self.log_units or self.levels):
            return values
        features = values.T[self.owners].T
        for column, name in enumerate(self.names):
            cells = values[:, [column]]
            if name in self.log_units:
                logged = np.arcsinh(cells / self.log_units[name])
                features[:, self.owners == column] = np.where(np.abs(cells) > HUGE, cells, logged)
            elif name in self.levels:
                indicators = cells == np.arange(len(self.levels[name]) + 1)
                features[:, self.owners == column] = np.where(np.isnan(cells), np.nan, indicators)
        return features

    def value(self, name: str, feature: float) -> float:
        """A numeric column's feature, back in the user's unit."""
        return float(np.sinh(feature) * self.log_units[name]) if name in self.log_units else feature


def size_counts(values: Floats) -> Ints:
    """A histogram of the non-zero sizes, in a fixed grid, so that those of several blocks add up."""
    sizes = np.abs(values)
    return np.histogram(np.log2(sizes[(sizes > 1 / HUGE) & (sizes < HUGE)]), *OCTAVES)[0]


def log_unit(counts: Ints) -> float:
    """Below nearly all the sizes in a column, so that `asinh` acts on them as a logarithm."""
    bins, (lowest, highest) = OCTAVES
    low = np.searchsorted(counts.cumsum(), 0.02 * counts.sum())
    return float(2 ** (lowest + low * (highest - lowest) / bins - 1)) if counts.any() else 1.0
