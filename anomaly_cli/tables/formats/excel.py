"""A sheet of an .xlsx workbook. It is read as the CSV that it would be saved as, titles and totals too."""

import csv
import io
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from typing import IO, Any

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import listed, quoted
from anomaly_cli.tables.cells.numbers import parse
from anomaly_cli.tables.formats.csv.sniffing import SAMPLE_ROWS
from anomaly_cli.tables.formats.csv.table import CsvTable
from anomaly_cli.tables.options import ReadOptions

MAX_UNPACKED_BYTES = 500 << 20
MAX_ROWS, MAX_COLUMNS = 1 << 20, 1 << 14  # Excel's own
CHUNK_ROWS = 2000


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

        sheet = _chosen(pd.ExcelFile(file, engine="openpyxl").book.worksheets, read_options.sheet, name)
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
        rows, width = islice(sheet.iter_rows(), MAX_ROWS + 1), 0
        for number in range(0, MAX_ROWS + 1, CHUNK_ROWS):
            chunk = [_texts(row, decimal) for row in islice(rows, CHUNK_ROWS)]
            if not chunk:
                return
            if number + len(chunk) > MAX_ROWS:
                raise UserError(f"{name} has more rows than the limit of {MAX_ROWS:,}.")
            width = width or max(map(len, chunk))
            text = io.StringIO()
            csv.writer(text).writerows(row + [""] * (width - len(row)) if row else () for row in chunk)
            yield text.getvalue().encode()


def _texts(row: Sequence[Any], decimal: str) -> list[str]:
    """Up to the last filled cell: a format alone can make a row thousands of cells long."""
    end = next((end for end in range(len(row), 0, -1) if row[end - 1].value is not None), 0)
    return [_text(cell, decimal) for cell in row[:end]]


def _text(cell: Any, decimal: str) -> str:
    """In full precision. A percentage keeps its sign, as it has in an export."""
    if type(cell.value) not in (int, float):
        return "" if cell.value is None else str(cell.value)
    percentage = "%" in cell.number_format and not any(f"{mark}%" in cell.number_format for mark in '"\\')
    return (f"{100 * cell.value:.15g}%" if percentage else str(cell.value)).replace(".", decimal)
