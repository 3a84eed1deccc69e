"""The one stage of scoring that holds state: it takes the rows of a series in the order of their times."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import (
    FEWEST_STEPS_BACK,
    Timed,
    batch_rows,
    is_log,
    is_newest_first,
    is_roughly_in_order,
    mostly_before,
    steps_back,
    time_order,
)
from anomaly_cli.core.series.forecaster import Forecaster
from anomaly_cli.core.series.forecasts import Forecasts

if TYPE_CHECKING:
    from anomaly_cli.core.alerts.monitor import Update
    from anomaly_cli.output.recording import Recording

MOST_GATHERED_BLOCKS = 5  # each holds its text
# A pipe that seems out of order is read to its end, and a few late rows must not seem so.
FEWEST_LIVE_ROWS = 100


class HasTimes(Protocol):
    @property
    def timed(self) -> Timed: ...


Block = TypeVar("Block", bound=HasTimes)


class Sequencer:
    """A series goes on from one input to the next, and starts afresh at one that goes back in time."""

    def __init__(self, model: Model, *, detail: bool, recorded: bool) -> None:
        assert model.series
        self._series, self._columns, self._detail = model.series, model.columns, detail
        self._forecaster = Forecaster(model.series, model.columns, detail=detail)
        self._batch = batch_rows(len(model.series.cadence.active), len(model.columns.owners))
        self._last: Timed | None = None
        self._recorder = _Recorder(model) if recorded else None

    @property
    def recording(self) -> "Recording | None":
        """Complete after `finish`."""
        return self._recorder.recording if self._recorder else None

    def follow(self, blocks: Iterator[Block], *, live: bool) -> Iterator[tuple[Block, Forecasts]]:
        """One input's blocks, in its own order. All are held if the first rows are out of order."""
        size = 1 if live else self._batch
        is_first = True
        while batch := _gathered(blocks, size):
            rows = Timed.joined([block.timed for block in batch])
            if is_first and self._needs_sorting(rows, live=live):
                batch += blocks
                found = self._by_time(Timed.joined([block.timed for block in batch]))
            else:
                if is_first:
                    self._begin(rows)
                found = self._judge(rows)
            is_first, start = False, 0
            for block in batch:
                yield block, found[start : start + len(block.timed)]
                start += len(block.timed)

    def finish(self) -> None:
        if self._recorder:
            self._recorder.finish()

    def _needs_sorting(self, rows: Timed, *, live: bool) -> bool:
        """A score depends on its own group alone, so rows that are sorted by group will do."""
        back = steps_back(rows)
        if live and len(rows) < FEWEST_LIVE_ROWS:
            return back > FEWEST_STEPS_BACK and is_newest_first(rows)
        if live and is_roughly_in_order(rows):
            return False
        return back > 0 and not is_log(rows, self._series.cadence.usual_gap)

    def _by_time(self, rows: Timed) -> Forecasts:
        parts = np.array_split(time_order(rows), len(rows) // self._batch + 1)
        found = Forecasts.blank(self._columns, rows.groups, rows.times, detail=self._detail)
        self._begin(rows[parts[0]])
        for part in parts:
            found[part] = self._judge(rows[part])
        return found

    def _begin(self, oldest: Timed) -> None:
        if self._recorder:
            self._recorder.inputs += 1
        if self._last and mostly_before(oldest, self._last):
            self._forecaster = Forecaster(self._series, self._columns, detail=self._detail)

    def _judge(self, rows: Timed) -> Forecasts:
        self._last = rows
        if self._recorder:
            self._recorder.add(rows)
        return self._forecaster.update(rows.values, rows.groups, rows.times)


class _Recorder:
    """Follows the rows as `watch` would, for the incidents of a report or a picture."""

    def __init__(self, model: Model) -> None:
        from anomaly_cli.core.alerts.backlog import Backlog
        from anomaly_cli.core.alerts.monitor import Monitor
        from anomaly_cli.output.recording import Recording

        self.recording, self.inputs = Recording(model), 0
        self._monitor = Monitor(model)
        self._backlog = Backlog(self._monitor)

    def add(self, rows: Timed) -> None:
        self._record(map(self._monitor.update, self._backlog.add(rows, self.inputs)))

    def finish(self) -> None:
        self._record(map(self._monitor.update, self._backlog.release()))
        self.recording.note(self._monitor.open_events)
        self.recording.forget_absent_groups()

    def _record(self, updates: "Iterable[Update]") -> None:
        for update in updates:
            self.recording.add(update)


def _gathered(blocks: Iterator[Block], rows: int) -> list[Block]:
    gathered = []
    for block in blocks:
        gathered.append(block)
        rows -= len(block.timed)
        if rows <= 0 or len(gathered) == MOST_GATHERED_BLOCKS:
            break
    return gathered
