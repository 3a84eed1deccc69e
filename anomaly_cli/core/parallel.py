"""Threads, for work that releases the GIL: parsing, matrix products and `exp`."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cpus(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """Those that we may run on, or fewer under a container's quota (cgroup version 2, then 1)."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no quota is written as "max", or as -1
            quota, period = (int(word) for name in names for word in (cgroups / name).read_text().split())
            if quota > 0:
                return min(cpus, math.ceil(quota / period))
    return cpus


CPUS = usable_cpus()
# One thread cuts the input into blocks and cannot feed more than this; each costs a block's memory.
BLOCK_THREADS = min(CPUS, 8)

# Two pools, because the work on a block waits for its kernel tiles.
_block_pool = ThreadPoolExecutor(BLOCK_THREADS, "block")
tile_pool = ThreadPoolExecutor(CPUS)


def finished(result: Any) -> Any:
    """A lazy result worked out, so that another thread or machine can take it."""
    return list(map(finished, result)) if isinstance(result, Iterator) else result


def _in_the_pool() -> bool:
    """Work there cannot wait for more of it: every thread may be doing the same."""
    return threading.current_thread().name.startswith("block_")


def meanwhile(work: Callable[[], Result]) -> Callable[[], Result]:
    """Start `work` on another thread. What this gives waits for its result."""
    return work if _in_the_pool() else _block_pool.submit(work).result


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on several threads, a bounded way ahead of the consumer.

    Items are drawn on a thread of their own, so a result is delivered even while
    the next item is still being waited for, as it is on a quiet pipe.
    """
    if _in_the_pool():
        yield from map(function, items)
        return
    pending: SimpleQueue[Future[Result] | Exception | None] = SimpleQueue()
    room = threading.Semaphore(BLOCK_THREADS + 1)
    abandoned = threading.Event()

    def feed() -> None:
        try:
            for item in items:
                room.acquire()
                if abandoned.is_set():
                    return
                pending.put(_block_pool.submit(function, item))
            pending.put(None)
        except Exception as error:
            pending.put(error)

    threading.Thread(target=feed, daemon=True).start()
    try:
        while (head := pending.get()) is not None:
            if isinstance(head, Exception):
                raise head
            yield head.result()
            room.release()
    finally:
        abandoned.set()
        room.release()
