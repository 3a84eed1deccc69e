"""Which reader an input needs."""

from collections.abc import Sequence

from anomaly_cli.tables.block import Table
from anomaly_cli.tables.csv.table import CsvTable
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source


def open_table(
    source: Source, read_options: ReadOptions, expected: Sequence[str] = (), *, keep: bool = False
) -> Table:
    """Read up to the header, which should hold the `expected` names. `keep` allows a second reading."""
    return CsvTable(source.name, source.chunks(read_options.encoding, keep=keep), read_options, expected)
