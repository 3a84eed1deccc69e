"""One abnormal column of one group."""

import math
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum

from anomaly_cli.core.alerts.incidents.course import Course, is_measured
from anomaly_cli.core.alerts.incidents.limits import CROSSED
from anomaly_cli.core.alerts.incidents.policy import HOLD, SEVERAL, Policy
from anomaly_cli.core.alerts.incidents.readings import Cell, Row
from anomaly_cli.core.alerts.records import Instant
from anomaly_cli.core.reasons import Reason

SPIKE_ROWS = 10  # a longer one is a shift or noisy


class Phase(StrEnum):
    PENDING = "pending"  # not told: it is too slight, too brief or muted
    FIRING = "firing"  # part of the group's open incident
    ACCEPTED = "accepted"  # closed by the user, and passed over until it is calm or worse


class Limit(IntEnum):
    """How near a column is to a limit of the rules file."""

    CLEAR = 0
    NEAR = 1
    PAST = 2


@dataclass
class Shape:
    """Sums over deviations, each softened so that no single row decides."""

    rows: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, deviation: float) -> None:
        softened = math.asinh(deviation)
        self.rows += 1
        self.total += softened
        self.squares += softened**2

    @property
    def is_noisy(self) -> bool:
        """Whether their mean accounts for under two thirds of their mean square."""
        return self.total**2 < 2 / 3 * self.rows * self.squares


