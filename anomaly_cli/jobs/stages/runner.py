"""Running one function on each input, here or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from anomaly_cli.core.parallel import finished, ordered_map
from anomaly_cli.tables.source import CHUNK_BYTES

Result = TypeVar("Result")


class Runner(Protocol):
    def __call__(
        self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], shared: Any
    ) -> Iterator[Result]:
        """`function(shared, *task)` for each task, in order. A task starts with its source."""


def run_here(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], shared: Any
) -> Iterator[Result]:
    """The threads share out one large file's blocks, or many small files."""
    if len(tasks) > 1 and all(task[0].size < CHUNK_BYTES for task in tasks):
        return ordered_map(lambda task: finished(function(shared, *task)), tasks)
    return (function(shared, *task) for task in tasks)


@contextmanager
def runner_for(scheduler: str | None) -> Iterator[Runner]:
    if scheduler is None:
        yield run_here
        return
    from anomaly_cli.jobs.stages.cluster import connect

    with connect(scheduler) as runner:
        yield runner
