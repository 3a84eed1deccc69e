"""Which reader an input needs. Its first bytes tell, so a pipe may carry any format."""

import re
from collections.abc import Sequence
from itertools import chain

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.block import Table
from anomaly_cli.tables.compression import split_ending
from anomaly_cli.tables.formats.csv.table import CsvTable
from anomaly_cli.tables.formats.jsonl import JSONL_ENDINGS, JsonTable
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

_TOP = rb"(?:\xef\xbb\xbf)?\s*+"
REFUSED = {
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx, with no password",
    rb"\x1f\x8b|BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed, but has no such ending. Unpack it first",
    _TOP + rb'\[\s*+\{\s*+"': "one JSON array. Make it one object a line: jq -c '.[]'",
    _TOP + rb'\{[ \r]*+\n\s*+"': "JSON spread over lines. Make it one object a line: jq -c .",
}


def open_table(
    source: Source, read_options: ReadOptions, expected: Sequence[str] = (), *, keep: bool = False
) -> Table:
    """Read up to the header, which should hold the `expected` names. `keep` allows a second reading."""
    chunks = source.chunks(read_options.encoding, keep=keep)
    first = next(chunks, b"")
    chunks = chain([first], chunks)
    if first.startswith(b"PAR1\x15"):
        from anomaly_cli.tables.formats.parquet import ParquetTable

        return ParquetTable(source.name, source.as_file(chunks), read_options)
    if first.startswith(b"PK\x03\x04"):
        from anomaly_cli.tables.formats.excel import open_sheet

        return open_sheet(source.name, source.as_file(chunks), read_options, expected)
    for pattern, cause in REFUSED.items():
        if re.match(pattern, first):
            raise UserError(f"{source.name} is {cause}.")
    if re.match(_TOP + rb'\{\s*+["}]', first) or split_ending(source.name)[0].lower().endswith(JSONL_ENDINGS):
        return JsonTable(source, chunks, read_options, expected)
    return CsvTable(source.name, chunks, read_options, expected)
