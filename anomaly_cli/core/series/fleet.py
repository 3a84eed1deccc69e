"""From a history to what is learnt about each of its series."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.parallel import ordered_map
from anomaly_cli.core.series.cadence import Cadence
from anomaly_cli.core.series.history import History
from anomaly_cli.core.series.learning import FEWEST_ROWS, Learnt, learn, usual_step
from anomaly_cli.core.series.learnt import ALONE, Series
from anomaly_cli.core.series.profile import CAP, Context, Memory, Profile
from anomaly_cli.core.series.windows import Array, quantiles, zero_filled
from anomaly_cli.core.times import DAY, MINUTE, WEEK, Times

COHORT_CELLS = 1 << 17
PERSISTENT, LAGS = 0.15, 24  # a correlation that is worth following, and where it is sought
SCAN_OUTAGES = 8  # a file that is scanned is expected to hold some

Member = tuple[str, Floats, Times]


@dataclass(frozen=True)
class Learning:
    series: Series
    _cohorts: list[Learnt]

    def time_helps(self) -> bool:
        return _time_helps(self._cohorts)

    def residuals(self) -> Iterator[Floats]:
        """Of the training rows, in parts of shape (rows, features)."""
        return (np.concatenate(part.residuals.swapaxes(1, 2), dtype=float) for part in self._cohorts)


def learn_series(history: History, columns: Columns, *, scan: bool = False) -> Learning:
    everyone = list(history.series())
    members = [
        (name, columns.features(values), times)
        for name, values, times in everyone
        if len(values) >= FEWEST_ROWS and np.ptp(times.instants)
    ]
    steps = [usual_step(times.instants[-1000:]) for _, _, times in members] or [DAY]
    context = Context.of(columns, round(DAY / np.clip(np.quantile(steps, 0.25, method="lower"), MINUTE, DAY)))
    context = replace(context, outages=SCAN_OUTAGES) if scan else context
    width, spans = len(columns.owners), [np.ptp(times.instants) for _, _, times in members]
    # Those with much less history than the rest come second, and may borrow the patterns of the first.
    young = [span < min(2 * WEEK, max(spans)) / 2 for span in spans]
    names: list[str] = []
    learnt: list[Learnt] = []
    for turn in (False, True):
        profile = Profile.joined([Profile.blank(0, width), *(part.profile for part in learnt)])
        cohorts = _cohorts([member for member, kind in zip(members, young, strict=True) if kind == turn])
        names += [name for cohort in cohorts for name, _, _ in cohort]
        learnt += ordered_map(_learner(history.recent, context, profile.donors()), cohorts)
    order = np.argsort(np.array(names, object))
    profile = Profile.joined([Profile.blank(0, width), *(part.profile for part in learnt)])[order]
    memory = Memory.joined([Memory.blank(0, width), *(part.memory for part in learnt)])[order]
    span = [*history.first_time, *history.last_time]
    series = Series(
        ALONE, sorted(names), context.each_day, span, profile, memory, Cadence.of(everyone, history.recent)
    )
    return Learning(series, learnt)


def _learner(recent: int, context: Context, donors: Array) -> Callable[[list[Member]], Learnt]:
    def learn_cohort(cohort: list[Member]) -> Learnt:
        with np.errstate(all="ignore"):
            return learn(
                np.stack([values.T for _, values, _ in cohort]), cohort[0][2], recent, context, donors
            )

    return learn_cohort


def _cohorts(members: list[Member]) -> list[list[Member]]:
    """Series that were measured at the same times, a bounded number together."""
    alike = defaultdict(list)
    for member in members:
        alike[member[2].instants.tobytes(), member[2].clock.tobytes()].append(member)
    sizes = [(same, COHORT_CELLS // same[0][1].size + 1) for same in alike.values()]
    return [same[start : start + size] for same, size in sizes for start in range(0, len(same), size)]


def _time_helps(learnt: list[Learnt]) -> bool:
    """Whether any series has a pattern, a trend, a counter or rows that follow each other, beyond chance.

    Constants are left to time as well, which lets a change of them become normal.
    """
    profiles = [part.profile for part in learnt]
    if any(part.seasonal or part.profile.counter.any() or part.profile.slope.any() for part in learnt):
        return True
    # Laurent and Massart's bound on the χ² that one in 1,000 files of independent rows would reach.
    rarity = np.log(1000 * sum(2 * each.slope.size for each in profiles))
    chance = LAGS + 2 * np.sqrt(LAGS * rarity) + 2 * rarity
    return all((each.cap < CAP).all() for each in profiles) or any(
        _ljung_box(part.latest).max() > max(chance, LAGS + PERSISTENT**2 * part.latest.shape[-1])
        for part in learnt
    )


def _ljung_box(residuals: Array) -> Array:
    """The portmanteau statistic of the signs and of the winsorised values: no outlier can sway either."""
    low, middle, high = (each[..., None] for each in quantiles(residuals, 0.05, 0.5, 0.95))
    centred, rows = zero_filled(residuals.clip(low, high) - middle), residuals.shape[-1]
    both = np.stack([np.sign(centred), centred], dtype=float)
    both -= both.mean(axis=-1, keepdims=True)
    lags = np.arange(min(LAGS, rows // 4) + 1)
    products = np.stack([np.vecdot(both[..., lag:], both[..., : rows - lag]) for lag in lags], axis=-1)
    correlations = products[..., 1:] / (products[..., :1] + 1e-9)
    return np.asarray(rows * (rows + 2) * (correlations**2 / (rows - lags[1:])).sum(axis=-1))
