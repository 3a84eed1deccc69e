"""What became of the rows that were scored."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from anomaly_cli.jobs.stages.scoring import ScoredRows
from anomaly_cli.tables.block import PROBLEMS_NAMED

if TYPE_CHECKING:
    from anomaly_cli.output.findings import Findings
    from anomaly_cli.output.recording import Recording


@dataclass
class Tally:
    rows: int = 0
    flagged: int = 0
    unreadable: int = 0
    blank: int = 0  # rows with no measurement
    partial: int = 0  # buckets that the input covers only in part
    untimed: int = 0  # rows that were scored without the time that they should have had
    unknown: int = 0  # rows whose group has no baseline of its own
    unknown_groups: list[str] = field(default_factory=list)  # the first few
    problems: list[str] = field(default_factory=list)  # of the first few unreadable rows
    lacking: list[str] = field(default_factory=list)  # columns that an input did without
    notes: list[str] = field(default_factory=list)  # on events that are in no bucket
    filled: set[str] = field(default_factory=set)  # columns that had a value
    findings: "Findings | None" = None  # these two only for --plot and --report
    recording: "Recording | None" = None

    @classmethod
    def of(cls, scored: ScoredRows) -> "Tally":
        model, rows, has_score = scored.model, scored.rows, ~np.isnan(scored.scores)
        unreadable = int(rows.block.unreadable.sum())
        tally = cls(
            rows=len(has_score),
            flagged=int(model.flags(scored.scores).sum()),
            unreadable=unreadable,
            blank=int((~has_score & ~scored.partial).sum()) - unreadable,
            partial=int(scored.partial.sum()),
            problems=rows.block.problems,
            lacking=list(rows.lacking),
            filled={model.columns.names[at] for at in np.flatnonzero(~np.isnan(rows.values).all(axis=0))},
            recording=scored.recording,
        )
        if rows.times and scored.forecasts and not set(model.columns.time) & set(rows.lacking):
            tally.untimed = int(np.isnan(rows.times.instants[has_score]).sum())
        if rows.groups:
            unknown = model.unknown_groups(rows.groups[has_score])
            tally.unknown, tally.unknown_groups = sum(unknown.values()), list(unknown)
        return tally

    @property
    def alarms(self) -> int:
        """A row that could not be scored is never taken for normal."""
        return self.flagged + self.unreadable + self.blank

    def add(self, later: "Tally") -> None:
        self.rows += later.rows
        self.flagged += later.flagged
        self.unreadable += later.unreadable
        self.blank += later.blank
        self.partial += later.partial
        self.notes += later.notes
        self.untimed += later.untimed
        self.unknown += later.unknown
        self.unknown_groups = list(dict.fromkeys(self.unknown_groups + later.unknown_groups))[:PROBLEMS_NAMED]
        self.problems = (self.problems + later.problems)[:PROBLEMS_NAMED]
        self.lacking = list(dict.fromkeys(self.lacking + later.lacking))
        self.filled |= later.filled
        if later.findings:
            self.findings = self.findings.merged(later.findings) if self.findings else later.findings
        self.recording = self.recording or later.recording
        if self.recording and later.recording and later.recording is not self.recording:
            self.recording.merge(later.recording)