@dataclass(eq=False)
class Symptom:
    phase: Phase = Phase.PENDING
    course: Course = field(default_factory=Course)
    reason: Reason | None = None  # of the row that was farthest out
    reason_time: Instant = 0.0
    distance: float = 0.0  # how far that was
    start: Instant | None = None  # its first abnormal row
    rows: int = 0  # abnormal ones
    majority: int = 0  # abnormal rows less calm ones, and never below 0
    calm: int = 0  # rows since the last abnormal one
    quiet: int = 0  # rows since the detector last took it for abnormal
    severity: float = 0.0  # of the last row
    size: float = 0.0  # of the last row. Unlike a severity, it is in proportion to the deviation
    limit: Limit = Limit.CLEAR  # of the last row
    is_alarming: bool = False  # whether that row could open an incident
    shape: Shape = field(default_factory=Shape)
    is_noisy: bool = False  # by that shape, up to its last abnormal row
    peak: float = 0.0  # severity
    peak_score: float = 0.0
    cycle: int = 0  # the rows between the runs of a job. It takes a whole cycle to show that all is well
    told_size: float = 0.0  # as of the last line that named it
    told_limit: Limit = Limit.CLEAR

    def follow(self, row: Row, column: str, policy: Policy) -> None:
        cell = row.cell(column)
        self.course.follow(cell, policy)
        self.severity = self.course.discounted(cell)
        is_stuck = self.severity > HOLD and row.is_stuck(column)
        self.size = 0.0 if is_stuck else self.course.size(cell)
        self.limit = _limit(cell)
        self.quiet = 0 if self.severity > HOLD else self.quiet + 1
        if self.quiet >= max(policy.calm_rows, self.cycle + 1):  # its new level is watched like any other
            self.told_size = min(self.told_size, 1)
        if self.phase is Phase.FIRING and not self.told_size:  # it is from a state that kept none
            self.tell()
        stays = self.phase is not Phase.ACCEPTED and self.course.stays_abnormal(cell, policy)
        self.is_alarming = stays or max(self.severity, cell.limit_severity) > 1
        if stays or max(self.severity, cell.limit_severity) > HOLD:
            self._count_abnormal(row, cell)
            self._note_reason(row, column, cell)
        else:
            self.calm += 1
            self.majority = max(self.majority - 1, 0)
        if is_measured(cell):
            self.shape.add((cell.observed - self.course.reference) / self.course.width)
        if self.is_abnormal:
            self.is_noisy = self.shape.is_noisy

    def _count_abnormal(self, row: Row, cell: Cell) -> None:
        lapsed = self.phase is Phase.PENDING and not self.majority
        if self.start is None or lapsed or self.phase is Phase.ACCEPTED:
            self.start, self.reason, self.shape, self.rows = row.time, None, Shape(), 0
            self.peak = self.peak_score = 0.0
        self.start = min(self.start, row.time)
        self.calm = 0
        self.rows += 1
        self.majority += 1
        self.peak = max(self.peak, self.severity, cell.limit_severity)
        self.peak_score = max(self.peak_score, row.score)

    def _note_reason(self, row: Row, column: str, cell: Cell) -> None:
        """A limit and a stuck value are best described by their latest row."""
        distance = abs(cell.observed - self.course.reference) if is_measured(cell) else self.severity
        was_limit = self.reason is not None and self.reason.rule == "limit"
        was_stuck = self.reason is not None and self.reason.direction == "stuck"
        if self.limit and (self.limit > self.told_limit or not was_limit or distance >= self.distance):
            self.reason, self.distance = row.limit_reason(column), distance
        elif was_limit:
            return
        elif self.severity > HOLD and row.is_stuck(column):
            self.reason, self.reason_time = row.reason(column), row.time
        elif self.is_worse or not self.reason or (distance > self.distance and not was_stuck):
            self.reason, self.distance = self._against_reference(row.reason(column), cell), distance

    def _against_reference(self, reason: Reason, cell: Cell) -> Reason:
        if not self.course.level_has_followed(cell) or not isinstance(reason.expected, float):
            return reason
        per = reason.expected / cell.expected if cell.expected else 1  # a rate may be given per hour
        direction = "high" if cell.observed > self.course.reference else "low"
        return replace(reason, direction=direction, expected=self.course.reference * per)

    @property
    def is_abnormal(self) -> bool:
        """On the last row."""
        return self.start is not None and self.calm == 0

    @property
    def began(self) -> float:
        """A stuck value was wrong from when it last changed."""
        assert self.start is not None and self.reason
        if self.reason.unchanged_seconds is None:
            return self.start
        return min(self.start, self.reason_time - self.reason.unchanged_seconds)

    @property
    def is_worse(self) -> bool:
        """Than when it was last told."""
        if self.phase is Phase.PENDING:
            return False
        return self.limit > self.told_limit or (self.severity > 1 and self.size > SEVERAL * self.told_size)

    @property
    def has_changed(self) -> bool:
        """Whether the column, now calm, is not as it was."""
        return self.course.is_displaced or (
            self.kind == "noisy" and self.course.scatter > self.course.first_width
        )

    def is_slight(self, policy: Policy, spike_bar: float) -> bool:
        """Whether, in a fleet, it takes other groups to make it an incident."""
        if self.limit or self.course.has_drifted or self.course.far_rows >= policy.calm_rows:
            return False
        is_fading = self.severity < self.peak / SEVERAL and self.rows <= policy.calm_rows
        may_be_spike = self.kind == "spike" and (self.rows <= 2 * SEVERAL or is_fading)
        return self.peak <= (spike_bar if may_be_spike else policy.bar)

    def has_lasted(self, seconds: float, now: float, policy: Policy) -> bool:
        """Whether it began that long ago, and has been abnormal for most of the time."""
        assert self.start is not None
        return not seconds or (now - self.start >= seconds and self.rows * policy.step > seconds / 2)

    def is_over(self, policy: Policy) -> bool:
        lulls = SEVERAL if self.reason and self.kind == "noisy" else 1  # noise has long ones by chance
        if self.calm < max(lulls * policy.calm_rows, self.cycle + 1):
            return False
        if self.phase is Phase.ACCEPTED:
            return True
        awaited = self.phase is Phase.PENDING and self.majority > 0
        return not awaited and not self.course.is_unsettled(policy)

    def tell(self) -> None:
        self.phase = Phase.FIRING
        self.told_size = max(self.told_size, self.size, 1)
        self.told_limit = max(self.told_limit, self.limit)

    @property
    def kind(self) -> str:
        assert self.reason
        if self.reason.rule == "limit":
            return "limit"
        if self.reason.direction == "stuck":
            return "stuck"
        if self.course.has_drifted:
            return "drift"
        if self.rows <= SPIKE_ROWS:
            return "drift" if self.reason.rule == "drift" else "spike"
        return "noisy" if self.is_noisy else "shift"


def _limit(cell: Cell) -> Limit:
    if cell.limit_severity >= CROSSED:
        return Limit.PAST
    return Limit.NEAR if cell.limit_severity > 1 else Limit.CLEAR
