"""What a user should know about a model that has just been fitted."""

from collections.abc import Iterator

import numpy as np

from anomaly_cli.core.arrays import Floats, thinned
from anomaly_cli.core.columns import Columns, log_unit, size_counts
from anomaly_cli.core.model import Model
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.fitting.calibrating import can_hold_out
from anomaly_cli.core.tabular.fitting.summary import Summary
from anomaly_cli.core.words import count, listed

SKEWED = 1.5


def about_the_rate(model: Model) -> Iterator[str]:
    if (rate := model.threshold.rate) and rate < model.finest_rate:
        where = " in some groups" if model.group_names else ""
        yield (
            f"too few rows{where} to measure {100 * rate:g}% false alarms, which takes {round(1 / rate):,}. "
            "The threshold is extrapolated, and the real rate may differ."
        )


def about_the_fit(model: Model, summary: Summary) -> Iterator[str]:
    baseline = model.facts().baseline
    if infinite := [model.columns.feature_names[at] for at in np.flatnonzero(summary.infinite)]:
        yield f"left out {count(int(summary.infinite.sum()), 'infinite value')}, in {listed(infinite)}."
    holds_out = baseline is None or can_hold_out(baseline.detector, model.rows, int(baseline.varying.sum()))
    if model.threshold.rate and not holds_out:
        yield "too few rows to hold any out, so expect more false alarms than were asked for."
    else:
        yield from about_the_rate(model)
    if baseline and model.threshold.origin == "sphere":
        yield from _about_the_sphere(baseline, model.rows)
    if baseline and baseline.detector.is_density:
        yield from _about_skew(model.columns, thinned(summary.sample.rows, 4000))


def _about_the_sphere(baseline: Baseline, rows: int) -> Iterator[str]:
    """Leaving a support vector out would put it outside, so their share estimates the false alarms."""
    parameters = baseline.describe().parameters
    share, nu = parameters["support_vectors"] / rows, parameters["nu"]
    if share > max(2 * nu, nu + 0.02):
        yield (
            f"{share:.0%} of the rows are support vectors, so about as many fresh rows will be flagged, "
            f"far more than nu = {nu:.3g}. Widen the kernel, or add --false-alarm-rate."
        )


def _about_skew(columns: Columns, features: Floats) -> Iterator[str]:
    plain = set(columns.names) - set(columns.log_units)
    each = zip(columns.feature_names, features.T, strict=True)
    if skewed := [name for name, values in each if name in plain and _needs_log(values)]:
        yield f"skewed, so a Gaussian fits badly: {listed(skewed, 10)}. Try --log {','.join(skewed[:10])}"


def _needs_log(values: Floats) -> bool:
    values = values[~np.isnan(values)]
    # A logarithm only moves a heap of zeros away from the other values.
    skew = _skewness(values) if len(values) >= 30 and (values == 0).mean() < 0.3 else 0
    return skew > SKEWED and abs(_skewness(np.arcsinh(values / log_unit(size_counts(values))))) < 0.6 * skew


def _skewness(values: Floats) -> float:
    z = (values - values.mean()) / (values.std() or 1)
    return float((z * z) @ z / len(z))
