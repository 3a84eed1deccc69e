"""Training files and labelled rows to the best model."""

from collections.abc import Callable, Sequence

from anomaly_cli.core.decision.thresholds import require_both_classes
from anomaly_cli.core.features.columns import Columns
from anomaly_cli.core.fitting.search import Entry, search
from anomaly_cli.core.fitting.training import train
from anomaly_cli.core.model import Model
from anomaly_cli.core.settings import Settings
from anomaly_cli.jobs.labelled import Labelled
from anomaly_cli.jobs.summarising import Summarising
from anomaly_cli.tables.labels import Label
from anomaly_cli.tables.names import locate
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source


def best_model(
    rows: Labelled,
    training: Sequence[Source],
    read_options: ReadOptions,
    columns: Columns,
    label: Label,
    seed: int,
    say: Callable[[str], None],
) -> tuple[Model, list[Entry]]:
    """If the training files have the label column too, the rows that it marks are left out."""
    require_both_classes(int(rows.anomalous.sum()), int((~rows.anomalous).sum()))
    names = RowReader(training[0], read_options, columns, keep=True).table.layout.names
    labelled = locate([label.column], names) != [None]
    settings = Settings("multivariate", seed=seed)  # its summary serves every model
    summary = (
        Summarising(read_options, columns, settings, label if labelled else None).files(training).summary
    )
    entries = search(
        summary,
        columns,
        rows.numbers,
        rows.groups,
        rows.anomalous,
        seed,
        lambda done, total: say(f"Trying model {done + 1} of {total}"),
    )
    return train(summary, columns, entries[0].settings), entries
