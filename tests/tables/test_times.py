import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from anomaly_cli.core.times import are_events, iso
from anomaly_cli.tables.cells.day_order import DayOrder
from anomaly_cli.tables.cells.times import joined_cells, read_times


def read(*cells, **settings):
    return read_times(pa.array(cells, pa.string()), **settings)


def written(times, row=0):
    return iso(times.instants[row], times.clock[row] - times.instants[row], zoned=times.zoned)


FORMS = {
    "2026-03-02T14:05:00": [
        "2026-03-02T14:05:00",
        "2026-03-02 14:05",
        " 2026-03-02  14:05:00.000 ",
        "2026/3/2 14:05",
        "2026.03.02 14:05",
        "2026-03-02_14:05:00",
        "02.03.2026 14:05",
        "2.3.26 14:05:00",
        "02/03/2026 14.05.00",
        "02/03/2026 14h05",
        "2/3/2026, 2:05:00\u202fPM",
        "02-Mar-26 14:05",
        "2 March 2026 14:05",
        "March 2, 2026 at 2:05 pm",
        "Mon Mar  2 14:05:00 2026",
        "Mon Mar  2 14:05:00 CET 2026",
        "Mon Mar  2 02:05:00 PM MSK 2026",
        "Mon  2 Mar 14:05:00 BST 2026",
        "Mon 02 Mar 2026 02:05:00 PM WITA",
        "2026年3月2日 14:05",
        "20260302T140500",
        "20260302140500",
        "202603021405",
        "20260302 14:05",
        "46083.586806",
    ],
    "2026-03-02T00:00:00": [
        "2026-03-02",
        "2026-W10",
        "2026W101",
        "20260302",
        "2/3/2026 12:00 AM",
        "2026-03-01 24:00",
    ],
    "2026-03-01T00:00:00": ["2026-03", "2026 Mar", "March 2026", "Mar-2026", "03/2026", "2026M03", "2026 3"],
    "2024-10-01T00:00:00": ["2024 Q4", "2024Q4", "2024-q4", "Q4 2024"],
    "2020-12-28T00:00:00": ["2020-W53", "2020 W53"],
    "2024-12-30T00:00:00": ["2025-W01"],
    "2026-03-02T14:05:00.250000": ["2026-03-02 14:05:00,25", "2026-03-02T14:05:00.250000001"],
    "2026-03-02T14:05:00+00:00": [
        "2026-03-02T14:05:00Z",
        "2026-03-02 14:05:00 UTC",
        "2026-03-02 14:05:00 +0000 UTC",
        "Mon, 02 Mar 2026 14:05:00 GMT",
        "1772460300",
        "1772460300.0",
        "1772460300,0",
        "1772460300000",
        "1772460300000000",
        "1772460300000000000",
        "1.7724603e9",
    ],
    "2026-03-02T14:05:00-03:30": ["2026-03-02T14:05:00-03:30", "[02/Mar/2026:14:05:00 -0330]"],
    "2026-03-02T14:05:00+01:00": ["2026-03-02 14:05:00+01", "2026-03-02T14:05+0100", "2.3.2026 14:05 UTC+1"],
}


@pytest.mark.parametrize(("cell", "meant"), [(cell, meant) for meant in FORMS for cell in FORMS[meant]])
def test_a_cell_reads_the_same_alone_and_beside_others(cell, meant):
    assert written(read(cell)) == written(read(cell, "soon", None)) == written(read("", cell), 1) == meant


@pytest.mark.parametrize(
    "cell",
    [
        "",
        "now",
        "14:05",
        "2026-02-30",
        "2026-13-01",
        "2026-03-02 25:00",
        "9999-12-31",
        "10.0.0.1",
        "10.0.0.1:9100",
        "2024 Q5",
        "2024-W53",
        "inf",
        "0",
        "1234",
        "1e99",
    ],
)
def test_what_is_no_time(cell):
    assert np.isnan(read(cell).instants).all() and np.isnan(read(cell, "x").clock).all()


def test_two_columns_are_joined():
    cells = joined_cells([pa.array(["2026-03-02", "2.3.2026 "]), pa.array(["14", "14:00:00"])])
    assert {written(read_times(cells), row) for row in (0, 1)} == {"2026-03-02T14:00:00"}


def test_a_given_format_comes_first():
    assert read("0", "46083", "20260302", form="%s").instants.tolist() == [0, 46083, 20260302]
    times = read("03/02/2026 14:05", "03/02/2026", "2026-03-02", form="%m/%d/%Y %H:%M")
    assert [written(times, row)[:10] for row in range(3)] == ["2026-03-02"] * 3
    assert written(read("26|061|14:05+0100", form="%y|%j|%H:%M%z")) == "2026-03-02T14:05:00+01:00"


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
def test_a_zone_agrees_with_the_standard_library_all_year(zone):
    moments = [
        (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=50 * at)).astimezone(ZoneInfo(zone))
        for at in range(10_500)
    ]
    instants = np.array([moment.timestamp() for moment in moments])
    clock = np.array([moment.replace(tzinfo=UTC).timestamp() for moment in moments])
    for cells in ([moment.isoformat() for moment in moments], map(str, instants)):
        times = read(*cells, zone=zone)
        assert (times.instants == instants).all() and (times.clock == clock).all()
    times = read(*(f"{moment:%Y-%m-%d %H:%M}" for moment in moments), zone=zone)
    assert (times.clock == clock).all()
    assert (times.instants == [moment.replace(fold=0).timestamp() for moment in moments]).all()


