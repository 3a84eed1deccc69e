import csv
import io
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import write
from worlds import during, fitted, save, world

HOSTS = ("web-1", "web-2", "web-3", 'db "main"\\\n\x1b[31m')


@pytest.fixture
def rest(anomaly):
    """A state with an outage of three hosts and a lesser fault of the fourth. Gives the rows that follow."""
    table = world(0, days=17, hosts=HOSTS)
    for host in HOSTS[:3]:
        table.loc[during(table, 10, 99, host), "ms"] += 500
    table.loc[during(table, 11, 99, HOSTS[3]), "cpu"] += 20
    fitted(anomaly, table[table.index < 12])
    anomaly("watch m.npz new.csv --state s")
    return save(table[table.index >= 12], "rest.csv")


def test_status_lists_what_is_open_worst_first_and_changes_nothing(anomaly, rest):
    before = Path("s").read_bytes()
    Path("m.npz").rename("elsewhere.npz")
    outage, lesser, summary = anomaly("status s --exit-code", code=1).out.splitlines()
    assert "3 hosts: high ms since 2026-03-16 10:00:00" in outage and "\\u001b[31m  shift" in lesser
    assert summary.startswith("2 incidents open.") and summary.endswith("dated 2026-03-16 11:55:00.")
    lines = anomaly("status s --format jsonl").jsonl
    told = anomaly("watch elsewhere.npz new.csv --format jsonl").jsonl
    assert [line["incident"] for line in lines] == [line["incident"] for line in told]
    assert list(lines[0]) == list(told[0]) and lines[0]["severity"] > lines[-1]["severity"] > 1
    assert Path("s").read_bytes() == before


def test_a_dead_cron_job_is_no_all_clear(anomaly, monkeypatch):
    fitted(anomaly, world(0, days=15))
    anomaly("watch m.npz new.csv --state s")
    assert anomaly("status s --exit-code").out.startswith("Nothing is open.")
    assert anomaly("status s --format jsonl").out == ""
    later = time.time() + 5 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    (silent,) = anomaly("status s --format jsonl --exit-code", code=1).jsonl
    assert (silent["kind"], silent["host"], silent["start"]) == ("silent", None, "2026-03-16T23:55:00")
    (opened,) = anomaly("watch m.npz new.csv --state s --format jsonl").jsonl
    assert opened["incident"] == silent["incident"]


def test_the_next_watch_closes_what_is_accepted(anomaly, rest):
    outage = anomaly("status s --format jsonl").jsonl[0]["incident"]
    assert "no open incident 'nope'" in anomaly(f"accept s {outage} nope", code=2).err
    assert "accepted" not in anomaly("status s").out
    anomaly("accept s", outage)
    assert anomaly("status s").out.startswith(f"{outage} (accepted)")
    lines = list(csv.DictReader(io.StringIO(anomaly("watch m.npz --state s --format csv", rest).out)))
    own = [(line["incident"], line["outcome"]) for line in lines if line["host"] in HOSTS[:3]]
    assert own == [(outage, "new_normal")] * 3
    assert outage not in anomaly("status s").out


@pytest.mark.parametrize("line", ["status {}", "accept {} 1234"])
def test_what_is_not_a_state(anomaly, rest, line):
    assert "there is no state" in anomaly(line.format("typo"), code=2).err
    assert "is a model" in anomaly(line.format("m.npz"), code=2).err
    assert "not a state file" in anomaly(line.format(write("text", "text")), code=2).err
    assert not list(Path().glob("typo*"))


def test_prometheus(anomaly, rest):
    metrics = anomaly("status s --format prometheus").out
    assert 'anomaly_open_incidents{state="s"} 2\n' in metrics
    assert r'kind="shift",column="cpu",host="db \"main\"\\\n\\u001b[31m"} ' in metrics
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    subprocess.run(["promtool", "check", "metrics"], input=metrics.encode(), check=True)


def test_status_loads_no_large_library(rest):
    script = "import sys; from anomaly_cli import cli; cli.run(['status', 's']); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "incidents open" in printed and not {"pandas", "pyarrow", "scipy", "rich"} & set(printed.split())
