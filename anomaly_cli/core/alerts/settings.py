"""What the user has asked of `watch`."""

from dataclasses import dataclass

from anomaly_cli.core.alerts.rules import NO_RULES, Rules


@dataclass(frozen=True)
class WatchSettings:
    """Durations are in seconds. A rule overrides them for the groups and columns that it matches."""

    lasting: float = 0.0  # --for
    silent_after: float | None = None
    rules: Rules = NO_RULES


DEFAULTS = WatchSettings()
