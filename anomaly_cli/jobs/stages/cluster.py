"""The per-file functions on a Dask cluster, which does the scheduling and the retries."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.parallel import finished

PATIENCE_SECONDS = 5
RESTART_SECONDS = 15  # how long a cluster may be without workers: enough for Dask to restart one
TASKS_AHEAD = 4  # for each worker thread: enough to keep it busy, few enough to bound the results that wait
PACKAGE = "anomaly_cli"


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    try:
        import distributed
    except ImportError as error:
        raise UserError(
            "--scheduler needs Dask. Install this package with its extra: anomaly-cli[cluster]."
        ) from error
    try:
        client = distributed.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = (
            "TLS needs valid certificates in DASK_DISTRIBUTED__COMM__TLS__CA_FILE, "
            "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT and DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY."
            if address.startswith(("tls://", "wss://"))
            else "Is `dask scheduler` running there?"
        )
        raise UserError(f"cannot reach a Dask scheduler at {address}. {advice}") from error
    with client:
        try:
            yield Cluster(client, address)
        except (distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError) as error:
            raise UserError(f"the cluster at {address} gave up: {error}") from error


class Cluster:
    """A `Runner` whose tasks go to the workers."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self._sent: dict[int, tuple[Any, Any]] = {}
        self._fetcher = ThreadPoolExecutor(1)
        self._require_a_worker(PATIENCE_SECONDS)
        check_versions(client.get_versions(packages=[PACKAGE]))

    def __call__(
        self, function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], shared: Any
    ) -> Iterator[Any]:
        # A task, unlike scattered data, is redone if its worker dies. Each worker fetches its result once.
        if id(shared) not in self._sent:
            self._sent[id(shared)] = shared, self.client.submit(_Parcel(shared).open, pure=False)
        _, common = self._sent[id(shared)]
        ahead = TASKS_AHEAD * max(sum(self.client.nthreads().values()), 1)
        running: deque[Any] = deque()
        for task in tasks:
            running.append(self.client.submit(_call, function, common, _Parcel(task), pure=False))
            if len(running) > ahead:
                yield self._result(running.popleft())
        while running:
            yield self._result(running.popleft())

    def _result(self, future: Any) -> Any:
        """Dask itself would wait for ever for a worker to come."""
        fetch = self._fetcher.submit(future.result)
        while not wait([fetch], PATIENCE_SECONDS).done:
            self._require_a_worker(RESTART_SECONDS)
        return fetch.result()

    def _require_a_worker(self, seconds: float) -> None:
        try:
            self.client.wait_for_workers(1, timeout=seconds)
        except TimeoutError as error:
            advice = f"Start one with `dask worker {self.address}`."
            raise UserError(f"the scheduler at {self.address} has no workers. {advice}") from error


def check_versions(versions: dict[str, Any]) -> None:
    """Tasks are pickled, so the scheduler and the workers need our Python and our version."""

    def installed(machine: dict[str, Any]) -> dict[str, str]:
        python, own = machine["packages"]["python"], machine["packages"].get(PACKAGE)
        return {"Python": ".".join(python.split(".")[:2]), "anomaly-cli": own}

    workers = {f"the worker {address}": worker for address, worker in versions["workers"].items()}
    for name, machine in (workers | {"the scheduler": versions["scheduler"]}).items():
        for package, ours in installed(versions["client"]).items():
            if (theirs := installed(machine)[package]) != ours:
                has = f"version {theirs}" if theirs else "no installation"
                raise UserError(f"{name} has {has} of {package}. Install version {ours} there.")


class _Parcel:
    """Keeps Dask from taking our values apart in search of tasks."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents

    def open(self) -> Any:
        return self.contents


def _call(function: Callable[..., Any], shared: Any, task: _Parcel) -> Any:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1, "blas")  # its threads would only compete with ours
    return finished(function(shared, *task.open()))
