"""A file or a pipe, as chunks of UTF-8 bytes."""

import bz2
import codecs
import gzip
import lzma
import os
import select
import tempfile
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.parallel import BLOCK_THREADS

CHUNK_BYTES = (12 << 20) // (
    max(BLOCK_THREADS, 2) + 1
)  # the chunks in hand take the same memory on any machine
FIRST_CHUNK_BYTES = 256 << 10  # small, because choosing columns needs no more than the first rows
GATHER_SECONDS = 0.03  # how long a pipe gets to fill a chunk: a fast one is read in bulk, a slow one live
DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
ENCODING_ADVICE = "Name the file's encoding, such as --encoding cp1252 or --encoding utf-16."


class Source:
    """An input. A pipe can be read a second time as far as it was read with `keep`."""

    skipped_lines = 0  # below the header, by a source that goes on from an earlier reading

    def __init__(self, argument: str) -> None:
        self.name = "standard input" if argument == "-" else argument
        self.path = None if argument == "-" else os.path.join(os.getcwd(), argument)
        self.is_stream = self.path is None or (
            os.path.exists(self.path) and not (os.path.isfile(self.path) or os.path.isdir(self.path))
        )
        self._decompress = DECOMPRESSORS.get(os.path.splitext(self.name)[1].lower())
        self._stream: Iterator[bytes] | None = None
        self._kept: IO[bytes] | None = None
        if self.path is None and os.isatty(0):
            raise UserError("no input: name a file, or pipe one in.")

    @property
    def is_small(self) -> bool:
        """Whether it is a file of about one chunk at most."""
        packing = 8 if self._decompress else 1
        return bool(
            self.path and os.path.isfile(self.path) and os.path.getsize(self.path) * packing < CHUNK_BYTES
        )

    def chunks(self, encoding: str | None, *, keep: bool = False) -> Iterator[bytes]:
        chunks = self._replay(keep) if self.is_stream else self._read()
        try:
            if encoding:
                chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding))
            yield from chunks
        except UnicodeError as error:
            raise UserError(f"{self.name} is not {encoding} text. {ENCODING_ADVICE}") from error
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"cannot read {self.name}: {cause}.") from error

    def _replay(self, keep: bool) -> Iterator[bytes]:
        if self._kept:
            self._kept.seek(0)
            while chunk := self._kept.read(CHUNK_BYTES):
                yield chunk
        self._stream = self._stream or self._read()
        for chunk in self._stream:
            if keep:
                self._kept = self._kept or tempfile.SpooledTemporaryFile(4 * CHUNK_BYTES)  # noqa: SIM115
                self._kept.write(chunk)
            yield chunk

    def _read(self) -> Iterator[bytes]:
        decompress = self._decompress
        with decompress(self.path) if decompress else open(self.path or os.dup(0), "rb", 0) as file:
            size = min(FIRST_CHUNK_BYTES, CHUNK_BYTES)
            live = self.is_stream and not decompress
            while chunk := _gather(file.fileno(), size) if live else file.read(size):
                yield chunk
                size = CHUNK_BYTES


def sources_for(arguments: Sequence[str], *, remote: bool = False) -> list[Source]:
    """`remote` sources are read by other machines."""
    if arguments.count("-") > 1:
        raise UserError("standard input can be read only once.")
    sources = list(map(Source, arguments))
    for source in sources:
        if remote and source.is_stream:
            raise UserError(
                f"--scheduler needs files that the workers can open, and {source.name} is not one."
            )
    return sources


def _gather(descriptor: int, size: int) -> bytes:
    """Wait for some bytes, then add what else arrives in a moment, up to `size`."""
    parts = [os.read(descriptor, size)]
    deadline = time.monotonic() + GATHER_SECONDS
    while parts[-1] and (size := size - len(parts[-1])) and (wait := deadline - time.monotonic()) > 0:
        if not select.select([descriptor], [], [], wait)[0]:
            break
        parts.append(os.read(descriptor, min(size, 1 << 16)))
    return b"".join(parts)
