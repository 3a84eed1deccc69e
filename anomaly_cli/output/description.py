"""What a model has learnt, as JSON and in words."""

import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from anomaly_cli.core.model import Model
from anomaly_cli.core.words import count, duration_words, listed
from anomaly_cli.storage.model_file import FORMAT_VERSION

if TYPE_CHECKING:
    from anomaly_cli.core.tabular.baseline import Baseline

MOST_RELATIONS = 10
MOST_GROUPS = 5
WITHOUT_TIME: dict[str, Any] = {
    "by_time": False,
    "step_seconds": None,
    "seasons": [],
    "holidays": None,
    "counters": [],
    "trends": [],
    "first_time": None,
    "last_time": None,
}
Line = tuple[str, str]  # a title, and what it says


def as_json(model: Model) -> dict[str, Any]:
    columns, facts = model.columns, model.facts()
    return {
        "format_version": FORMAT_VERSION,
        "model": model.name,
        "robust": facts.robust,
        "columns": [name for name in columns.names if name not in columns.unwatched],
        "features": columns.feature_names,
        "rows": model.rows,
        "threshold": model.threshold.value,
        "threshold_origin": model.threshold.origin,
        "false_alarm_rate": model.threshold.rate,
        "learnt_anomalies": facts.learnt_anomalies,
        **tuning_as_json(model),
        "constants": _constants(model),
        "relations": _relations(model),
        "log": list(columns.log_units),
        "categorical": columns.levels,
        "only_high": columns.only_high,
        "only_low": columns.only_low,
        "time": _one_or_several(columns.time),
        "every_seconds": columns.events.every if columns.events else None,
        **WITHOUT_TIME,
        **(model.series.as_json(columns) if model.series else {}),
        "by": _one_or_several(columns.by_columns),
        "groups": model.group_names,
        "small_groups": model.small_groups,
        "group_nu": _parameters(facts.group_baseline).get("nu"),
        **{name: np.asarray(value).tolist() for name, value in _parameters(facts.baseline).items()},
    }


def _one_or_several(names: list[str]) -> list[str] | str | None:
    return names if len(names) > 1 else next(iter(names), None)


def _parameters(baseline: "Baseline | None") -> dict[str, Any]:
    return baseline.describe().parameters if baseline else {}


def tuning_as_json(model: Model) -> dict[str, Any]:
    """What `tune` sets, besides the threshold itself."""
    return {
        "epsilon": epsilon(model),
        "group_thresholds": model.threshold.groups,
        "sensitivity": model.series.sensitivity if model.series else None,
        "group_sensitivities": model.series.sensitivities if model.series else {},
    }


def epsilon(model: Model) -> float | None:
    """The density that the threshold stands for, if it is one that a float can hold."""
    return math.exp(-model.threshold.value) if model.is_density and abs(model.threshold.value) < 700 else None


def in_words(model: Model, left_out: Mapping[str, str], rows_note: str = "") -> Iterator[Line]:
    yield "model", _method(model)
    yield "rows", f"{model.rows:,}{rows_note}"
    if anomalies := model.facts().learnt_anomalies:
        yield "labels", f"a forest has learnt from {count(anomalies, 'anomalous row')}"
    if events := model.columns.events:
        yield "events", f"a row is a bucket of {duration_words(events.every)}"
    yield from _columns(model, left_out)
    if model.series:
        yield from model.series.in_words(model.columns)
    if model.columns.by is not None:
        yield "groups", _groups(model)
    yield "threshold", threshold_words(model)
    yield from sensitivity_words(model)


def _method(model: Model) -> str:
    facts = model.facts()
    method = "plain statistics"
    if facts.baseline:
        method = f"{model.name}, robust" if facts.robust else model.name
        if details := facts.baseline.describe().words:
            method += f" ({details})"
    return f"series: {method} on what was not expected at the time" if model.needs_forecasts else method


