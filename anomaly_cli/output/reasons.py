"""Reasons in words, and as JSON."""

import sys
from typing import Any

from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.words import duration_words, printable

LARGEST = sys.float_info.max  # JSON has no infinity


def sentence(reasons: list[Reason]) -> str:
    """It starts with a word of ours, so a spreadsheet never takes it for a formula."""
    return printable(
        "; ".join(f"{reason.direction} {reason.column}={_comparison(reason)}" for reason in reasons)
    )


def _comparison(reason: Reason) -> str:
    value, expected = reason.value, reason.expected
    unit = reason.unit if reason.unit in ("", "%") else f" {reason.unit}"
    if reason.unchanged_seconds is not None:
        return f"{value:.15g}{unit} (unchanged for {duration_words(reason.unchanged_seconds)})"
    if isinstance(value, str) or isinstance(expected, str) or expected is None:
        return (
            f"{value} ({'never seen in training' if reason.direction == 'new' else f'expected {expected}'})"
        )
    # Three digits, or as many more as it takes to show the difference.
    digits = 3 + max(0, len(f"{abs(expected) / max(abs(value - expected), 1e-300):.0f}") - 1)
    per, when = f" per {reason.per}" * bool(reason.per), f" {reason.when}" * bool(reason.when)
    return f"{value:.15g}{unit}{per} (expected {float(f'{expected:.{min(digits, 15)}g}'):.15g}{unit}{when})"


def as_json(reason: Reason) -> dict[str, Any]:
    value = reason.value if isinstance(reason.value, str) else min(max(reason.value, -LARGEST), LARGEST)
    return {
        "column": reason.column,
        "value": value,
        "expected": reason.expected,
        "direction": reason.direction,
    } | {
        name: part for name in ("unit", "per", "when", "unchanged_seconds") if (part := getattr(reason, name))
    }
