"""Training files to one summary."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.history import History
from anomaly_cli.core.tabular.fitting.summary import Summary, summary_for
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.jobs.runner import Runner, run_here
from anomaly_cli.tables.bundles import bundled, read_bundle
from anomaly_cli.tables.columns.labels import Label
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import Dependence, RowReader
from anomaly_cli.tables.source import Source


@dataclass
class Summarised:
    summary: Summary
    history: History  # empty without a time column
    anomalous: int = 0
    unreadable: int = 0
    blank: int = 0  # rows with no measurement
    earlier: int = 0
    lacking: list[str] = field(default_factory=list)  # columns that an input did without
    incomplete: set[int] = field(default_factory=set)  # the columns with a missing value
    semicolon_decimal: str | None = None

    def note(self, *, learnt_labels: bool = False) -> str:
        """On the rows that were not used."""
        kinds = {
            "labelled anomalous": self.anomalous * (not learnt_labels),
            "unreadable": self.unreadable,
            "with no measurement": self.blank,
            "before --last": self.earlier,
        }
        unused = ", ".join(f"{rows:,} {kind}" for kind, rows in kinds.items() if rows)
        return f" (left out: {unused})" if unused else ""


@dataclass(frozen=True)
class Summarising:
    read_options: ReadOptions
    columns: Columns
    settings: Settings
    label: Label | None = None
    keep: bool = False  # a pipe will be read again
    since: float | None = None  # only later rows count

    def of_the_last(
        self, seconds: float | None, sources: Sequence[Source], run: Runner = run_here
    ) -> "Summarising":
        """Where the history ends takes a reading of its own."""
        if seconds is None:
            return self
        ends = run(Summarising._end, [(bundle,) for bundle in bundled(sources)], self)
        return replace(self, since=max(ends) - seconds)

    def _end(self, bundle: Sequence[Source]) -> float:
        readers = read_bundle(
            bundle,
            lambda source: RowReader(source, self.read_options, self.columns, keep=True, times="order"),
        )
        ends = (np.fmax.reduce(rows.timed.times.instants, initial=-np.inf) for rows in chain(*readers))
        return float(max(ends, default=-np.inf))

    def files(self, sources: Sequence[Source], run: Runner = run_here) -> Summarised:
        parts = run(Summarising._bundle, [(bundle, at) for at, bundle in enumerate(bundled(sources))], self)
        total = next(parts)
        for part in parts:
            total.summary.merge(part.summary)
            total.history.merge(part.history)
            total.anomalous += part.anomalous
            total.unreadable += part.unreadable
            total.blank += part.blank
            total.earlier += part.earlier
            total.semicolon_decimal = total.semicolon_decimal or part.semicolon_decimal
            total.incomplete |= part.incomplete
            total.lacking = list(dict.fromkeys(total.lacking + part.lacking))
        return total

    def _bundle(self, bundle: Sequence[Source], number: int) -> Summarised:
        grouped = self.columns.by is not None
        result = Summarised(
            summary_for(self.settings, len(self.columns.owners), grouped=grouped, file_number=number),
            History(len(self.columns.names)),
        )
        times: Dependence = "order" if self.columns.time else "none"
        how = self.read_options, self.columns, self.label
        readers = read_bundle(bundle, lambda source: RowReader(source, *how, keep=self.keep, times=times))
        result.lacking = list(dict.fromkeys(name for reader in readers for name in reader.lacking))
        for rows in chain(*readers):
            readable = rows.block.readable()
            used, odd = readable & ~rows.anomalous, readable & rows.anomalous
            result.unreadable += int((~readable).sum())
            result.anomalous += int(odd.sum())
            if self.since is not None:
                recent = rows.timed.times.instants > self.since
                result.earlier += int((used & ~recent).sum())
                used &= recent
            result.blank += int(used.sum())
            at = slice(None) if used.all() else used
            values, groups = rows.values[at], rows.groups and rows.groups[at]
            result.semicolon_decimal = rows.block.semicolon_decimal
            result.incomplete.update(np.flatnonzero(np.isnan(values).any(axis=0)).tolist())
            result.summary.add(self.columns.features(values), groups)
            if odd.any():
                result.summary.add_anomalies(
                    self.columns.features(rows.values[odd]), rows.groups and rows.groups[odd]
                )
            if rows.times and self.columns.time:
                result.history.add(values, groups, rows.times[at])
        result.blank -= result.summary.count
        return result
