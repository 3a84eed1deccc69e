"""Write one seeded input of the speed benchmark: python benchmarks/inputs.py NAME

A name is KIND-ROWS-COLUMNS and an ending, such as plain-2000000-12.csv.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
import polars as pl

CHUNK_CELLS = 6_000_000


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
    if kind in ("hosts", "quoted"):
        pattern = "web-{}" if kind == "hosts" else 'rack {}, "east"'
        table = table.with_columns(host=pl.format(pattern, pl.Series(hosts)))
    return table.with_columns(label=pl.Series(odd.astype(int))) if kind == "labelled" else table


def write(path):
    kind, rows, width = path.name.partition(".")[0].split("-")
    rows, width, random = int(rows), int(width), np.random.default_rng(1)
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
