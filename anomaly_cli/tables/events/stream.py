"""Events as they come, for `watch` and for pipes: a bucket is given once it is over."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.ordering import Timed
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, NEVER
from anomaly_cli.core.words import count, duration_words
from anomaly_cli.tables.events.grid import BucketRows, Grid, ends_inside, far, without_misdated
from anomaly_cli.tables.events.measuring import Measuring
from anomaly_cli.tables.events.overlap import Overlap
from anomaly_cli.tables.events.totals import Totals

# The time moves on once so many events in a row say so, and after a long jump many more: one wrong clock
# must not make every later event late. Both are powers of two.
WITNESSES, WITNESSES_OF_A_JUMP = 4, 32
LONG_AGO = 10 * 365 * DAY  # before the history began. An event from then is misdated
UNSORTED_SHARE, UNSORTED_EVENTS = 0.2, 100  # so many late events in one block show a file in another order


class Buckets:
    """Gives the same buckets however the events are cut into calls and runs."""

    def __init__(
        self,
        columns: Columns,
        groups: Sequence[str],
        *,
        live: bool,
        unsorted: bool = False,
    ) -> None:
        """`groups` have a row in every bucket. A `live` input is never taken for `unsorted`."""
        self._live = live
        self._measuring = Measuring(columns)
        self._events, self._every = self._measuring.events, self._measuring.every
        self._open = self._measuring.no_totals()  # of the buckets that are not over
        self._grid = Grid(groups)
        self._recent: Floats = np.zeros(0)  # the positions of the last few events
        self._now = NEVER  # the newest position that was witnessed
        self._overlap = Overlap()
        self._unsorted = unsorted  # if so, no bucket is over before the input is
        self._late = self._untimed = 0  # events of this run that are in no bucket
        self._grew = False

    def update(self, events: Timed) -> Iterator[BucketRows]:
        """The buckets that these events show to be over, oldest first."""
        timed = events.times.instants > self._events.first_time - LONG_AGO
        self._untimed += int((~timed).sum())
        events = events if timed.all() else events[timed]
        yield from self._take(self._overlap.new(events, self._measuring.positions(events.times)))

    def finish(self, *, goes_on_at: float | None = None) -> Iterator[BucketRows]:
        """At the end of the input. If a later run goes on, give the time by the wall clock."""
        yield from self._take(self._overlap.held())
        if not len(self._open.buckets):
            return
        credible = without_misdated(self._measuring.measured(self._open), self._every).totals
        last = int(credible.buckets[-1])
        if self._now > NEVER and not self._unsorted:
            near = self._open.buckets[self._open.buckets * self._every <= self._now + far(self._every)]
            last = int(near.max(initial=self._now // self._every))
        if goes_on_at is None:
            yield from self._close(last + 1, ends=True)
            self._untimed += self._open.events
        elif self._has_just_ended(last, goes_on_at):
            yield from self._close(last + 1)
        elif self._unsorted:
            yield from self._close(last)

    def take_growth(self) -> bool:
        """Whether new events have come since this was last asked."""
        grew, self._grew = self._grew, False
        return grew

    def take_notes(self) -> Iterator[str]:
        """On the events that were left out since this was last asked."""
        if self._late:
            patience = duration_words(self._events.lateness) if self._events.lateness else "no time"
            yield f"left out {count(self._late, 'late event')}: a bucket waits {patience} after its end."
        if self._untimed:
            yield f"left out {count(self._untimed, 'event')} with no usable time. See --time-format."
        self._late = self._untimed = 0

    def _take(self, parts: list[Timed]) -> Iterator[BucketRows]:
        if not self._overlap.searching:
            self._late, self._overlap.late = self._late + self._overlap.late, 0
        for events in filter(len, parts):
            self._grew = True
            positions = self._measuring.positions(events.times)
            buckets = positions // self._every
            too_late = buckets < (-np.inf if self._grid.next is None else self._grid.next)
            now = self._witnessed(positions)
            late = too_late | (buckets < (now - self._events.lateness) // self._every)
            disorder = (late & ~too_late).sum()
            self._unsorted |= bool(
                not self._live and disorder > max(UNSORTED_SHARE * len(late), UNSORTED_EVENTS)
            )
            late = too_late if self._unsorted else late
            self._late += int(late.sum())
            totals = self._measuring.totals(events[~late] if late.any() else events)
            self._open = Totals.joined([self._open, totals])
            if not self._unsorted:
                yield from self._close(int((self._now - self._events.lateness) // self._every))

    def _witnessed(self, positions: Floats) -> Floats:
        """The newest position that has been witnessed, up to and with each event."""
        unknown = np.full(WITNESSES_OF_A_JUMP - len(self._recent), np.nan)
        lowest = np.concatenate([unknown, self._recent, positions])
        self._recent = np.append(self._recent, positions[-WITNESSES_OF_A_JUMP:])[-WITNESSES_OF_A_JUMP:]
        window = 1
        while window < WITNESSES_OF_A_JUMP:  # each turn gives the minimum of a window twice as long
            lower = np.minimum if window < WITNESSES else np.fmin
            lowest = lower(lowest[window:], lowest[:-window])
            window *= 2
            if window == WITNESSES:
                by_few = lowest[-len(positions) :]
        by_many = lowest[-len(positions) :]
        said = np.where(by_few > by_many + far(self._every), by_many, by_few)
        now = np.maximum.accumulate(np.fmax(said, self._now))
        self._now = float(now[-1])
        return now

    def _close(self, until: int, *, ends: bool = False) -> Iterator[BucketRows]:
        if self._grid.next is None or until > self._grid.next:
            measured = self._measuring.measured(self._open.between(-np.inf, until))
            self._open = self._open.between(until, np.inf)
            yield from self._grid.rows(self._measuring, measured, until, ends=ends)

    def _has_just_ended(self, bucket: int, now: float) -> bool:
        """By the wall clock, and with events as far into it as usual. So a nightly load is told at once."""
        totals = self._open.between(bucket, bucket + 1)
        if not len(totals.buckets) or ends_inside(totals, self._events):
            return False
        end = self._measuring.starts(np.array([bucket + 1]), np.array([self._grid.offset])).instants[0]
        return bool(end + self._events.lateness < now < end + self._every)

    def memory(self) -> dict[str, Any]:
        grid = self._grid
        return {
            "kind": self._kind(),
            "recent": self._recent,
            "now": self._now,
            "next": grid.next,
            "busy": grid.busy,
            "offset": grid.offset,
            "last_seen": grid.last_seen,
            **self._open.memory(),
            **self._overlap.memory(),
        }

    def _kind(self) -> list[Any]:
        """Equal for two models whose totals mean the same."""
        columns = self._measuring.columns
        return [self._every, columns.timezone, columns.by, *columns.names]

    def recall(self, stored: Stored) -> None:
        """Go on from `memory()`, unless a refit has changed the measures. A bad one raises ValueError."""
        if stored.parts["kind"] != self._kind():
            return
        self._recent, self._now = stored.array("recent", -1), stored.value("now", float)
        last_seen, offset = stored.value("last_seen", dict), stored.value("offset", float)
        next_bucket, busy = stored.value("next", int | None), stored.value("busy", int)
        numbers = (self._now / 1e6, next_bucket or 0, busy, *last_seen.values())
        require(all(abs(number) <= 1e12 for number in numbers) and abs(offset) < DAY, "buckets")
        require(len(self._recent) <= WITNESSES_OF_A_JUMP, "recent")
        self._grid = Grid(self._grid.known, next=next_bucket, busy=busy, offset=offset, last_seen=last_seen)
        self._open = self._open.recalled(stored)
        closed = NEVER if next_bucket is None else next_bucket * self._every
        self._overlap = Overlap.recalled(stored, closed, self._now + self._events.lateness + self._every)
