"""Compressed files, known by their endings."""

import bz2
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import pyarrow as pa

ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError)


class _Streams(io.RawIOBase):
    """Every stream of a file. `bz2.open` and `lzma.open` stop without a word at padding or damage."""

    def __init__(self, decompressor: Callable[[], Any], file: IO[bytes]) -> None:
        self._new, self._file, self._stream = decompressor, file, decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        found = b""
        while not found:
            packed = b""
            if self._stream.eof:
                packed = self._stream.unused_data
                while not (packed := packed.lstrip(b"\0")):
                    if not (packed := self._file.read(1 << 16)):
                        return 0
                self._stream = self._new()
            elif self._stream.needs_input and not (packed := self._file.read(1 << 16)):
                raise EOFError("the compressed data is cut short")
            found = self._stream.decompress(packed, len(buffer))
        buffer[: len(found)] = found
        return len(found)


READERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": lambda file: io.BufferedReader(_Streams(bz2.BZ2Decompressor, file)),
    ".xz": lambda file: io.BufferedReader(_Streams(lzma.LZMADecompressor, file)),
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
}
WRITERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 4, file, mtime=0),  # 6 takes four times as long, to save 6%
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb", preset=1),  # 6 takes ten times as long, to save 15%
    ".zst": partial(pa.CompressedOutputStream, compression="zstd"),
}


def split_ending(path: str) -> tuple[str, str]:
    """The path without its compression's ending, and that ending in lower case, if it has one."""
    stem, ending = os.path.splitext(path)
    return (stem, ending.lower()) if ending.lower() in READERS else (path, "")
