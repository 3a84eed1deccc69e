"""Write the synthetic server metrics in this folder: `python sample_data/generate.py`."""

import csv
import sys
from datetime import datetime, timedelta
from pathlib import Path

import holidays
import numpy as np
import pandas as pd

# Requests a second at the daily peak, CPU % for each of them, base latency in ms, memory in GB.
HOSTS = {"web-1": (420, 0.13, 38, 5.2), "web-2": (400, 0.14, 41, 5.0), "db-1": (160, 0.30, 9, 24.0)}
HEADER = ["timestamp", "host", "rps", "cpu_pct", "memory_gb", "latency_ms", "errors"]
# What each kind of incident multiplies rps, cpu_pct, memory_gb and latency_ms by, and the errors it adds.
INCIDENTS = {
    "slow_backend": ((1, 1, 1, 5), 2),
    "outage": ((0.03, 0.3, 1, 8), 25),
    "memory_leak": ((1, 1, 1.3, 1), 0),
    "runaway_process": ((1, 1.7, 1, 1), 0),
}
STEPS_A_DAY = 144


def readings(random, start, days):
    """One row for each host, every ten minutes."""
    for step in range(days * STEPS_A_DAY):
        time = start + timedelta(minutes=10 * step)
        swing = 0.45 if time.weekday() >= 5 else 0.76
        load = 0.24 + swing * (1 - np.cos(2 * np.pi * (step - 6) / STEPS_A_DAY)) / 2
        for host, (peak, cost, latency, memory) in HOSTS.items():
            rps = peak * load * random.lognormal(0, 0.07)
            cpu = 5 + cost * rps + random.normal(0, 1.5)
            used = memory * (1 + 0.08 * load + random.normal(0, 0.015))
            delay = latency * (1 + cpu / 150) * random.lognormal(0, 0.16)
            cpu += 30 * (host == "db-1" and time.hour == 2)  # the nightly backup
            yield [time.isoformat(), host, rps, cpu, used, delay, random.poisson(rps / 400), 0, ""]


def add_incidents(random, rows):
    """Each kind twice, on one host for 30 to 60 minutes."""
    kinds = random.permutation([*INCIDENTS, *INCIDENTS])
    stretch = len(rows) // len(kinds)
    for number, kind in enumerate(kinds):
        first = number * stretch + random.integers(stretch // 8, stretch * 7 // 8)
        factors, errors = INCIDENTS[kind]
        for row in rows[first :: len(HOSTS)][: random.integers(3, 7)]:
            row[2:6] = np.array(row[2:6]) * np.array(factors) ** random.uniform(0.6, 1.1)
            row[6:] = [row[6] + random.poisson(errors), 1, kind]


def write(path, rows, labelled):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(HEADER + ["label", "incident"] * labelled)
        for time, host, rps, cpu, memory, latency, errors, *label in rows:
            cells = [
                time,
                host,
                f"{rps:.0f}",
                f"{min(cpu, 100):.1f}",
                f"{memory:.2f}",
                f"{latency:.1f}",
                errors,
            ]
            writer.writerow(cells + label * labelled)


def write_sales(folder, random):
    """A shop that is quiet at weekends and on holidays, and has two bad days in its last year."""
    days = pd.date_range("2022-01-01", "2025-12-31", name="date")
    closed = pd.DatetimeIndex(list(holidays.country_holidays("US", years=range(2022, 2026))))
    week = np.where((days.day_of_week >= 5) | days.isin(closed), 0.5, 1)
    year = 1 + 0.2 * np.sin(2 * np.pi * (days.day_of_year - 100) / 365)
    growth = np.exp(np.arange(len(days)) / 4000)
    sales = pd.Series(8000 * week * year * growth * random.lognormal(0, 0.03, len(days)), days, name="sales")
    sales[["2025-06-17", "2025-11-27"]] *= [0.6, 0.1]
    sales = sales.round().astype(int)
    sales[:"2024"].to_csv(folder / "sales-history.csv")
    sales["2025":].to_csv(folder / "sales-this-year.csv")


def write_requests(folder, random):
    """Three requests a minute. For half an hour of the last day, many fail."""
    seconds = np.sort(random.integers(0, 3 * 86_400, 3 * 3 * 1440))
    times = pd.Timestamp("2026-03-02") + pd.to_timedelta(seconds, "s")
    failing = (times >= "2026-03-04 14:00") & (times < "2026-03-04 14:30")
    status = np.where(random.random(len(times)) < np.where(failing, 0.4, 0.01), 500, 200)
    durations = random.lognormal(4, 0.5, len(times)).astype(int)
    requests = pd.DataFrame({"status": status, "ms": durations}, times.rename("time"))
    requests[:"2026-03-03"].to_csv(folder / "requests-history.csv")
    requests["2026-03-04":].to_csv(folder / "requests-today.csv")


def main(folder):
    random, start = np.random.default_rng(2027), datetime(2026, 3, 2)
    for name, days in (("train", 14), ("validation", 7), ("test", 7)):
        rows = list(readings(random, start, days))
        if name != "train":
            add_incidents(random, rows)
        write(folder / f"{name}.csv", rows, labelled=name != "train")
        start += timedelta(days=days)
    write_sales(folder, random)
    write_requests(folder, random)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
