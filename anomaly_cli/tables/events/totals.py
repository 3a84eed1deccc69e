"""What is kept of the events in each cell, which is a bucket of one group. Totals of parts can be merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, rising_order, run_starts
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.tables.events.histogram import BIN_BITS, Histograms

# How the values of a figure are brought together, and what changes nothing. A missing value is passed over.
REDUCTIONS: Mapping[str, tuple[np.ufunc, float]] = {
    "sum": (np.add, 0),
    "min": (np.minimum, np.inf),
    "max": (np.maximum, -np.inf),
}
Figure = tuple[str, str]  # a reduction, and the name of what it reduces
COUNT: Figure = ("sum", "events")
FIRST: Figure = ("min", "seconds into the bucket")
LAST: Figure = ("max", "seconds into the bucket")
OFFSET: Figure = ("min", "seconds ahead of UTC")


@dataclass(frozen=True)
class Totals:
    """Each array has an entry for each cell that has events. Cells are in the order of their buckets."""

    buckets: Ints
    groups: Groups
    figures: dict[Figure, Floats]
    histograms: dict[str, Histograms]  # by column

    @classmethod
    def of(
        cls, buckets: Ints, groups: Groups, figures: Mapping[Figure, Floats], columns: Mapping[str, Floats]
    ) -> "Totals":
        """From arrays with an entry for each event. The `columns` get histograms."""
        cells, totals = _reduced(buckets, groups, figures)
        histograms = {name: Histograms.of(cells, values) for name, values in columns.items()}
        return replace(totals, histograms=histograms)

    @classmethod
    def joined(cls, parts: "Sequence[Totals]") -> "Totals":
        if len(parts) == 1:
            return parts[0]
        cells, totals = _reduced(
            np.concatenate([part.buckets for part in parts]),
            Groups.joined([part.groups for part in parts]),
            {figure: np.concatenate([part.figures[figure] for part in parts]) for figure in parts[0].figures},
        )
        new_cells = np.split(cells, np.cumsum([len(part.buckets) for part in parts[:-1]], dtype=int))
        histograms = {
            name: Histograms.joined([part.histograms[name] for part in parts], new_cells)
            for name in parts[0].histograms
        }
        return replace(totals, histograms=histograms)

    def cells_between(self, start: float, end: float) -> slice:
        """Those of the buckets from `start` up to `end`."""
        return slice(*self.buckets.searchsorted([start, end]).tolist())

    def between(self, start: float, end: float) -> "Totals":
        """Of the buckets from `start` up to `end`."""
        cells = self.cells_between(start, end)
        used, codes = np.unique(self.groups.codes[cells], return_inverse=True)
        return Totals(
            self.buckets[cells],
            Groups(codes, [self.groups.names[code] for code in used.tolist()]),
            {figure: values[cells] for figure, values in self.figures.items()},
            {name: each.between(cells.start, cells.stop) for name, each in self.histograms.items()},
        )

    @property
    def size(self) -> int:
        """About how many numbers it holds."""
        return len(self.buckets) * len(self.figures) + sum(
            len(each.keys) for each in self.histograms.values()
        )

    @property
    def events(self) -> int:
        return int(self.figures[COUNT].sum())

    def memory(self) -> dict[str, Any]:
        parts = {"buckets": self.buckets, "codes": self.groups.codes, "names": self.groups.names}
        parts["figures"] = np.array(list(self.figures.values()))
        for at, histograms in enumerate(self.histograms.values()):
            parts |= {f"bins_{at}": histograms.keys, f"counts_{at}": histograms.counts}
        return parts

    def recalled(self, stored: Stored) -> "Totals":
        """From the `memory` of totals with the same figures as these. Raises ValueError or KeyError."""
        buckets, names = stored.integers("buckets", -1), stored.texts("names")
        codes = stored.integers("codes", len(buckets))
        require(((codes >= 0) & (codes < len(names))).all(), "codes")
        figures = dict(
            zip(self.figures, stored.floats("figures", len(self.figures), len(buckets)), strict=True)
        )
        require(np.isfinite([figures[each] for each in (COUNT, FIRST, LAST, OFFSET)]).all(), "figures")
        histograms = {}
        for at, name in enumerate(self.histograms):
            keys = stored.integers(f"bins_{at}", -1)
            counts = stored.integers(f"counts_{at}", len(keys))
            require(((keys >= 0) & (keys >> BIN_BITS < len(buckets)) & (counts > 0)).all(), "histograms")
            histograms[name] = Histograms(keys, counts)
        return Totals(buckets, Groups(codes, names), figures, histograms)


def _reduced(buckets: Ints, groups: Groups, figures: Mapping[Figure, Floats]) -> tuple[Ints, Totals]:
    """The cell of each entry, and the totals of the cells, without histograms."""
    width = max(len(groups.names), 1)
    keys = buckets * width + groups.codes
    order = rising_order(keys)
    keys = keys[order]
    starts = run_starts(keys)
    cells = np.empty_like(keys)
    cells[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
    totals = {figure: _reduced_runs(figure, values[order], starts) for figure, values in figures.items()}
    bucket, group = np.divmod(keys[starts], width)
    return cells, Totals(bucket, Groups(group, groups.names), totals, {})


def _reduced_runs(figure: Figure, values: Floats, starts: Ints) -> Floats:
    reduce, nothing = REDUCTIONS[figure[0]]
    if (missing := np.isnan(values)).any():
        values = np.where(missing, nothing, values)
    with np.errstate(all="ignore"):
        return np.asarray(reduce.reduceat(values, starts))