def test_mangled_cells_never_fail_and_never_depend_on_their_neighbours(random):
    cells = []
    for cell in random.choice([cell for forms in FORMS.values() for cell in forms], 150):
        at = random.integers(len(cell))
        cells.append(cell[:at] + random.choice([*"0129-+:/., TZe\né", ""]) + cell[at + random.integers(2) :])
    together = read(*cells, zone="Asia/Tokyo")
    np.testing.assert_array_equal(
        together.instants, [read(cell, zone="Asia/Tokyo").instants[0] for cell in cells]
    )


@pytest.mark.parametrize(
    ("cells", "usual", "day_first"),
    [
        (["01/02/2026", "13/02/2026"], False, True),
        (["01/02/2026", "01/13/2026"], None, False),
        (["01/02/2026", "02/02/2026", "01/03/2026"], None, True),
        (["03/01/26 22:00", "03/01/26 23:00", "03/02/26 00:00", "03/02/26 01:00"], None, False),
        (["02/03/26 01:00", "02/03/26 00:00", "01/03/26 23:00", "01/03/26 22:00"], None, True),
        (["03/01/26 22:00", "03/01/26 23:00"], None, None),
        (["03/01/26 22:00", "03/01/26 23:00"], False, False),
        (["01/01/2026", "01/02/2026", "01/03/2026"], None, None),
    ],
)
def test_what_settles_the_order_of_day_and_month(cells, usual, day_first):
    order = DayOrder("x.csv", usual)
    order.look(pa.array(cells))
    assert order.day_first is day_first
    assert bool(order.doubtful_days) == (day_first is None)


@pytest.mark.parametrize("form", [None, "%b %d %H:%M:%S"])
@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["Mar 02", "Mar  3"], ["2026-03-02", "2026-03-03"]),
        (["Dec 31", "Jan 01"], ["2025-12-31", "2026-01-01"]),
        (["Jun 14", "Jun 15", "Jun 16", "Jun 17"], ["2025-06-14", "2025-06-15", "2025-06-16", "2025-06-17"]),
        (["Jun 17", "Jun 16", "Jun 15"], ["2025-06-17", "2025-06-16", "2025-06-15"]),
        (["Jun 14", "Jun 15", "Jul 20"], ["2026-06-14", "2026-06-15", "2025-07-20"]),
    ],
)
def test_a_missing_year_keeps_the_rows_in_order_and_in_the_past(monkeypatch, form, cells, days):
    monkeypatch.setattr(time, "time", datetime(2026, 6, 15, 12, tzinfo=UTC).timestamp)
    times = read(*(f"{cell} 14:00:00" for cell in cells), form=form)
    assert [written(times, row) for row in range(len(cells))] == [f"{day}T14:00:00" for day in days]


def test_every_abbreviation_of_a_zone_is_passed_over():
    times = read(*(f"14:05 {zone} 2026.061" for zone in ("EST", "EDT", "UTC")), form="%H:%M %Z %Y.%j")
    assert (times.clock == read("2026-03-02 14:05").clock).all()
    cells = ["2026-01-05 12:00 EST", "2026-07-05 12:00 EDT"]
    times = read(*cells, form="%Y-%m-%d %H:%M %Z", zone="America/New_York")
    assert (times.clock - times.instants).tolist() == [-5 * 3600, -4 * 3600]


def test_a_zone_keeps_its_rule_in_later_years():
    times = read("2045-01-05T12:00Z", "2045-07-05T12:00Z", zone="Europe/Berlin")
    assert (times.clock - times.instants).tolist() == [3600, 7200]


def test_events_are_told_from_series(random):
    noise, beat = random.normal(size=(2000, 3)), 60.0 * np.arange(2000)
    arrivals = np.sort(random.uniform(0, 1e6, 2000))
    assert are_events([(arrivals, noise)])
    assert are_events([(beat // 600 * 600, noise.cumsum(axis=0))])
    assert not are_events([(beat + random.normal(0, 3, 2000), noise)])
    assert not are_events([(np.sort(random.choice(beat, 1200, replace=False)), noise[:1200])])
    assert not are_events([(np.cumsum([60.0, 120] * 500 + [60]), noise[:1001])])
    assert not are_events([(beat.repeat(2), noise.repeat(2, axis=0))])
    assert not are_events([(arrivals, noise.cumsum(axis=0))])
