"""Write one seeded input of the speed benchmark: python benchmarks/inputs.py NAME

A name is KIND-ROWS-COLUMNS and an ending, such as plain-2000000-12.csv.
"""

import gzip
import json
import sys
from pathlib import Path

import numpy as np
import polars as pl

CHUNK_CELLS = 6_000_000
HOSTS = {"metric": 1, "fleet": 50, "appended": 50, "shuffled": 50, "swarm": 1000, "ragged": 1000}


def frame(kind, rows, width, random):
    """Correlated columns on different scales, of which 1% are anomalies; or plain Gaussian `noise`."""
    values = random.normal(size=(rows, width))
    odd = random.random(rows) < 0.01
    hosts = random.integers(0, 1000, rows)
    if kind != "noise":
        fixed = np.random.default_rng(0)
        values += random.normal(size=(rows, 3)) @ fixed.normal(size=(3, width))
        values += 4 * odd[:, None] * random.normal(size=(rows, width)) * (kind == "labelled")
        values += (hosts[:, None] % 7) * (kind == "hosts")
        values = 100 + values * fixed.uniform(1, 20, width)
    if kind == "gaps":
        values[random.random(values.shape) < 0.1] = np.nan
    table = pl.DataFrame(values.round(4), schema=[f"m{at}" for at in range(width)], nan_to_null=True)
    if kind == "units":
        table = table.select(pl.format("{} ms", name).alias(name) for name in table.columns)
    if kind in ("hosts", "quoted"):
        pattern = "web-{}" if kind == "hosts" else 'rack {}, "east"'
        table = table.with_columns(host=pl.format(pattern, pl.Series(hosts)))
    return table.with_columns(label=pl.Series(odd.astype(int))) if kind == "labelled" else table


