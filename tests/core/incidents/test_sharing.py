from made_forecasts import Fleet, story

from anomaly_cli.output.events import EventWriter


def text(fleet, *runs):
    writer = EventWriter(fleet.columns, "text")
    return "".join(writer.lines([(event, 0) for event in run], zoned=False) for run in runs).splitlines()


def outage():
    fleet = Fleet(hosts=22, days=1)
    for host in range(20):
        fleet[host]["errors"][100 + host // 2 % 3 : 110 + host] = 100 + host
    return fleet


def test_an_outage_is_one_incident_with_a_line_for_each_host():
    events = outage().events()
    assert story(events) == ["opened"] * 20 + ["recovered"] * 20
    assert len({event.incident for event in events}) == 1


def test_text_tells_it_once_and_closes_it_when_the_last_is_over():
    fleet = outage()
    opened, closed = text(fleet, fleet.events())
    assert opened.startswith("opened  20 of 22 hosts: high errors since 2026-03-02 08:20:00. host=h19: high")
    assert opened.endswith("; also host=h18, host=h17 and 17 more")
    assert closed.startswith(
        "closed  20 of 22 hosts: high errors from 2026-03-02 08:20:00 to 2026-03-02 10:40"
    )


def test_text_tells_of_a_spread_that_a_later_run_finds():
    fleet = outage()
    events = fleet.events()
    lines = text(fleet, events[:1], events[1:])
    assert [line[:23] for line in lines[:2]] == ["opened  host=h0  spike ", "worsened  20 of 22 host"]
    assert len(lines) == 3


def test_another_column_direction_or_time_is_another_incident():
    fleet = Fleet(hosts=5, days=1)
    fleet[0]["cpu"][100:130] += 30
    fleet[1]["cpu"][102] += 30
    fleet[2]["cpu"][100] -= 30
    fleet[3]["disk"][100] += 30
    fleet[4]["cpu"][112] += 30
    ids = {event.group: event.incident for event in fleet.events()}
    assert ids["h0"] == ids["h1"] and len(set(ids.values())) == 4


def test_a_slight_fault_opens_in_one_series_or_in_several_hosts_together():
    def opened(hosts, faulty):
        fleet = Fleet(hosts=hosts, days=1)
        for host in range(faulty):
            fleet[host]["cpu"][100 + host] = 45.7
        return [(event.group, event.row) for event in fleet.events() if not event.outcome]

    assert opened(1, 1) == [("h0", 100)]
    assert opened(20, 1) == opened(20, 2) == []
    assert opened(20, 3) == [("h0", 102), ("h1", 102), ("h2", 102)]
