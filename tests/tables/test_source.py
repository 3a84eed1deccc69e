"""Bytes from files and descriptors."""

import bz2
import gzip
import lzma
import os
import threading

import pyarrow as pa
import pytest
from support import write

from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.source import Source

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}
TEXT = b"1,2\n" * 200_000


def read(source):
    return b"".join(source.chunks(None, keep=True))


@pytest.mark.parametrize("ending", PACKERS)
def test_every_stream_is_read_or_the_damage_is_named(ending):
    packed, name = PACKERS[ending](TEXT), f"x.{ending}"
    padding = bytes(0 if ending == "zst" else 8)
    assert read(Source(write(name, (packed + padding) * 2))) == 2 * TEXT
    for damaged in (b"?" + packed[1:], packed[:-9]):
        with pytest.raises(UserError, match=f"cannot read {name}"):
            read(Source(write(name, packed + damaged)))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
def test_a_byte_order_mark_states_the_encoding(encoding):
    assert read(Source(write("x.csv", "\ufeffKüche\n".encode(encoding)))).decode() == "Küche\n"


def test_a_descriptor_is_a_stream_from_where_it_stands():
    with open(write("x.csv", "skipped\na,b\n"), "rb", 0) as file:
        file.seek(8)
        source = Source(f"/dev/fd/{file.fileno()}")
        assert source.is_stream and read(source) == read(source) == b"a,b\n"


def test_a_descriptor_that_does_not_block_is_waited_for():
    reading, writing = os.pipe()
    os.set_blocking(reading, False)
    threading.Timer(0.1, lambda: (os.write(writing, b"a,b\n"), os.close(writing))).start()
    assert read(Source(f"/dev/fd/{reading}")) == b"a,b\n"
    os.close(reading)
