"""What a model has learnt, as JSON and in words."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from anomaly_cli.core.model import Model
from anomaly_cli.core.series.learnt import CHART, UNTIMED
from anomaly_cli.core.tabular.detectors.protocol import Description
from anomaly_cli.core.words import count, listed
from anomaly_cli.storage.model_file import FORMAT_VERSION

MOST_RELATIONS = 10
MOST_GROUPS = 5


def as_json(model: Model) -> dict[str, Any]:
    columns, found = model.columns, model.pooled.describe()
    return {
        "format_version": FORMAT_VERSION,
        "model": model.name,
        "robust": model.robust,
        "columns": columns.names,
        "features": columns.feature_names,
        "rows": model.rows,
        "threshold": model.threshold.value,
        "threshold_origin": model.threshold.origin,
        "false_alarm_rate": model.threshold.rate,
        "learnt_anomalies": model.classifier.anomalies if model.classifier else 0,
        **levels(model),
        "constants": _constants(model),
        "relations": _relations(model, found),
        "log": list(columns.log_units),
        "categorical": columns.levels,
        "only_high": columns.only_high,
        "only_low": columns.only_low,
        "time": columns.time if len(columns.time) > 1 else next(iter(columns.time), None),
        **(model.series.as_json(columns) if model.series else UNTIMED),
        "by": columns.by_columns if len(columns.by_columns) > 1 else columns.by,
        "groups": model.group_names,
        "small_groups": model.small_groups,
        "group_nu": _of_a_group(model).parameters.get("nu"),
        **{name: np.asarray(value).tolist() for name, value in found.parameters.items()},
    }


def levels(model: Model) -> dict[str, Any]:
    """What `tune` sets, besides the threshold itself."""
    return {
        "epsilon": epsilon(model),
        "group_thresholds": model.threshold.groups,
        "sensitivity": model.series and model.series.sensitivity,
        "group_sensitivities": model.series.sensitivities if model.series else {},
    }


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
    words = f"{threshold.value:.6g} ({origin}{'' if density is None else f'; ε = {density:.6e}'})"
    return words + _own_levels(threshold.groups)


def sensitivity_words(model: Model) -> Iterator[tuple[str, str]]:
    if (series := model.series) and (series.sensitivity != 1 or series.sensitivities):
        yield (
            "sensitivity",
            f"{series.sensitivity:.4g} (of watch; 1 is usual){_own_levels(series.sensitivities)}",
        )


def _own_levels(levels: Mapping[str, float]) -> str:
    """Of the groups that were tuned apart."""
    more = f"; and {len(levels) - MOST_GROUPS:,} more" * (len(levels) > MOST_GROUPS)
    return "".join(f"; {level:.4g} for {name}" for name, level in list(levels.items())[:MOST_GROUPS]) + more


def in_words(model: Model, left_out: Mapping[str, str], rows_note: str = "") -> Iterator[tuple[str, str]]:
    columns, found = model.columns, model.pooled.describe()
    detector = model.name + ", robust" * model.robust + f" ({found.words})" * bool(found.words)
    if model.series and model.by_time:
        judge = "a control chart" if model.series.scored_by == CHART else detector
        detector = f"series: {judge} on what was not expected at the time"
    yield "model", detector
    yield "rows", f"{model.rows:,}{rows_note}"
    if model.classifier:
        yield "labels", f"a forest has learnt from {count(model.classifier.anomalies, 'anomalous row')}"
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
    for relation in _relations(model, found)[:MOST_RELATIONS]:
        yield "exact relation", f"{relation} (a row that breaks it is flagged)"
    if model.series:
        yield from model.series.in_words(columns)
    if columns.by is not None:
        small = f"; too small, so pooled: {listed(model.small_groups)}" if model.small_groups else ""
        own = f", each with nu {nu:.4g}" if (nu := _of_a_group(model).parameters.get("nu")) else ""
        yield "groups", f"{count(len(model.group_names), 'baseline')} by {columns.by}{own}{small}"
    yield "threshold", threshold_words(model)
    yield from sensitivity_words(model)


def column_ranges(model: Model) -> list[tuple[str, str]]:
    """The range of each numeric column in training."""
    columns, pooled = model.columns, model.pooled
    return [
        (name, f"{columns.value(name, low):.6g} to {columns.value(name, high):.6g}")
        for name, low, high in zip(columns.feature_names, pooled.low, pooled.high, strict=True)
        if name in columns.names
    ]


def _of_a_group(model: Model) -> Description:
    return next((baseline.describe() for baseline in model.group_baselines), Description({}))


def _constants(model: Model) -> dict[str, float]:
    columns, pooled = model.columns, model.pooled
    constant = ((columns.feature_names[at], float(pooled.low[at])) for at in np.flatnonzero(~pooled.varying))
    return {name: columns.value(name, value) for name, value in constant if name in columns.names}


def _relations(model: Model, found: Description) -> list[str]:
    """Such as `total = used + free`. That a category's indicators sum to 1 goes without saying."""
    pooled, written = model.pooled, []
    names = [model.columns.feature_names[at] for at in np.flatnonzero(pooled.varying)]
    for solved, scaled_weights in found.relations:
        scale, mean = pooled.scaling.scale, found.parameters["mean"][pooled.varying]
        weights = scaled_weights / scale * scale[solved]
        if any(names[at] in model.columns.names for at in np.flatnonzero(weights)):
            terms = [f"{-weights[at]:+.6g} {names[at]}" for at in np.flatnonzero(weights) if at != solved]
            if abs(rest := weights @ mean) > 1e-9 * (np.abs(weights) @ (np.abs(mean) + scale)):
                terms.append(f"{rest:+.6g}")
            side = " ".join(f"{term[0]} {term[1:].removeprefix('1 ')}" for term in terms)
            written.append(f"{names[solved]} = {side.removeprefix('+ ')}")
    return written
