"""`--every`, from raw events to incidents."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logs import START, departures, load, requests, save
from support import shell, write

from anomaly_cli.tables import source

DAY = 1440  # minutes
FAULTS = {"errors": 3 * DAY + 300, "drop": 3 * DAY + 600, "slow": 3 * DAY + 900, "surge": 3 * DAY + 1200}


def faulty_log(seed):
    drop, surge = FAULTS["drop"], FAULTS["surge"]
    log = requests(seed, 4, traffic={(drop, drop + 20): 0.1, (surge, surge + 20): 5})

    def during(fault):
        return (log.index >= FAULTS[fault]) & (log.index < FAULTS[fault] + 20)

    log.loc[during("errors") & (np.random.default_rng(seed).random(len(log)) < 0.2), "status"] = 500
    log.loc[during("slow"), "request_time"] *= 3
    return log


def opened(result):
    return [line for line in result.jsonl if line["event"] == "opened"]


def since_start(line, unit):
    return (pd.Timestamp(line["time"]).tz_localize(None) - START) // pd.Timedelta(unit)


def blamed(line):
    return [reason["column"] for reason in line["reason"]]


@pytest.mark.parametrize("name", ["log.jsonl", "access.log"])
def test_a_request_log_has_its_four_faults_told_and_nothing_else(anomaly, name):
    log = faulty_log(0)
    columns = anomaly("fit --every 1m -o m.npz --json", save(log[log.index < 3 * DAY], name)).json["columns"]
    assert "share(status=500)" in columns and "median(status)" not in columns
    lines = opened(anomaly("watch m.npz --format jsonl", save(log[log.index >= 3 * DAY], name)))
    assert len(lines) == 4
    for line, start, measure in zip(
        lines, FAULTS.values(), ["status", "count", "request_time", "count"], strict=True
    ):
        assert 0 <= since_start(line, "1min") - start < 10 and measure in blamed(line)[0]


def test_an_airport_that_stops_is_named_and_quiet_nights_open_nothing(anomaly):
    table, stop = departures(0, 28), 24 * 24 + 10
    table = table[~((table.origin == "JFK") & (table.index >= stop) & (table.index < stop + 4))]
    anomaly("fit --every 1h --by origin -o m.npz", save(table[table.index < 21 * 24], "old.csv"))
    told = anomaly("watch m.npz", save(table[table.index >= 21 * 24], "new.csv")).out
    (line,) = [line for line in told.splitlines() if line.startswith("opened")]
    assert "JFK" in line and "low count=0" in line and "2026-03-26 1" in line


def test_one_failure_among_two_requests_opens_nothing(anomaly):
    log = requests(1, 4, rate=3)
    sizes = log.index.value_counts().sort_index()
    minute = sizes.index[(sizes == 2) & (sizes.index > 3.5 * DAY)][0]
    log.loc[minute, "status"] = [500, 200]
    anomaly("fit --every 1m --measure share(status>=500) -o m.npz", save(log[log.index < 3 * DAY], "old.csv"))
    assert not anomaly("watch m.npz", save(log[log.index >= 3 * DAY], "new.csv")).out


BAD_LOADS = {
    "half": (lambda day: day[::2], "count"),
    "twice": (lambda day: pd.concat([day, day]), "count"),
    "absent": (lambda day: day[day.source != "phone"], "share(source=phone)"),
    "missing": (lambda day: day.assign(fare=day.fare.where(np.arange(len(day)) % 5 > 1)), "missing(fare)"),
    "zero": (lambda day: day.assign(tip=0.0), "median(tip)"),
    "renamed": (lambda day: day.replace({"cash": "CASH"}), "share(payment=(other))"),
    "kilometres": (lambda day: day.assign(miles=day.miles * 1.609), "median(miles)"),
}


def test_each_bad_load_is_one_incident_that_names_its_measure(anomaly):
    table = load(0, 38)
    anomaly("fit --every 1d -o m.npz", save(table[table.index < 35], "old.csv"))
    assert not anomaly("watch m.npz", save(table[table.index >= 35], "new.csv")).out
    for fault, (spoil, measure) in BAD_LOADS.items():
        days = pd.concat([table.loc[[35, 36]], spoil(table.loc[37])])
        lines = opened(anomaly("watch m.npz --format jsonl", save(days, "new.csv")))
        assert [since_start(line, "1D") for line in lines] == [37] and measure in blamed(lines[0]), fault


@pytest.fixture
def later(anomaly):
    """Half a day with faults, a little out of order, after m.npz has been fitted to three days."""
    log = faulty_log(2)
    log = log.iloc[
        np.argsort(log.time + pd.to_timedelta(np.random.default_rng(0).random(len(log)) * 20, "s"))
    ]
    measures = "count,share(status>=500),p95(request_time),sum(bytes)"
    anomaly(f"fit --every 1m --measure {measures} -o m.npz", save(log[log.index < 3 * DAY], "old.csv"))
    return log[(log.index >= 3 * DAY) & (log.index < 3.5 * DAY)]


@pytest.mark.parametrize("how", ["apart", "growing", "overlapping"])
def test_any_cutting_gives_the_lines_of_one_run(anomaly, later, random, how):
    whole = anomaly("watch m.npz --format jsonl", save(later, "new.csv"))
    assert len(opened(whole)) == 2 and not whole.err
    told = ""
    for start, end in pairwise([0, 1, 3, *sorted(random.integers(4, len(later), 8)), len(later)]):
        start = {"apart": start, "growing": 0, "overlapping": max(start - 3000, 0)}[how]
        run = anomaly("watch m.npz --format jsonl --state s", save(later[start:end], "part.csv"))
        told += run.out
        assert not run.err
    assert told == whole.out


def test_a_bucket_that_the_input_begins_or_ends_in_opens_nothing(anomaly, later):
    noon = START + pd.Timedelta(minutes=3 * DAY + 660)
    cut = later[later.time.between(noon + pd.Timedelta("55s"), noon + pd.Timedelta("30min 6s"))]
    assert not anomaly("watch m.npz", save(cut, "new.csv")).out
    result = anomaly("score m.npz new.csv")
    assert np.isnan(result.scores).nonzero()[0].tolist() == [0, 30] and "inside that bucket" in result.err
    assert sum(int(row["count"]) for row in result.rows()) == len(cut)
    assert not anomaly("score m.npz new.csv --only-anomalies --exit-code --threshold 5").out


def test_late_and_misdated_events_are_counted_and_harm_no_others(anomaly, later):
    whole = anomaly("watch m.npz", save(later, "new.csv")).out
    odd = later[:3].assign(time=[pd.Timestamp(0), later.time.iloc[0], START + pd.Timedelta(days=300)])
    result = anomaly(
        "watch m.npz", save(pd.concat([odd[:1], later[:5000], odd[1:], later[5000:]]), "new.csv")
    )
    assert (
        result.out == whole and "1 late event" in result.err and "2 events with no usable time" in result.err
    )
    assert "2 events dated far" in anomaly("score m.npz new.csv").err
    assert anomaly("fit new.csv --every 1m -o n.npz --json").json["rows"] == 720


@pytest.mark.parametrize("order", ["shuffled", "newest first", "by route"])
def test_files_in_another_order_are_watched_and_scored_alike(anomaly, later, order, monkeypatch):
    expected = [anomaly(f"{command} m.npz", save(later, "new.csv")).out for command in ("watch", "score")]
    monkeypatch.setattr(source, "CHUNK_BYTES", 50_000)
    parts = {
        "shuffled": [later.sample(frac=1, random_state=0)],
        "newest first": [later[7000:], later[:7000]],
        "by route": [part for _, part in later.groupby("route")],
    }[order]
    files = [save(part, f"{at}.csv") for at, part in enumerate(parts)]
    assert [anomaly(f"{command} m.npz", *files).out for command in ("watch", "score")] == expected


def test_a_pipe_gives_the_buckets_of_a_file(anomaly, later):
    assert shell("anomaly score m.npz", input=later.to_csv(index=False)).stdout == (
        anomaly("score m.npz", save(later, "new.csv")).out
    )


def test_the_measures_are_those_of_pandas(anomaly, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 20_000)
    log = requests(3, 0.5, rate=5)
    log["request_time"] = (log.request_time - 0.05).where(np.arange(len(log)) % 7 > 0)
    by_bucket = log.set_index("time").groupby([pd.Grouper(freq="5min"), "route"])
    expected = {
        "sum(bytes)": by_bucket.bytes.sum(),
        "mean(request_time)": by_bucket.request_time.mean(),
        "min(request_time)": by_bucket.request_time.min(),
        "max(bytes)": by_bucket.bytes.max(),
        "median(bytes)": by_bucket.bytes.median(),
        "p99.5(request_time)": by_bucket.request_time.quantile(0.995),
        "share(status != 200)": by_bucket.status.agg(lambda status: (status != 200).mean()),
        "share(bytes<=3000)": by_bucket.bytes.agg(lambda sizes: (sizes <= 3000).mean()),
        "missing(request_time)": by_bucket.request_time.agg(lambda times: times.isna().mean()),
    }
    anomaly("scan --every 5m --by route -o out.csv --measure", ",".join(expected), save(log, "log.csv"))
    found = pd.read_csv("out.csv", parse_dates=["time"]).set_index(["time", "route"])
    assert list(found) == [*expected, "anomaly_score", "is_anomaly"]
    for name, values in expected.items():
        tolerance = 0.003 if name.startswith(("median", "p99")) else 1e-5
        np.testing.assert_allclose(
            found[name], values.reindex(found.index), tolerance, 1e-4 * tolerance + 1e-12, err_msg=name
        )
    assert found["sum(bytes)"].sum() == log.bytes.sum() and found["sum(bytes)"].isna().any()


@pytest.mark.parametrize(
    ("every", "start", "hours"),
    [("1d", "2026-10-25T00:00:00+02:00", 25), ("1h", "2026-10-25T02:00:00+01:00", 1)],
)
def test_buckets_follow_the_clock_of_the_time_zone(anomaly, every, start, hours):
    times = pd.date_range("2026-10-01", "2026-11-01", freq="10min", tz="UTC")
    save(pd.DataFrame({"time": times, "size": 1}), "log.csv")
    rows = anomaly(f"scan log.csv --every {every} --timezone Europe/Berlin").rows()
    assert [row["count"] for row in rows if row["time"] == start] == [str(6 * hours)]


def test_the_other_commands_work_on_buckets(anomaly, later):
    save(later, "new.csv")
    starts = [START + pd.Timedelta(minutes=FAULTS[fault]) for fault in ("errors", "drop")]
    save(pd.DataFrame({"start": starts, "end": [start + pd.Timedelta("19min") for start in starts]}), "w.csv")
    figures = anomaly("evaluate m.npz new.csv --windows w.csv --json").json
    assert (figures["events"], figures["caught"], figures["tp"] + figures["fn"]) == (2, 2, 40)
    assert anomaly("tune m.npz new.csv --windows w.csv --json").json["f1"] >= figures["f1"]
    rows = anomaly("score m.npz new.csv --expected --report r.html --plot p.png").rows()
    assert len(rows) == 720 and float(rows[100]["count_low"]) < float(rows[100]["count_high"])
    assert "share(status&gt;=500)" in Path("r.html").read_text() and Path("p.png").stat().st_size
    assert "--windows" in anomaly("evaluate m.npz new.csv --label status", code=2).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--every 1m --measure avg(bytes)", "'avg(bytes)' is not a measure. The forms are count, sum(c)"),
        ("--every 1m --measure p95(latency)", "'p95(latency)': the input has no column 'latency'"),
        ("--every 1m --measure mean(route)", "'mean(route)' needs numbers"),
        ("--every 1m --measure share(status>high)", "needs a number after >"),
        ("--measure count", "--measure needs --every"),
        ("--every 1m --no-time", "cannot be used with --no-time"),
        ("--every 1w", "fill 1 bucket"),
        ("--every 0.5s", "whole number of seconds"),
    ],
)
def test_mistakes_are_named(anomaly, options, message):
    assert message in anomaly(f"fit -o m.npz {options}", save(requests(0, 0.02), "log.csv"), code=2).err


def test_too_many_buckets_are_refused(anomaly):
    days = "".join(f"{day},{at % 50}\n" for at, day in enumerate(pd.date_range("2020-01-01", periods=900)))
    assert (
        "limit of 50,000,000 rows"
        in anomaly("scan --every 1s --by g", write("x.csv", "time,g\n" + days), code=2).err
    )


def test_without_every_events_are_judged_one_by_one(anomaly):
    table = departures(0, 7).reset_index(drop=True)
    table.loc[1000, "air_time"] = -150
    table.loc[2000, "distance"] *= 10
    result = anomaly("scan", save(table, "flights.csv"))
    assert result.flags[[1000, 2000]].all() and "--every" in result.err
