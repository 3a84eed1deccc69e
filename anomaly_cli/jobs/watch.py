"""One run of `watch`: from its state and its inputs to events, and back to the state."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

import numpy as np

from anomaly_cli.core.alerts.backlog import Backlog
from anomaly_cli.core.alerts.monitor import Memory, Monitor, Update
from anomaly_cli.core.alerts.rules import NO_RULES
from anomaly_cli.core.alerts.settings import WatchSettings
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.words import count, listed
from anomaly_cli.jobs.stages.arrivals import TICK_SECONDS, Arrival, Arrivals
from anomaly_cli.storage import state_file
from anomaly_cli.tables.block import PROBLEMS_NAMED
from anomaly_cli.tables.growing import Bookmark
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

if TYPE_CHECKING:
    from anomaly_cli.tables.events.stream import Buckets

SAVE_SECONDS = 5  # on a pipe, the state is saved this often, and after each line
LONGEST_HOLD_SECONDS = 30  # of a busy pipe's rows that are out of order
MOST_NAMED = 100

Warn = Callable[[str], None]


@dataclass(frozen=True)
class WatchOptions:
    state: str | None = None
    lasting: float | None = None
    silent_after: float | None = None
    rules: str | None = None


class Watch:
    def __init__(
        self,
        model: Model,
        options: WatchOptions,
        read_options: ReadOptions,
        warn: Warn,
        alert: Warn | None = None,
    ) -> None:
        """`alert` is told of rows that went unwatched, which -q does not hide as it does warnings."""
        if model.series is None:
            raise UserError("the model has no time column, which watch needs. Fit it again, with --time COL.")
        self._model, self._state, self._read_options = model, options.state, read_options
        self._warn, self._alert = warn, alert or warn
        rules = NO_RULES
        if options.rules:
            from anomaly_cli.storage import rules_file

            rules = rules_file.load(options.rules, model.columns)
        self._settings = WatchSettings(options.lasting or 0, options.silent_after, rules)
        self.opened = self.unreadable = False  # in this run
        self._bookmarks: dict[str, Bookmark] = {}
        self._accepted: list[str] = []
        self._said: set[str] = set()  # warnings that are given once
        self._unsaved, self._saved_at = True, time.monotonic()
        self._problems_named = self._untimed = self._rows = 0
        self._buckets: Buckets | None = None
        self.monitor: Monitor

    def run(self, sources: Sequence[Source]) -> Iterator[Update]:
        """The state is saved once the caller has had an update: a crash may repeat one, but loses none."""
        with state_file.locked(self._state) if self._state else nullcontext():
            self._start(sources)
            bookmarks = self._bookmarks if self._state else None
            columns = self._model.columns
            columns = columns.events.source if columns.events else columns
            arrivals = Arrivals(sources, self._read_options, columns, bookmarks)
            if self._accepted:
                yield self._noted(self.monitor.accept(self._accepted))
            yield from self._follow(arrivals, sources)
            grew = self.monitor.has_grown
            if self._state and (grew or not arrivals.failure):
                yield self._wait()
            self._count_the_unjudged()
            if not arrivals.failure and arrivals.bookmarks != self._bookmarks:
                self._bookmarks, self._unsaved = arrivals.bookmarks, True
            if grew or self._accepted or not arrivals.failure:
                self._save()
        if arrivals.failure:
            raise arrivals.failure

    def _follow(self, arrivals: Arrivals, sources: Sequence[Source]) -> Iterator[Update]:
        is_live = any(source.is_stream for source in sources)
        backlog = Backlog(self.monitor, hold_all=len(sources) > 1)
        held_since, idle_ticks = time.monotonic(), 0
        for arrival in arrivals:
            idle_ticks = 0 if arrival else idle_ticks + 1
            if backlog.is_empty:
                held_since = time.monotonic()
            if arrival:
                self._inspect(arrival)
                for rows in self._rows_of(arrival):
                    yield from self._judge(backlog.add(rows, arrival.source))
            if not is_live:
                continue
            held_for = time.monotonic() - held_since
            if idle_ticks > 1 or held_for > LONGEST_HOLD_SECONDS:
                yield from self._judge(backlog.release())
            elif held_for >= TICK_SECONDS:
                yield from self._judge(backlog.release_if_in_order())
            if backlog.is_empty:
                yield from self._pause()
        if self._buckets:
            for buckets in self._buckets.finish(goes_on_at=time.time() if self._state else None):
                yield from self._judge(backlog.add(buckets.whole, len(sources) - 1))
        yield from self._judge(backlog.release())

    def _rows_of(self, arrival: Arrival) -> Iterable[Timed]:
        """Its own rows or, if those are events, the buckets that they show to be over."""
        if self._buckets is None:
            return [arrival.rows]
        return (buckets.whole for buckets in self._buckets.update(arrival.rows))

    def _wait(self) -> Update:
        """New events that end no bucket are growth too."""
        grew = bool(self._buckets and self._buckets.take_growth())
        self._unsaved |= grew
        return self._noted(self.monitor.wait(time.time(), grew=grew))

    def _pause(self) -> Iterator[Update]:
        """A pipe has no more rows for now."""
        yield self._wait()
        if time.monotonic() > self._saved_at + SAVE_SECONDS:
            self._count_the_unjudged()
            self._save()

    def _judge(self, batches: Iterable[Timed]) -> Iterator[Update]:
        for rows in batches:
            update = self.monitor.update(rows)
            if update.forecasts is not None:
                self._rows += len(rows)
                self._untimed += int(np.isnan(rows.times.instants).sum())
            if update.new_groups:
                names = listed(update.new_groups, MOST_NAMED)
                self._warn(f"new {self._model.columns.by} {names}: judged by its peers until the next fit.")
            yield self._noted(update)

    def _noted(self, update: Update) -> Update:
        self.opened |= any(event.event == "opened" for event in update.events)
        self._unsaved |= bool(update.events) or update.forecasts is not None
        if update.events:
            self._saved_at = -np.inf
        return update

    def _inspect(self, arrival: Arrival) -> None:
        for name in arrival.unknown:
            self._say_once(
                f"the model has no column {listed([name])}, so it is not watched. Fit it again to add it."
            )
        if not arrival.problems or (not self._buckets and self.monitor.has_had(arrival.after_problems).any()):
            return
        self.unreadable = True
        if not self._read_options.skip_bad_rows:
            for problem in arrival.problems[: max(PROBLEMS_NAMED - self._problems_named, 0)]:
                self._alert(problem)
            self._problems_named += len(arrival.problems)

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._unsaved = True
            self._warn(message)

    def _count_the_unjudged(self) -> None:
        if unsure := self.monitor.repeats.passed_over():
            self._alert(
                f"passed over {count(unsure, 'old row')}, from times whose rows were judged before. "
                "If they are no repeats, a clock has been set back."
            )
        for note in self._buckets.take_notes() if self._buckets else ():
            self._alert(note)
        if self._untimed > self._rows / 2:
            self._warn(f"{count(self._untimed, 'row')} had no usable time. See --time-format.")
        self._untimed = self._rows = 0

    def _start(self, sources: Sequence[Source]) -> None:
        if self._model.columns.events:
            from anomaly_cli.tables.events.stream import Buckets

            live = any(source.is_stream for source in sources)
            unsorted = len(sources) > 1 and not live
            self._buckets = Buckets(
                self._model.columns, self._model.group_names, live=live, unsorted=unsorted
            )
        if self._state:
            state_file.load(self._state, self._recall)
        if not hasattr(self, "monitor"):
            self.monitor = Monitor(self._model, self._settings)
        for warning in self._settings.rules.unmatched(self.monitor.cadence.names):
            self._say_once(warning)

    def _recall(self, memory: Memory) -> None:
        columns = Stored(memory["silence"]).texts("column_names")
        if not set(columns) & set(self._model.columns.names):
            raise UserError(
                f"{self._state} is the state of a job that watches other columns ({listed(columns)}), "
                "so it is left alone. Give each job its own --state."
            )
        self.monitor = Monitor(self._model, self._settings, memory)
        self._bookmarks = {name: Bookmark(*mark) for name, mark in memory.get("logs", {}).items()}
        for mark in self._bookmarks.values():
            require(all(type(part) is int and 0 <= part < 1 << 40 for part in astuple(mark)), "bookmarks")
            require(mark.header <= mark.top <= mark.offset, "bookmarks")
        if self._buckets and "buckets" in memory:
            self._buckets.recall(Stored(memory["buckets"]))
        if "said" in memory:
            self._said = set(Stored(memory["said"]).texts("warnings"))
        if "accepted" in memory:
            self._accepted = Stored(memory["accepted"]).texts("incidents")
        self._unsaved = self.monitor.refitted or bool(self._accepted)

    def _save(self) -> None:
        if self._state and self._unsaved:
            logs = {name: astuple(mark) for name, mark in self._bookmarks.items()}
            own: Memory = {"logs": logs, "said": {"warnings": sorted(self._said)}}
            if self._buckets:
                own = {**own, "buckets": self._buckets.memory()}
            state_file.save({**own, **self.monitor.memory()}, self._state)
        self._unsaved, self._saved_at = False, time.monotonic()
