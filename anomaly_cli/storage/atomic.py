"""Where output goes. A file is replaced whole or not at all."""

import os
import shutil
import stat
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from anomaly_cli.core.errors import UserError

_DESCRIPTORS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_ACL = "system.posix_acl_access"
_unfinished: set[str] = set()
_guarded: dict[str, tuple[int, ...] | None] = {}  # see `guarding`
_lock = threading.Lock()  # held while a temporary file is made or renamed


def descriptor(path: str) -> int | None:
    """The open descriptor that `path` names. Reopening it by name would truncate a `>>` log."""
    folder, name = os.path.split(path)
    if folder in ("/dev/fd", "/proc/self/fd") and name.isdigit():
        return int(name)
    return _DESCRIPTORS.get(path)


def check_destinations(paths: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Before any work is done, refuse a path that is one of the inputs or outputs, or has no folder."""
    taken = {_identity(0 if name == "-" else name) for name in inputs} - {None}
    written: set[str] = set()
    for path in filter(None, paths):
        if (number := descriptor(path)) is None and os.path.realpath(path) in written:
            raise UserError(f"two outputs would be written to {path}. Choose another name for one.")
        written.add(os.path.realpath(path))
        if _identity(path if number is None else number) in taken:
            name = "standard output" if number == 1 else path
            raise UserError(f"{name} is also an input, and writing would destroy it. Choose another name.")
        if number is None:
            _check_folder(path)


def _check_folder(path: str) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise UserError(f"cannot write {path}: its folder does not exist.")
    is_replaced = os.path.isfile(path) or not os.path.exists(path)
    if is_replaced and not os.access(folder, os.W_OK | os.X_OK):
        raise UserError(
            f"cannot write {path}: its folder is read-only, and a file is replaced by way of a new one "
            "beside it. Choose another folder, or make this one writable."
        )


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
def guarding(path: str) -> Iterator[None]:
    """Within this, writing `path` fails if something else has changed it since the start."""
    path = os.path.realpath(path)
    _guarded[path] = _version(path)
    try:
        yield
    finally:
        del _guarded[path]


def _version(path: str) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


@contextmanager
def _replacing(path: str) -> Iterator[BinaryIO]:
    temporary = os.path.join(os.path.dirname(path), f".anomaly-{os.urandom(6).hex()}.tmp")
    replaces = os.path.exists(path)
    try:
        with _lock:
            _unfinished.add(temporary)
            number = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if replaces else 0o666)
        with open(number, "wb") as stream:
            if replaces:
                _copy_access(path, temporary)
            yield stream
            stream.flush()
            os.fsync(number)
        with _lock:
            if path in _guarded and _guarded[path] != _version(path):
                raise UserError(f"{path} was replaced in the meantime, so it is left alone. Run this again.")
            os.replace(temporary, path)
        _sync_folder(os.path.dirname(path))
    finally:
        _discard(temporary)


def _sync_folder(folder: str) -> None:
    """Or a power cut could undo the rename. Not every folder may be read, nor can every one be synced."""
    with suppress(OSError):
        number = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(number)
        finally:
            os.close(number)


def _copy_access(path: str, temporary: str) -> None:
    """Group, owner, mode and ACL, as far as we may. Nobody gains access by what could not be kept."""
    old = os.stat(path)
    if _has_acl(temporary):  # the folder's default
        os.removexattr(temporary, _ACL)
    with suppress(OSError):  # we are not in that group, or a rootless container has no number for it
        os.chown(temporary, -1, old.st_gid)
    shutil.copystat(path, temporary)
    os.utime(temporary)
    if os.stat(temporary).st_gid != old.st_gid or _has_acl(temporary) != _has_acl(path):
        os.chmod(temporary, old.st_mode & (0o707 | (old.st_mode & 0o007) << 3))  # the group is like others
    with suppress(OSError):  # only root may give a file away
        os.chown(temporary, old.st_uid, -1)


def _has_acl(path: str) -> bool:
    with suppress(OSError, AttributeError):  # not every file system has attributes, nor does macOS
        return _ACL in os.listxattr(path)
    return False


def discard_unfinished() -> None:
    """The last thing a process does: from here on, no thread can begin or finish a file."""
    _lock.acquire()
    for temporary in list(_unfinished):
        _discard(temporary)


def _discard(temporary: str) -> None:
    with suppress(OSError):
        os.unlink(temporary)
    _unfinished.discard(temporary)
