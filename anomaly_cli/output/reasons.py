"""Reasons in words, and as JSON."""

import sys
from typing import Any

from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.words import duration_words, printable

LARGEST = sys.float_info.max  # JSON has no infinity
OPTIONAL_KEYS = ("unit", "per", "when", "unchanged_seconds", "rule", "limit", "reached_in_seconds")


def sentence(reasons: list[Reason]) -> str:
    """It starts with a word of ours, so a spreadsheet never takes it for a formula."""
    parts = [f"{reason.direction} {reason.column}={_comparison(reason)}" for reason in reasons]
    return printable("; ".join(parts))


def _comparison(reason: Reason) -> str:
    value, expected = reason.value, reason.expected
    unit = reason.unit if reason.unit in ("", "%") else f" {reason.unit}"
    if reason.unchanged_seconds is not None:
        return f"{value:.15g}{unit} (unchanged for {duration_words(reason.unchanged_seconds)})"
    if reason.limit is not None:
        return f"{value:.15g}{unit} (limit {reason.limit:.15g}{unit}{_time_left(reason)})"
    if reason.direction == "new":
        return f"{value} (never seen in training)"
    if isinstance(value, str) or isinstance(expected, str) or expected is None:
        return f"{value} (expected {expected})"
    per = f" per {reason.per}" if reason.per else ""
    when = f" {reason.when}" if reason.when else ""
    return f"{value:.15g}{unit}{per} (expected {_rounded(expected, value):.15g}{unit}{when})"


def _time_left(reason: Reason) -> str:
    seconds = reason.reached_in_seconds
    return "" if seconds is None else f", reached in {duration_words(seconds)} at this pace"


def _rounded(expected: float, value: float) -> float:
    """To three digits, or as many more as it takes to show the difference."""
    ratio = abs(expected) / max(abs(value - expected), 1e-300)
    digits = min(2 + len(f"{ratio:.0f}"), 15)
    return float(f"{expected:.{digits}g}")


def as_json(reason: Reason) -> dict[str, Any]:
    value = reason.value if isinstance(reason.value, str) else min(max(reason.value, -LARGEST), LARGEST)
    record = {"column": reason.column, "value": value, "expected": reason.expected}
    record["direction"] = reason.direction
    for key in OPTIONAL_KEYS:
        if (part := getattr(reason, key)) not in (None, ""):
            record[key] = part
    return record
