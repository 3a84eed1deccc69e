"""From the history to an expectation: each part is learnt from what the parts before it leave."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints, thinned
from anomaly_cli.core.columns import HUGE, Columns
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.series.expectation import peers
from anomaly_cli.core.series.expectation.cycles import learn_cycles
from anomaly_cli.core.series.expectation.dates.countries import NONE, Calendar, find_country
from anomaly_cli.core.series.expectation.dates.days import MONTH, YEAR, Days, year_of
from anomaly_cli.core.series.expectation.dates.holidays import learn_holidays, unlearnt_holidays
from anomaly_cli.core.series.expectation.dates.month import FEWEST_MONTHS, learn_month
from anomaly_cli.core.series.expectation.dates.year import MOST_YEARS, learn_year
from anomaly_cli.core.series.expectation.folding import Learnt
from anomaly_cli.core.series.expectation.grids import Extent, Table
from anomaly_cli.core.series.expectation.model import Expectation, Expected
from anomaly_cli.core.series.expectation.scale import learn_scale
from anomaly_cli.core.series.expectation.week import learn_week
from anomaly_cli.core.series.panel import Panel
from anomaly_cli.core.series.windows import Array, median, zero_filled
from anomaly_cli.core.times import DAY, HOUR, MINUTE, WEEK

A_YEAR = YEAR - WEEK  # of history, which may start and end with a holiday
YEARS_AHEAD = 30  # of holidays, which are stored with the model
SEARCHED_DAYS = 2 * 365  # for the country
SEARCHED_LINES = 1000
Item = TypeVar("Item")


@dataclass(frozen=True)
class _Draft:
    """One panel, and what has been learnt of it so far."""

    panel: Panel
    extent: Extent
    scaled: Array
    expectation: Expectation
    optimism: Array  # see `Learnt`

    @property
    def groups(self) -> Ints:
        return np.arange(len(self.scaled))

    def rest(self) -> Array:
        return np.asarray(
            self.scaled - self.expectation.at(self.groups, self.panel.times, self.scaled).centre
        )

    def lines(self, by_group: Array) -> Array:
        return by_group.repeat(self.scaled.shape[1])

    def shows_holidays(self) -> Array:
        return self.lines((self.extent.span > A_YEAR) & (self.extent.step < 1.5 * DAY))

    def knowing(self, **parts: Any) -> "_Draft":
        return replace(self, expectation=replace(self.expectation, **parts))

    def adding(self, name: str, learnt: Learnt[Any]) -> "_Draft":
        draft = self.knowing(proven=self.expectation.proven or learnt.proven, **{name: learnt.part})
        return replace(draft, optimism=self.optimism + learnt.optimism)


def learn_expectation(panels: list[Panel], columns: Columns) -> tuple[Expectation, list[Expected]]:
    """Also what is expected of each panel's own rows, by patterns that were learnt without them."""
    if not panels:
        return Expectation.blank(0, len(columns.owners)), []
    extents = _each(Extent.of, panels)
    steps = np.concatenate([extent.step for extent in extents])
    each_day = round(DAY / np.clip(np.quantile(steps, 0.25, method="lower"), MINUTE, DAY))

    drafts = _each(lambda at: _by_the_clock(panels[at], extents[at], columns, each_day), range(len(panels)))
    drafts = _with_patterns_of_peers(drafts)
    month_slots = each_day if _fills_its_months(drafts, each_day) else 1
    drafts = _each(lambda draft: _with_month(draft, month_slots), drafts)
    calendar = _calendar(drafts, columns)
    drafts = _each(lambda draft: _with_the_rest(draft, calendar), drafts)

    order = np.argsort(np.concatenate([panel.groups for panel in panels]))
    utc_day = _utc_day(drafts, columns) if np.median(steps) <= HOUR else None
    drafts = [draft.knowing(step=float(np.median(steps)), utc_day=utc_day) for draft in drafts]
    return _joined([draft.expectation for draft in drafts], order), _each(_held_out, drafts)


def _each(work: Callable[[Item], Any], items: Iterable[Item]) -> list[Any]:
    def quietly(item: Item) -> Any:
        with np.errstate(all="ignore"):  # an empty or constant line gives NaN, which fails every test
            return work(item)

    return list(ordered_map(quietly, items))


def _by_the_clock(panel: Panel, extent: Extent, columns: Columns, each_day: int) -> _Draft:
    usable = np.abs(panel.values) < HUGE
    if not usable.all():
        panel = replace(panel, values=np.where(usable, panel.values, np.nan))
    scale = learn_scale(panel, extent, columns)
    scaled = scale.scaled(np.arange(len(panel.groups)), panel.times, panel.values)
    expectation = replace(Expectation.blank(*scaled.shape[:2]), scale=scale, proven=bool(scale.slope.any()))
    draft = _Draft(panel, extent, scaled, expectation, np.zeros(1, np.float32))
    return draft.adding("week", learn_week(panel, extent, scaled, each_day))


