"""The per-file functions on a Dask cluster, which does the scheduling and the retries."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from anomaly_cli import __version__
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.parallel import finished

PATIENCE_SECONDS = 5
TASKS_AHEAD = 4  # for each worker thread: enough to keep it busy, few enough to bound the results that wait


@contextmanager
def connect(address: str) -> Iterator[Callable[..., Iterator[Any]]]:
    try:
        import distributed
    except ImportError as error:
        raise UserError(
            "--scheduler needs Dask. Install this package with its extra: anomaly-cli[cluster]."
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"cannot reach a Dask scheduler at {address}. Is `dask scheduler` running there?"
        ) from error

    sent: dict[int, tuple[Any, Any]] = {}

    def run(function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], shared: Any) -> Iterator[Any]:
        # A task, unlike scattered data, is redone if its worker dies. Each worker fetches its result once.
        if id(shared) not in sent:
            sent[id(shared)] = shared, client.submit(_Parcel(shared).open, pure=False)
        _, common = sent[id(shared)]
        ahead = TASKS_AHEAD * max(sum(client.nthreads().values()), 1)
        running: deque[Any] = deque()
        for task in tasks:
            running.append(client.submit(_call, function, common, _Parcel(task), pure=False))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    with client:
        _check_workers(client, address)
        try:
            yield run
        except (distributed.KilledWorker, distributed.client.FutureCancelledError) as error:
            raise UserError(f"the cluster at {address} gave up: {error}") from error


class _Parcel:
    """Keeps Dask from taking our values apart in search of tasks."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def open(self) -> Any:
        return self.contents


def _call(function: Callable[..., Any], shared: Any, task: _Parcel) -> Any:
    return finished(function(shared, *task.open()))


def _check_workers(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError as error:
        raise UserError(
            f"the scheduler at {address} has no workers. Start one with `dask worker {address}`."
        ) from error
    # A lambda travels by value, so it also runs on a worker that lacks this module.
    found = client.run(lambda: __import__("anomaly_cli").__version__, on_error="return")
    for worker, theirs in found.items():
        if theirs != __version__:
            has = f"version {theirs}" if isinstance(theirs, str) else "no installation"
            raise UserError(
                f"the worker {worker} has {has} of anomaly-cli. Install version {__version__} there."
            )
