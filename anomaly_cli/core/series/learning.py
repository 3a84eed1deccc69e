"""From a history to what is learnt about each of its series."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats, Ints
from anomaly_cli.core.columns import HUGE, Columns
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.series.cadence import Cadence
from anomaly_cli.core.series.dependence import any_depends
from anomaly_cli.core.series.detector import readings
from anomaly_cli.core.series.detector.deviations import residuals_of
from anomaly_cli.core.series.detector.memory import KEPT_PEAKS, Memory
from anomaly_cli.core.series.detector.profile import BLOCK, RECENT_LAGS, Pace, Profile
from anomaly_cli.core.series.detector.training import trained
from anomaly_cli.core.series.expectation import Expectation, Expected, learn_expectation
from anomaly_cli.core.series.expectation.cycles import LONGEST_PERIOD
from anomaly_cli.core.series.history import History
from anomaly_cli.core.series.learnt import ALONE, FEWEST_ROWS, Series
from anomaly_cli.core.series.panel import FlatRows, Panel, rows_in_a_panel, similar_lengths
from anomaly_cli.core.series.windows import Array, median, windows_at, zero_filled
from anomaly_cli.core.times import DAY, Times

# So many outliers are left out of normal; more are a habit. A scanned file is expected to hold some.
OUTLIERS, SCAN_OUTLIERS = 3, 8
TESTED_ROWS = 2000


@dataclass(frozen=True)
class Training:
    """One panel of the history."""

    panel: Panel  # its counters are rates
    recent: Ints  # (groups, rows): the places of the last rows, which are consecutive; −1 for padding
    profile: Profile
    memory: Memory


@dataclass(frozen=True)
class Learning:
    series: Series
    deviations: list[Array]  # of the last rows of each panel
    latest_residuals: list[Array]  # of a few rows, with no level taken off

    def time_helps(self) -> bool:
        """Whether any series has a pattern, a trend, a counter or rows that follow each other.

        Constants are left to time as well, which lets a change of them become normal.
        """
        series = self.series
        if series.memory.rows.max() < FEWEST_ROWS:
            return False
        known = series.expectation.proven or series.profile.counter.any() or series.expectation.constant.all()
        return bool(known or any_depends(self.latest_residuals))

    def residuals(self) -> Iterator[Floats]:
        """Of the training rows, in parts of shape (rows, features)."""
        return (np.concatenate(part.swapaxes(1, 2), dtype=float) for part in self.deviations)


def learn_series(history: History, columns: Columns, *, scan: bool = False) -> Learning:
    everyone = list(history.series())
    timed = [(name, values, times) for name, values, times in everyone if np.ptp(times.instants)]
    members = [member for member in timed if len(member[1]) >= FEWEST_ROWS] or timed
    recent = min(history.recent, KEPT_PEAKS * BLOCK)
    read = list(ordered_map(lambda panel: _read(panel, columns, recent), _panels(members, columns)))
    expectation, expected = learn_expectation([each.panel for each in read], columns)

    width, outliers = len(columns.owners), SCAN_OUTLIERS if scan else OUTLIERS
    step = float(np.median(np.concatenate([each.profile.step for each in read]))) if read else DAY
    read = [_with_periods(each, expectation) for each in read]
    longest_period = max((int(each.profile.period.max()) for each in read), default=0)
    pace = Pace.of(step, longest_period, expectation.cycles.longest_followed)
    results = list(
        ordered_map(
            lambda pair: _train(*pair, expectation, columns, pace, outliers), zip(read, expected, strict=True)
        )
    )
    order = np.argsort(np.concatenate([np.zeros(0, int), *(each.panel.groups for each in read)]))
    series = Series(
        scored_by=ALONE,
        names=[name for name, _, _ in members],
        span=[*history.first_time, *history.last_time],
        expectation=expectation,
        pace=pace,
        profile=Profile.joined([Profile.blank(0, width), *(result[0] for result in results)])[order],
        memory=Memory.joined([Memory.blank(0, width, pace), *(result[1] for result in results)])[order],
        cadence=Cadence.of(everyone, history.recent),
    )
    return Learning(series.identified(), [result[2] for result in results], [result[3] for result in results])


def _panels(members: list[tuple[str, Floats, Times]], columns: Columns) -> Iterator[Panel]:
    lengths = np.array([len(values) for _, values, _ in members], int)
    for groups in similar_lengths(lengths, rows_in_a_panel(len(columns.owners))):
        features = columns.features(np.concatenate([members[at][1] for at in groups]))
        features[np.abs(features) > HUGE] = np.nan
        flat = FlatRows(features, Times.joined([members[at][2] for at in groups]))
        own, offsets = lengths[groups, None], np.arange(lengths[groups[0]])
        places = np.where(offsets < own, own.cumsum(axis=0) - own + offsets, -1)
        yield flat.panel(groups, places, lengths[groups])


def _read(panel: Panel, columns: Columns, most: int) -> Training:
    """What the values show as they stand: the step, the counters, and how long a value may stay."""
    (count, width), lengths = panel.values.shape[:2], np.minimum(panel.lengths, most)
    offsets = np.arange(-(-lengths.max() // BLOCK) * BLOCK)
    places = np.where(offsets < lengths[:, None], (panel.lengths - lengths)[:, None] + offsets, -1)
    last, starts = _rows_at(panel, places), np.zeros(count, int)
    profile, memory = Profile.blank(count, width), Memory.blank(count, width, Pace.of(DAY))
    with np.errstate(all="ignore"):
        intervals = np.diff(last.times.instants)
        profile.step[:] = np.nan_to_num(median(np.where(intervals > 0, intervals, np.nan)), nan=DAY)
        profile.longest_step[:] = readings.longest_step(last.times.instants, profile.step)
        repeats = readings.repeats(last, starts, memory)
        profile.resting[:], profile.stuck_after[:] = readings.stays(last.values, repeats)

        plain = ~np.isin(columns.names, [*columns.levels, *columns.log_units])[columns.owners]
        named = np.isin(columns.feature_names, columns.counters)
        profile.counter[:] = named | (plain & readings.look_like_counters(panel.values))
        # Older rows are thinned, and their rates are means over longer times.
        rates = readings.with_rates(panel, profile.counter, np.full(count, np.inf), memory.reading.copy())
        last_rates = readings.with_rates(last, profile.counter, profile.longest_step, memory.reading)
        if profile.counter.any():
            lines, rows = np.nonzero(places >= 0)
            rates[lines, :, places[lines, rows]] = last_rates[lines, :, rows]
        profile.typical[:] = zero_filled(median(last_rates))
    return Training(replace(panel, values=rates), places, profile, memory)


def _with_periods(training: Training, expectation: Expectation) -> Training:
    """For the autoregression. The clock's own patterns are in the expectation already."""
    seconds = expectation.periods[training.panel.groups]
    rows = np.round(seconds / training.profile.step[:, None])
    longest = np.minimum(training.panel.lengths[:, None] // 3, LONGEST_PERIOD)
    training.profile.period[:] = np.where(
        (rows > RECENT_LAGS + 1) & (rows <= longest) & (seconds % DAY > 0), rows, 0
    )
    return training


def _train(
    training: Training,
    held_out: Expected,
    expectation: Expectation,
    columns: Columns,
    pace: Pace,
    outliers: int,
) -> tuple[Profile, Memory, Array, Array]:
    panel, shape = _rows_at(training.panel, training.recent), training.panel.values.shape
    centre, spread = (
        _cells_at(np.broadcast_to(each, shape), training.recent)
        for each in (held_out.centre, held_out.spread)
    )
    read, profile = training.memory, training.profile
    memory = Memory.blank(shape[0], shape[1], pace)
    memory = replace(
        memory, profile=panel.groups, last_value=read.last_value, repeats=read.repeats, reading=read.reading
    )
    with np.errstate(all="ignore"):
        np.setbufsize(512)
        gaps = readings.gaps(panel, np.zeros(len(panel.groups), int), profile.longest_step, memory)
        scaled = expectation.scaled(panel.groups, panel.times, panel.values)
        rows = residuals_of(
            panel, scaled, Expected(centre, spread), gaps, expectation, profile.typical, columns
        )
        latest = rows.residuals[..., :TESTED_ROWS].copy()
        profile, deviations = trained(rows, profile, memory, pace, columns, outliers)
    return profile, memory, deviations, latest


def _rows_at(panel: Panel, places: Ints) -> Panel:
    instants, clock = (
        _cells_at(each[:, None], places)[:, 0] for each in (panel.times.instants, panel.times.clock)
    )
    lengths = np.count_nonzero(places >= 0, axis=1)
    return Panel(
        panel.groups, _cells_at(panel.values, places), Times(instants, clock, panel.times.zoned), lengths
    )


def _cells_at(cells: Array, places: Ints) -> Array:
    """Each line's places are consecutive, and then padding."""
    padded = np.pad(cells, [(0, 0), (0, 0), (0, places.shape[1])], constant_values=np.nan)
    taken = windows_at(padded, places[:, 0], places.shape[1])
    return np.where(places[:, None] >= 0, taken, np.nan)
