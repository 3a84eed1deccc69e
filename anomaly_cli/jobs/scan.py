"""`scan`: a model of the very table that is to be scored."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from anomaly_cli.core.tabular.fitting.scanning import scan_model
from anomaly_cli.jobs.fit import Fitted, surveyed
from anomaly_cli.jobs.stages.fit_options import FitOptions
from anomaly_cli.jobs.stages.flags import Flags
from anomaly_cli.jobs.stages.runner import run_here
from anomaly_cli.jobs.stages.training import TrainingReader
from anomaly_cli.tables.source import Source


def scan(sources: Sequence[Source], flags: Flags) -> Fitted:
    """The sources can be read again afterwards, even a pipe."""
    options = FitOptions(flags, default_model="multivariate")
    settings = replace(options.settings, robust=True)
    sources, columns, left_out = surveyed(sources, options, run_here)
    training = TrainingReader(options.read_options, columns, settings, keep=True).files(sources)
    at_a_rate = options.cutoff.false_alarm_rate is not None
    train_table = partial(scan_model, training.summary, columns, settings, at_a_rate=at_a_rate)
    model = training.model(columns, options, train_table, scan=settings)
    return Fitted(model, sources, options.read_options, training, left_out, [])
