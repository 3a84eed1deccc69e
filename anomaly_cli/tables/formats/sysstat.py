"""What `sar`, `mpstat` and `pidstat` print: the date is in a title, and each line has only a time of day.

Each line is rewritten with its whole time, and the result is read as any table of aligned columns is.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.times import DAY, HOUR, MINUTE, iso
from anomaly_cli.tables.cells.times import read_times
from anomaly_cli.tables.formats.csv.dialect import quote_cell
from anomaly_cli.tables.formats.csv.records import ALIGNED, split_records
from anomaly_cli.tables.options import ReadOptions

TITLE = r"Linux \S+ \(\S*\)\s+(\d[\d/.-]+)\s"
START = re.compile(TITLE.encode() + rb".*\s*(?:\d\d:\d\d:\d\d|# +Time|\Z)")
CLOCK = r"(\d\d):(\d\d):(\d\d)(?: ([AP]M))?\s"
NO_ROW = r"\s*$|[^\W\d]+ ?:|.*LINUX RESTART"  # the second is the `Average:` at the end


def with_whole_times(name: str, chunks: Iterator[bytes], read_options: ReadOptions) -> Iterator[bytes]:
    """Line for line, so that messages name the right one."""
    report = _Report(name, read_options.time_format or "")
    for records, numbers in split_records(chunks, ALIGNED, name, 1, quotes=False):
        lines = map(report.rewritten, records.to_pylist(), numbers.tolist())
        yield "".join(f"{line}\n" for line in lines).encode()


class _Report:
    def __init__(self, name: str, time_format: str) -> None:
        self._name = name
        self._day_first = bool(re.search("%d.*%m", time_format))
        self._midnight = self._latest = 0.0
        self._names: list[str] = []  # of the columns after the time

    def rewritten(self, line: str, number: int) -> str:
        if title := re.match(TITLE, line):
            self._midnight = self._latest = self._date(title[1], number)
            return ""
        if re.match(NO_ROW, line):
            return ""
        first = re.match(rf"{CLOCK}|# +Time\s|\s*\d{{10}}\s", line)  # older versions count from 1970
        if not first:
            return line.rstrip()
        rest = line[first.end() :].strip()
        if not any(word[0].isdigit() for word in rest.split()):
            return self._header(rest.split(), "Time" if line.startswith("#") else "time", number)
        cells = rest.split(maxsplit=len(self._names) - 1)  # a command has arguments
        time = self._time(first) if first[1] else first[0].strip()
        return " ".join([time, *(quote_cell(cell, ALIGNED) for cell in cells)])

    def _date(self, text: str, number: int) -> float:
        """With the month first where both fit, as in the C locale and that of the US."""
        for day_first in (self._day_first, not self._day_first):
            (midnight,) = read_times(pa.array([text]), day_first=day_first).clock
            if not np.isnan(midnight):
                return float(midnight)
        raise UserError(f"{self._name}, line {number}: {text} is no date. Set S_TIME_FORMAT=ISO for sysstat.")

    def _header(self, names: list[str], time: str, number: int) -> str:
        if not names or names == self._names:
            return ""
        if self._names:
            raise UserError(f"{self._name}, line {number}: another table begins. Ask for one kind at a time.")
        self._names = names
        return " ".join([time, *names])

    def _time(self, clock: re.Match[str]) -> str:
        hour, minute, second = map(int, clock.groups()[:3])
        if clock[4]:
            hour = hour % 12 + (12 if clock[4] == "PM" else 0)
        since_midnight = hour * HOUR + minute * MINUTE + second
        if self._midnight + since_midnight < self._latest - 2 * HOUR:  # more than summer time sets it back
            self._midnight += DAY
        self._latest = self._midnight + since_midnight
        return iso(self._latest, 0, zoned=False)
