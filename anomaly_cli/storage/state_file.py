"""The memory of `watch` between runs. It is an archive like the model's, and one run holds it at a time."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from anomaly_cli.core.errors import UserError
from anomaly_cli.storage.archive import Archive

ARCHIVE = Archive("state", 2, "If it was one, restore it, or delete it to start afresh")
PATIENCE_SECONDS = 10

Memory = Mapping[str, Mapping[str, Any]]  # arrays and JSON values, by their stage and name


@contextmanager
def locked(path: str) -> Iterator[None]:
    """The lock is on a file beside it, because saving replaces the state itself. It dies with its process."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise UserError(f"cannot keep the state in {path}: it is not a file.")
    deadline = time.monotonic() + PATIENCE_SECONDS
    descriptor = _open_lock(f"{os.path.realpath(path)}.lock")
    try:
        while not _take(descriptor):
            if time.monotonic() > deadline:
                raise UserError(f"another `anomaly watch` is using {path}. Give each its own --state.")
            time.sleep(0.05)
        yield
    finally:
        os.close(descriptor)


def _open_lock(path: str) -> int:
    """NFS locks only what is open for writing. Elsewhere reading will do, for another user's file."""
    try:
        return os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    except PermissionError:
        return os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)


def _take(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def save(memory: Memory, path: str) -> None:
    parts = {f"{owner}.{name}": part for owner, own in memory.items() for name, part in own.items()}
    arrays = {name: part for name, part in parts.items() if isinstance(part, np.ndarray)}
    ARCHIVE.save(path, {name: part for name, part in parts.items() if name not in arrays}, arrays)


def load(path: str, recall: Callable[[Memory], None]) -> None:
    """If there is a state, give it to `recall` in today's format. That checks it."""
    if not os.path.lexists(path):
        return
    with ARCHIVE.opened(path) as (metadata, arrays):
        if "model" in metadata:
            raise UserError(f"{path} is a model, not a state file, so it is left alone. Choose another name.")
        ARCHIVE.check_version(path, metadata)
        memory: dict[str, dict[str, Any]] = {}
        for key, part in (*metadata.items(), *arrays.items()):
            stage, _, name = key.partition(".")
            if name:
                memory.setdefault(stage, {})[name] = part
        if metadata["format_version"] == 1:
            from anomaly_cli.storage.old_states import upgraded

            memory = upgraded(memory)
        recall(memory)
