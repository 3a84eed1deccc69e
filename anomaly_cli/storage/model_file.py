"""The model file: an .npz of plain arrays, and JSON text in its entry `metadata`.

Every part is written and read by its name in the file, so a change to a class is no change of format.
"""

import json
import math
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.model import Model
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.tuning.thresholds import ORIGINS, Threshold
from anomaly_cli.storage.archive import Archive
from anomaly_cli.storage.atomic import descriptor
from anomaly_cli.storage.model_columns import columns_metadata, read_columns
from anomaly_cli.storage.old_models import upgraded

if TYPE_CHECKING:
    from anomaly_cli.core.series.learnt import Series

FORMAT_VERSION = 3
ARCHIVE = Archive("model", FORMAT_VERSION, "`anomaly fit` makes a new one")


def save(model: Model, path: str) -> None:
    from anomaly_cli.storage.model_baselines import baseline_parts
    from anomaly_cli.storage.series_formats import series_arrays, series_metadata

    facts = model.facts()
    detector_metadata, arrays = baseline_parts(model)
    metadata = {
        "kind": "series" if model.needs_forecasts else "table",
        "model": model.name,
        "robust": facts.robust,
        **detector_metadata,
        **columns_metadata(model.columns),
        "rows": model.rows,
        "small_groups": model.small_groups,
        "threshold": model.threshold.value,
        "threshold_origin": model.threshold.origin,
        "false_alarm_rate": model.threshold.rate,
        "group_thresholds": model.threshold.groups,
        "series": series_metadata(model.series) if model.series else None,
        "options": model.options,
    }
    if model.needs_forecasts:
        arrays |= {"training_low": facts.low, "training_high": facts.high}
    ARCHIVE.save(path, metadata, arrays | (series_arrays(model.series) if model.series else {}))


def load(path: str) -> Model:
    with ARCHIVE.opened(path) as (metadata, archive), np.errstate(all="ignore"):
        ARCHIVE.check_version(path, metadata)
        json.dumps(metadata, ensure_ascii=False).encode()  # a lone surrogate is not text
        return _model(*upgraded(metadata, {name: archive[name] for name in archive.files}))


def metadata_at(path: str) -> dict[str, Any] | None:
    """Of the model that saving to `path` would replace. Anything there but a model is refused."""
    if descriptor(path) is not None or not os.path.exists(path):
        return None
    if os.path.isdir(path):
        raise UserError(f"cannot write {path}: it is a folder.")
    if not os.path.isfile(path) or not os.path.getsize(path):
        return None
    try:
        with ARCHIVE.opened(path) as (metadata, _):
            require("model" in metadata, "model")
            return metadata
    except UserError as error:
        raise UserError(
            f"{path} exists and is not a model file, so it is left alone. Choose another name."
        ) from error


def what_was_tuned(metadata: dict[str, Any]) -> str | None:
    """What `tune` has set in a model, of which the rest may be damaged."""
    if metadata.get("threshold_origin") == "tuned":
        return "threshold"
    series = metadata.get("series")
    if isinstance(series, dict) and (series.get("sensitivity", 1) != 1 or series.get("sensitivities")):
        return "sensitivity"
    return None


def _model(metadata: dict[str, Any], arrays: dict[str, Floats]) -> Model:
    stored = Stored(arrays | metadata)
    columns = read_columns(stored)
    require(type(metadata["rows"]) is int and metadata["rows"] > 0, "rows")
    common = {
        "columns": columns,
        "rows": metadata["rows"],
        "threshold": _threshold(metadata),
        "small_groups": stored.texts("small_groups"),
        "series": _series(metadata, arrays, columns) if metadata["series"] else None,
        "options": stored.value("options", dict),
        "robust": bool(metadata["robust"]),
    }
    if metadata["kind"] == "series":
        return _series_model(stored, common)
    from anomaly_cli.storage.model_baselines import read_table_model

    require(metadata["kind"] == "table", "kind")
    return read_table_model(metadata, arrays, common)


def _series_model(stored: Stored, common: dict[str, Any]) -> Model:
    """The detectors of tables are imported only if it has one, because `watch` starts often."""
    from anomaly_cli.core.series.model import SeriesModel

    columns, baseline = common["columns"], None
    require(common["series"] and common["series"].names, "series")
    if stored.parts["model"] != "series":
        from anomaly_cli.storage.model_baselines import read_baseline

        baseline = read_baseline(stored, columns)
        require(baseline.calibration, "calibration")
    require((baseline is not None) == (common["series"].scored_by == "residuals"), "series")
    low, high = (stored.array(name, len(columns.owners)) for name in ("training_low", "training_high"))
    return SeriesModel(**common, low=low, high=high, residual_baseline=baseline)


def _series(metadata: dict[str, Any], arrays: dict[str, Floats], columns: Columns) -> "Series":
    from anomaly_cli.storage.series_formats import read_series

    require(columns.time, "series")
    return read_series(metadata["series"], arrays, columns, metadata["format_version"])


def _threshold(metadata: dict[str, Any]) -> Threshold:
    value, origin, rate = metadata["threshold"], metadata["threshold_origin"], metadata["false_alarm_rate"]
    groups = metadata["group_thresholds"]
    for each in (value, *groups.values()):
        require(type(each) in (int, float) and math.isfinite(each), "threshold")
    require(origin in ORIGINS, "threshold_origin")
    require(0 < rate < 1 if origin == "rate" else rate is None, "false_alarm_rate")
    return Threshold(value, origin, rate, groups)
