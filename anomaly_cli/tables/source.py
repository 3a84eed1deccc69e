"""A file or a pipe, as chunks of UTF-8 bytes."""

import codecs
import math
import os
import re
import select
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import IO, TYPE_CHECKING

import pyarrow as pa

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.parallel import BLOCK_THREADS
from anomaly_cli.tables import compression

if TYPE_CHECKING:
    from anomaly_cli.tables.block import Table
    from anomaly_cli.tables.options import ReadOptions

CHUNK_BYTES = (12 << 20) // (max(BLOCK_THREADS, 2) + 1)  # those in hand take the same memory on any machine
FIRST_CHUNK_BYTES = 256 << 10  # small, because choosing columns needs no more than the first rows
GATHER_SECONDS = 0.03  # how long a pipe gets to fill a chunk: a fast one is read in bulk, a slow one live
BYTE_ORDER_MARKS = {"utf-32": rb"\xff\xfe\0\0|\0\0\xfe\xff", "utf-16": rb"\xff\xfe|\xfe\xff"}
PARQUET = b"PAR1\x15"  # how such a file starts
ENCODING_ADVICE = "Name the file's encoding, such as --encoding cp1252 or --encoding utf-16."

# Once it has freed this much at a time, glibc reuses a block's memory instead of mapping it anew
# for each. That saves a fifth of the time of a large run.
bytes(31 << 20)


class Source:
    """An input. A pipe can be read a second time as far as it was read with `keep`."""

    skipped_lines = 0  # below the header, by a source that goes on from an earlier reading

    def __init__(self, argument: str) -> None:
        self.name = "standard input" if argument == "-" else argument
        self.path = None if argument == "-" else os.path.join(os.getcwd(), argument)
        named = re.fullmatch(r"-|/dev/stdin|/(?:dev|proc/self)/fd/([0-9]{1,9})", argument)
        self._descriptor = int(named[1] or 0) if named else None  # opened by name, it might start over
        self.is_stream = bool(named) or (
            os.path.exists(argument) and not (os.path.isfile(argument) or os.path.isdir(argument))
        )
        self._decompress = compression.READERS.get(compression.split_ending(argument)[1])
        self._stream: Iterator[bytes] | None = None
        self._kept: IO[bytes] | None = None
        if self.path is None and os.isatty(0):
            raise UserError("no input: name a file, or pipe one in.")

    @cached_property
    def size(self) -> float:
        """About how many bytes it unpacks to. Infinite if it is no file."""
        path = "" if self.is_stream else self.path or ""
        return os.path.getsize(path) * (8 if self._decompress else 1) if os.path.isfile(path) else math.inf

    def table(self, read_options: "ReadOptions") -> "Table | None":
        """Of a source that has its rows already, and no bytes to parse."""
        return None

    def chunks(self, encoding: str | None, *, keep: bool = False) -> Iterator[bytes]:
        chunks = self._replay(keep) if self.is_stream else self._read()
        try:
            first = next(chunks, b"")
            stated = (name for name, mark in BYTE_ORDER_MARKS.items() if re.match(mark, first))
            chunks = chain([first], chunks)
            if encoding := encoding or next(stated, None):
                chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding))
            yield from chunks
        except UnicodeError as error:
            raise UserError(f"{self.name} is not {encoding} text. {ENCODING_ADVICE}") from error
        except compression.ERRORS as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"cannot read {self.name}: {cause}.") from error

    def as_file(self, chunks: Iterator[bytes]) -> pa.NativeFile:
        """For a format whose index is at its end: the file itself, or else a copy of its `chunks`."""
        if self.path and not (self.is_stream or self._decompress):
            return pa.OSFile(os.fsencode(self.path))
        with tempfile.NamedTemporaryFile() as copy:
            copy.writelines(chunks)
            copy.flush()
            return pa.OSFile(copy.name)

    def further_lines(self) -> list[bytes]:
        """A few from each tenth of a plain file, the last ones too."""
        if not self.path or self.is_stream or self._decompress:
            return []
        with open(self.path, "rb") as file:
            size, span = os.fstat(file.fileno()).st_size, 8 << 10
            starts = {max(size * tenth // 10 - span, 0) for tenth in range(1, 11)}
            return [line for at in sorted(starts) for line in os.pread(file.fileno(), span, at).splitlines()]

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
        with open(str(self.path) if self._descriptor is None else os.dup(self._descriptor), "rb", 0) as file:
            read = partial(_gather, file.fileno()) if self.is_stream else file.read
            read = self._decompress(file).read if self._decompress else read
            size = min(FIRST_CHUNK_BYTES, CHUNK_BYTES)
            while chunk := read(size):
                yield chunk
                size = CHUNK_BYTES


def sources_for(arguments: Sequence[str], *, remote: bool = False) -> list[Source]:
    """`remote` sources are read by other machines."""
    if sum(argument in ("-", "/dev/stdin", "/dev/fd/0") for argument in arguments) > 1:
        raise UserError("standard input can be read only once.")
    sources = [Source(name) for argument in arguments for name in _files_of(argument)]
    for source in sources:
        if remote and source.is_stream:
            raise UserError(
                f"--scheduler needs files that the workers can open, and {source.name} is not one."
            )
    return sources


def _files_of(argument: str) -> list[str]:
    """A folder stands for the Parquet files in it. Names that start with _ or a dot are no data."""
    if argument == "-" or not os.path.isdir(argument):
        return [argument]
    found = []
    for folder, folders, files in os.walk(argument):
        folders[:] = [name for name in folders if not name.startswith(("_", "."))]
        found += [os.path.join(folder, name) for name in files if not name.startswith(("_", "."))]
    if found := sorted(filter(_is_parquet, found)):
        return found
    raise UserError(f"cannot read {argument}: it is a directory with no Parquet files. Name the files in it.")


def _is_parquet(path: str) -> bool:
    return os.path.isfile(path) and next(Source(path).chunks(None)).startswith(PARQUET)


def _gather(descriptor: int, size: int) -> bytes:
    """Wait for some bytes, then add what else arrives in a moment, up to `size`."""
    select.select([descriptor], [], [])  # one that was left non-blocking would not wait by itself
    parts = [os.read(descriptor, size)]
    deadline = time.monotonic() + GATHER_SECONDS
    while parts[-1] and (size := size - len(parts[-1])) and (wait := deadline - time.monotonic()) > 0:
        if not select.select([descriptor], [], [], wait)[0]:
            break
        parts.append(os.read(descriptor, min(size, 1 << 16)))
    return b"".join(parts)
