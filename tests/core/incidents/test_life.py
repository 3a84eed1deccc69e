import json

import numpy as np
import pytest
from made_forecasts import DAY, STEP, Fleet, columns_of, story

from anomaly_cli.core.alerts.incidents import Incidents, open_in
from anomaly_cli.storage.old_incidents import upgraded


def test_a_spike_opens_on_its_row_and_closes_after_16_calm_ones():
    fleet = Fleet()
    fleet[0]["cpu"][100] = 60
    opened, closed = fleet.events()
    assert (opened.row, opened.kind, opened.end, columns_of(opened)) == (100, "spike", None, ["cpu"])
    assert (closed.row, closed.outcome, closed.rows, closed.end) == (116, "recovered", 1, opened.time)
    assert closed.severity == pytest.approx(4, abs=0.05) and closed.incident == opened.incident


@pytest.mark.parametrize(("step", "apart"), [(86_400, 14), (2_629_746, 6)])
def test_faults_of_daily_and_monthly_rows_do_not_merge(step, apart):
    fleet = Fleet(days=1, step=step)
    fleet[0]["cpu"][[100, 100 + apart]] = 60
    assert story(fleet.events()) == ["opened", "recovered"] * 2


def test_a_fault_in_another_column_is_told_on_its_row():
    fleet = Fleet()
    fleet[0]["disk"][100:] += 60
    fleet[0]["cpu"][150:160] += 20
    _, worsened, *rest = fleet.events()
    assert (worsened.event, worsened.row, columns_of(worsened)) == ("worsened", 150, ["cpu", "disk"])
    assert story(rest) == ["new_normal"] and columns_of(rest[-1]) == ["disk", "cpu"]


def test_only_a_fault_several_times_as_severe_is_told_again():
    fleet = Fleet()
    fleet[0]["cpu"][100:200] += np.repeat([10, 20, 10, 100], 25)
    events = fleet.events()
    assert story(events) == ["opened", "worsened", "recovered"]
    assert events[1].row == 175 and events[1].reasons[0].value > 130


def test_the_first_rows_of_a_fault_are_one_page():
    fleet = Fleet()
    fleet[0]["cpu"][100:120] = [47, 55, 70, *[80] * 17]
    fleet[0]["errors"][102:110] = 8
    assert story(fleet.events()) == ["opened", "recovered"]


@pytest.mark.parametrize(("column", "change"), [("cpu", 20), ("cpu", -20), ("errors", 7)])
def test_a_moderate_change_that_has_settled_is_the_new_normal(column, change):
    fleet = Fleet()
    fleet[0][column][100:] += change
    events = fleet.events()
    assert story(events) == ["opened", "new_normal"]
    assert events[-1].kind == "shift" and events[-1].row < 100 + 1.2 * DAY


@pytest.mark.parametrize(("column", "change"), [("cpu", 100), ("cpu", -35), ("errors", 30)])
def test_a_gross_change_stays_open_until_it_recovers(column, change):
    fleet = Fleet()
    fleet[0][column][100 : 100 + 4 * DAY + 50] += change
    opened, *reminders, closed = fleet.events()
    assert [(each.event, each.row) for each in reminders] == [
        ("ongoing", 100 + day * DAY) for day in (1, 2, 3, 4)
    ]
    assert all(each.end == each.time for each in reminders)
    assert (closed.outcome, fleet.tick(closed.end)) == ("recovered", 100 + 4 * DAY + 49)
    assert closed.reasons[0].direction == opened.reasons[0].direction


def test_the_new_level_of_a_gross_change_is_watched():
    fleet = Fleet()
    fleet[0]["cpu"][100:] += 5000
    fleet[0]["cpu"][3 * DAY :] += 100
    pages = [event.row for event in fleet.events() if event.event in ("opened", "worsened")]
    assert pages == [100, 3 * DAY]


@pytest.mark.parametrize("seed", range(3))
def test_a_leak_stays_open_while_it_rises(seed):
    fleet = Fleet(days=10, seed=seed)
    fleet[0]["disk"] += np.clip(np.arange(fleet.rows) - 100, 0, 6 * DAY) * 5 / DAY
    events = fleet.events()
    assert story(events) == ["opened", "new_normal"]
    assert events[-1].kind == "drift" and events[-1].row > 100 + 6 * DAY
    assert events[-1].reasons[0].expected < 56


