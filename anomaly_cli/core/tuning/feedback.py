"""Whom feedback moves: the groups that it is about, or all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Protocol

SIGNIFICANT = 2  # standard errors of a difference between two Poisson counts


@dataclass(frozen=True)
class Levels:
    """A threshold or a sensitivity, and the groups that have their own."""

    common: float
    own: dict[str, float]

    def of(self, group: str) -> float:
        return self.own.get(group, self.common)


class Feedback(Protocol):
    @property
    def groups(self) -> Sequence[str]:
        """Those that have labelled rows; "" if there are no groups."""

    def best(self, groups: Sequence[str], current: float) -> float:
        """The level that suits these groups together."""

    def mistakes(self, group: str, level: float) -> tuple[int, int]:
        """Its false alarms and misses."""


def tuned(feedback: Feedback, before: Levels, fleet: int) -> Levels:
    """Feedback that would move at most half of the `fleet` moves only those groups.

    Otherwise it sets the common level, without the groups that clearly need their own.
    """
    if fleet == 1:
        return Levels(feedback.best(feedback.groups, before.common), {})
    wanted = {group: feedback.best([group], before.of(group)) for group in feedback.groups}
    moved = {
        group: level
        for group, level in wanted.items()
        if feedback.mistakes(group, level) != feedback.mistakes(group, before.of(group))
    }
    if 2 * len(moved) <= fleet:
        return Levels(before.common, before.own | moved)
    usual = median_low(wanted.values())

    def stands_apart(group: str) -> bool:
        shared, alone = (sum(feedback.mistakes(group, level)) for level in (usual, wanted[group]))
        return bool(shared - alone > SIGNIFICANT * (shared + alone) ** 0.5)

    apart = {group: level for group, level in wanted.items() if stands_apart(group)}
    absent = {group: level for group, level in before.own.items() if group not in wanted}
    return Levels(
        feedback.best([group for group in wanted if group not in apart], before.common), absent | apart
    )
