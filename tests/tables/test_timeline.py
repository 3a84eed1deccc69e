"""Which columns `fit` takes for the time and the groups."""

import numpy as np
import pandas as pd
import pytest
from support import write

from anomaly_cli import cli
from anomaly_cli.tables.columns.survey import ColumnOptions
from anomaly_cli.tables.columns.timeline import TimeOptions, survey_with_time
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.rows import RowReader
from anomaly_cli.tables.source import Source

HOURS = pd.date_range("2026-03-02", periods=120, freq="h")
EPOCHS = 1772409600 + 3600 * np.arange(120)


@pytest.fixture
def fit(anomaly, random):
    def run(columns, options="", code=0):
        table = pd.DataFrame(columns)
        table.assign(value=random.normal(50, 5, len(table)).round(2)).to_csv("x.csv", index=False)
        result = anomaly(f"fit x.csv -o m.npz --json {options}", code=code)
        return result.err if code else result.json

    return run


def fleet(times=HOURS, **levels):
    return pd.MultiIndex.from_product([times, *levels.values()], names=["at", *levels]).to_frame(index=False)


@pytest.mark.parametrize(
    ("columns", "time"),
    [
        ({"when": HOURS}, "when"),
        ({"when": HOURS[::-1].strftime("%m/%d/%y %I:%M %p")}, "when"),
        ({"note": "x", "clock": EPOCHS}, "clock"),
        ({"note": "x", "clock": EPOCHS * 1000 + np.arange(120) % 7}, "clock"),
        ({"day": pd.date_range("2026-01-01", periods=90).strftime("%Y%m%d")}, "day"),
        ({"Date": (46083 + np.arange(120) / 24).round(6)}, "Date"),
        ({"born": np.tile(HOURS[[5, 1, 9]], 40), "seen": HOURS}, "seen"),
        ({"boot_time": EPOCHS[0], "clock": EPOCHS}, "clock"),
        ({"Date": HOURS.strftime("%d/%m/%Y"), "Time": HOURS.strftime("%H.%M.%S")}, ["Date", "Time"]),
        ({"date": HOURS.date, "hour": HOURS.hour}, ["date", "hour"]),
    ],
)
def test_a_time_is_found_whatever_its_name(fit, columns, time):
    report = fit(columns)
    assert (report["time"], report["columns"], report["by"]) == (time, ["value"], None)


def test_large_numbers_are_not_times(fit, random):
    used, sent = random.normal(1.7e9, 1e6, 120), 1.7e9 + random.normal(9000, 500, 120).cumsum()
    report = fit({"used": used.round(), "sent": sent.round()})
    assert (report["time"], report["columns"]) == (None, ["used", "sent", "value"])


@pytest.mark.parametrize("options", ["--no-time", "--model svdd", "--nu 0.1", "--kernel rbf", "--ignore at"])
def test_what_leaves_time_out(fit, options):
    report = fit(fleet(host=["a", "b"]), options)
    assert (report["time"], report["by"]) == (None, None)


def test_a_named_time_goes_with_any_model(fit):
    report = fit({"step": np.arange(120) * 2.5}, "--time step --model gaussian")
    assert (report["time"], report["columns"]) == ("step", ["value"])
    assert report["step_seconds"] == 2.5
    assert fit({"t": 46083 + np.arange(120)}, "--time t")["step_seconds"] == 1
    assert fit({"date": 46083 + np.arange(120)}, "--time date")["step_seconds"] == 86_400


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--no-time --timezone UTC", "--no-time"),
        ("--model gaussian --last 2d", "--time"),
        ("--timezone Europe/Berln", "Europe/Berlin"),
        ("--last 14", "14d"),
        ("--time note", "--time-format"),
        ("--time-format %Q", "strptime"),
        ("--counters note", "not a numeric column"),
        ("--time value", "no numeric measurements"),
        ("--ignore at --last 2d", "no time column"),
    ],
)
def test_refusals_name_the_cause(fit, options, named):
    assert named in fit({"at": HOURS, "note": "x"}, options, code=2)


