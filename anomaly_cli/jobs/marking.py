"""How the user has said which rows are anomalous: by a column, or by windows of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.jobs.runner import Runner, run_here
from anomaly_cli.tables.columns.labels import Label, LabelColumn
from anomaly_cli.tables.columns.survey import ColumnOptions
from anomaly_cli.tables.columns.timeline import TimeOptions, survey_with_time
from anomaly_cli.tables.columns.windows_file import read_windows
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source, sources_for


@dataclass(frozen=True)
class Marking:
    label: LabelColumn | None
    windows: str | None  # a path

    @property
    def column(self) -> str | None:
        return self.label.column if self.label else None

    @property
    def files(self) -> list[str]:
        return [self.windows] if self.windows else []

    def labels(
        self, columns: Columns, sources: Sequence[Source], read_options: ReadOptions, run: Runner = run_here
    ) -> Label | None:
        """A model that takes no notice of time can still be given windows, if the inputs have times."""
        if self.windows is None:
            return self.label
        if not columns.time:
            found, _ = next(
                run(survey_with_time, [(read_options, ColumnOptions(), None, TimeOptions())], sources)
            )
            if not found.time:
                raise UserError(f"--windows needs a time column, and none was found in {sources[0].name}.")
            columns = replace(found, by=columns.by)
        return read_windows(sources_for(self.files)[0], columns, read_options.time_format)
