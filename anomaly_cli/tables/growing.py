"""A log that is still being written: whole lines only, from where an earlier run stopped."""

import codecs
import os
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

from anomaly_cli.tables.source import CHUNK_BYTES, Source

CHECKED_BYTES = 4096  # at each end of what has been read, to tell that it is still the same file
WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
BINARY_MARKS = (b"PAR1", b"PK\x03\x04")  # Parquet and workbooks have no lines


class Bookmark(NamedTuple):
    top: int = 0  # the bytes above the first row
    offset: int = 0
    lines: int = 0  # between those two
    checksum: int = 0


class Log(Source):
    """Gives the lines above the first row, then those past the bookmark; or nothing, if there are none."""

    def __init__(self, source: Source, bookmark: Bookmark) -> None:
        super().__init__(source.name if source.path else "-")
        self._start, self._end, self._head = bookmark, bookmark, b""

    def chunks(self, encoding: str | None, *, keep: bool = False) -> Iterator[bytes]:
        if self._decompress:  # it was written whole
            return super().chunks(encoding, keep=keep)
        if encoding or self.is_stream or not os.path.isfile(self.name):
            return _whole_lines(super().chunks(encoding, keep=keep))
        return self._resumed()

    def bookmark(self, first_line: int | None) -> Bookmark:
        """Once all has been read. `first_line` is that of the first row, if there was one."""
        if self._start.offset or not self._end.offset:
            return self._end
        above = self._head.splitlines(keepends=True)
        if first_line is None or first_line > len(above):
            return Bookmark()
        return self._end._replace(
            top=sum(map(len, above[: first_line - 1])), lines=self._end.lines - first_line + 1
        )

    def _resumed(self) -> Iterator[bytes]:
        with open(self.name, "rb") as file:
            if file.read(4).startswith((*WIDE_MARKS, *BINARY_MARKS)):
                yield from _whole_lines(super().chunks(None))
                return
            if _checksum(file, self._start.offset) != self._start.checksum:  # rotated, or written anew
                self._start = self._end = Bookmark()
            _, offset, lines, _ = self._start
            self.skipped_lines, top = lines, os.pread(file.fileno(), self._start.top, 0)
            file.seek(offset)
            for chunk in _whole_lines(iter(lambda: file.read(CHUNK_BYTES), b"")):
                self._head = self._head if offset else chunk[: 1 << 18]
                yield top + chunk
                top, offset, lines = b"", offset + len(chunk), lines + chunk.count(b"\n")
            self._end = Bookmark(self._start.top, offset, lines, _checksum(file, offset))


def _checksum(file: BinaryIO, offset: int) -> int:
    size = min(CHECKED_BYTES, offset)
    return zlib.crc32(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size))


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """A line that never ends is passed on once it is a chunk long, for the reader to refuse in time."""
    first, rest = next(chunks, b""), b""
    chunks = chain([first], chunks)
    if first.startswith(BINARY_MARKS):
        yield from chunks
    for chunk in chunks:
        data = rest + chunk
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 or len(data) * (len(data) > CHUNK_BYTES)
        rest = data[end:]
        if end:
            yield data[:end]
