"""What --holidays names: a country, a file of dates, or none."""

import re
from datetime import date
from pathlib import Path

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.series.expectation.dates.countries import NONE, checked_country
from anomaly_cli.core.words import quoted

MAX_BYTES = 1_000_000
_DATE = re.compile(r"(?<!\d)(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)")


def read_holidays(given: str) -> tuple[str, list[str]]:
    """`Columns.holidays` and `Columns.holiday_dates`."""
    if given.lower() == NONE:
        return NONE, []
    path = Path(given)
    if not path.exists() or path.is_dir():
        return checked_country(given), []
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{given} is larger than the limit of {MAX_BYTES:,} bytes for a file of holidays.")
    encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return given, _dates(content.decode(encoding, "replace").splitlines(), given)


def _dates(lines: list[str], name: str) -> list[str]:
    """One on each line, beside anything else. Blank lines, comments and a header are passed over."""
    dates = set()
    filled = [(number, line) for number, line in enumerate(lines, 1) if re.match(r"[\s,;]*[^\s,;#]", line)]
    for number, line in filled:
        if day := _date_in(line):
            dates.add(day.isoformat())
        elif number != filled[0][0] or re.search(r"\d[-/.]\d", line):
            raise UserError(f"{name}, line {number}: {quoted(line)} has no date. Write dates as 2026-12-25.")
    if not dates:
        raise UserError(f"{name} has no dates. Write one on each line, as 2026-12-25.")
    return sorted(dates)


def _date_in(line: str) -> date | None:
    found = _DATE.search(line)
    try:
        return date(*map(int, found.groups())) if found else None
    except ValueError:
        return None
