"""Options that several commands share, declared once. A group of them reaches a command as one value."""

from anomaly_cli.commands.options.choosing import COLUMNS
from anomaly_cli.commands.options.common import (
    MODELS,
    SEED,
    THRESHOLD,
    as_json,
    files,
    model_argument,
    quiet,
    rules,
    scheduler,
    seed,
    threshold,
)
from anomaly_cli.commands.options.declaring import (
    PATH,
    POSITIVE,
    SHARE,
    Number,
    bundle,
    flags,
    given,
    lazily,
    option,
)
from anomaly_cli.commands.options.labelling import label_options, labels
from anomaly_cli.commands.options.reading import READING, read_options
from anomaly_cli.commands.options.timing import TIME, duration
from anomaly_cli.commands.options.writing import output, plot, report
from anomaly_cli.jobs.stages.flags import at_most_one

__all__ = [
    "COLUMNS",
    "MODELS",
    "PATH",
    "POSITIVE",
    "READING",
    "SEED",
    "SHARE",
    "THRESHOLD",
    "TIME",
    "Number",
    "as_json",
    "at_most_one",
    "bundle",
    "duration",
    "files",
    "flags",
    "given",
    "label_options",
    "labels",
    "lazily",
    "model_argument",
    "option",
    "output",
    "plot",
    "quiet",
    "read_options",
    "report",
    "rules",
    "scheduler",
    "seed",
    "threshold",
]
