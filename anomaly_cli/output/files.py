"""The kind of file that scored rows go into, by its ending."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, datetime
from typing import Any, BinaryIO

import pyarrow as pa

from anomaly_cli.core import progress
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import printable
from anomaly_cli.output import messages
from anomaly_cli.output.rows import Writer
from anomaly_cli.tables.cells.distinct import joined
from anomaly_cli.tables.compression import WRITERS, split_ending
from anomaly_cli.tables.formats.excel import MAX_COLUMNS, MAX_ROWS, require_openpyxl

FORMS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
NOT_WRITTEN = re.compile(
    r"\.(xls[mb]?|ods|json|pq|feather|arrow|orc|avro|h5|hdf5|db|sqlite3?|np[yz]|pkl|xml|ya?ml|html?|pdf|png|svg"
    r"|zip|7z|tar|tgz|lz4|lzma|br|zstd|gzip)"
)
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
DATE_WIDTH = 25  # a date that does not fit its column is shown as ###
MAX_CELL_LETTERS = 32_767  # Excel's own
ROW_GROUP_BYTES = 16 << 20
Put = Callable[[pa.Array | None], None]


def form_for(path: str, asked: str | None) -> str | None:
    """The format that `path` promises, or else the one `asked` for. None leaves it to the input."""
    stem, compression = split_ending(path)
    ending = os.path.splitext(stem)[1].lower()
    form = FORMS.get(ending)
    if (NOT_WRITTEN.fullmatch(ending) and (ending, asked) != (".json", "jsonl")) or (
        compression and form in ("parquet", "xlsx")
    ):
        raise UserError(
            f"cannot write {path}: its ending would belie it. Use .parquet or .xlsx; "
            f"or .csv, .tsv or .jsonl, to which you may add {', '.join(WRITERS)}."
        )
    if form == "xlsx":
        require_openpyxl()
    if form in ("csv", "tsv") and asked in ("csv", "scores"):
        return form if asked == "csv" else asked
    if form and asked and form != asked:
        raise UserError(f"cannot write {path}: its ending says {form}, and --format says {asked}.")
    return form or asked


def result_path(path: str, asked: str | None) -> str:
    """An input's path, with the ending of the text that its rows come back as."""
    stem, ending = os.path.splitext(path)
    own = "jsonl" if ending.lower() == ".json" else FORMS.get(ending.lower(), "csv").replace("tsv", "csv")
    form = asked or ("csv" if own in ("parquet", "xlsx") else own)
    return path if form == own and asked != "jsonl" else f"{stem}.{form}"


@contextmanager
def sink(stream: BinaryIO, path: str, writer: Writer) -> Iterator[Put]:
    """A function that writes what `writer.lines` gave, after the header. None writes only the header."""
    if writer.form in ("parquet", "xlsx"):
        yield from (_parquet if writer.form == "parquet" else _workbook)(stream, writer.schema)
        return
    header, terminal = writer.header(), stream.isatty()
    with ExitStack() as stack:
        packed = None
        if compress := WRITERS.get(split_ending(path)[1]):  # it may close its file, so it gets its own
            packed = stack.enter_context(compress(stack.enter_context(open(os.dup(stream.fileno()), "wb"))))

        def put(lines: pa.Array | None) -> None:
            nonlocal header
            messages.make_way(stream)
            for part in (header, b"" if lines is None else joined(lines)):
                (packed or stream).write(
                    printable(bytes(part).decode(), lines=True).encode() if terminal else part
                )
            stream.flush()
            header = b""

        yield put


def _parquet(stream: BinaryIO, schema: pa.Schema) -> Iterator[Put]:
    import pyarrow.parquet as pq

    waiting: list[pa.RecordBatch] = []

    def put(rows: pa.Array | None) -> None:
        waiting.extend([] if rows is None else [pa.RecordBatch.from_struct_array(rows)])
        if sum(batch.nbytes for batch in waiting) > ROW_GROUP_BYTES:
            file.write_table(pa.Table.from_batches(waiting))
            waiting.clear()

    # Only text gains from a dictionary, and trying one on measurements doubles the time.
    with pq.ParquetWriter(
        stream, schema, use_dictionary=[f.name for f in schema if f.type == pa.string()]
    ) as file:
        yield put
        file.write_table(pa.Table.from_batches(waiting, schema))


def _workbook(stream: BinaryIO, schema: pa.Schema) -> Iterator[Put]:
    """It is written at the end, so that too many rows are refused quickly."""
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    parts: list[pa.Array] = []

    def put(rows: pa.Array | None) -> None:
        parts.extend([] if rows is None else [rows])
        if sum(map(len, parts)) >= MAX_ROWS or len(schema) > MAX_COLUMNS:
            raise UserError(
                f"a workbook holds {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns at most. "
                "Use --only-anomalies, or write .csv or .parquet."
            )

    yield put
    book = Workbook(write_only=True)
    sheet = book.create_sheet("scores")
    for at, cells in enumerate(parts[0].flatten() if parts else [], 1):
        if len(cells) and _moment(str(cells[0].as_py())):
            sheet.column_dimensions[get_column_letter(at)].width = DATE_WIDTH
    progress.current.begin("Writing the workbook")
    sys.setswitchinterval(5e-4)  # a thread that writes this often would keep the spinner and Ctrl-C waiting
    try:
        sheet.append([_cell(sheet, name, numbers=False) for name in schema.names])
        for part in parts:
            for row in zip(*(column.to_pylist() for column in part.flatten()), strict=True):
                sheet.append([_cell(sheet, value) for value in row])
                progress.current.rows += 1
    finally:
        book.save(stream)  # which also removes its temporary file


def _cell(sheet: Any, value: Any, *, numbers: bool = True) -> Any:
    """Text stays text, even `=1+1` or `007`, unless it is a date, or a number that is shown the same way."""
    from openpyxl.cell import WriteOnlyCell

    if value is None or value == "" or value != value:
        return None
    if isinstance(value, int | float) and abs(value) < (1e15 if isinstance(value, int) else float("inf")):
        return value
    if hasattr(value, "isoformat") and not getattr(value, "tzinfo", None):
        return value
    if numbers and (moment := _moment(str(value))):
        return _date_cell(sheet, moment)
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(str(value).replace("\r\n", "\n"), lines=True))
    if numbers and len(text) <= 15 and re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?", text):
        return float(text)
    if len(text) > MAX_CELL_LETTERS:
        raise UserError(
            f"a workbook's cell holds {MAX_CELL_LETTERS:,} characters at most. Write .csv or .parquet."
        )
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell


def _moment(text: str) -> date | None:
    """Of a date in ISO 8601 that a workbook can hold, with or without its time."""
    if not ISO_DATE.fullmatch(text) or text < "1900-03":
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(text) if ":" in text else date.fromisoformat(text)
    return None


def _date_cell(sheet: Any, moment: date) -> Any:
    """A workbook has no time zones, so the cell holds the time on the clock and only shows its offset."""
    from openpyxl.cell import WriteOnlyCell

    if not (isinstance(moment, datetime) and moment.tzinfo):
        return moment
    cell = WriteOnlyCell(sheet, moment.replace(tzinfo=None))
    cell.number_format = f'yyyy-mm-dd hh:mm:ss "{moment:%z}"'
    return cell
