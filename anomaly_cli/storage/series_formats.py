"""What a model has learnt about time, in each released format, mapped by name to today's types."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from anomaly_cli.core.columns import Columns
from anomaly_cli.core.series.cadence import Cadence
from anomaly_cli.core.series.detector.memory import LARGEST, Memory
from anomaly_cli.core.series.detector.profile import BLOCK, SETTLING_ROWS, Pace, Profile
from anomaly_cli.core.series.detector.rules import OUTLIER, STUCK, UNMATCHED
from anomaly_cli.core.series.expectation import Expectation
from anomaly_cli.core.series.learnt import ALONE, RESIDUALS, SCORED_BY, Series
from anomaly_cli.core.series.windows import Array, median
from anomaly_cli.core.stored import Stored, require
from anomaly_cli.core.times import DAY, WRITABLE

UNIT_IN_SPREADS = 0.71  # of Gaussian noise: its 90th percentile over its 98th
# The arrays of a profile, by what their values may be.
UNITS = ("resolution", "unit", "jitter", "local_unit", "error_unit", "swing", "wander")
POSITIVE = (*UNITS, "step", "longest_step", "band", "outlier", "gross", "tail")
POSITIVE_OR_INFINITE = ("stuck_after", "spans")
FORECASTS = ("period", "slopes", "relations", "shapes", "middles")
FINITE = (*FORECASTS, "spike", "counter", "typical", "value_range", "level_range")
PROFILE = (*POSITIVE, *POSITIVE_OR_INFINITE, *FINITE, "resting")


def series_metadata(series: Series) -> dict[str, Any]:
    return {
        "scored_by": series.scored_by,
        "names": series.names,
        "reporting": series.cadence.names,
        "span": series.span,
        "fit_id": series.fit_id,
        "settling_rows": series.pace.settling,
        "sensitivity": series.sensitivity,
        "sensitivities": series.sensitivities,
        "expectation": series.expectation.metadata(),
    }


def series_arrays(series: Series) -> dict[str, Array]:
    profile = {f"profile.{name}": getattr(series.profile, name) for name in PROFILE}
    memory = {f"memory.{name}": array for name, array in series.memory.arrays().items()}
    return profile | memory | series.expectation.arrays() | series.cadence.arrays()


def read_series(
    metadata: dict[str, Any], arrays: Mapping[str, Array], columns: Columns, version: int
) -> Series:
    """Raises ValueError or KeyError for parts that do not make one."""
    names, span, scored_by = Stored(metadata).texts("names"), metadata["span"], metadata["scored_by"]
    sensitivity, sensitivities = metadata["sensitivity"], metadata["sensitivities"]
    require(
        scored_by in SCORED_BY and (names or scored_by == ALONE) and len({*names}) == len(names), "series"
    )
    require(len(span) == 4 and all(WRITABLE[0] < time < WRITABLE[1] for time in span), "span")
    require(abs(span[1] - span[0]) < DAY and abs(span[3] - span[2]) < DAY, "span")
    require(all(0 < each < np.inf for each in (sensitivity, *sensitivities.values())), "sensitivity")
    cadence = Cadence.load(Stored(metadata).texts("reporting"), Stored(arrays))

    read = _format_2 if version == 2 else _format_3
    parts = read(metadata, arrays, len(names), columns)
    series = Series(scored_by, names, span, *parts, cadence, 0, sensitivity, sensitivities)
    return (
        series.identified() if version == 2 else replace(series, fit_id=Stored(metadata).value("fit_id", int))
    )


def _format_3(
    metadata: dict[str, Any], arrays: Mapping[str, Array], groups: int, columns: Columns
) -> tuple[Expectation, Pace, Profile, Memory]:
    width = len(columns.owners)
    profile = _checked(
        replace(Profile.blank(groups, width), **{name: arrays[f"profile.{name}"] for name in PROFILE}),
        groups,
        width,
    )
    settling = Stored(metadata).value("settling_rows", int)
    require(0 < settling <= 10 * SETTLING_ROWS[1], "settling_rows")
    expectation = Expectation.load(metadata["expectation"], arrays, groups, width)
    pace = Pace(settling, int(profile.period.max(initial=0)), expectation.cycles.longest_followed)
    stored = {
        name.removeprefix("memory."): part for name, part in arrays.items() if name.startswith("memory.")
    }
    memory = Memory.restored(stored, groups, width, pace)
    require((memory.profile == np.arange(groups)).all(), "profiles")
    return expectation, pace, profile, memory


def _checked(profile: Profile, groups: int, width: int) -> Profile:
    for name, blank in Profile.blank(groups, width).arrays().items():
        array = getattr(profile, name)
        require(array.shape == blank.shape and array.dtype == blank.dtype, name)
        if name in (*POSITIVE, *POSITIVE_OR_INFINITE):
            require((array > 1 / LARGEST).all(), name)
        if name in (*POSITIVE, *FINITE):
            require((np.abs(array) < (np.inf if name == "typical" else LARGEST)).all(), name)
    require((profile.tail[:, 0] < profile.tail[:, 1]).all(), "tail")
    require(((profile.period >= 0) & (profile.period < 100_000)).all(), "period")
    return profile


def _format_2(
    metadata: dict[str, Any], arrays: Mapping[str, Array], groups: int, columns: Columns
) -> tuple[Expectation, Pace, Profile, Memory]:
    """It has no rows to measure a profile on. So that is measured on noise of the size that it does have.

    Each series then learns its own peaks in its first day, as a new group does.
    """
    from anomaly_cli.core.series.detector.training import trained_on_noise
    from anomaly_cli.storage.expectation_formats import expectation_of_format_2

    width = len(columns.owners)
    expectation = expectation_of_format_2(metadata, arrays, groups, width)
    if not groups:
        return expectation, Pace.of(DAY), Profile.blank(0, width), Memory.blank(0, width, Pace.of(DAY))

    def old(name: str, *shape: int) -> Array:
        array = arrays[f"series.{name}"]
        require(array.shape[: 1 + len(shape)] == (groups, *shape), name)
        return array

    pace = Pace.of(float(np.median(old("step"))))
    profile, memory = trained_on_noise(groups, width, pace)
    _fill_profile(profile, old, width, metadata["scored_by"])
    memory.rows[:] = old("seen") // BLOCK * BLOCK
    memory.trusted_from[:], memory.unused[:] = memory.rows + pace.settling, True
    memory.instant[:], memory.reading[..., :2] = old("times", 2)[:, 1], old("readings", width, 2, 1)[..., 0]
    memory.medians[:] = median(old("block_means", width)[..., -17:])[..., None]
    memory.level_range[:] = profile.level_range + profile.unit[..., None] * np.array([-OUTLIER, OUTLIER]) / 2
    memory.rule_out_records()
    memory.farthest[:] = profile.spike[:, None, :, None] / UNMATCHED
    memory = Memory.restored(memory.arrays(), groups, width, pace)
    return expectation, pace, _checked(profile, groups, width), memory


def _fill_profile(profile: Profile, old: Callable[..., Array], width: int, scored_by: str) -> None:
    """The old spread held 98% of the rows. Its first scale was round a short level, its third a long one."""
    scales = old("scales", 2).mean(axis=1)
    unit = old("spread", width).mean(axis=-1)
    if scored_by != RESIDUALS:  # a detector of residuals has learnt them in spreads
        unit = unit * np.maximum(scales[:, 0], scales[:, 2]) * UNIT_IN_SPREADS
    profile.resolution[:] = np.maximum(old("resolution", width), unit * 1e-3)
    profile.unit[:] = np.maximum(unit, profile.resolution)
    profile.jitter[:] *= profile.unit
    profile.spike[:] = (old("extreme", width) / UNIT_IN_SPREADS).clip(0, 1e9)
    profile.gross[:] = np.maximum(profile.gross, profile.spike)
    profile.step[:], profile.longest_step[:] = old("step"), old("pause") / 2
    profile.counter[:], profile.typical[:] = old("counter", width), old("middle", width)
    profile.stuck_after[:] = STUCK * (old("longest_repeat", width) + 1)
    from_middle = old("value_range", width, 2) - profile.typical[..., None]
    profile.value_range[:] = (from_middle / old("unit", width)[..., None]).clip(-1e9, 1e9)
    profile.level_range[:] = old("level_range", width, 2)
