"""How well incidents match labelled events, and the sensitivity at which they match best."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, Mask
from anomaly_cli.core.tuning.metrics import Figures
from anomaly_cli.core.tuning.thresholds import Goal

SLACK = 3  # rows by which an incident may miss an event: nobody labels to the row
# Up to 2. Beyond that, plain noise opens an incident every few hundred rows, and takes long to replay.
SENSITIVITIES = (2 ** (np.arange(-40, 5) / 4)).tolist()

Span = tuple[float, float]  # the first instant and the last


@dataclass(frozen=True)
class Matches:
    events: int = 0
    false_incidents: int = 0
    delays: list[float] = field(default_factory=list)  # one for each event that was caught, in seconds
    normal_rows: int = 0
    covered_rows: int = 0  # normal ones inside an incident
    missed: list[Span] = field(default_factory=list)  # the events that were not caught
    false: list[Span] = field(default_factory=list)  # the false incidents

    @classmethod
    def of(cls, instants: Floats, anomalous: Mask, incidents: Ints) -> "Matches":
        """Of one series. An event is a run of anomalous rows; an incident, its opening row and its last."""
        first, after = np.flatnonzero(np.diff(anomalous, prepend=False, append=False)).reshape(-1, 2).T
        opened, last = incidents.reshape(-1, 2).T
        earliest = last.searchsorted(first - SLACK)
        caught = earliest < opened.searchsorted(after + SLACK)
        false = after.searchsorted(opened - SLACK, "right") >= first.searchsorted(last + SLACK, "right")
        normal = np.append(0, np.cumsum(~anomalous))
        delays = (instants[opened[earliest[caught]]] - instants[first[caught]]).clip(0).tolist()
        covered = (normal[last + 1] - normal[opened]).sum()
        missed = _spans(instants, first[~caught], after[~caught] - 1)
        false_spans = _spans(instants, opened[false], last[false])
        return cls(len(first), len(false_spans), delays, int(normal[-1]), int(covered), missed, false_spans)

    @classmethod
    def total(cls, parts: Iterable["Matches"]) -> "Matches":
        parts = list(parts)
        return cls(
            sum(part.events for part in parts),
            sum(part.false_incidents for part in parts),
            [delay for part in parts for delay in part.delays],
            sum(part.normal_rows for part in parts),
            sum(part.covered_rows for part in parts),
            [span for part in parts for span in part.missed],
            [span for part in parts for span in part.false],
        )

    def figures(self) -> Figures:
        return {
            "events": self.events,
            "caught": len(self.delays),
            "false_incidents": self.false_incidents,
            "median_delay_seconds": float(np.median(self.delays)) if self.delays else None,
        }

    def merit(self, goal: Goal) -> tuple[float, ...]:
        """Higher is better. An incident that never closes catches everything, so calm counts too."""
        caught = len(self.delays)
        calm = 1 - self.covered_rows / max(self.normal_rows, 1)
        precision = caught / max(caught + self.false_incidents, 1)
        recall = caught / max(self.events, 1)
        if goal.min_precision:
            worth = min(precision, goal.min_precision), recall * calm
        elif goal.min_recall:
            worth = min(recall, goal.min_recall), precision * calm
        else:
            weight = goal.beta**2
            f_score = (1 + weight) * caught / max(weight * self.events + caught + self.false_incidents, 1e-12)
            worth = 0, calm * f_score
        return *worth, -self.false_incidents


def _spans(instants: Floats, firsts: Ints, lasts: Ints) -> list[Span]:
    return list(zip(instants[firsts].tolist(), instants[lasts].tolist(), strict=True))


@dataclass(frozen=True)
class IncidentFeedback:
    matches: Mapping[float, Mapping[str, Matches]]  # by sensitivity, and then by group
    goal: Goal

    @property
    def groups(self) -> list[str]:
        return sorted(next(iter(self.matches.values())))

    def best(self, groups: Sequence[str], current: float) -> float:
        """Of those that catch and miss as much as the best one, the nearest to `current`."""
        totals = {
            level: Matches.total(each[group] for group in groups) for level, each in self.matches.items()
        }
        best = max(totals.values(), key=lambda total: total.merit(self.goal))
        alike = [level for level, total in totals.items() if _as_good(total, best)]
        return min(alike, key=lambda level: abs(np.log(level / current)))

    def mistakes(self, group: str, level: float) -> tuple[int, int]:
        found = self.matches[level][group]
        return found.false_incidents, found.events - len(found.delays)


def _as_good(one: Matches, best: Matches) -> bool:
    longer = (one.covered_rows - best.covered_rows) / max(best.normal_rows, 1)
    return (
        len(one.delays) == len(best.delays) and one.false_incidents == best.false_incidents and longer < 0.05
    )
