"""Made-up events: a request log, departures, and a nightly load."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-03-02")  # a Monday


def arrivals(random, rates, step):
    """Times that come at random, with so many expected in each step of seconds."""
    steps = np.repeat(np.arange(len(rates)), random.poisson(rates))
    seconds = np.sort((steps + random.random(len(steps))) * step)
    return START + pd.to_timedelta(seconds.round(3), "s")


def requests(seed, days, rate=30, traffic=None):
    """Indexed by the minute. `traffic` has a factor for some spans of minutes."""
    random = np.random.default_rng(seed)
    minutes = np.arange(round(days * 1440))
    rates = rate * (1 + 0.5 * np.sin((minutes / 60 - 9) * np.pi / 12))
    for (start, end), factor in (traffic or {}).items():
        rates[start:end] *= factor
    times = arrivals(random, rates, 60)
    columns = {
        "time": times,
        "route": random.choice(["/", "/search", "/cart"], len(times), p=[0.6, 0.3, 0.1]),
        "status": random.choice([200, 304, 404, 500], len(times), p=[0.9, 0.06, 0.03, 0.01]),
        "bytes": random.lognormal(8, 1.5, len(times)).astype(int),
        "request_time": random.lognormal(-2.5, 0.5, len(times)).round(3),
    }
    return pd.DataFrame(columns, index=(times - START) // pd.Timedelta("1min"))


def departures(seed, days):
    """Indexed by the hour. Nothing leaves at night."""
    random = np.random.default_rng(seed)
    by_hour = np.array([0, 0, 0, 0, 0, 0.1] + [1] * 15 + [0.4, 0.1, 0.02])
    parts = []
    for origin, rate in {"EWR": 22, "JFK": 18, "LGA": 16}.items():
        times = arrivals(random, rate * np.tile(by_hour, days), 3600).floor("min")
        distance = random.choice([200, 730, 1100, 2500], len(times)) + random.integers(50, size=len(times))
        air_time = (distance / 8 + random.normal(20, 5, len(times))).round()
        parts.append(
            pd.DataFrame({"time": times, "origin": origin, "distance": distance, "air_time": air_time})
        )
    table = pd.concat(parts).sort_values("time", kind="stable")
    return table.set_index(((table.time - START) // pd.Timedelta("1h")).rename(None))


def load(seed, days, rows=800):
    """Indexed by the day, and stamped with the date alone."""
    random = np.random.default_rng(seed)
    weekly = np.where(np.arange(days) % 7 < 5, 1, 0.7)
    times = arrivals(random, rows * weekly * random.normal(1, 0.02, days), 86_400)
    size = len(times)
    columns = {
        "date": times.strftime("%Y-%m-%d"),
        "trip_id": np.arange(size) + 10_000,
        "source": random.choice(["app", "web", "phone"], size, p=[0.6, 0.3, 0.1]),
        "payment": random.choice(["card", "cash"], size, p=[0.7, 0.3]),
        "miles": random.lognormal(1, 0.6, size).round(2),
        "fare": random.lognormal(2.5, 0.4, size).round(2),
        "tip": np.where(random.random(size) < 0.02, np.nan, random.gamma(2, 1.5, size).round(2)),
    }
    return pd.DataFrame(columns, index=(times - START).days)


def save(table, name):
    if name.endswith(".jsonl"):
        table.to_json(name, orient="records", lines=True, date_format="iso")
    elif name.endswith(".log"):
        stamps = table.time.dt.strftime("%d/%b/%Y:%H:%M:%S +0000")
        rows = zip(stamps, table.route, table.status, table.bytes, table.request_time, strict=True)
        line = '10.0.0.1 - - [{}] "GET {} HTTP/1.1" {} {} "-" "curl/8.5.0" {}\n'
        with open(name, "w") as file:
            file.writelines(line.format(*row) for row in rows)
    else:
        table.to_csv(name, index=False)
    return name
