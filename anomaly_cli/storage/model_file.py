"""The model file: an .npz of plain arrays, and JSON text in its entry `metadata`."""

import json
import math
import os
from dataclasses import asdict
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.model import Model
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tabular.baseline import Baseline
from anomaly_cli.core.tabular.labels.classifier import Classifier
from anomaly_cli.core.tabular.shared_baseline import SharedBaseline
from anomaly_cli.core.tuning.thresholds import ORIGINS, Threshold
from anomaly_cli.storage.archive import Archive
from anomaly_cli.storage.atomic import descriptor

FORMAT_VERSION = 2
ARCHIVE = Archive("model", FORMAT_VERSION, "`anomaly fit` makes a new one")


def save(model: Model, path: str) -> None:
    columns, parts = asdict(model.columns), model.pooled.parts()
    metadata = {
        "kernel": None,
        **{name: part for name, part in parts.items() if isinstance(part, str)},
        "robust": model.robust,
        "columns": columns.pop("names"),
        **columns,
        "rows": model.rows,
        "groups": list(model.groups),
        "shared_groups": model.shared.names if model.shared else [],
        "small_groups": model.small_groups,
        "threshold": model.threshold.value,
        "threshold_origin": model.threshold.origin,
        "false_alarm_rate": model.threshold.rate,
        "group_thresholds": model.threshold.groups,
        "series": model.series and model.series.metadata(),
    }
    arrays: dict[str, Any] = _arrays(parts) | (model.series.arrays() if model.series else {})
    for prefix, part in (("classifier.", model.classifier), ("shared.", model.shared)):
        arrays |= {prefix + name: array for name, array in _arrays(part.parts() if part else {}).items()}
    # One entry for each name, not for each group: opening thousands of entries takes seconds.
    groups = [_arrays(baseline.parts()) for baseline in model.groups.values()]
    for name in groups[0] if groups else ():
        arrays[f"groups.{name}"] = np.concatenate([group[name].ravel() for group in groups])
        arrays[f"groups.{name}.shapes"] = np.array([group[name].shape for group in groups], int)
    ARCHIVE.save(path, metadata, arrays)


def _arrays(parts: dict[str, Any]) -> dict[str, Floats]:
    return {name: np.asarray(part, float) for name, part in parts.items() if not isinstance(part, str)}


def load(path: str) -> Model:
    with ARCHIVE.opened(path) as (metadata, archive), np.errstate(all="ignore"):
        ARCHIVE.check_version(path, metadata)
        return _model(metadata, {name: archive[name] for name in archive.files})


def threshold_origin_at(path: str) -> str | None:
    """Of the model that saving to `path` would replace. Anything there but a model is refused."""
    if descriptor(path) is not None or not os.path.exists(path):
        return None
    if os.path.isdir(path):
        raise UserError(f"cannot write {path}: it is a folder.")
    if not os.path.isfile(path) or not os.path.getsize(path):
        return None
    try:
        with ARCHIVE.opened(path) as (metadata, _):
            return str(metadata.get("threshold_origin"))
    except UserError as error:
        raise UserError(
            f"{path} exists and is not a model file, so it is left alone. Choose another name."
        ) from error


def _model(metadata: dict[str, Any], arrays: dict[str, Floats]) -> Model:
    stored = Stored(arrays | metadata)
    json.dumps(metadata, ensure_ascii=False).encode()  # a lone surrogate is not text
    columns, names, rows = _columns(stored), stored.texts("groups"), metadata["rows"]
    require(type(rows) is int and rows > 0, "rows")
    pooled = Baseline.load(stored, columns.sides)
    described = [value for value in pooled.describe().parameters.values() if not isinstance(value, str)]
    require(all(np.isfinite(value).all() for value in described), "size of the numbers")
    packed = _under("groups.", arrays).keys() & pooled.parts()
    parts = {part: _unpacked(arrays, f"groups.{part}", len(names)) for part in packed}
    groups = {
        group: Baseline.load(
            Stored({part: each[at] for part, each in parts.items()} | metadata), columns.sides
        )
        for at, group in enumerate(names)
    }
    if series := metadata.get("series"):
        from anomaly_cli.core.series.learnt import Series

        series = Series.load(series, arrays, len(columns.owners))
    require(series is None or (columns.time and (pooled.calibration or not series.by_time)), "series")
    own, members = (
        _under("classifier.", arrays),
        stored.texts("shared_groups") if "shared_groups" in metadata else [],
    )
    shared = (
        SharedBaseline.load(Stored(_under("shared.", arrays) | metadata), members, columns.sides)
        if members
        else None
    )
    classifier = Classifier.load(Stored(own), len(columns.owners)) if own else None
    require(pooled.calibration or not classifier, "calibration")
    threshold, small = _threshold(metadata), stored.texts("small_groups")
    return Model(
        bool(metadata["robust"]), columns, rows, pooled, groups, small, threshold, series, classifier, shared
    )


def _under(prefix: str, arrays: dict[str, Floats]) -> dict[str, Floats]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _threshold(metadata: dict[str, Any]) -> Threshold:
    value, origin, rate = (metadata[key] for key in ("threshold", "threshold_origin", "false_alarm_rate"))
    own = metadata.get("group_thresholds", {})
    require(
        all(type(each) in (int, float) and math.isfinite(each) for each in (value, *own.values())),
        "threshold",
    )
    require(origin in ORIGINS, "threshold_origin")
    require(0 < rate < 1 if origin == "rate" else rate is None, "false_alarm_rate")
    return Threshold(value, origin, rate, own)


def _columns(stored: Stored) -> Columns:
    names, header, na, high, low = map(stored.texts, ("columns", "header", "na", "only_high", "only_low"))
    by, units, levels = (stored.parts[key] for key in ("by", "log_units", "levels"))
    require(names and len(set(names)) == len(names) and set(names) <= set(header), "columns")
    require({*high, *low, *units, *levels} <= set(names), "columns")
    require(all(0 < unit < math.inf for unit in units.values()), "log_units")
    levels = {name: Stored(levels).texts(name) for name in levels}
    require(all(levels.values()), "levels")
    timing = _timing(stored) if stored.parts["format_version"] > 1 else {}
    columns = Columns(names, header, by, na, units, levels, high, low, **timing)
    require({*columns.by_columns} <= set(header) - set(names), "by")
    require({*columns.time} <= set(header) - set(names) and {*columns.counters} <= set(names), "time")
    return columns


def _timing(stored: Stored) -> dict[str, Any]:
    kinds: dict[str, Any] = {"timezone": str | None, "time_format": str | None, "day_first": bool | None}
    kinds |= {"zoned": bool, "by_found": bool, "units": dict, "semicolon_decimal": str | None}
    for key, kind in kinds.items():
        require(isinstance(stored.parts[key], kind), key)
    if zone := stored.parts["timezone"]:
        from zoneinfo import ZoneInfo

        ZoneInfo(zone)
    require(all(isinstance(unit, str) for unit in stored.parts["units"].values()), "units")
    require(stored.parts["semicolon_decimal"] in (None, ".", ","), "semicolon_decimal")
    return {key: stored.parts[key] for key in kinds} | {
        key: stored.texts(key) for key in ("time", "counters", "complete")
    }


def _unpacked(arrays: dict[str, Floats], name: str, groups: int) -> list[Floats]:
    shapes: Any = arrays[f"{name}.shapes"]
    require(len(shapes) == groups, name)
    pieces = np.split(arrays[name], shapes.prod(axis=1).cumsum()[:-1])
    return [piece.reshape(shape) for piece, shape in zip(pieces, shapes.tolist(), strict=True)]
