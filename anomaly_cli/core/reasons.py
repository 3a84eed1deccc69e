"""Why a row was flagged."""

from dataclasses import dataclass
from typing import Any

from anomaly_cli.core.stored import require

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

    @classmethod
    def checked(cls, **stored: Any) -> "Reason":
        """Raises ValueError or TypeError for what does not make one."""
        require(all(isinstance(stored[name], cls.__annotations__[name]) for name in stored), "reason")
        reason = cls(**stored)
        require(reason.value == reason.value and 0 <= (reason.unchanged_seconds or 0) < 1e12, "reason")
        return reason