def _columns(model: Model, left_out: Mapping[str, str]) -> Iterator[Line]:
    columns = model.columns
    watched = [name for name in columns.names if name not in columns.unwatched]
    yield "columns", f"{len(watched)}: {', '.join(watched)}"
    for at, (name, reason) in enumerate(left_out.items()):
        yield "" if at else "left out", f"{name or '(no name)'}: {reason}"
    lists = {
        "log scale": list(columns.log_units),
        "categorical": [f"{name} ({count(len(each), 'value')})" for name, each in columns.levels.items()],
        "only high": columns.only_high,
        "only low": columns.only_low,
    }
    yield from ((title, ", ".join(names)) for title, names in lists.items() if names)
    if constants := [f"{name} = {value:.15g}" for name, value in _constants(model).items()]:
        yield "constant", ", ".join(constants) + " (any other value is flagged)"
    for relation in _relations(model)[:MOST_RELATIONS]:
        yield "exact relation", f"{relation} (a row that breaks it is flagged)"


def _groups(model: Model) -> str:
    words = f"{count(len(model.group_names), 'baseline')} by {model.columns.by}"
    if nu := _parameters(model.facts().group_baseline).get("nu"):
        words += f", each with nu {nu:.4g}"
    if model.small_groups:
        words += f"; too small, so pooled: {listed(model.small_groups)}"
    return words


def threshold_words(model: Model) -> str:
    threshold = model.threshold
    origin = {
        "rate": f"for {100 * (threshold.rate or 0):g}% false alarms",
        "given": "as given",
        "sphere": "the sphere's surface",
        "tuned": "tuned on labelled rows",
        "scan": "where rows stand out",
    }[threshold.origin]
    if (density := epsilon(model)) is not None:
        origin += f"; ε = {density:.6e}"
    return f"{threshold.value:.6g} ({origin}){_tuned_apart(threshold.groups)}"


def sensitivity_words(model: Model) -> Iterator[Line]:
    series = model.series
    if series and (series.sensitivity != 1 or series.sensitivities):
        words = f"{series.sensitivity:.4g} (of watch; 1 is usual)"
        yield "sensitivity", words + _tuned_apart(series.sensitivities)


def _tuned_apart(groups: Mapping[str, float]) -> str:
    words = "".join(f"; {value:.4g} for {name}" for name, value in list(groups.items())[:MOST_GROUPS])
    if len(groups) > MOST_GROUPS:
        words += f"; and {len(groups) - MOST_GROUPS:,} more"
    return words


def column_ranges(model: Model) -> list[Line]:
    """The range of each numeric column in training."""
    columns, facts = model.columns, model.facts()
    return [
        (name, f"{columns.value(name, low):.6g} to {columns.value(name, high):.6g}")
        for name, low, high in zip(columns.feature_names, facts.low, facts.high, strict=True)
        if name in columns.names
    ]


def _constants(model: Model) -> dict[str, float]:
    columns, facts = model.columns, model.facts()
    constants = {columns.feature_names[at]: float(facts.low[at]) for at in np.flatnonzero(facts.constant)}
    return {name: columns.value(name, value) for name, value in constants.items() if name in columns.names}


def _relations(model: Model) -> list[str]:
    """Such as `total = used + free`. That a category's indicators sum to 1 goes without saying."""
    if (baseline := model.facts().baseline) is None:
        return []
    described, scale, equations = baseline.describe(), baseline.scaling.scale, []
    names = [model.columns.feature_names[at] for at in np.flatnonzero(baseline.varying)]
    for solved, scaled_weights in described.relations:
        mean = described.parameters["mean"][baseline.varying]
        weights = scaled_weights / scale * scale[solved]
        if not any(names[at] in model.columns.names for at in np.flatnonzero(weights)):
            continue
        terms = [f"{-weights[at]:+.6g} {names[at]}" for at in np.flatnonzero(weights) if at != solved]
        constant = weights @ mean
        if abs(constant) > 1e-9 * (np.abs(weights) @ (np.abs(mean) + scale)):
            terms.append(f"{constant:+.6g}")
        side = " ".join(f"{term[0]} {term[1:].removeprefix('1 ')}" for term in terms)
        equations.append(f"{names[solved]} = {side.removeprefix('+ ')}")
    return equations
