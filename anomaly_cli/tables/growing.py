"""A log that is still being written: whole lines only, from where an earlier run stopped."""

import codecs
import os
import re
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO

from anomaly_cli.tables.formats.opening import TOP_BYTES, has_lines
from anomaly_cli.tables.source import CHUNK_BYTES, FIRST_CHUNK_BYTES, Source

CHECKED_BYTES = 4096  # at each end of what has been read, to tell that it is still the same file
BUFFER_BYTES = 4096  # a writer that buffers stops at a multiple of this, anywhere in a line
WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
DELIMITERS = rb"[,;\t|]"

HeaderSearch = Callable[[bytes], Iterator[tuple[int, bytes]]]  # gives each header line, and where it starts


@dataclass(frozen=True)
class Bookmark:
    top: int = 0  # the bytes up to the first row
    offset: int = 0  # and those that have been read
    lines: int = 0  # among those, which the next run leaves out
    checksum: int = 0
    header: int = 0  # where the top begins, if the columns have changed on the way
    tail: int = 0  # the length of a last line that had all its cells, but no line end


class Log(Source):
    """Gives the lines above the first row, then those past the bookmark; or nothing, if there are none.

    It stops at a header that differs from its own, and `rest` goes on from there. With no bookmark,
    nobody will come back for more, so a last line with no line end is read too.
    """

    def __init__(self, source: Source, bookmark: Bookmark | None, headers: HeaderSearch) -> None:
        super().__init__(source.name if source.path else "-")
        self._is_final, self._headers = bookmark is None, headers
        self._start = self._end = bookmark or Bookmark()
        self._head = b""  # of a file, or a part of one, that is read from its top
        self._next: Bookmark | None = None

    @property
    def starts_at_the_top(self) -> bool:
        return not self._start.header

    def rest(self) -> "Log | None":
        """Once all has been read."""
        if self._next is None:
            return None
        rest = Log(self, self._next, self._headers)
        rest._is_final = self._is_final
        return rest

    def bookmark(self, first_line: int | None) -> Bookmark:
        """Once all has been read. `first_line` is that of the first row, if there was one."""
        if not self._head:
            return self._end
        above = self._head.splitlines(keepends=True)
        count = len(above) + 1 if first_line is None else first_line - 1 - self._start.lines
        if count >= len(above):  # the top may not be over yet
            return replace(self._start, tail=self._end.tail)
        top = self._start.header + sum(map(len, above[:count]))
        return replace(self._end, top=top, lines=self._end.lines - count)

    def chunks(self, encoding: str | None, *, keep: bool = False) -> Iterator[bytes]:
        if self.is_stream or not os.path.isfile(self.name):
            yield from self._from_the_top(super().chunks(encoding, keep=keep))
            return
        with open(self.name, "rb") as file:
            if _checksum(file, self._start.offset) != self._start.checksum:  # rotated, or written anew
                self._start = self._end = Bookmark(tail=self._start.tail)
            top = os.pread(file.fileno(), TOP_BYTES, 0)
            if not (self._decompress or encoding or top.startswith(WIDE_MARKS)) and has_lines(top):
                yield from self._resumed(file)
            elif (size := os.fstat(file.fileno()).st_size) > self._start.offset:
                checksum, chunks = _checksum(file, size), super().chunks(encoding)
                yield from chunks if self._decompress else self._from_the_top(chunks)
                if not self._end.tail:  # it need not be read again until it changes
                    self._end = Bookmark(offset=size, checksum=checksum)

    def _from_the_top(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        first = next(chunks, b"")
        if self._is_final or not has_lines(first):
            yield from chain([first], chunks)
            return
        lines = _WholeLines(chain([first], chunks))
        yield from lines
        self._end = Bookmark(tail=len(lines.rest) if lines.rest_has_all_cells else 0)
        if self._end.tail and (self._start.tail or lines.rest_looks_whole):
            yield lines.rest

    def _resumed(self, file: BinaryIO) -> Iterator[bytes]:
        start = self._start
        offset, count, self.skipped_lines = start.offset, start.lines, start.lines
        top = os.pread(file.fileno(), start.top - start.header, start.header)
        own_header = next(self._headers(top), (0, b""))[1]
        lines = _WholeLines(
            _read(file, offset), above=os.pread(file.fileno(), 4096, max(offset - 4096, 0))[:offset]
        )
        for chunk in lines:
            if offset == start.header:
                self._head = chunk
                own_header = next(self._headers(chunk), (0, b""))[1]
            end = next((at for at, header in self._headers(chunk) if header != own_header), len(chunk))
            if end:
                yield top + chunk[:end]
            top, offset, count = b"" if end else top, offset + end, count + chunk.count(b"\n", 0, end)
            if end < len(chunk):
                count += os.pread(file.fileno(), start.top - start.header, start.header).count(b"\n")
                self._next = Bookmark(offset, offset, count, _checksum(file, offset), header=offset)
                return
        tail = len(lines.rest) if lines.rest_has_all_cells else 0
        self._end = Bookmark(start.top, offset, count, _checksum(file, offset), start.header, tail)
        if lines.rest and (self._is_final or (tail and self._is_finished(file, lines))):
            yield top + lines.rest

    def _is_finished(self, file: BinaryIO, lines: "_WholeLines") -> bool:
        """Whether a last line that has all its cells is done, or may be cut in the last of them."""
        start = self._start
        if (self._end.offset + self._end.tail) % BUFFER_BYTES == 0:
            return False
        if not start.offset:  # an export, perhaps
            return bool(start.tail) or lines.rest_looks_whole
        # The last run's such line has stayed as it was, so this writer leaves the line end out.
        earlier = os.pread(file.fileno(), start.tail + 1, start.offset)
        return bool(start.tail) and earlier[start.tail :] in (b"", b"\r", b"\n")


class _WholeLines:
    """Chunks that end with a line, and the `rest` after the last of them."""

    def __init__(self, chunks: Iterator[bytes], above: bytes = b"") -> None:
        self._chunks, self._above, self.rest = chunks, above, b""

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            data = self.rest + chunk
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if not end and len(data) > CHUNK_BYTES:  # for the reader to refuse in time
                end = len(data)
            self.rest = data[end:]
            if end:
                self._above = data[max(end - CHECKED_BYTES, 0) : end]
                yield data[:end]

    @property
    def rest_has_all_cells(self) -> bool:
        if self.rest.lstrip().startswith(b"{"):
            return self.rest.count(b"{") == self.rest.count(b"}")
        cells = [len(_cells(line)) for line in self._above.splitlines()[-3:]]
        return bool(self.rest) and self.rest.count(b'"') % 2 == 0 and len(_cells(self.rest)) in cells

    @property
    def rest_looks_whole(self) -> bool:
        """Whether its last cell is as long as some above it."""
        lengths = [len(_cells(line)[-1]) for line in self._above.splitlines()[1:]]
        return len(_cells(self.rest)[-1]) >= min(filter(None, lengths), default=1)


def headers_with(required: list[str], one_of: list[str]) -> HeaderSearch:
    """Finds the lines that name all the `required` columns, and at least one more."""
    needed, others = {name.encode() for name in required}, {name.encode() for name in one_of}

    def search(text: bytes) -> Iterator[tuple[int, bytes]]:
        word = max(needed, key=len)
        at = -1 if text.lstrip().startswith(b"{") or word.isdigit() else text.find(word)
        while at >= 0:
            start, end = text.rfind(b"\n", 0, at) + 1, text.find(b"\n", at) % (len(text) + 1)
            line = text[start:end].removeprefix(codecs.BOM_UTF8).strip()
            cells = {cell.strip(b' "') for cell in _cells(line)}
            if needed <= cells and others & cells:
                yield start, line
            at = text.find(word, end)

    return search


def _cells(line: bytes) -> list[bytes]:
    return re.split(DELIMITERS, line)


def _read(file: BinaryIO, offset: int) -> Iterator[bytes]:
    file.seek(offset)
    size = min(FIRST_CHUNK_BYTES, CHUNK_BYTES)
    while chunk := file.read(size):
        yield chunk
        size = CHUNK_BYTES


def _checksum(file: BinaryIO, offset: int) -> int:
    size = min(CHECKED_BYTES, offset)
    return zlib.crc32(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, offset - size))
