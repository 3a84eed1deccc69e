"""Why a row was flagged."""

from dataclasses import dataclass

MOST_REASONS = 3


@dataclass(frozen=True)
class Reason:
    direction: str  # high, low or stuck; for a category, new or unusual
    column: str
    value: float | str
    expected: float | str | None
    per: str | None = None  # the unit of time, if the value is a counter's rate
    when: str | None = None  # the time of day or of the week, if the expected value depends on it
    unchanged_seconds: float | None = None  # of a stuck value
    unit: str = ""  # of the column
    rule: str | None = None  # in an incident: the name of the rule that fired
    limit: float | None = None  # of the rules file, which the value is past or on its way to
    reached_in_seconds: float | None = None  # if on its way