def _with_patterns_of_peers(drafts: list[_Draft]) -> list[_Draft]:
    """A young group has under half of the history that the oldest has, and under two weeks."""
    spans = np.concatenate([draft.extent.span for draft in drafts])
    youth = min(2 * WEEK - DAY, spans.max() / 2)
    if spans.min() >= youth:
        return drafts
    fleet = _joined([draft.expectation.week for draft in drafts], np.arange(len(spans)))
    lenders = peers.lenders_of(fleet, spans >= youth)

    def learnt_again(draft: _Draft) -> _Draft:
        young, week = np.flatnonzero(draft.extent.span < youth), draft.expectation.week
        if not (len(young) and len(lenders)):
            return draft
        slots = week.slots(draft.groups, draft.panel.times.clock)
        weeks = np.zeros((*draft.scaled.shape[:2], lenders.shape[-1]), np.float32)
        weeks[young] = peers.borrowed(lenders, draft.scaled[young], slots[young, 0])
        own = learn_week(
            draft.panel, draft.extent, draft.scaled - np.take_along_axis(weeks, slots, -1), week.each_day
        )
        return replace(draft, optimism=np.zeros(1, np.float32)).adding(
            "week", replace(own, part=own.part.plus(weeks))
        )

    return _each(learnt_again, drafts)


def _fills_its_months(drafts: list[_Draft], each_day: int) -> bool:
    """Whether enough rows were kept to learn each hour of each day of a month."""
    rows = np.concatenate([draft.panel.lengths for draft in drafts])
    return bool(np.median(rows) > 0.7 * each_day * FEWEST_MONTHS * MONTH / DAY)


def _with_month(draft: _Draft, slots: int) -> _Draft:
    extent, clock = draft.extent, draft.panel.times.clock
    able = (extent.step < 1.5 * DAY) & (extent.span > FEWEST_MONTHS * MONTH - WEEK)
    if not able.any():
        return draft
    hours = draft.expectation.week.slots(draft.groups, clock)[:, 0] % slots
    most = 2 * 365 if slots == 1 else min(2 * 365, 2 * clock.shape[1] // slots)
    days = Days.latest(clock, extent, most, slots, hours)
    return draft.adding("month", learn_month(days, draft.rest(), draft.lines(able)))


def _calendar(drafts: list[_Draft], columns: Columns) -> Calendar:
    if columns.holiday_dates:
        return Calendar.of_dates(columns.holidays, columns.holiday_dates)
    country = columns.holidays or _country([draft for draft in drafts if draft.shows_holidays().any()])
    if country is None or country == NONE:
        return Calendar.of(None, {})
    last = year_of(max(draft.extent.last.max() for draft in drafts) // DAY)
    return Calendar.of_country(country, range(last - MOST_YEARS - 1, last + YEARS_AHEAD))


def _country(drafts: list[_Draft]) -> str | None:
    if not drafts:
        return None
    ends = np.concatenate([draft.extent.last for draft in drafts])
    last = np.quantile(ends, [0.5], method="higher")
    shared = Extent(last - SEARCHED_DAYS * DAY, last, np.array([DAY]))

    def departures(draft: _Draft) -> tuple[Ints, Floats]:
        days = Days.latest(draft.panel.times.clock, shared, SEARCHED_DAYS)
        return days.numbers, days.departures(draft.rest())[draft.shows_holidays(), :, 0]

    found = _each(departures, drafts)
    return find_country(found[0][0], thinned(np.concatenate([lines for _, lines in found]), SEARCHED_LINES))


def _with_the_rest(draft: _Draft, calendar: Calendar) -> _Draft:
    """Holidays, the time of year, other periods, and then the median of what is left."""
    clock, extent, shape = draft.panel.times.clock, draft.extent, draft.scaled.shape
    if len(calendar.days) and draft.shows_holidays().any():
        days = Days.latest(clock, extent, MOST_YEARS * 365)
        to_sunday = np.broadcast_to(draft.expectation.week.to_sunday(draft.groups, clock), shape)
        draft = draft.adding(
            "holidays", learn_holidays(calendar, days, draft.rest(), to_sunday, draft.shows_holidays())
        )
    else:
        draft = draft.knowing(holidays=unlearnt_holidays(calendar, shape[:2]))
    if extent.span.max() > A_YEAR:
        draft = draft.adding("year", learn_year(clock, extent, draft.rest()))
    rest = draft.rest()
    draft = draft.adding("cycles", learn_cycles(draft.panel, extent, rest))
    offset = median(rest - draft.expectation.cycles.centre(draft.groups, draft.panel.times.instants))
    return draft.knowing(offset=zero_filled(offset))


def _utc_day(drafts: list[_Draft], columns: Columns) -> int | None:
    """The day of the middle row, if the stamps are in UTC and nobody said where the clocks are."""
    times = [draft.panel.times for draft in drafts]
    if (
        not columns.zoned
        or columns.timezone
        or any((np.abs(each.clock - each.instants) > 0).any() for each in times)
    ):
        return None
    return int(np.median(np.concatenate([median(each.instants) for each in times])) // DAY)


def _held_out(draft: _Draft) -> Expected:
    expected = draft.expectation.at(draft.groups, draft.panel.times, draft.scaled - draft.optimism)
    return replace(expected, centre=expected.centre + draft.optimism)


def _joined(parts: list[Any], order: Ints) -> Any:
    """One for the groups of all the parts, in that order: of expectations, or of any piece of them."""
    first = parts[0]
    if isinstance(first, Table):
        return Table.joined(parts, order)
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)[order]
    if isinstance(first, bool):
        return any(parts)
    if not is_dataclass(first) or isinstance(first, Calendar):
        return first  # all panels share it
    pieces = (_joined([getattr(part, each.name) for part in parts], order) for each in fields(first))
    kind: Any = type(first)
    return kind(*pieces)
