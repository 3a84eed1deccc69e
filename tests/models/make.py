"""Pins models of the format that a release writes: `python tests/models/make.py path/to/its/anomaly`.

Each model gets a .csv of later rows, with the scores that the release gave them.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

HERE = Path(__file__).resolve().parent
TABLES = {
    "table": "--no-time --columns cpu,ms,kind --categorical kind --log ms --only-high ms",
    "groups": "--model multivariate --columns cpu,ms --by host",
    "labels": "--no-time --columns cpu,ms --label label",
    "tuned": "--model gaussian --columns cpu,ms --by host",
    "table-with-time": "--columns cpu,ms --by host",
}
SERIES = {
    "series": "--columns cpu,ms,sent,disk --by host --counters sent",
    "series-tuned": "--columns cpu,ms --by host --timezone Europe/Berlin",
    "series-residuals": "--columns cpu,ms --by host --time time --model multivariate",
}


def hours(random, days, hosts):
    """An hourly row for each host, with no pattern in time."""
    times = pd.date_range("2026-01-05", periods=24 * days, freq="1h")
    table = pd.DataFrame({"time": times.repeat(len(hosts)), "host": hosts * len(times), "label": 0})
    rows = len(table)
    table["cpu"] = 40 + 10 * pd.factorize(table.host)[0] + random.normal(size=rows)
    table["ms"] = random.lognormal(4, 0.05, rows)
    table["kind"] = random.choice(["get", "put"], rows)
    return table


def seasonal(random, days):
    """cpu has a daily and a weekly pattern, sent is a counter, and disk has a trend."""
    table = hours(random, days, ["web-1", "web-2"])
    table["cpu"] += 15 * np.sin((table.time.dt.hour - 9) * np.pi / 12) - 9 * (table.time.dt.day_of_week >= 5)
    table["sent"] = pd.Series(random.normal(3600, 100, len(table))).groupby(table.host).cumsum().round()
    table["disk"] = 100 + np.arange(len(table)) / 20 + random.normal(0, 0.2, len(table))
    return table


def pin(anomaly, name, options, table, history_rows):
    def run(line):
        return subprocess.run([anomaly, *line.split()], check=True, capture_output=True, cwd=scratch).stdout

    table = table.copy()
    faults = table.index[history_rows + 20 :: 96]
    if name == "labels":
        faults = faults.union(table.index[:history_rows:40])
    table.loc[faults, "cpu"] += 30
    table.loc[faults, "label"] = 1
    if "tuned" in name:  # some hosts have false alarms, which tuning is to silence
        for start in table.index[history_rows + 60 :: 96]:
            table.loc[[start, start + 2, start + 4], "cpu"] += 7
    with tempfile.TemporaryDirectory() as scratch:
        parts = {"history": table[:history_rows], "later": table[history_rows:]}
        for part, rows in (parts | {"few": parts["later"][:48]}).items():
            rows.to_csv(f"{scratch}/{part}.csv", index=False, float_format="%.3f")
        version = json.loads(run(f"fit history.csv -o m.npz --json {options}"))["format_version"]
        if "tuned" in name:
            run("tune m.npz later.csv --label label")
        (HERE / f"format-{version}-{name}.npz").write_bytes(Path(scratch, "m.npz").read_bytes())
        (HERE / f"format-{version}-{name}.csv").write_bytes(run("score m.npz few.csv"))


if __name__ == "__main__":
    random = np.random.default_rng(0)
    plain = hours(random, 12, ["web-1", "web-2", "web-3", "web-4"])
    plain.loc[plain.index[3:400:16], "host"] = "rare"  # too few rows for a baseline of its own
    plain.loc[plain.index[7:60:16], "host"] = "tiny"
    for name, options in TABLES.items():
        pin(sys.argv[1], name, options, plain, 400)
    for name, options in SERIES.items():
        pin(sys.argv[1], name, options, seasonal(random, 42), 28 * 48)