def series(rows, width, hosts, random, first=0, staggered=False):
    """A row a minute from each host, with a daily pattern. It starts at row `first` of an endless log."""
    minute, host = np.divmod(np.arange(first, first + rows), hosts)
    sizes = np.random.default_rng(0).uniform(5, 30, (hosts, width))[host]
    values = 100 + sizes * np.sin(2 * np.pi * minute / 1440)[:, None] + random.normal(size=(rows, width))
    times = stamps(60 * minute + (60 * host // hosts if staggered else 0))
    table = pl.DataFrame({"timestamp": times, "host": pl.Series(host)}).with_columns(
        host=pl.format("web-{}", "host")
    )
    table = table.hstack(pl.DataFrame(values.round(2), schema=[f"m{at}" for at in range(width)]))
    return table if hosts > 1 else table.drop("host")


def stamps(seconds):
    return pl.Series(np.datetime64("2026-01-05", "ms") + seconds * 1000).dt.strftime("%Y-%m-%dT%H:%M:%S")


def shops(rows, count, random):
    """The daily sales of each shop, with a week, a year and growth."""
    count = max(count, rows // 1826)  # for five years at most
    day, shop = np.divmod(np.arange(rows), count)
    level = random.uniform(500, 5000, count)[shop] * (1 + day / 3650)
    seasons = np.where(day % 7 >= 5, 0.6, 1) * (1 + 0.2 * np.sin(2 * np.pi * day / 365.25))
    sales = (level * seasons * random.lognormal(0, 0.04, rows)).round()
    days = pl.Series(np.datetime64("2021-01-04") + day)
    return pl.DataFrame(
        {"date": days, "shop": pl.Series(shop).cast(str).str.pad_start(4, "s"), "sales": sales}
    )


def requests(rows, random):
    """Four weeks of a web server's log."""
    return pl.DataFrame(
        {
            "timestamp": stamps(np.sort(random.integers(0, 28 * 86_400, rows))),
            "status": random.choice([200, 304, 404, 500], rows, p=[0.9, 0.06, 0.03, 0.01]),
            "seconds": random.lognormal(-2, 0.7, rows).round(3),
            "bytes": random.lognormal(8, 1, rows).astype(int),
        }
    )


def troubled(rows, width, random):
    """30 hosts with heavy tails and missing rows. One hour in 200 of each has a fault."""
    table = series(rows, width, 30, random)
    minute, host = np.divmod(np.arange(rows), 30)
    faulty = (random.random((minute[-1] // 60 + 1, 30)) < 0.005)[minute // 60, host]
    errors = pl.Series((random.standard_t(3, rows) + 40 * faulty).round(2))
    return table.with_columns(m0=pl.col("m0") + errors).filter(random.random(rows) > 0.01)


def orders(rows, customers, random):
    """Two weeks of events that come at no steady step."""
    return pl.DataFrame(
        {
            "timestamp": stamps(np.sort(random.integers(0, 14 * 86_400, rows))),
            "customer": pl.Series(random.integers(0, customers, rows)).cast(str).str.pad_start(6, "c"),
            "amount": random.lognormal(3, 1, rows).round(2),
        }
    )


def categories(rows, width, random):
    """One series, and `width` columns of 100 levels each."""
    levels = pl.DataFrame(random.integers(0, 100, (rows, width)), schema=[f"c{at}" for at in range(width)])
    return series(rows, 3, 1, random).hstack(levels)


def write_access_log(path, rows, random):
    table = requests(rows, random).with_columns(
        pl.col("timestamp").str.to_datetime().dt.strftime("%d/%b/%Y:%H:%M:%S +0000"),
        page=pl.Series(random.zipf(1.5, rows) % 5000),
    )
    line = '192.0.2.7 - - [{}] "GET /items/{} HTTP/1.1" {} {} "-" "curl/8.5" {}'
    lines = table.select(pl.format(line, "timestamp", "page", "status", "bytes", "seconds"))
    lines.write_csv(path, include_header=False, quote_style="never")


def write_prometheus_reply(path, rows, width, random):
    table = troubled(rows // width, width, random)
    table = table.with_columns(pl.col("timestamp").str.to_datetime().dt.epoch("s"))
    result = [
        {
            "metric": {"__name__": name, "instance": host},
            "values": own.select("timestamp", pl.col(name).round(2).cast(str)).rows(),
        }
        for (host,), own in table.group_by("host", maintain_order=True)
        for name in table.columns[2:]
    ]
    path.write_text(json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}))


def write(path):
    kind, rows, width = path.name.partition(".")[0].split("-")
    rows, width, random = int(rows), int(width), np.random.default_rng(1)
    if kind == "minutes":
        path.mkdir()
        for number, table in enumerate(series(rows, width, 50, random).iter_slices(rows // 1000)):
            table.write_csv(path / f"{number:04}.csv")
        return
    if maker := {"shops": shops, "troubled": troubled, "orders": orders, "categories": categories}.get(kind):
        maker(rows, width, random).write_csv(path, float_precision=2)
        return
    if kind == "requests":
        requests(rows, random).write_csv(path)
        return
    if kind == "access":
        write_access_log(path, rows, random)
        return
    if kind == "prometheus":
        write_prometheus_reply(path, rows, width, random)
        return
    if kind == "partitions":
        troubled(rows, width, random).write_parquet(path, partition_by="host")
        return
    if kind == "dashes":
        lines = frame(kind, rows, width, random).write_ndjson().splitlines(keepends=True)
        lines[::100] = ['{"m0":"-",' + line.partition(",")[2] for line in lines[::100]]
        path.write_text("".join(lines))
        return
    if kind in HOSTS:  # the series
        first = 2_000_000 * (kind == "appended")
        for start in range(0, rows, CHUNK_CELLS // width):
            count = min(rows - start, CHUNK_CELLS // width)
            table = series(count, width, HOSTS[kind], random, first + start, staggered=kind == "ragged")
            table = table[random.permutation(len(table))] if kind == "shuffled" else table
            table = table.filter(random.random(len(table)) > 0.05) if kind == "ragged" else table
            with path.open("ab") as file:
                table.write_csv(file, include_header=not start)
        return
    if path.suffix in (".parquet", ".jsonl"):
        table = frame(kind, rows, width, random)
        (table.write_parquet if path.suffix == ".parquet" else table.write_ndjson)(path)
        return
    if kind == "folder":
        path.mkdir()
        for number in range(1000):
            frame(kind, rows // 1000, width, random).write_csv(path / f"{number:04}.csv")
        return
    dialect = {
        "semicolons": {"separator": ";", "decimal_comma": True},
        "aligned": {"separator": " "},
        "crlf": {"line_terminator": "\r\n"},
    }.get(kind, {})
    with gzip.open(path, "wb", 6) if path.suffix == ".gz" else path.open("wb") as file:
        for start in range(0, rows, CHUNK_CELLS // width):
            table = frame(kind, min(rows - start, CHUNK_CELLS // width), width, random)
            file.write(table.write_csv(include_header=not start, **dialect).encode())


if __name__ == "__main__":
    write(Path(sys.argv[1]))
