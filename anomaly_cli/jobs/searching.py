"""Training files and labelled rows to the best model."""

from collections.abc import Callable, Sequence

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.model import Model
from anomaly_cli.core.recipe import Recipe
from anomaly_cli.core.search import Entry, search
from anomaly_cli.core.thresholds import require_both_classes
from anomaly_cli.core.training import train
from anomaly_cli.jobs.labelled import Labelled
from anomaly_cli.jobs.summarising import Summarising
from anomaly_cli.tables.labels import Label
from anomaly_cli.tables.names import locate
from anomaly_cli.tables.reading import Reading
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source


def best_model(
    rows: Labelled,
    training: Sequence[Source],
    reading: Reading,
    columns: Columns,
    label: Label,
    seed: int,
    say: Callable[[str], None],
) -> tuple[Model, list[Entry]]:
    """If the training files have the label column too, the rows that it marks are left out."""
    require_both_classes(int(rows.anomalous.sum()), int((~rows.anomalous).sum()))
    names = RowReader(training[0], reading, columns, keep=True).table.dialect.names
    labelled = locate([label.column], names) != [None]
    recipe = Recipe("multivariate", seed=seed)  # its summary serves every model
    summary = Summarising(reading, columns, recipe, label if labelled else None).files(training).summary
    entries = search(
        summary,
        columns,
        rows.numbers,
        rows.groups,
        rows.anomalous,
        seed,
        lambda done, total: say(f"Trying model {done + 1} of {total}"),
    )
    return train(summary, columns, entries[0].recipe), entries
