"""From the training rows to the kind of model that suits them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.model import Model
from anomaly_cli.core.series.history import History
from anomaly_cli.core.series.learning import Learning, learn_series
from anomaly_cli.core.series.learnt import CHART, RESIDUALS
from anomaly_cli.core.series.model import SeriesModel
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.fitting.summary import Summary, summary_for
from anomaly_cli.core.tabular.fitting.training import train, whole_sample
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.tuning.thresholds import DEFAULT_RATE, Threshold
from anomaly_cli.core.words import listed

SCAN_ALARMS = 0.1  # false alarms expected in a whole clean series


def train_with_time(
    summary: Summary,
    history: History,
    columns: Columns,
    train_table: Callable[[], Model],
    *,
    by_time: bool | None = None,
    detector: Settings | None = None,
    scan: bool = False,
) -> Model:
    """A series model if time helps to predict the rows, and else a table model; or as `by_time` says.

    A `detector` scores the residuals of the series.
    """
    if mixed := [name for name in columns.counters if name in (*columns.log_units, *columns.levels)]:
        raise UserError(f"{listed(mixed)} cannot be both a counter and --log or --categorical.")
    if not history.ids:
        return train_table()
    with np.errstate(all="ignore"):
        learning = learn_series(history, columns, scan=scan)
        series = learning.series
        is_series = series.names and (learning.time_helps() if by_time is None else by_time)
    if not is_series:
        return replace(train_table(), series=series)

    threshold = Threshold(float(-np.log10(DEFAULT_RATE)), "rate", DEFAULT_RATE)
    if scan:
        threshold = Threshold(float(np.log10(summary.count / SCAN_ALARMS)), "scan")
    moments = whole_sample(summary, columns).moments
    return SeriesModel(
        columns=columns,
        rows=summary.count,
        threshold=threshold,
        small_groups=sorted(set(history.ids) - set(series.names)),
        series=replace(series, scored_by=RESIDUALS if detector else CHART),
        low=moments.low,
        high=moments.high,
        residual_baseline=_residual_baseline(learning, columns, detector) if detector else None,
        robust=bool(detector and detector.robust),
    )


def _residual_baseline(learning: Learning, columns: Columns, detector: Settings) -> Baseline:
    residuals = summary_for(detector, len(columns.owners), grouped=False)
    for part in learning.residuals():
        residuals.add(part)
    return train(residuals, columns, detector).pooled
