"""What `fit` learns about time with no flags, seen through `score` and `scan`."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from support import every_model
from worlds import MONDAY, during, fitted, save, scored, world

from anomaly_cli.core.series import history

ONE = ("web-1",)


@pytest.mark.parametrize(("step", "days"), [("1min", 21), ("5min", 21), ("1h", 42)])
def test_a_value_is_judged_by_its_hour_and_its_day(anomaly, step, days):
    table = world(0, days, step)
    table.loc[during(table, 27, 0.01), "cpu"] = 50  # an afternoon's value at three in the morning
    table.loc[during(table, 135, 0.01), "rps"] = 325  # and a weekday's on a Saturday
    rows = scored(anomaly, table)
    night, weekend = (rows[during(rows, hour, 0.01)].iloc[0] for hour in (27, 135))
    assert night.flag and night.reason.startswith("high cpu=50 (expected 2")
    assert weekend.flag and "on a Saturday at 15:00" in weekend.reason
    assert 0.002 < rows.flag.mean() < 0.02
    found = anomaly("inspect m.npz --json").json
    assert (found["step_seconds"], found["seasons"]) == (pd.Timedelta(step).seconds, [86_400, 604_800])


def test_a_step_of_a_second(anomaly, monkeypatch):
    monkeypatch.setattr(history, "RECENT_CELLS", 200_000)  # so that the older rows are thinned
    table = world(0, 3.1, "1s", ONE)[["time", "cpu"]]
    table.index += 11 * 24
    table.loc[(table.index >= 2) & (table.index < 2.001), "cpu"] += 15
    rows = scored(anomaly, table)
    assert anomaly("inspect m.npz --json").json["seasons"] == [86_400]
    assert rows.flag[(rows.index >= 2) & (rows.index < 2.001)].all() and rows.flag.mean() < 0.03


def test_a_step_of_a_day(anomaly, random):
    days = pd.date_range(MONDAY, periods=280)
    table = pd.DataFrame(
        {"day": days, "sales": 500 - 300 * (days.day_of_week >= 5) + random.normal(0, 10, 280)}
    )
    table.index -= 140
    table.loc[2, "sales"] = 200
    rows = scored(anomaly, table)
    assert rows.reason[2].endswith("on a Wednesday)") and rows.flag.sum() < 12


@pytest.mark.parametrize("minutes", [5, 60])
def test_a_nightly_job_is_normal_at_its_hour_only(anomaly, minutes):
    table = world(1, hosts=ONE)
    job = (table.time.dt.hour == 2) & (table.time.dt.minute < minutes)
    table.loc[job | during(table, 36, minutes / 60), "ms"] += 40
    rows = scored(anomaly, table)
    assert rows.flag[during(rows, 36, minutes / 60)].all() and rows.flag[job[job.index >= 0]].sum() <= 2


@pytest.mark.parametrize(("slope", "noise"), [(0.5, 0.01), (0.5, 1), (-0.5, 0.01)])
def test_a_disk_may_fill_but_not_faster(anomaly, random, slope, noise):
    table = world(0, hosts=ONE)[["time"]]
    table["gb"] = 900 + slope * (table.index + 2 * np.maximum(table.index - 96, 0))
    table["gb"] += random.normal(0, noise, len(table))
    rows = scored(anomaly, table)
    assert (
        rows.flag[rows.index < 96].mean() < 0.03 and rows.flag[(rows.index > 102) & (rows.index < 116)].all()
    )


def counted(seed=0):
    table = world(seed, hosts=ONE)
    return table.assign(bytes=(100 * table.rps).cumsum().round())[["time", "host", "bytes"]]


def test_a_counter_with_resets_wraps_and_missed_samples(anomaly):
    table = counted()
    table.loc[table.index >= 20, "bytes"] -= table.bytes[20] - 7
    table["bytes"] %= 2**24
    table.loc[during(table, 50, 0.2), "bytes"] = np.nan
    table["ms"] = world(1, hosts=ONE).ms
    rows = scored(anomaly, table[~during(table, 70, 0.1) & ~during(table, 90, 5)])
    assert anomaly("inspect m.npz --json").json["counters"] == ["bytes"]
    assert rows.score.max() < 5 and rows.flag.mean() < 0.02 and rows.score.notna().all()


@pytest.mark.parametrize(("left", "hour"), [(0.99, 30), (0, 30 + 1 / 12)])
def test_a_reading_that_falls_back_and_returns(anomaly, left, hour):
    table = counted()
    table.loc[during(table, 30, 0.01), "bytes"] *= left
    rows = scored(anomaly, table)
    row = rows[during(rows, hour, 0.01)].iloc[0]
    assert row.score > 10 and "per second (expected 9" in row.reason


@pytest.mark.parametrize("first", [-200, -12])
def test_an_outage_in_the_history_is_not_learnt(anomaly, first):
    table = world(0, hosts=ONE)
    table.loc[during(table, first, 12) | during(table, 40, 1), "ms"] += 450
    table.loc[during(table, 80, 0.01), "ms"] += 10
    rows = scored(anomaly, table)
    assert rows.flag[during(rows, 40, 1) | during(rows, 80, 0.01)].all() and rows.flag.mean() < 0.03


def test_two_typos_in_a_short_history(anomaly):
    table = world(0, hosts=ONE)[["time", "cpu"]].loc[-9:3]
    table.loc[[-7.0, -3.0], "cpu"] = 4030, 1980
    table.loc[1.0, "cpu"] += 40
    assert scored(anomaly, table).flag[1.0]


@pytest.mark.parametrize("rate", [0.01, 0.05])
@pytest.mark.parametrize("since", [-336, 0])
def test_the_rate_holds_under_slow_drift(anomaly, rate, since):
    table = world(0, days=35)
    table["ms"] += 0.3 * np.maximum(table.index - since, 0) / 24
    assert rate / 3 < scored(anomaly, table, scoring=f"--false-alarm-rate {rate}").flag.mean() < 2 * rate


def test_a_wandering_level_keeps_its_rate_across_a_long_gap(anomaly, random):
    table = world(0, days=35, hosts=ONE)[["time"]]
    table["level"] = signal.lfilter([1], [1, -0.995], random.normal(size=len(table)))
    rows = scored(anomaly, table[(table.index < 0) | (table.index > 100)])
    assert rows.flag.mean() < 0.025 and not rows.flag[:101.0].any()


def test_gaps_repeats_and_late_rows_cause_no_alarm(anomaly):
    table = world(0, hosts=ONE)
    pieces = table.loc[:10], table.loc[10:20], table.loc[[12.0]], table.loc[20.01:30], table.loc[39:]
    assert scored(anomaly, pd.concat(pieces)).score.max() < 5


def test_a_row_with_no_time_is_judged_by_its_values(anomaly):
    fitted(anomaly, world(0))
    save(pd.DataFrame({"time": "", "host": "web-1", "cpu": [30, 52, 95], "rps": 300, "ms": 50}), "x.csv")
    assert anomaly("score m.npz x.csv").flags.tolist() == [False, False, True]


def test_the_history_itself_starts_cold_and_is_quiet(anomaly):
    fitted(anomaly, world(0))
    scores = anomaly("score m.npz history.csv").scores
    assert scores.max() < 5 and (scores > 2).mean() < 0.02


def test_the_week_after_a_clock_change(anomaly):
    table = world(0, start=pd.Timestamp("2026-03-15", tz="Europe/Berlin"))
    table["time"] = table.time.dt.tz_convert("UTC")
    assert scored(anomaly, table, "--timezone Europe/Berlin").flag.mean() < 0.02
    assert scored(anomaly, table).flag.mean() < 0.02


def test_one_column_that_has_gone_does_not_stop_the_others(anomaly):
    table = world(0, hosts=ONE)
    table.loc[table.index > 5, "rps"] = np.nan
    table.loc[during(table, 30, 0.01), "cpu"] += 10
    rows = scored(anomaly, table)
    assert rows.flag[30.0] and rows.flag.mean() < 0.02


def test_a_broken_relation(anomaly, random):
    table = world(0, hosts=ONE)
    shared = random.normal(0, 8, len(table)) * np.where(during(table, 30, 1), 0, 1)
    table[["cpu", "rps"]] += shared[:, None]
    table.loc[during(table, 30, 1), ["cpu", "rps"]] += [10, -10]
    assert scored(anomaly, table).flag[30.5:30.9].all()


def test_sides_logarithms_categories_constants_and_infinity(anomaly):
    table = world(0, hosts=ONE).assign(state="up", limit=8.0)
    changes = {"ms": 20, "rps": 600, "state": "down", "limit": 9, "cpu": np.inf}
    for hour, (column, value) in enumerate(changes.items(), 1):
        table.loc[10.0 * hour, column] = value
    rows = scored(anomaly, table, "--only-high ms --log rps --categorical state").loc[10.0 * np.arange(1, 6)]
    assert [reason.split(" (")[0] for reason in rows.reason] == [
        "",
        "high rps=600",
        "new state=down",
        "high limit=9",
        "high cpu=inf",
    ]


@every_model
def test_any_model_can_judge_the_residuals(anomaly, kind):
    table = world(0)
    table.loc[during(table, 27, 0.01), "cpu"] = 50
    rows = scored(anomaly, table, f"--time time --model {kind}")
    assert rows.flag[during(rows, 27, 0.01)].all() and rows.flag.mean() < 0.025
    assert anomaly("inspect m.npz --json").json["model"] == kind


@pytest.mark.parametrize("rows", [30, 120, 3000])
@pytest.mark.parametrize("step", ["1min", "1h", "1D"])
def test_a_time_beside_independent_rows_changes_nothing(anomaly, random, rows, step):
    table = pd.DataFrame(
        random.lognormal(size=(2 * rows, 6)), columns=list("abcdef"), index=range(-rows, rows)
    )
    timed = table.assign(time=pd.date_range(MONDAY, periods=2 * rows, freq=step))
    assert scored(anomaly, timed).score.tolist() == scored(anomaly, table).score.tolist()


@pytest.mark.parametrize(
    ("hours", "words"), [(1, "for a level"), (24, "for a daily pattern"), (96, "for a weekly pattern")]
)
def test_too_little_history_is_said(anomaly, hours, words):
    assert f"too little history {words}" in fitted(anomaly, world(0).loc[-hours:]).err


@pytest.mark.parametrize("size", [8, 50, -1000])
def test_the_calm_rows_after_a_spike_are_not_flagged(anomaly, size):
    table = world(3, hosts=ONE)
    spikes = -np.arange(100, 2000, 400)
    after = (spikes + np.arange(1, 5)[:, None]).ravel()
    table.iloc[spikes, table.columns.get_loc("ms")] += size
    table.iloc[after, table.columns.get_loc("ms")] = 50
    flags = scored(anomaly, table).flag.to_numpy()
    assert flags[spikes].all() and not flags[after].any()


def test_the_return_from_an_outage_scores_below_the_outage(anomaly):
    table = world(3, hosts=ONE)
    table.loc[during(table, 30, 0.25), "rps"] = 0
    scores = scored(anomaly, table).score
    assert scores.loc[30.24:31].max() <= 6 < scores.loc[29.99:30.2].min()


def test_scan_finds_a_spike_and_leaves_bursts_alone(anomaly, random):
    table = world(0, days=4, hosts=ONE)
    table.loc[-300.0, "cpu"] += 12
    flags = anomaly("scan", save(table, "x.csv")).flags
    assert flags[table.index == -300].all() and flags.sum() <= 4
    busy = random.random(4032 // 6).repeat(6) < 0.2
    bursty = world(0, days=14, hosts=ONE)[["time"]].assign(
        cpu=np.abs(random.normal(1 + 70 * busy, 1 + 9 * busy))
    )
    assert anomaly("scan", save(bursty, "x.csv")).flags.mean() < 0.01


def test_a_weekly_job_is_learnt_from_two_weeks(anomaly):
    table = world(2, hosts=ONE)
    job = (table.time.dt.day_of_week == 2) & (table.time.dt.hour == 4)
    table.loc[job | during(table, 76, 1), "ms"] += 40
    rows = scored(anomaly, table)
    assert rows.flag[during(rows, 76, 1)].all() and not rows.flag[job[job.index >= 0]].any()


@pytest.mark.parametrize("step", ["10min", "1h"])
@pytest.mark.parametrize("start", ["2026-03-12", "2026-10-08"])
def test_a_counter_across_a_clock_change_with_no_offsets(anomaly, random, step, start):
    times = pd.date_range(start, periods=pd.Timedelta(days=21) // pd.Timedelta(step), freq=step, tz="CET")
    table = pd.DataFrame({"time": times.tz_localize(None), "kwh": random.normal(100, 3, len(times)).cumsum()})
    table.index -= 2 * len(table) // 3
    assert scored(anomaly, table).score.max() < 5
    assert anomaly("watch m.npz new.csv").out == ""
