"""Seasonal fleets with Gaussian noise of one deviation, for the tests of what is learnt about time."""

import numpy as np
import pandas as pd

MONDAY = pd.Timestamp("2026-03-02")


def world(seed, days=21, step="5min", hosts=("web-1", "web-2"), start=MONDAY):
    """Indexed by the hours since the end of two weeks of history."""
    random = np.random.default_rng(seed)
    times = pd.date_range(start, periods=pd.Timedelta(days=days) // pd.Timedelta(step), freq=step)
    hours = np.asarray((times - times[0]) / pd.Timedelta("1h"))
    clock = times.hour + times.minute / 60 + times.second / 3600
    load = np.asarray(np.sin((clock - 9) * np.pi / 12) - 0.6 * (times.day_of_week >= 5))
    parts = [
        pd.DataFrame(
            {
                "time": times,
                "host": host,
                "cpu": 40 + 10 * at + 15 * load + random.normal(size=len(times)),
                "rps": 300 + 25 * load + random.normal(size=len(times)),
                "ms": 50 + random.normal(size=len(times)),
            },
            index=hours - 14 * 24,
        )
        for at, host in enumerate(hosts)
    ]
    return pd.concat(parts).sort_index(kind="stable")


def during(table, first, hours, host="web-1"):
    return (table.host == host) & (table.index >= first - 1e-9) & (table.index < first + hours - 1e-9)


def save(table, name):
    table.to_csv(name, index=False, float_format="%.3f")
    return name


def fitted(anomaly, table, options=""):
    """Fits m.npz to the history, and saves the rest as new.csv."""
    save(table[table.index >= 0], "new.csv")
    return anomaly(f"fit {save(table[table.index < 0], 'history.csv')} -o m.npz --json {options}")


def scored(anomaly, table, options="", scoring=""):
    fitted(anomaly, table, options)
    result = anomaly(f"score m.npz new.csv --explain {scoring}")
    reasons = [row["anomaly_reason"] for row in result.rows()]
    return table[table.index >= 0].assign(score=result.scores, flag=result.flags, reason=reasons)


def watched(anomaly, table, options=""):
    """The events but the daily reminders, each with its `hour`."""
    fitted(anomaly, table, options)
    events = anomaly("watch m.npz new.csv --format jsonl").jsonl
    for event in events:
        event["hour"] = (pd.Timestamp(event["time"]) - MONDAY) / pd.Timedelta("1h") - 14 * 24
    return [event for event in events if event["event"] != "ongoing"]


def story(events):
    return [event["outcome"] or event["event"] for event in events]
