"""Running one function on each input, here or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result")


class Runner(Protocol):
    def __call__(
        self, function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], shared: Any
    ) -> Iterator[Result]:
        """`function(shared, *task)` for each task, in order."""


def run_here(
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], shared: Any
) -> Iterator[Result]:
    return (function(shared, *task) for task in tasks)


@contextmanager
def runner_for(scheduler: str | None) -> Iterator[Runner]:
    if scheduler is None:
        yield run_here
        return
    from anomaly_cli.jobs.cluster import connect

    with connect(scheduler) as runner:
        yield runner
