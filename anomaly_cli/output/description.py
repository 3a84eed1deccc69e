"""What a model has learnt, as JSON and in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from anomaly_cli.core.detectors.gaussian import Gaussian
from anomaly_cli.core.detectors.multivariate import Multivariate
from anomaly_cli.core.detectors.svdd.detector import Svdd
from anomaly_cli.core.model import Model
from anomaly_cli.core.words import count, listed
from anomaly_cli.storage.model_file import FORMAT_VERSION

MOST_RELATIONS = 10


def as_json(model: Model) -> dict[str, Any]:
    columns, detector = model.columns, model.pooled.detector
    description = {
        "format_version": FORMAT_VERSION,
        "model": model.name,
        "robust": model.robust,
        "columns": columns.names,
        "features": columns.feature_names,
        "rows": model.rows,
        "threshold": model.threshold.value,
        "threshold_origin": model.threshold.origin,
        "false_alarm_rate": model.threshold.rate,
        "epsilon": epsilon(model),
        "constants": _constants(model),
        "relations": _relations(model),
        "log": list(columns.log_units),
        "categorical": columns.levels,
        "only_high": columns.only_high,
        "only_low": columns.only_low,
        "by": columns.by,
        "groups": list(model.groups),
        "small_groups": model.small_groups,
    }
    if not isinstance(detector, Svdd):
        return description | _gaussian_parameters(model)
    return (
        description
        | vars(detector.kernel)
        | {
            "kernel": detector.kernel.name,
            "nu": detector.nu,
            "support_vectors": len(detector.alpha),
            "radius_squared": detector.radius_squared,
            "dual_objective": detector.dual_objective,
        }
    )


def epsilon(model: Model) -> float | None:
    """The density that the threshold stands for, if it is one that a float can hold."""
    return math.exp(-model.threshold.value) if model.is_density and abs(model.threshold.value) < 700 else None


def threshold_words(model: Model) -> str:
    threshold, density = model.threshold, epsilon(model)
    origin = {
        "rate": f"for {100 * (threshold.rate or 0):g}% false alarms",
        "given": "as given",
        "sphere": "the sphere's surface",
        "tuned": "tuned on labelled rows",
        "scan": "where rows stand out",
    }[threshold.origin]
    return f"{threshold.value:.6g} ({origin}{'' if density is None else f'; ε = {density:.6e}'})"


def in_words(model: Model, left_out: Mapping[str, str], rows_note: str = "") -> Iterator[tuple[str, str]]:
    columns, detector = model.columns, model.pooled.detector
    kind = model.name + ", robust" * model.robust
    if isinstance(detector, Svdd):
        settings = "".join(f", {name} {value:.4g}" for name, value in vars(detector.kernel).items())
        vectors = count(len(detector.alpha), "support vector")
        kind += f" ({detector.kernel.name} kernel{settings}, nu {detector.nu:.4g}, {vectors})"
    yield "model", kind
    yield "rows", f"{model.rows:,}{rows_note}"
    yield "columns", f"{len(columns.names)}: {', '.join(columns.names)}"
    for at, (name, reason) in enumerate(left_out.items()):
        yield "" if at else "left out", f"{name or '(no name)'}: {reason}"
    levels = [f"{name} ({count(len(each), 'value')})" for name, each in columns.levels.items()]
    constants = [f"{name} = {value:.15g}" for name, value in _constants(model).items()]
    lists = {
        "log scale": list(columns.log_units),
        "categorical": levels,
        "only high": columns.only_high,
        "only low": columns.only_low,
    }
    yield from ((title, ", ".join(names)) for title, names in lists.items() if names)
    if constants:
        yield "constant", ", ".join(constants) + " (any other value is flagged)"
    for relation in _relations(model)[:MOST_RELATIONS]:
        yield "exact relation", f"{relation} (a row that breaks it is flagged)"
    if columns.by is not None:
        small = f"; too small, so pooled: {listed(model.small_groups)}" if model.small_groups else ""
        yield "groups", f"{count(len(model.groups), 'baseline')} by {columns.by}{small}"
    yield "threshold", threshold_words(model)


def column_ranges(model: Model) -> list[tuple[str, str]]:
    """The range of each numeric column in training."""
    columns, pooled = model.columns, model.pooled
    return [
        (name, f"{columns.value(name, low):.6g} to {columns.value(name, high):.6g}")
        for name, low, high in zip(columns.feature_names, pooled.low, pooled.high, strict=True)
        if name in columns.names
    ]


def _gaussian_parameters(model: Model) -> dict[str, Any]:
    pooled, detector = model.pooled, model.pooled.detector
    assert isinstance(detector, Gaussian | Multivariate)
    mean, scale = pooled.low.copy(), pooled.scaling.scale
    mean[pooled.varying] = pooled.scaling.undo(detector.mean)
    if isinstance(detector, Gaussian):
        variance = np.zeros(len(mean))
        variance[pooled.varying] = detector.variance * scale**2
        return {"mean": mean.tolist(), "variance": variance.tolist()}
    covariance = np.zeros((len(mean), len(mean)))
    covariance[np.ix_(pooled.varying, pooled.varying)] = detector.covariance * np.outer(scale, scale)
    return {"mean": mean.tolist(), "covariance": covariance.tolist()}


def _constants(model: Model) -> dict[str, float]:
    columns, pooled = model.columns, model.pooled
    constant = ((columns.feature_names[at], float(pooled.low[at])) for at in np.flatnonzero(~pooled.varying))
    return {name: columns.value(name, value) for name, value in constant if name in columns.names}


def _relations(model: Model) -> list[str]:
    """Such as `total = used + free`. That a category's indicators sum to 1 goes without saying."""
    pooled, detector = model.pooled, model.pooled.detector
    if not isinstance(detector, Multivariate):
        return []
    names = [model.columns.feature_names[at] for at in np.flatnonzero(pooled.varying)]
    scale, mean, found = pooled.scaling.scale, pooled.scaling.undo(detector.mean), []
    for solved, scaled_weights in detector.relations():
        weights = scaled_weights / scale * scale[solved]
        if any(names[at] in model.columns.names for at in np.flatnonzero(weights)):
            terms = [f"{-weights[at]:+.6g} {names[at]}" for at in np.flatnonzero(weights) if at != solved]
            if abs(rest := weights @ mean) > 1e-9 * (np.abs(weights) @ (np.abs(mean) + scale)):
                terms.append(f"{rest:+.6g}")
            side = " ".join(f"{term[0]} {term[1:].removeprefix('1 ')}" for term in terms)
            found.append(f"{names[solved]} = {side.removeprefix('+ ')}")
    return found
