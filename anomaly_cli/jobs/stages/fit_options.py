"""What the flags of `fit` and `scan` ask for, and what `fit --update` keeps of them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.tabular.model import check_epsilon
from anomaly_cli.core.tabular.settings import Settings
from anomaly_cli.core.times import DAY
from anomaly_cli.jobs.stages.flags import Flags, at_most_one, flag, picked
from anomaly_cli.jobs.stages.labelled import Labels
from anomaly_cli.jobs.stages.scoring import Cutoff
from anomaly_cli.tables.columns.survey import ColumnOptions
from anomaly_cli.tables.columns.timeline import TimeOptions
from anomaly_cli.tables.options import ReadOptions

TEXTBOOK = ("model", "kernel", "nu", "cost", "epsilon")  # these ask for a detector's exact formula
SVDD = ("nu", "cost", "kernel", "gamma", "bandwidth", "degree", "no_scale")
DETECTOR = ("model", "robust", *SVDD)
TIME = ("time", "timezone", "counters", "last", "holidays", "every", "measure")
CUTOFF = ("false_alarm_rate", "threshold", "epsilon")
LABELS = ("label", "anomaly_value", "normal_value", "windows")
MOST_EVERY = 366 * DAY
PATHS = ("windows", "holidays")  # a model holds no path. Its columns keep the holidays
# With --update, a flag on the left does away with the stored ones on the right, which it would contradict.
OVERRIDES = {
    CUTOFF: CUTOFF,
    ("label", "windows"): LABELS,
    DETECTOR: ("searched",),
    ("model",): DETECTOR,
    ("nu", "cost"): ("nu", "cost"),
    ("kernel", "gamma", "bandwidth"): ("gamma", "bandwidth"),
    ("kernel",): ("degree",),
    ("measure",): ("columns", "categorical"),
    ("no_time",): TIME,
    TIME: ("no_time",),
}
# A column that is named in one of these is taken out of the other.
OPPOSITES = {"columns": "ignore", "ignore": "columns", "only_high": "only_low", "only_low": "only_high"}


@dataclass(frozen=True)
class FitOptions:
    """Besides flags there may be `searched`: the settings that `tune --train` chose."""

    flags: Flags
    default_model: str = "svdd"

    def __post_init__(self) -> None:
        """Refuse before the work of fitting, not after it."""
        self._check_detector()
        self._check_time()
        self._check_events()
        if self.cutoff.epsilon:
            check_epsilon(self.settings.model, grouped="by" in self.flags)

    @classmethod
    def updating(cls, stored: Flags, given: Flags) -> "FitOptions":
        overridden = {name for new, old in OVERRIDES.items() if given.keys() & set(new) for name in old}
        kept = {name: value for name, value in stored.items() if name not in overridden}
        for one, other in OPPOSITES.items():
            if one in given and other in kept:
                kept[other] = [name for name in kept[other] if name not in given[one]]
        return cls(kept | dict(given))

    @property
    def stored(self) -> Flags:
        return {name: value for name, value in self.flags.items() if name not in PATHS}

    @property
    def textbook(self) -> list[str]:
        return [name for name in TEXTBOOK if name in self.flags]

    @cached_property
    def settings(self) -> Settings:
        asked = {"model": self.default_model, **self.flags.get("searched", {}), **self.flags}
        settings = picked(Settings, asked | {"feature_weights": None})
        if "bandwidth" in self.flags:
            settings = replace(settings, gamma=self.flags["bandwidth"] ** -2)
        return replace(settings, scale=not self.flags.get("no_scale"))

    def settings_for(self, columns: Columns) -> Settings:
        weights: dict[str, float] | None = self.flags.get("searched", {}).get("feature_weights")
        if weights is None:
            return self.settings
        each = np.array([weights.get(name, 1.0) for name in columns.feature_names])
        return replace(self.settings, feature_weights=each)

    @property
    def by_time(self) -> bool | None:
        """Whether the model is to be a series. None leaves that to the rows."""
        if "searched" in self.flags:
            return False
        return True if self.flags.keys() & {"time", "counters", "every"} else None

    @property
    def cutoff(self) -> Cutoff:
        return picked(Cutoff, self.flags)

    @property
    def labels(self) -> Labels:
        return picked(Labels, self.flags)

    @property
    def read_options(self) -> ReadOptions:
        return picked(ReadOptions, self.flags)

    @property
    def column_options(self) -> ColumnOptions:
        return picked(ColumnOptions, self.flags)

    @property
    def time_options(self) -> TimeOptions | None:
        """None if each row is to be judged alone."""
        alone = self.flags.get("no_time") or (self.textbook and not self.flags.keys() & {"time", "every"})
        return None if alone else picked(TimeOptions, self.flags)

    def _check_detector(self) -> None:
        given: dict[str, Any] = {name: self.flags.get(name) for name in SVDD}
        at_most_one(nu=given["nu"], cost=given["cost"])
        at_most_one(gamma=given["gamma"], bandwidth=given["bandwidth"])
        model, kernel = self.settings.model, self.settings.kernel
        if self.flags.get("robust") and model == "svdd":
            raise UserError(
                "--robust is for --model gaussian or multivariate. The automatic SVDD is robust already."
            )
        for name in filter(given.get, SVDD):
            if model != "svdd":
                raise UserError(f"{flag(name)} is for --model svdd.")
            needed = {"gamma": "rbf", "bandwidth": "rbf", "degree": "poly"}.get(name, kernel)
            if needed != kernel:
                raise UserError(f"{flag(name)} is for --kernel {needed}.")

    def _check_time(self) -> None:
        given = [name for name in TIME if self.flags.get(name)]
        if given and self.flags.get("no_time"):
            raise UserError(f"{flag(given[0])} cannot be used with --no-time.")
        if given and self.time_options is None:
            cause = f"{flag(self.textbook[0])} alone judges each row by itself"
            raise UserError(f"{flag(given[0])} needs --time here, because {cause}.")

    def _check_events(self) -> None:
        if (every := self.flags.get("every")) is None:
            if "measure" in self.flags:
                raise UserError("--measure needs --every, such as --every 1m.")
            return
        if every % 1 or every > MOST_EVERY:
            raise UserError("--every takes a whole number of seconds, and a year at most.")
        at_most_one(every=every, counters=self.flags.get("counters"))
        if "measure" in self.flags:
            for name in ("columns", "categorical"):
                at_most_one(measure=True, **{name: self.flags.get(name)})
