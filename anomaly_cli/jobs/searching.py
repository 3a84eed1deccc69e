"""Training files and labelled rows to the best model."""

from collections.abc import Callable, Sequence

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.tuning.search import Entry, Scored, search
from anomaly_cli.jobs.labelled import Labelled, Labelling
from anomaly_cli.jobs.summarising import Summarising
from anomaly_cli.tables.columns.labels import LabelColumn
from anomaly_cli.tables.columns.names import locate
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source


def best_model(
    job: Labelling, rows: Labelled, training: Sequence[Source], seed: int, say: Callable[[str], None]
) -> tuple[Scored, list[Entry]]:
    """The training files may be labelled too."""
    if rows.anomalous.all() or not rows.anomalous.any():
        raise UserError(
            f"--train compares models on both classes, and every row is "
            f"{'anomalous' if rows.anomalous.any() else 'normal'}. Without it, one class moves the threshold."
        )
    columns, label = job.model.columns, job.label
    names = RowReader(training[0], job.read_options, columns, keep=True).layout.names
    if isinstance(label, LabelColumn) and locate([label.column], names) == [None]:
        label = None
    settings = Settings("multivariate", seed=seed)  # its summary serves every model
    return search(
        Summarising(job.read_options, columns, settings, label).files(training).summary,
        Scored(job.model, rows.scores),
        rows.values,
        rows.groups,
        rows.anomalous,
        seed,
        lambda done, total: say(f"Tried {done} of {total} models"),
    )