def test_a_refit_that_has_learnt_a_gross_change_closes_it():
    fleet = Fleet()
    fleet[0]["cpu"][100:] += 100
    forecasts = fleet.forecasts()
    before = Incidents(fleet.series)
    before.follow(forecasts[: 3 * DAY])
    fleet.series.fit_id = 2
    later = forecasts[3 * DAY :]
    assert story(Incidents(fleet.series, before.memory()).follow(later)) == []
    later.__dict__["baseline"] = later.baseline + np.array([100, 0, 0])
    assert story(Incidents(fleet.series, before.memory()).follow(later)) == ["new_normal"]


def test_what_is_accepted_stays_closed_unless_it_gets_worse():
    fleet = Fleet()
    fleet[0]["cpu"][100:] += 100
    fleet[0]["cpu"][3 * DAY : 3 * DAY + 5] += 30

    def accept(incidents, time):
        return incidents.accept(["h0"], 0, time)

    events = fleet.events(cuts=[120], between=accept)
    assert story(events) == ["opened", "new_normal", "opened", "recovered"]
    assert [event.row for event in events[:3]] == [100, 120, 3 * DAY]


@pytest.mark.parametrize(
    ("rows", "opens"),
    [([100, 112], None), ([100, 104, 108, 112, 116], None), (range(100, 110), None), (range(100, 130), 112)],
)
def test_for_takes_most_of_its_time(rows, opens):
    fleet = Fleet()
    fleet[0]["cpu"][list(rows)] += 30
    opened = [(each.row, fleet.tick(each.start)) for each in fleet.events(lasting=3600) if not each.outcome]
    assert opened == ([(opens, 100)] if opens else [])


def test_for_allows_lulls():
    fleet = Fleet()
    fleet[0]["cpu"][100:130] += np.tile([30, 30, 0], 10)
    assert fleet.events(lasting=3600)[0].row == 112


def test_a_misdated_row_brings_nothing_forward():
    fleet = Fleet()
    fleet[0]["cpu"][100:140] += 30
    fleet.instants[[107, 130]] += 30 * DAY * STEP
    opened, closed = fleet.events(lasting=3600)
    assert (opened.row, fleet.tick(closed.end)) == (112, 139)


@pytest.mark.parametrize("seed", range(6))
def test_any_cutting_gives_the_same_events(seed):
    fleet, random = Fleet(hosts=4, days=4, seed=seed), np.random.default_rng(seed)
    for _ in range(12):
        column, first = random.choice(["cpu", "disk", "errors"]), random.integers(fleet.rows)
        rows = slice(first, first + random.choice([1, 5, 50, 500]))
        change = random.choice([6, -30, 200, np.inf, np.nan])
        for host in random.choice(4, random.integers(1, 5), replace=False):
            fleet[host][column][rows] += change
    fleet[0]["disk"] += np.arange(fleet.rows) / 30
    rules = '[[rule]]\nmatch = { column = "disk" }\nabove = 90\nfor = "15m"'
    cuts = np.sort(random.integers(4 * fleet.rows, size=60))
    whole = fleet.events(rules)
    assert len(whole) > 10
    assert [
        (*_plain(each), each.shared and each.shared.is_news) for each in fleet.events(rules, cuts=cuts)
    ] == [(*_plain(each), each.shared and each.shared.is_news) for each in whole]


def _plain(event):
    return event.event, event.key, event.time, event.end, event.incident, event.severity, event.reasons


def test_an_open_incident_of_format_1_goes_on_and_closes():
    fleet = Fleet()
    fleet[0]["cpu"][:30] += 40
    start = fleet.instants[0] - 10 * STEP
    reason = {"direction": "high", "column": "cpu", "value": 80.0, "expected": 40.0}
    episode = {"start": start, "end": start + 9 * STEP, "rows": 10, "calm": 0, "peak_score": 30.0}
    episode |= {"opened": True, "kind": "spike", "reasons": [reason]}
    memory = upgraded({"episodes": np.array(json.dumps({"h0": episode, "h1": episode | {"opened": False}}))})
    assert [(event.group, event.start) for event in open_in(memory)] == [("h0", start)]
    (closed,) = Incidents(fleet.series, memory).follow(fleet.forecasts())
    assert (closed.outcome, closed.start, closed.rows, closed.row) == ("recovered", start, 40, 45)
