"""Options that several commands share, declared once. A group of them reaches a command as one value."""

from anomaly_cli.commands.options.choosing import columns
from anomaly_cli.commands.options.common import (
    MODELS,
    SEED,
    as_json,
    files,
    model_argument,
    quiet,
    scheduler,
    seed,
    threshold,
)
from anomaly_cli.commands.options.declaring import (
    PATH,
    POSITIVE,
    SHARE,
    Number,
    at_most_one,
    bundle,
    flag,
    lazily,
    option,
)
from anomaly_cli.commands.options.labelling import labels
from anomaly_cli.commands.options.reading import read_options
from anomaly_cli.commands.options.timing import duration, textbook_options, time_options
from anomaly_cli.commands.options.writing import output, plot, report

__all__ = [
    "MODELS",
    "PATH",
    "POSITIVE",
    "SEED",
    "SHARE",
    "Number",
    "as_json",
    "at_most_one",
    "bundle",
    "columns",
    "duration",
    "files",
    "flag",
    "labels",
    "lazily",
    "model_argument",
    "option",
    "output",
    "plot",
    "quiet",
    "read_options",
    "report",
    "scheduler",
    "seed",
    "textbook_options",
    "threshold",
    "time_options",
]
