import pytest
from worlds import during, save, world

from anomaly_cli.core.alerts import rehearsal
from anomaly_cli.jobs.fit import fit
from anomaly_cli.tables.source import sources_for


def rehearsed(table):
    fitted = fit(sources_for([save(table, "history.csv")]), {})
    return rehearsal.rehearse(fitted.model, fitted.training.history)


def test_it_counts_a_shared_incident_once():
    table = world(0, days=14, hosts=("a", "b", "c"))
    for host in "abc":
        table.loc[during(table, -100, 0.5, host), "ms"] += 100
    table.loc[during(table, -200, 0.5, "a"), "cpu"] += 100
    found = rehearsed(table)
    assert found.incidents_a_week == pytest.approx(1, rel=0.01) and not found.is_sample


def test_a_large_fleet_is_sampled(monkeypatch):
    monkeypatch.setattr(rehearsal, "MOST_CELLS", 2 * 3 * 1024)
    table = world(0, days=14, hosts=("a", "b", "c", "d"))
    for at, host in enumerate("abcd"):
        table.loc[during(table, -10 * (at + 1), 0.5, host), "ms"] += 100
    found = rehearsed(table)
    assert found.is_sample and found.seconds == 1020 * 300
    assert found.incidents_a_week == pytest.approx(4 * 7 * 288 / 1020)
