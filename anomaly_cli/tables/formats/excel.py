"""A sheet of an .xlsx workbook. It is read as the CSV that it would be saved as, titles and totals too."""

import csv
import datetime
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from typing import IO, Any

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import listed, quoted
from anomaly_cli.tables.cells.missing import UNSAVED
from anomaly_cli.tables.cells.numbers import parse
from anomaly_cli.tables.formats.csv.sniffing import SAMPLE_ROWS
from anomaly_cli.tables.formats.csv.table import CsvTable
from anomaly_cli.tables.options import ReadOptions

MAX_UNPACKED_BYTES = 500 << 20
MAX_ROWS, MAX_COLUMNS = 1 << 20, 1 << 14  # Excel's own
CHUNK_ROWS = 2000
# In a sheet's XML: what openpyxl does not tell when it reads one row at a time.
MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
UNSAVED_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"(?![^<>]*t="str")[^<>]*+><f[^<>]*+>(?:[^<>]*+</f>)?(?:<v ?/>|<v></v>)?</c>'
)
LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # in a number format: shown, or left as a gap


def require_openpyxl() -> None:
    if not find_spec("openpyxl"):
        raise UserError("workbooks need openpyxl. Install this package with its extra: anomaly-cli[excel].")


def open_sheet(name: str, file: IO[bytes], read_options: ReadOptions, expected: Sequence[str]) -> CsvTable:
    with _reading(name):
        parts = zipfile.ZipFile(file).infolist()
        if not any(part.filename.startswith("xl/") for part in parts):
            raise UserError(f"{name} is a zip archive but no .xlsx workbook. Unpack it, or save it as .xlsx.")
        if sum(part.file_size for part in parts) > MAX_UNPACKED_BYTES:
            raise UserError(f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB.")
        require_openpyxl()
        import pandas as pd

        sheets = pd.ExcelFile(file, engine="openpyxl").book.worksheets
        if not sheets:
            raise UserError(
                f"{name} has no sheet that can be read. If it is Strict Open XML, save it as an ordinary "
                "Excel workbook (.xlsx)."
            )
        sheet = _chosen(sheets, read_options.sheet, name)
    name = f"{name}, sheet {quoted(sheet.title)}"
    chunks = _chunks(name, sheet, read_options.decimal or ".")
    return CsvTable(name, chunks, replace(read_options, delimiter=","), expected)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise UserError(f"cannot read {name} as a workbook: {str(error).rstrip('.')}.") from error


def _chosen(sheets: list[Any], wanted: str | None, name: str) -> Any:
    """By name or by number, or else the first visible one with a table in it."""
    for sheet in sheets:
        sheet.reset_dimensions()  # some writers state them wrongly
    if wanted is None:
        visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
        return next(filter(_has_numbers, visible), visible[0])
    known = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    known |= {sheet.title.casefold(): sheet for sheet in sheets}
    if wanted.casefold() not in known:
        raise UserError(f"{name} has no sheet {quoted(wanted)}. It has {listed(s.title for s in sheets)}.")
    return known[wanted.casefold()]


def _has_numbers(sheet: Any) -> bool:
    """In more than one row, unlike a cover or a page of notes."""
    rows = islice(sheet.iter_rows(values_only=True), SAMPLE_ROWS)
    return sum(any(parse(str(cell)) for cell in row) for row in rows) > 1


def _chunks(name: str, sheet: Any, decimal: str) -> Iterator[bytes]:
    with _reading(name):
        rows, width = islice(_rows(sheet, decimal), MAX_ROWS + 1), 0
        for number in range(0, MAX_ROWS + 1, CHUNK_ROWS):
            chunk = list(islice(rows, CHUNK_ROWS))
            if not chunk:
                return
            if number + len(chunk) > MAX_ROWS:
                raise UserError(f"{name} has more rows than the limit of {MAX_ROWS:,}.")
            width = width or max(map(len, chunk))
            text = io.StringIO()
            csv.writer(text).writerows(row + [""] * (width - len(row)) if row else () for row in chunk)
            yield text.getvalue().encode()


def _rows(sheet: Any, decimal: str) -> Iterator[list[str]]:
    """A merged cell's value holds for all of its rows. It keeps to one column, as a title must."""
    merged, unsaved = _merged_and_unsaved(sheet)
    carried: dict[int, tuple[str, int]] = {}  # by column: a text, and the last row that has it
    for number, row in enumerate(sheet.iter_rows(), 1):
        texts = {at: _text(cell, decimal) for at, cell in enumerate(row) if cell.value is not None}
        texts |= dict.fromkeys(unsaved.get(number, ()), UNSAVED)
        carried = {at: (text, last) for at, (text, last) in carried.items() if number <= last and text}
        texts |= {at: text for at, (text, _) in carried.items() if texts}
        carried |= {at: (texts.get(at, ""), last) for at, last in merged.get(number, ())}
        # Up to the last filled cell: a format alone can make a row thousands of cells long.
        yield [texts.get(at, "") for at in range(max(texts, default=-1) + 1)]


def _merged_and_unsaved(sheet: Any) -> tuple[dict[int, list[tuple[int, int]]], dict[int, list[int]]]:
    """By row: the columns in which a merged cell starts, with its last row; those with an unsaved formula."""
    from openpyxl.utils import column_index_from_string

    merged, unsaved, rest = defaultdict(list), defaultdict(list), b""
    with sheet.parent._archive.open(sheet._worksheet_path) as xml:
        while piece := xml.read(1 << 22):
            text, rest = rest + piece, piece[-(1 << 14) :]  # longer than any formula
            for column, first, last in MERGED.findall(text):
                merged[int(first)].append((column_index_from_string(column.decode()) - 1, int(last)))
            for column, row in UNSAVED_FORMULA.findall(text) if b"<f" in text else ():
                unsaved[int(row)].append(column_index_from_string(column.decode()) - 1)
    return merged, unsaved


def _text(cell: Any, decimal: str) -> str:
    """In full precision. A percentage keeps its sign, as it has in an export, and a duration is seconds."""
    value = cell.value
    if isinstance(value, datetime.time) and "h" not in _format_codes(cell):  # such as mm:ss
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds():.15g}".replace(".", decimal)
    if type(value) not in (int, float):
        return str(value)
    return (f"{100 * value:.15g}%" if "%" in _format_codes(cell) else str(value)).replace(".", decimal)


def _format_codes(cell: Any) -> str:
    return LITERAL.sub("", cell.number_format).lower()
