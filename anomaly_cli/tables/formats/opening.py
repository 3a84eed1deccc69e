"""Which reader an input needs. Its first bytes tell, so a pipe may carry any format."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.block import Table
from anomaly_cli.tables.compression import split_ending
from anomaly_cli.tables.formats import access_log, prometheus, sysstat
from anomaly_cli.tables.formats.csv.records import ALIGNED
from anomaly_cli.tables.formats.csv.table import CsvTable
from anomaly_cli.tables.formats.jsonl import JSONL_ENDINGS, JsonTable
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import PARQUET, Source

ZIP = b"PK\x03\x04"
TOP_BYTES = 4096  # tell the format
REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx, with no password",
    rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, but has no such ending. Unpack it first",
    rb'\[\s*+\{\s*+"': "one JSON array. Make it one object a line: jq -c '.[]'",
    rb'\{[ \r]*+\n\s*+"': "JSON spread over lines. Make it one object a line: jq -c .",
}


def open_table(
    source: Source,
    read_options: ReadOptions,
    expected: Sequence[str] = (),
    *,
    groups: Sequence[str] = (),
    keep: bool = False,
) -> Table:
    """Read up to the header, which should hold the `expected` names. `keep` allows a second reading."""
    if table := source.table(read_options):
        return table
    chunks = source.chunks(read_options.encoding, keep=keep)
    first = next(chunks, b"")
    chunks, top = chain([first], chunks), _top(first)
    if first.startswith(PARQUET):
        from anomaly_cli.tables.formats.parquet import ParquetTable

        return ParquetTable(source, source.as_file(chunks), read_options)
    if first.startswith(ZIP):
        from anomaly_cli.tables.formats.excel import open_sheet

        return open_sheet(source.name, source.as_file(chunks), read_options, expected)
    if prometheus.REPLY.match(top):
        return prometheus.PrometheusTable(source.name, chunks, read_options, groups)
    for pattern, cause in REFUSED.items():
        if re.match(pattern, top):
            raise UserError(f"{source.name} is {cause}.")
    if re.match(rb'\{\s*+["}]', top) or split_ending(source.name)[0].lower().endswith(JSONL_ENDINGS):
        return JsonTable(source, chunks, read_options, expected)
    if _is_access_log(top) and not read_options.delimiter:
        return access_log.AccessLog(source, chunks, read_options)
    if sysstat.START.match(top) and not read_options.skip_lines and read_options.header is not False:
        chunks = sysstat.with_whole_times(source.name, chunks, read_options)
        read_options = replace(read_options, delimiter=ALIGNED)
    return CsvTable(source.name, chunks, read_options, expected, source.skipped_lines)


def has_lines(first: bytes) -> bool:
    """Whether an input that starts so can be read on from any line, as a log is when it has grown."""
    top = _top(first)
    return not (first.startswith((PARQUET, ZIP)) or prometheus.REPLY.match(top) or sysstat.START.match(top))


def _top(first: bytes) -> bytes:
    return first[:TOP_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip()


def _is_access_log(top: bytes) -> bool:
    """Its first line may be the end of one that was cut, as by `tail -c`."""
    return any(re.match(access_log.LINE_START, line) for line in top.splitlines()[:2])
