"""Months, years, holidays and growth, seen through the commands."""

import holidays
import numpy as np
import pandas as pd
import pytest
from support import write
from worlds import during, watched, world


def riders(random, country="US", years=4):
    """By the day. Weekends and holidays are quiet, summers are busy, and it grows."""
    days = pd.date_range("2022-01-01", periods=365 * years)
    closed = holidays.country_holidays(country, years=range(2022, 2023 + years))
    week = np.where((days.day_of_week >= 5) | days.isin(pd.DatetimeIndex(list(closed))), 0.4, 1)
    year = 1 + 0.2 * np.sin((days.day_of_year - 100) * 2 * np.pi / 365)
    growth = np.exp(np.arange(len(days)) / 4000)
    counts = 10_000 * week * year * growth * random.lognormal(0, 0.02, len(days))
    return pd.Series(counts.round(), days.rename("date"), name="riders")


def fitted(anomaly, series, until, options=""):
    series[:until].to_csv("old.csv")
    series[until:][1:].to_csv("new.csv")
    return anomaly(f"fit old.csv -o m.npz --json {options}")


def opened(anomaly):
    lines = anomaly("watch m.npz new.csv --format jsonl").jsonl
    return [line["time"][:10] for line in lines if line["event"] in ("opened", "worsened")]


@pytest.mark.parametrize("country", ["US", "DE"])
def test_the_country_is_found_and_only_faults_open(anomaly, random, country):
    series = riders(random, country)
    series["2025-03-12"], series["2025-08-09"] = 0, 2 * series["2025-08-09"]
    learnt = fitted(anomaly, series, "2024-12-31")
    assert learnt.json["holidays"] == country and learnt.json["seasons"] == [604_800, 31_556_952]
    assert "found from the history" in learnt.err and "in proportion" in learnt.err
    assert opened(anomaly) == ["2025-03-12", "2025-08-09"]
    assert fitted(anomaly, series, "2024-12-31", "--holidays none").json["holidays"] is None


def test_a_reason_names_the_holiday(anomaly, random):
    series = riders(random)
    series["2025-11-27"] = 310
    fitted(anomaly, series, "2024-12-31")
    assert "low riders=310 (expected 4" in (told := anomaly("watch m.npz new.csv").out)
    assert "on Thanksgiving Day)" in told


def test_no_country_is_found_in_noise(anomaly, random):
    series = riders(random) * 0 + random.normal(1000, 50, 4 * 365)
    assert fitted(anomaly, series, "2024-12-31").json["holidays"] is None


@pytest.mark.parametrize("given", ["US", "days.txt"])
def test_with_a_short_history_a_holiday_may_look_like_a_sunday(anomaly, given):
    write("days.txt", "2026-05-25\n")
    table = world(0, hosts=("web-1",), start=pd.Timestamp("2026-05-11"), days=17)
    table.loc[during(table, 0, 24), ["cpu", "rps"]] -= [9, 15]
    assert watched(anomaly, table) and not watched(anomaly, table, f"--holidays {given}")
    table.loc[during(table, 14, 1), "rps"] = 0
    assert anomaly("inspect m.npz --json").json["holidays"] == given
    assert watched(anomaly, table, f"--holidays {given}")[0]["time"] == "2026-05-25T14:00:00"


@pytest.mark.parametrize("given", ["XX", "US-ZZ", "absent.txt"])
def test_unknown_holidays_are_an_error(anomaly, random, given):
    riders(random).to_csv("old.csv")
    assert "--holidays" in anomaly(f"fit old.csv -o m.npz --holidays {given}", code=2).err


@pytest.mark.parametrize("day", [1, -1])
def test_a_monthly_run_is_missed_when_it_does_not_come(anomaly, random, day):
    days = pd.date_range("2025-01-01", periods=546, name="date")
    runs = days.is_month_start if day == 1 else days.is_month_end
    missed = days[runs][-3]
    series = pd.Series(random.normal(1000, 40, len(days)) * np.where(runs & (days != missed), 5, 1), days)
    assert 2_629_746 in fitted(anomaly, series.rename("rows"), "2025-12-31").json["seasons"]
    assert opened(anomaly) == [f"{missed:%F}"]


def test_months_that_grow_are_expected_in_proportion(anomaly, random):
    months = pd.date_range("2014-01-01", periods=144, freq="MS", name="month")
    seasons = 1 + 0.25 * np.sin(months.month * np.pi / 6)
    truth = pd.Series(100 * 1.01 ** np.arange(144) * seasons, months, name="passengers")
    summary = fitted(anomaly, (truth * random.lognormal(0, 0.02, 144)).round(), "2022-12-01").err
    assert "a row every month" in summary
    scored = anomaly("score m.npz new.csv --expected")
    expected = [float(row["passengers_expected"]) for row in scored.rows()]
    assert expected == pytest.approx(truth["2023":].tolist(), rel=0.06) and scored.flags.sum() <= 2


def test_scan_finds_a_zero_and_a_doubled_day(anomaly, random):
    series = riders(random, years=5)
    series["2023-03-14"], series["2025-06-03"] = 0, 2 * series["2025-06-03"]
    series.to_csv("x.csv")
    flagged = [row["date"] for row in anomaly("scan x.csv --only-anomalies").rows()]
    assert flagged == ["2023-03-14", "2025-06-03"]


def test_summer_time_in_utc_costs_at_most_two_pages_which_name_the_flag(anomaly, random):
    times = pd.date_range("2026-03-02", periods=42 * 96, freq="15min", tz="UTC", name="time")
    local = times.tz_convert("Europe/Berlin")
    working = (local.hour >= 8) & (local.hour < 18) & (local.day_of_week < 5)
    series = pd.Series(np.where(working, 400, 60) * random.normal(1, 0.05, len(times)), times, name="rps")
    fitted(anomaly, series, "2026-03-22 23:45Z")
    pages = [line for line in anomaly("watch m.npz new.csv").out.splitlines() if line.startswith("opened")]
    assert len(pages) <= 2 and all("--timezone" in page for page in pages)
