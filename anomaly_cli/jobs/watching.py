"""One run of `watch`: from its state and its inputs to lines, and back to the state."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from anomaly_cli.core.alerts.monitor import Memory, Monitor, News
from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed, as_they_happened
from anomaly_cli.core.stored import require
from anomaly_cli.core.times import DAY
from anomaly_cli.core.words import count, listed, printable
from anomaly_cli.jobs.arrivals import Arrival, Arrivals
from anomaly_cli.output import messages
from anomaly_cli.output.events import EventWriter
from anomaly_cli.storage import state_file
from anomaly_cli.tables.block import PROBLEMS_NAMED
from anomaly_cli.tables.growing import Bookmark, Log
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

SLICE_CELLS = 1 << 19  # judged at a time
SAVE_SECONDS = 5  # on a pipe, the state is saved this often, and after each line
FUTURE = 366 * DAY  # a time this far ahead is a mistake, and would make every later row seem old
MOST_STRANGERS = 100


@dataclass(frozen=True)
class WatchOptions:
    state: str | None = None
    format: str = "text"
    lasting: float | None = None
    silent_after: float | None = None
    exit_code: bool = False


class Watching:
    """With a state file, the caller holds its lock."""

    def __init__(
        self, model: Model, options: WatchOptions, read_options: ReadOptions, *, quiet: bool
    ) -> None:
        self.model, self.options, self.read_options, self.quiet = model, options, read_options, quiet
        self.monitor = Monitor(model, time.time(), options.lasting, options.silent_after)
        self.writer = EventWriter(model.columns, options.format)
        self.opened = self.unreadable = False
        self._bookmarks: dict[str, Bookmark] = {}
        self._header, self._named, self._unsaved = self.writer.header(), 0, True
        if options.state:
            state_file.load(options.state, self._recall)

    def run(self, sources: Sequence[Source], stream: BinaryIO) -> Iterator[News]:
        """Writes the lines, and then saves the state. So a crash may repeat a line, but never loses one."""
        if self.options.state:
            sources = [Log(source, self._bookmarks.get(source.name, Bookmark())) for source in sources]
        arrivals = Arrivals(sources, self.read_options, self.model.columns, self.monitor.cadence)
        live, grew, saved = any(source.is_stream for source in sources), False, time.monotonic()
        for held in arrivals:
            told = False
            for news in self._follow(held, arrivals.slack):
                told, grew = self._tell(news, stream) or told, grew or news.forecasts is not None
                yield news
            if live and (told or time.monotonic() > saved + SAVE_SECONDS):
                self._save()
                saved = time.monotonic()
        if not arrivals.failure:
            if self.options.state and not grew:
                self._tell(news := self.monitor.wait(time.time()), stream)
                yield news
            self._mark(sources, arrivals.first_lines)
        self._save()
        if arrivals.failure:
            raise arrivals.failure

    def _follow(self, held: list[Arrival], slack: float) -> Iterator[News]:
        if not held:
            yield self.monitor.wait(time.time())
            return
        for arrival in held:
            if arrival.problems and not arrival.after_problems < self.monitor.silence.newest:
                self._name(arrival.problems)
        rows = Timed.joined([arrival.rows for arrival in _oldest_input_first(held)])
        held.clear()  # it may be a whole file, which is about to be copied again
        if not len(rows):
            return
        untimed = ~(rows.times.instants < max(time.time(), self.monitor.cadence.end) + FUTURE)
        rows = as_they_happened(self.monitor.dated(rows, untimed) if untimed.any() else rows, slack)
        size, new = max(SLICE_CELLS // rows.values.shape[1], 1), False
        for start in range(0, len(rows), size):
            news = self.monitor.follow(rows[start : start + size], time.time())
            new = new or news.forecasts is not None
            yield news
        if new and untimed.mean() > 0.5:
            self._warn(f"{count(int(untimed.sum()), 'row')} had no usable time. See --time-format.")

    def _tell(self, news: News, stream: BinaryIO) -> bool:
        self._unsaved |= bool(news.events or news.forecasts)
        if news.strangers:
            names = listed(news.strangers, MOST_STRANGERS)
            self._warn(
                f"new {self.model.columns.by} {names}: watched once its first rows have given a baseline."
            )
        if not news.events:
            return False
        lines = [self.writer.line(*told, zoned=self.monitor.zoned) for told in news.events]
        messages.make_way(stream)
        text = "".join([self._header, *lines])
        stream.write((printable(text, lines=True) if stream.isatty() else text).encode())
        stream.flush()
        self._header, self.opened = "", self.opened or any(not event.outcome for event, _ in news.events)
        return True

    def _name(self, problems: list[str]) -> None:
        """While they fail the run, not even -q hides unreadable rows."""
        self.unreadable = True
        if not self.read_options.skip_bad_rows:
            for problem in problems[: max(PROBLEMS_NAMED - self._named, 0)]:
                messages.warn(problem)
            self._named += len(problems)

    def _warn(self, message: str) -> None:
        if not self.quiet:
            messages.warn(message)

    def _mark(self, sources: Sequence[Source], first_lines: dict[int, int]) -> None:
        logs = ((number, log) for number, log in enumerate(sources) if isinstance(log, Log) and log.path)
        bookmarks = {log.name: log.bookmark(first_lines.get(number)) for number, log in logs}
        self._bookmarks, self._unsaved = bookmarks, self._unsaved or bookmarks != self._bookmarks

    def _save(self) -> None:
        if self.options.state and self._unsaved:
            state_file.save({"logs": self._bookmarks, **self.monitor.memory()}, self.options.state)
            self._unsaved = False

    def _recall(self, memory: Memory) -> None:
        self._unsaved = self.monitor.recall(memory)
        self._bookmarks = {path: Bookmark(*mark) for path, mark in memory["logs"].items()}
        for mark in self._bookmarks.values():
            require({*map(type, mark)} == {int} and 0 <= mark.top <= mark.offset < 1 << 62, "bookmarks")


def _oldest_input_first(held: list[Arrival]) -> list[Arrival]:
    """A shell lists metrics.csv before metrics.csv.1."""
    starts: dict[int, float] = {}
    for arrival in held:
        start = np.fmin.reduce(arrival.rows.times.instants, initial=np.inf)
        starts[arrival.source] = min(start, starts.get(arrival.source, np.inf))
    return sorted(held, key=lambda arrival: starts[arrival.source])
