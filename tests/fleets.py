"""A small fleet for the tests of time: three hosts that report every 10 minutes, with a daily pattern."""

import numpy as np
import pandas as pd
from support import write

START, STEP = pd.Timestamp("2026-03-02"), pd.Timedelta("10min")
HOSTS = ["db", "web-1", "web-2"]


def at(tick):
    return (START + tick * STEP).isoformat()


def fleet(first, last, hosts=HOSTS):
    """Indexed by tick. The noise is bounded and changes sign, so only a planted fault is abnormal."""
    ticks = np.repeat(np.arange(first, last), len(hosts))
    noise = np.random.default_rng(first).uniform(0.1, 1, (2, len(ticks))) * (-1.0) ** ticks
    return pd.DataFrame(
        {
            "at": pd.DatetimeIndex(START + ticks * STEP).strftime("%Y-%m-%dT%H:%M:%S"),
            "host": np.tile(hosts, last - first),
            "cpu": (50 + 20 * np.sin(ticks * 2 * np.pi / 144) + noise[0]).round(2),
            "mem": (30 + noise[1]).round(2),
        },
        index=ticks,
    )


def during(table, host, first, last):
    return (table.host == host) & (table.index >= first) & (table.index < last)


def eventful():
    table = fleet(1000, 1400)
    table.loc[during(table, "db", 1050, 1053), "cpu"] += 40
    table.loc[during(table, "web-2", 1200, 1240), "mem"] = np.nan
    table.loc[during(table, "web-2", 1300, 1330), "cpu"] -= 25
    return table[~during(table, "web-1", 1100, 1160)].round(2)


def unsettled(last):
    """Up to a tick. At 1305 there is a new host, a silent one, and an open incident."""
    table = pd.concat([eventful(), fleet(1400, 1500), fleet(1190, 1500, ["new"])]).sort_index(kind="stable")
    return table[~during(table, "db", 1280, 1340)].loc[:last]


def text(table, header=True):
    return table.to_csv(index=False, header=header)


def brief(events):
    return [(event["event"], event["host"], event["kind"], event["outcome"]) for event in events]


def watching(anomaly):
    """For a fixture: fits m.npz to the first 1,000 ticks, and gives a function that watches a table."""
    anomaly("fit -o m.npz", write("train.csv", text(fleet(0, 1000))))

    def run(table, options="", code=0):
        data = table if isinstance(table, str) else text(table)
        return anomaly(f"watch m.npz --format jsonl {options}", write("x.csv", data), code=code)

    return run


def in_runs(watch, parts, options=""):
    """The lines of one run for each part, with a state."""
    return [event for part in parts for event in watch(part, f"--state s {options}").jsonl]


def silences(events):
    """Who fell silent, and from which tick."""
    opened = [event for event in events if event["event"] == "opened" and event["kind"] == "silent"]
    return [(event.get("host"), (pd.Timestamp(event["start"]) - START) / STEP) for event in opened]


def paged(events, host, first, last):
    """Whether a line opens or worsens an incident of the host's values between two ticks."""
    pages = [
        event for event in events if event["event"] in ("opened", "worsened") and event["kind"] != "silent"
    ]
    return any(event["host"] == host and at(first) <= event["time"] < at(last) for event in pages)


def shifted(table, rows, **duration):
    """With the times of some rows moved."""
    times = pd.to_datetime(table["at"]) + pd.Timedelta(**duration) * np.asarray(rows, int)
    return table.assign(at=times.dt.strftime("%Y-%m-%dT%H:%M:%S"))
