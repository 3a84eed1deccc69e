"""A whole input that has stopped growing, which only the wall clock can show."""

from dataclasses import dataclass

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.reasons import Reason

NO_ROWS = Reason("silent", "", "", None)


@dataclass
class Stall:
    """`now` is by the wall clock, and `newest` the time of the newest row."""

    grew: float  # when rows last came
    pace: float = 0.0  # the time that those covered: an hourly export is not late after ten minutes
    opened: bool = False

    def check(self, now: float, newest: float, patience: float) -> list[Event]:
        waited = now - self.grew
        if self.opened or waited <= patience:
            return []
        self.opened = True
        return [Event(None, "silent", 0, newest + round(waited), newest, reasons=[NO_ROWS])]

    def ended(self, newest: float, back: float) -> list[Event]:
        was_open, self.opened = self.opened, False
        back = max(newest, back)
        return [Event(None, "silent", 0, back, newest, back, "recovered", reasons=[NO_ROWS])] * was_open
