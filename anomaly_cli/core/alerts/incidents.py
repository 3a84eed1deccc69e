"""From forecasts on rows to incidents, each reported when it opens and when it closes."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np

from anomaly_cli.core.alerts.events import Event
from anomaly_cli.core.arrays import Ints, positions_by_value
from anomaly_cli.core.groups import Groups
from anomaly_cli.core.reasons import Reason
from anomaly_cli.core.series.forecasts import Forecasts
from anomaly_cli.core.series.learnt import YEARS, Series
from anomaly_cli.core.series.windows import Array
from anomaly_cli.core.stored import require

# An incident stays open while rows score this much, or have this share of the urgency that opens one, or its
# feature has this offset. It closes after so many in a row that do none of these.
HOT, HOLD, OFFSET, CALM = 4, 0.7, 1.3, 16
CALM_SHARE = 64  # with fine steps the calm is this share of the time that a new normal takes
SPIKE_ROWS = (
    10  # a longer one is a shift, if most of its squared deviation is that of its mean, or else noisy
)
ONE_SIDED = 0.6


@dataclass
class _Episode:
    """A stretch from an urgent row to the calm after it. It becomes an incident once it has lasted."""

    column: str  # the feature that started it
    level: float  # and its level then
    start: float
    end: float
    reasons: list[Reason]
    kind: str = "spike"
    opened: bool = False
    rows: int = 0  # abnormal ones
    peak_score: float = 0.0
    patience: int = CALM  # the calm rows that close it
    farthest: float = -1.0  # residual, in the row that the reasons are of
    calm: int = 0  # rows since the last hot one
    # Over all its rows: their number, and the sums of that feature's deviation and of its square.
    number: float = 0.0
    total: float = 0.0
    squares: float = 0.0


class Incidents:
    """Gives the same events however the forecasts are cut into calls."""

    def __init__(
        self, series: Series, memory: Mapping[str, Array] | None = None, *, lasting: float = 0
    ) -> None:
        """`memory()` may be of another model. Raises ValueError, TypeError or KeyError if it is bad."""
        self._series, self._lasting = series, lasting
        stored = {} if memory is None else json.loads(memory["episodes"].item())
        self._episodes = {name: _checked(**episode) for name, episode in dict(stored).items()}

    def memory(self) -> dict[str, Array]:
        return {
            "episodes": np.array(json.dumps({name: asdict(each) for name, each in self._episodes.items()}))
        }

    @property
    def any_open(self) -> bool:
        return any(episode.opened for episode in self._episodes.values())

    @property
    def ongoing(self) -> list[Event]:
        """Each open incident as it stands, at the time of its last abnormal row."""
        return [
            _event(each, name or None, 0, each.end, None)
            for name, each in self._episodes.items()
            if each.opened
        ]

    def forget(self, names: Iterable[str], row: int, time: float) -> list[Event]:
        """For groups that are gone, whose incidents would never close."""
        gone = {name: self._episodes.pop(name) for name in names if name in self._episodes}
        return [
            _event(each, name or None, row, time, "new_normal") for name, each in gone.items() if each.opened
        ]

    @property
    def groups(self) -> list[str]:
        """Those with an incident, or the beginning of one."""
        return list(self._episodes)

    def follow(self, forecasts: Forecasts) -> list[Event]:
        """In the order of their rows."""
        groups, series = forecasts.groups or Groups.single(len(forecasts.scores)), self._series
        names, codes = groups.names, groups.codes
        sensitivity = np.array([series.sensitivities.get(name, series.sensitivity) for name in names])
        urgency = forecasts.urgency * sensitivity[codes]
        busy = np.array([name in self._episodes for name in names], bool)
        busy[codes[urgency > 1]] = True
        rows = np.flatnonzero(busy[codes] & ~np.isnan(forecasts.scores + forecasts.times.instants))
        events = [
            event
            for code, at in positions_by_value(codes[rows])
            for event in self._follow_group(names[code], forecasts, rows[at], urgency[rows[at]])
        ]
        return sorted(events, key=lambda event: event.row)

    def _follow_group(self, name: str, forecasts: Forecasts, rows: Ints, urgency: Array) -> Iterator[Event]:
        starts, hot = np.flatnonzero(urgency > 1), (urgency > 1) | (forecasts.scores[rows] > HOT)
        held = hot | (urgency > HOLD)
        at, group, instants = 0, name if forecasts.groups else None, forecasts.times.instants
        while at < len(rows):
            if (episode := self._episodes.get(name)) is None:
                if (later := starts.searchsorted(at)) == len(starts):
                    return
                at = starts[later]
                episode = self._episodes[name] = _begun(forecasts, rows[at])
            off = forecasts.offset[rows[at:], _feature(episode, forecasts)] > OFFSET
            ahead = np.append(-1 - episode.calm, np.flatnonzero(held[at:] | off))
            last = ahead[(np.diff(ahead, append=np.inf) > episode.patience).argmax()]
            own = rows[at : at + last + episode.patience + 1]
            abnormal = hot[at : at + len(own)] & forecasts.outside(own).any(axis=1)
            abnormal[0] |= not episode.number
            due = abnormal & (instants[own] - episode.start >= self._lasting)
            cut = int(due.argmax()) + 1 if not episode.opened and due.any() else 0
            if cut:
                _extend(episode, forecasts, own[:cut], abnormal[:cut])
                episode.opened = True
                yield _event(episode, group, own[cut - 1], instants[own[cut - 1]], None)
            _extend(episode, forecasts, own[cut:], abnormal[cut:])
            at += len(own)
            episode.calm = int(len(own) - 1 - last)
            if episode.calm >= episode.patience and self._episodes.pop(name).opened:
                yield _event(
                    episode, group, own[-1], instants[own[-1]], _outcome(episode, forecasts, own[-1])
                )


def _begun(forecasts: Forecasts, row: int) -> _Episode:
    outside = forecasts.outside(np.array([row]))[0]
    feature, time = np.lexsort([-forecasts.blame[row], ~outside])[0], float(forecasts.times.instants[row])
    start = time - float(forecasts.repeats[row, feature] * forecasts.step[row])
    kind = "stuck" if forecasts.repeats[row, feature] else "spike" if outside[feature] else "shift"
    level, patience = (
        float(forecasts.level[row, feature]),
        max(CALM, int(forecasts.acceptance[row]) // CALM_SHARE),
    )
    return _Episode(forecasts.columns.feature_names[feature], level, start, time, [], kind, patience=patience)


def _feature(episode: _Episode, forecasts: Forecasts) -> int:
    names = forecasts.columns.feature_names
    return names.index(episode.column) if episode.column in names else 0  # a refit may have dropped it


def _extend(episode: _Episode, forecasts: Forecasts, rows: Ints, abnormal: Array) -> None:
    if not len(rows):
        return
    at = _feature(episode, forecasts)
    with np.errstate(all="ignore"):
        sizes = np.arcsinh(np.nan_to_num(forecasts.residuals[rows, at]))
    before = np.array([[episode.number], [episode.total], [episode.squares]])
    sums = before + np.cumsum([np.ones(len(rows)), sizes, sizes**2], axis=1)
    episode.number, episode.total, episode.squares = sums[:, -1].tolist()
    if not len(places := np.flatnonzero(abnormal)):
        return
    rows = rows[places]
    episode.rows += len(rows)
    episode.end = max(episode.end, float(forecasts.times.instants[rows].max()))
    episode.peak_score = max(episode.peak_score, float(forecasts.scores[rows].max()))
    # The reasons are of the row that was farthest out, or had been stuck for longest.
    repeats = forecasts.repeats[rows, at]
    since = forecasts.times.instants[rows] - repeats * forecasts.step[rows]
    if (
        episode.kind != "stuck"
        and (earlier := since < episode.start - forecasts.step[rows] / 2).any()
        and repeats[earlier].any()
    ):
        # It stood still before it was out of place.
        episode.kind, episode.farthest = "stuck", -1.0
    far = np.fmax.reduce(np.abs(forecasts.residuals[rows]), axis=1, initial=0) * (repeats == 0)
    far = repeats if episode.kind == "stuck" else far
    if far.max() > episode.farthest:
        episode.farthest, (episode.reasons,) = float(far.max()), forecasts.reasons(rows[[far.argmax()]])
    number, total, squares = sums[:, places[-1]]
    if number > SPIKE_ROWS and episode.kind != "stuck":
        episode.kind = "shift" if total**2 > ONE_SIDED * number * squares else "noisy"


def _outcome(episode: _Episode, forecasts: Forecasts, row: int) -> str:
    at = _feature(episode, forecasts)
    if episode.kind == "stuck":
        accepted = forecasts.repeats[row].any()
    else:
        moved = abs(forecasts.level[row, at] - episode.level) > forecasts.band[row, at] / 2
        accepted = (moved and episode.rows > SPIKE_ROWS) or episode.number > forecasts.acceptance[row]
    return "new_normal" if accepted else "recovered"


def _event(episode: _Episode, name: str | None, row: int, time: float, outcome: str | None) -> Event:
    so_far = episode.rows, episode.peak_score, episode.reasons
    return Event(
        name,
        episode.kind,
        int(row),
        float(time),
        episode.start,
        episode.end if outcome else None,
        outcome,
        *so_far,
    )


def _checked(reasons: list[dict[str, object]], **plain: object) -> _Episode:
    episode = _Episode(reasons=[Reason.checked(**reason) for reason in reasons], **plain)  # type: ignore[arg-type]
    kinds = _Episode.__annotations__
    require(all(type(value) is kinds[name] for name, value in plain.items()), "incident")
    require(
        YEARS[0] < episode.start <= episode.end < YEARS[1] and 0 <= episode.calm < episode.patience < 1e12,
        "incident",
    )
    require(
        np.isfinite([episode.peak_score, episode.number, episode.total, episode.squares]).all(), "incident"
    )
    return episode
