"""Training files to one summary."""

from collections.abc import Sequence
from dataclasses import dataclass

from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.fitting.summary import Summary, summary_for
from anomaly_cli.core.settings import Settings
from anomaly_cli.jobs.runner import Runner, run_here
from anomaly_cli.tables.labels import Label
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source


@dataclass
class Summarised:
    summary: Summary
    anomalous: int = 0
    unreadable: int = 0
    blank: int = 0  # rows with no measurement

    @property
    def note(self) -> str:
        """On the rows that were not used."""
        kinds = {
            "labelled anomalous": self.anomalous,
            "unreadable": self.unreadable,
            "with no measurement": self.blank,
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

    def files(self, sources: Sequence[Source], run: Runner = run_here) -> Summarised:
        parts = run(Summarising.file, [(source, number) for number, source in enumerate(sources)], self)
        total = next(parts)
        for part in parts:
            total.summary.merge(part.summary)
            total.anomalous += part.anomalous
            total.unreadable += part.unreadable
            total.blank += part.blank
        return total

    def file(self, source: Source, number: int) -> Summarised:
        grouped = self.columns.by is not None
        result = Summarised(
            summary_for(self.settings, len(self.columns.owners), grouped=grouped, file_number=number)
        )
        reader = RowReader(source, self.read_options, self.columns, self.label, keep=self.keep)
        for rows in reader.map(lambda rows: rows):
            readable = rows.block.readable()
            used = readable & ~rows.anomalous
            result.unreadable += int((~readable).sum())
            result.anomalous += int((readable & rows.anomalous).sum())
            result.blank += int(used.sum())
            values = rows.values if used.all() else rows.values[used]
            result.summary.add(self.columns.features(values), rows.groups and rows.groups[used])
        result.blank -= result.summary.count
        return result
