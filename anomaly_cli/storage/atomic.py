"""Where output goes. A file is replaced whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from anomaly_cli.core.errors import UserError

_DESCRIPTORS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_unfinished: set[str] = set()


def descriptor(path: str) -> int | None:
    """The open descriptor that `path` names. Reopening it by name would truncate a `>>` log."""
    folder, name = os.path.split(path)
    if folder in ("/dev/fd", "/proc/self/fd") and name.isdigit():
        return int(name)
    return _DESCRIPTORS.get(path)


def check_destinations(paths: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Before any work is done, refuse a path that is one of the inputs or has no folder."""
    taken = {_identity(0 if name == "-" else name) for name in inputs} - {None}
    for path in filter(None, paths):
        number = descriptor(path)
        if _identity(path if number is None else number) in taken:
            name = "standard output" if number == 1 else path
            raise UserError(f"{name} is also an input, and writing would destroy it. Choose another name.")
        if number is None and not os.path.isdir(os.path.dirname(os.path.realpath(path))):
            raise UserError(f"cannot write {path}: its folder does not exist.")


def _identity(file: str | int) -> tuple[int, int] | None:
    with suppress(OSError):
        if stat.S_ISREG((status := os.stat(file)).st_mode):
            return status.st_dev, status.st_ino
    return None


@contextmanager
def writing(path: str) -> Iterator[BinaryIO]:
    """Open `path` for writing. Pipes and devices are written directly, files by way of a rename."""
    number = descriptor(path)
    try:
        if number is not None or (os.path.exists(path) and not os.path.isfile(path)):
            with open(path if number is None else os.dup(number), "wb") as stream:
                yield stream
        else:
            with _replacing(os.path.realpath(path)) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if number == 1 else path
        raise UserError(f"cannot write {name}: {error.strerror or error}.") from error


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    temporary = os.path.join(os.path.dirname(path), f".anomaly-{os.urandom(6).hex()}.tmp")
    _unfinished.add(temporary)
    try:
        with open(temporary, "xb") as stream:
            if os.path.exists(path):
                old = os.stat(path)
                with suppress(PermissionError):  # only root may give a file away
                    os.fchown(stream.fileno(), old.st_uid, old.st_gid)
                os.fchmod(stream.fileno(), stat.S_IMODE(old.st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temporary, path)
    finally:
        _discard(temporary)


def discard_unfinished() -> None:
    for temporary in list(_unfinished):
        _discard(temporary)


def _discard(temporary: str) -> None:
    with suppress(OSError):
        os.unlink(temporary)
    _unfinished.discard(temporary)