@pytest.mark.parametrize("order", [["at"], ["host", "at"], ["host", "metric", "at"]])
def test_fleets_are_found_in_any_order(fit, order):
    times = pd.date_range("2026-03-02", periods=8000, freq="min")  # a host's rows fill the first block
    table = fleet(times, host=["a", "b"], metric=["cpu", "mem"]).assign(site="x").sort_values(order)
    assert fit(table, "--time at --model gaussian")["by"] == ["host", "metric"]
    assert fit(table[table.metric == "cpu"], "--time at --model gaussian")["by"] == "host"


def test_hosts_need_not_report_in_the_same_second(fit):
    table = fleet(sensor_id=[7, 3, 12])
    assert fit(table.assign(at=table["at"] + pd.to_timedelta(table.sensor_id, "s")))["by"] == "sensor_id"


def test_customers_and_states_are_no_fleet(fit, random):
    times = HOURS[0] + pd.to_timedelta(np.sort(random.integers(0, 600, 3000)), "min")
    assert fit({"at": times, "customer": [f"c{n}" for n in random.integers(0, 400, 3000)]})["by"] is None
    assert fit({"at": HOURS, "state": np.repeat(["on", "off", "on"], 40)})["by"] is None


@pytest.mark.parametrize("options", ["--by host,metric", "--by host --by metric"])
def test_several_group_columns(fit, options):
    report = fit(fleet(host=["a", "a,b"], metric=["b,c", "c"]), f"--no-time {options}")
    assert report["by"] == ["host", "metric"] and len(report["groups"]) == 4


def test_groups_that_were_only_found_may_be_missing_later(anomaly, fit):
    write("y.csv", "value\n50\n500\n")
    fit(fleet(host=["a", "b"]))
    result = anomaly("score m.npz y.csv")
    assert result.flags.tolist() == [False, True] and "'host'" in result.err
    fit(fleet(host=["a", "b"]), "--by host")
    assert "no column 'host'" in anomaly("score m.npz y.csv", code=2).err


def test_a_column_that_has_gone_does_not_stop_the_others(anomaly, fit, random):
    fit({"at": HOURS, "web1": random.normal(5, 1, 120), "web2": random.normal(5, 1, 120)})
    result = anomaly("score m.npz --only-anomalies", write("y.csv", "at,web1,value\n2026-03-07,5,50\n"))
    assert result.out == "" and "'web2'" in result.err
    assert anomaly("score m.npz", write("y.csv", "at,web1,value\n2026-03-07,50,50\n")).flags.all()
    assert "'web1'" in anomaly("score m.npz", write("y.csv", "at,value\n2026-03-07,50\n"), code=2).err


def test_last_keeps_the_end_of_the_history(anomaly, fit):
    assert fit({"at": HOURS[::-1]}, "--last 2d12h")["rows"] == 60


def test_day_and_month_in_doubt(fit):
    months = {"at": [f"01/{month:02}/2026" for month in range(1, 13)]}
    assert "--time-format" in fit(months)["left_out"]["at"]
    assert "--time-format" in fit(months, "--time at", code=2)
    assert fit(months, "--time-format %d/%m/%Y")["time"] == "at"


def test_mangled_durations_are_refused_or_read(anomaly, fit, random):
    fit({"at": HOURS})
    for _ in range(25):
        text = "".join(random.choice([*"0159.smhdwe-+ ", "٣", "inf", "9" * 400], random.integers(5)))
        assert cli.run(["fit", "-q", "x.csv", "-o", "m.npz", f"--last={text}"]) in (0, 2)
    anomaly("inspect m.npz")  # which fails on a traceback from any of those


MONTHS = pd.date_range("2019-01-01", periods=60, freq="MS")
QUARTERS = pd.date_range("2010-01-01", periods=60, freq="QS")
WEEKS = pd.date_range("2019-12-30", periods=60, freq="W-MON")
YEARS = pd.date_range("1960-01-01", periods=60, freq="YS")


