"""The one stage that holds state: it takes the rows of a series in the order of their times."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from anomaly_cli.core.model import Model
from anomaly_cli.core.ordering import Timed, is_newest_first, is_shuffled, mostly_before
from anomaly_cli.core.series.forecaster import Forecaster
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.output.recording import Recording
from anomaly_cli.tables.rows import Rows

# A pipe that seems out of order is read to its end. That takes more steps back than late rows would make.
LIVE_NEWEST_FIRST, LIVE_SHUFFLED = 3, 100


class Sequencer:
    """A series goes on from one input to the next, and starts afresh at one that goes back in time."""

    def __init__(self, model: Model, *, detail: bool, recorded: bool) -> None:
        assert model.series
        self._series, self._model, self._detail = model.series, model, detail
        self._tracker = Forecaster(model.series, model.columns, detail=detail)
        self._last: Timed | None = None
        self.recording = Recording(model) if recorded else None

    def follow(self, blocks: Iterator[Rows], *, live: bool) -> Iterator[tuple[Rows, Forecasts]]:
        """One input's blocks, in its own order. All are held if the first shows it to be out of order."""
        if (first := next(blocks, None)) is None:
            return
        if is_newest_first(first.timed, LIVE_NEWEST_FIRST * live):
            held = [first, *blocks][::-1]
            self._begin(held[0].timed)
            yield from reversed([(rows, self._judge(rows.timed[::-1])[::-1]) for rows in held])
        elif is_shuffled(first.timed, LIVE_SHUFFLED * live):
            yield from self._by_time([first, *blocks])
        else:
            self._begin(first.timed)
            for rows in chain([first], blocks):
                yield rows, self._judge(rows.timed)

    def _by_time(self, blocks: list[Rows]) -> Iterator[tuple[Rows, Forecasts]]:
        rows = Timed.joined([block.timed for block in blocks])
        parts = np.array_split(np.argsort(rows.times.instants, kind="stable"), len(blocks))
        found, end = Forecasts.blank(self._model.columns, rows.groups, rows.times, detail=self._detail), 0
        self._begin(rows[parts[0]])
        for part in parts:
            found[part] = self._judge(rows[part])
        for block in blocks:
            yield block, found[end : (end := end + len(block.values))]

    def _begin(self, oldest: Timed) -> None:
        if self._last and mostly_before(oldest, self._last):
            self._tracker = Forecaster(self._series, self._model.columns, detail=self._detail)
            if self.recording:
                self.recording.start_afresh()

    def _judge(self, rows: Timed) -> Forecasts:
        self._last, forecasts = rows, self._tracker.update(rows.values, rows.groups, rows.times)
        if self.recording:
            self.recording.follow(forecasts)
        return forecasts
