"""Which columns are measurements, judging by their names and first values."""

import re
from collections.abc import Sequence

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.cells import NUMBER, rough_value
from anomaly_cli.tables.names import SCORE

# Names are matched in lower case, with words joined by `_`. docs/input.md lists them.
ID_NAMES = re.compile(r"(.*_)?(id|uid|pid)")
INDEX_NAMES = re.compile(r"|unnamed_\d+|index|idx|row|rownames|row_(no|num|number)|no|nr|seq|sequence|serial")
TIME_NAMES = re.compile(r"t|(.*_)?(time|timestamp|ts|date|datetime|epoch|unixtime)(_.*)?|.*_at|elapsed(_.*)?")
CALENDAR_RANGES = {"year": (1900, 2200), "month": (1, 12), "day": (1, 31)}
LABEL_NAMES = re.compile(
    r"(.*_)?label|class|target|y|ground_truth|(is_)?(anomaly|anomalous|outlier|changepoint|attack|fraud|incident)"
)
DATE = re.compile(r"\d{1,4}([-/.:])\d{1,2}\1\d{1,4}(?!\d|\.\d+$)|\d{1,2}:\d\d")
SHORTEST_RUN = 10  # fewer steps in one direction happen by chance


def values_of(cells: Sequence[str]) -> Floats:
    return np.array([rough_value(cell) for cell in cells if NUMBER.fullmatch(cell)])


def reason_to_leave_out(name: str, cells: Sequence[str]) -> str | None:
    """Why a column whose first filled cells are `cells` is no measurement, or None if it is one."""
    if not cells:
        return "empty"
    values = values_of(cells)
    if 2 * len(values) < len(cells):
        example = next(cell for cell in cells if not NUMBER.fullmatch(cell))
        return "dates or times" if DATE.match(example) else f"text, such as {quoted(example, 20)}"
    words = "_".join(re.findall(r"[^\W_]+", re.sub("([a-z])([A-Z])", r"\1_\2", name).lower()))
    values = values[np.isfinite(values)]
    whole = bool((values == np.round(values)).all())
    steps = np.diff(values)
    if name == SCORE:
        return "an earlier score"
    if whole and len(steps) >= SHORTEST_RUN and (steps == 1).mean() > 0.98:
        return "a row counter"
    if whole and INDEX_NAMES.fullmatch(words) and len(np.unique(values)) > 0.9 * len(values):
        return "a row counter"
    if whole and ID_NAMES.fullmatch(words):
        return "an id"
    if TIME_NAMES.fullmatch(words) and _is_time(values, steps[steps != 0], sure="_" not in words):
        return "a time"
    if whole and words in CALENDAR_RANGES and _within(values, *CALENDAR_RANGES[words]):
        return "part of a date"
    if whole and LABEL_NAMES.fullmatch(words) and _within(values, -1, 1):
        return "a label (--label leaves out the rows it marks)"
    return None


def _is_time(values: Floats, steps: Floats, *, sure: bool) -> bool:
    """Running one way, or lying where dates do: seconds to nanoseconds since 1970, or 20240131."""
    if len(steps) >= (1 if sure else SHORTEST_RUN) and abs(np.sign(steps).mean()) > 0.9:
        return True
    dates = [(9e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(1.9e7, 2.2e7), (1.9e13, 2.2e13)]
    return any(_within(values, low, high) for low, high in dates)


def _within(values: Floats, low: float, high: float) -> bool:
    return bool(len(values) and ((low <= values) & (values <= high)).all())
