"""The released formats of the model file, each brought to the next. tests/models has examples of all."""

from typing import Any

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.groups import split_name

Metadata = dict[str, Any]
Arrays = dict[str, Floats]


def upgraded(metadata: Metadata, arrays: Arrays) -> tuple[Metadata, Arrays]:
    """With the keys of today's format. `format_version` still says what was read."""
    if metadata["format_version"] < 2:
        metadata = _from_format_1(metadata)
    if metadata["format_version"] < 3:
        metadata, arrays = _from_format_2(metadata, arrays)
    return metadata, arrays


def _from_format_1(metadata: Metadata) -> Metadata:
    """It knew nothing of time, units or labels."""
    return metadata | {
        "series": None,
        "time": [],
        "timezone": None,
        "time_format": None,
        "day_first": None,
        "zoned": False,
        "counters": [],
        "by_found": False,
        "units": {},
        "complete": [],
        "semicolon_decimal": None,
        "shared_groups": [],
        "group_thresholds": {},
    }


def _from_format_2(metadata: Metadata, arrays: Arrays) -> tuple[Metadata, Arrays]:
    """A series was stored as a table model, whose SVDD scored nothing, with the series beside it."""
    scored_by = metadata["series"]["scored_by"] if metadata["series"] else "values"
    metadata = metadata | {
        "kind": "table" if scored_by == "values" else "series",
        "model": "series" if scored_by == "chart" else metadata["model"],
        "fitted_by_format_1": metadata["format_version"] == 1,
        "holidays": None,
        "holiday_dates": [],
        "events": None,
        "event_count": None,
        "shares": [],
        "averages": [],
        "unwatched": [],
    }
    metadata["options"] = _column_options(metadata) | _detector_options(metadata, arrays)
    return metadata, arrays | {"training_low": arrays["low"], "training_high": arrays["high"]}


def _column_options(metadata: Metadata) -> Metadata:
    """The options of `fit` were not stored, but these follow from what it made."""
    by = [] if metadata["by"] is None or metadata["by_found"] else [metadata["by"]]
    if by and by[0] not in metadata["header"]:
        by = split_name(by[0])
    options = {
        "columns": metadata["columns"],
        "by": by,
        "log": list(metadata["log_units"]),
        "categorical": list(metadata["levels"]),
        "time": metadata["time"] if metadata["kind"] == "series" else [],
        "no_time": not metadata["time"],
    }
    options |= {
        key: metadata[key] for key in ("only_high", "only_low", "na", "timezone", "time_format", "counters")
    }
    return {name: value for name, value in options.items() if value}


def _detector_options(metadata: Metadata, arrays: Arrays) -> Metadata:
    options: Metadata = {}
    origin = metadata["threshold_origin"]
    if origin == "rate":
        options["false_alarm_rate"] = metadata["false_alarm_rate"]
    elif origin == "given":
        options["threshold"] = metadata["threshold"]
    if metadata["model"] in ("gaussian", "multivariate"):
        return options | {"model": metadata["model"], "robust": bool(metadata["robust"])}
    if metadata["model"] == "series":
        return options
    if metadata["kind"] == "series" or metadata["kernel"] != "rbf":
        options["kernel"] = metadata["kernel"]
    if metadata["kernel"] == "poly":
        options["degree"] = int(arrays["degree"])
    is_classic = origin == "sphere" or not len(arrays["calibration"])
    if is_classic:
        options["nu"] = float(arrays["nu"])
        options["no_scale"] = bool((arrays["scale"] == 1).all())
        if metadata["kernel"] == "rbf":
            options["gamma"] = float(arrays["gamma"])
    return options
