"""Where a column has gone since it became abnormal.

The detector's level follows a lasting change, and its severity then falls. So calm alone does not say that a
column is back. That is judged against the reference: what would be expected if nothing had happened.
"""

import math
from dataclasses import dataclass, field
from statistics import fmean, median

from anomaly_cli.core.alerts.incidents.policy import SEVERAL, Policy
from anomaly_cli.core.alerts.incidents.readings import Cell
from anomaly_cli.core.arrays import FAR, TINY


@dataclass
class Course:
    """In the column's unit. A deviation is a value less the reference."""

    offset: float = 0.0  # of the reference from the model's baseline
    first_width: float = 0.0  # from the middle of the band to its edge, when this began
    width: float = 0.0  # that of the band round the reference, now
    reference: float = 0.0
    side: float = 0.0  # 1 or −1, as the deviation was on the last severe row
    recent: list[float] = field(default_factory=list)  # deviations
    lately: float = 0.0  # a moving average of the values
    rows: int = 0
    far_rows: int = 0  # counts up while the column is far, and down while it is not
    # The median of the recent deviations advances whenever it is clearly farther out than ever.
    first_advance: float = 0.0
    longest_advance: float = 0.0  # of those after the first
    farthest: float = 0.0
    advanced_at: int = 0  # a row
    refitted: bool = False  # the model has changed since this began
    baseline_moved: bool = False  # and it did so after the last row

    def follow(self, cell: Cell, policy: Policy) -> None:
        self.rows += 1
        if not is_measured(cell):
            return
        self._find_reference(cell)
        deviation = cell.observed - self.reference
        if self.discounted(cell) > 1:
            self.side = math.copysign(1, deviation)
        self.lately += (cell.observed - self.lately) / (policy.calm_rows if self.recent else 1)
        self.recent = [*self.recent, deviation][-policy.calm_rows :]
        if self._is_far_row(cell, policy):
            self.far_rows = min(self.far_rows + 1, policy.calm_rows)
        else:
            self.far_rows = max(self.far_rows - 1, 0)
        if self.rows % policy.calm_rows == 0:
            self._note_advance(cell)

    def note_refit(self) -> None:
        self.refitted = self.baseline_moved = True

    def renewed(self) -> "Course":
        """With the same reference, and no past."""
        return Course(
            self.offset, self.first_width, self.width, self.reference, recent=self.recent, lately=self.lately
        )

    def _find_reference(self, cell: Cell) -> None:
        own_width = _width(cell, self.side or cell.observed - cell.expected)
        if not self.first_width:
            self.first_width = own_width
            self.offset = cell.expected - cell.baseline
        elif self.baseline_moved:
            self.offset = self.reference - cell.baseline
        self.baseline_moved = False
        self.reference = cell.baseline + self.offset
        # The detector's band may or may not have grown in proportion to its level.
        in_proportion = own_width * abs(self.reference / cell.expected) if cell.expected else FAR
        self.width = max(median([own_width, in_proportion, self.first_width]), 1 / FAR)

    def _note_advance(self, cell: Cell) -> None:
        distance = abs(median(self.recent))
        margin = max(self.width, _width(cell, self.side)) / 2
        if distance <= self.farthest + margin:
            return
        if self.first_advance:
            self.longest_advance = max(self.longest_advance, distance - self.farthest)
        else:
            self.first_advance = distance
        self.farthest, self.advanced_at = distance, self.rows

    def _is_far_row(self, cell: Cell, policy: Policy) -> bool:
        """A refit that has learnt the new level ends this."""
        references = [self.reference, cell.baseline] if self.refitted else [self.reference]
        was_far = self.far_rows > policy.calm_rows / 2
        return all(_is_far(cell.observed, each, self.width, was_far=was_far) for each in references)

    def stays_abnormal(self, cell: Cell, policy: Policy) -> bool:
        """Whether it is still moving, or has settled at over three times the reference or under a third."""
        if not is_measured(cell):
            return False
        is_far = self.far_rows > policy.calm_rows / 2 and self._is_far_row(cell, policy)
        return is_far or (self.has_drifted and self.is_unsettled(policy))

    @property
    def is_displaced(self) -> bool:
        """Whether the recent rows lie outside the reference's band, on the side to which the column went."""
        return bool(self.recent) and self.side * median(self.recent) > self.width

    @property
    def scatter(self) -> float:
        """How far the recent rows lie from the reference, on either side."""
        return fmean(map(abs, self.recent or [0]))

    @property
    def has_drifted(self) -> bool:
        """A single step goes all the way at once. A drift goes on as far again, little by little."""
        return self.farthest - self.first_advance > max(self.first_advance, 2 * self.longest_advance)

    def is_unsettled(self, policy: Policy) -> bool:
        return self.rows - self.advanced_at < policy.settling_rows and self.is_displaced

    def level_has_followed(self, cell: Cell) -> bool:
        return is_measured(cell) and abs(cell.expected - self.reference) > self.width

    def size(self, cell: Cell) -> float:
        """How far the cell is beyond the reference, the detector's level and, once that has moved, its own
        recent values. In widths of the band.
        """
        if not is_measured(cell):
            return 0.0
        levels = [self.reference, cell.expected]
        if self.level_has_followed(cell):
            levels.append(self.lately)
        beyond = max(cell.observed - max(levels), min(levels) - cell.observed, 0)
        return beyond / _width(cell, cell.observed - cell.expected)

    def discounted(self, cell: Cell) -> float:
        """The cell's severity. To a level that has followed a fault, the way back looks like another."""
        from_reference, from_level = abs(cell.observed - self.reference), abs(cell.observed - cell.expected)
        if self.level_has_followed(cell) and from_reference < from_level:
            return 0.0 if from_reference < self.width else cell.severity * from_reference / from_level
        return cell.severity


def is_measured(cell: Cell) -> bool:
    return not math.isnan(cell.observed + cell.expected + cell.baseline + cell.low + cell.high)


def _width(cell: Cell, side: float) -> float:
    width = cell.high - cell.expected if side >= 0 else cell.expected - cell.low
    return max(width, TINY * abs(cell.expected), 1 / FAR)


def _is_far(value: float, reference: float, width: float, *, was_far: bool) -> bool:
    """Near zero, and among noisy counts, any ratio comes easily. So the value must be clear of the band too.

    A collapse stays far through a night in which the band reaches down to zero.
    """
    distance = abs(value - reference)
    if abs(value) > SEVERAL * abs(reference):
        return distance > SEVERAL * width
    if reference and value / reference < 1 / SEVERAL:
        return was_far or min(distance, abs(reference)) > width
    return False