@pytest.mark.parametrize(
    ("meant", "columns", "time"),
    [
        (MONTHS, {"m": MONTHS.strftime("%Y %b")}, ""),
        (MONTHS, {"m": MONTHS.strftime("%B %Y")}, ""),
        (MONTHS, {"month": MONTHS.strftime("%Y%m")}, ""),
        (MONTHS, {"year": MONTHS.year, "month": MONTHS.month}, ""),
        (MONTHS, {"month": MONTHS.strftime("%b"), "year": MONTHS.year}, "month,year"),
        (MONTHS, {"y": MONTHS.year, "m": MONTHS.month}, "y,m"),
        (QUARTERS, {"q": QUARTERS.to_period().strftime("%Y Q%q")}, ""),
        (QUARTERS, {"Year": QUARTERS.year, "Qtr": QUARTERS.quarter}, "year,qtr"),
        (WEEKS, {"w": WEEKS.strftime("%G-W%V")}, ""),
        (WEEKS, dict(WEEKS.isocalendar()[["year", "week"]]), ""),
        (YEARS, {"Year": YEARS.year}, ""),
        (YEARS, {"Jahr": YEARS.year.astype(float)}, "Jahr"),
        (HOURS, {"Date + hour": HOURS.strftime("%Y%m%d%H")}, ""),
        (HOURS, {"day": HOURS.day, "month": HOURS.month, "year": HOURS.year, "hour": HOURS.hour}, ""),
    ],
)
def test_calendar_forms(random, meant, columns, time):
    pd.DataFrame(columns).assign(value=random.normal(size=len(meant))).to_csv("x.csv", index=False)
    asked = TimeOptions(time.split(",") if time else ())
    found, _ = survey_with_time([Source("x.csv")], ReadOptions(), ColumnOptions(), None, asked)
    (rows,) = RowReader(Source("x.csv"), ReadOptions(), found, times="dates")
    assert found.names == ["value"]
    assert rows.times.clock.tolist() == meant.as_unit("s").asi8.tolist()


def test_the_year_of_a_car_is_no_time(fit, random):
    assert fit({"year": random.integers(1990, 2020, 200)})["time"] is None


def surveyed(table, **options):
    table.assign(value=np.sin(np.arange(len(table)))).to_csv("x.csv", index=False)
    found, _ = survey_with_time(
        [Source("x.csv")], ReadOptions(), ColumnOptions(**options), None, TimeOptions()
    )
    return found.by_columns, found.names


@pytest.mark.parametrize("hosts", [120, 300, 9000])
@pytest.mark.parametrize("evenly", [True, False])
def test_many_hosts_out_of_step(random, hosts, evenly):
    table = fleet(pd.date_range("2026-03-02", periods=8, freq="5min"), n=range(hosts))
    delays = np.arange(hosts) / hosts if evenly else random.random(hosts)
    table["at"] += pd.to_timedelta(300 * delays[table.n], "s").round("ms")
    table = table.assign(
        site="x", zone="z" + (table.n % 3).astype(str), host="h" + table.pop("n").astype(str)
    )
    assert surveyed(table.sort_values("at"))[0] == ["host"]
    long = table.merge(pd.DataFrame({"metric": ["cpu", "mem"]}), how="cross")
    assert surveyed(long.sort_values("at"))[0] == ["host", "metric"]


def test_weekdays_do_not_take_turns():
    days = pd.date_range("2026-01-01", periods=200)
    assert surveyed(pd.DataFrame({"at": days, "weekday": days.day_name()}))[0] == []


def test_three_columns_may_name_a_series():
    assert surveyed(fleet(host=["a", "b"], disk=["c", "d"], op=["r", "w"]))[0] == ["host", "disk", "op"]


def test_a_number_that_only_tells_series_apart_is_not_measured():
    assert surveyed(fleet(host=["a", "b"], CPU=[-1, 0, 1])) == (["host", "CPU"], ["value"])
    table = fleet(field=["temp", "rh"], room=["in", "out"])
    table = table.assign(table=np.arange(len(table)) % 4).sort_values(["table", "at"])
    assert surveyed(table) == surveyed(table, by=["field", "room"]) == (["field", "room"], ["value"])
    table = fleet(host=["a", "b"])
    assert surveyed(table.assign(up=np.arange(len(table)) % 2)) == (["host"], ["up", "value"])
