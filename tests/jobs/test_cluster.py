"""A real scheduler and worker processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from fleets import eventful, fleet, text
from support import correlated, every_model, write, write_csv

from anomaly_cli.core.errors import UserError
from anomaly_cli.jobs.stages.cluster import check_versions


@contextmanager
def dask(*arguments, **settings):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    process = subprocess.Popen(
        [*command, "--dashboard-address", "127.0.0.1:0"], stderr=subprocess.DEVNULL, **settings
    )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def cluster(folder, workers=2):
    """The address, and the processes: the scheduler's first."""
    import distributed

    contact = folder / "scheduler.json"
    with ExitStack() as stack:
        processes = [
            stack.enter_context(dask("scheduler", "--port", "0", "--scheduler-file", contact, cwd=folder))
        ]
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = "worker", address, "--nthreads", "1", "--no-nanny"
        processes += [stack.enter_context(dask(*worker, cwd=folder)) for _ in range(workers)]
        with distributed.Client(address) as client:
            client.wait_for_workers(workers, timeout=60)
        yield address, processes


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster")) as (address, _):
        yield address


@pytest.fixture
def files(random):
    more = {"host": ["p", "q"] * 100, "label": [0] * 195 + [1] * 5}
    return [write_csv(f"{day}.csv", correlated(random, 200, 3), **more) for day in range(6)]


@every_model
@pytest.mark.parametrize("options", ["", "--by host"])
def test_a_cluster_gives_the_local_result(anomaly, address, files, kind, options):
    anomaly(f"fit -o here.npz --label label --model {kind} {options}", *files)
    anomaly(f"fit -o there.npz --label label --model {kind} {options} --scheduler {address}", *files)
    assert Path("here.npz").read_bytes() == Path("there.npz").read_bytes()
    for command in (
        "score here.npz --explain",
        "score here.npz --top 5",
        "evaluate here.npz --label label --json",
    ):
        assert anomaly(f"{command} --scheduler {address}", *files) == anomaly(command, *files)


def test_a_cluster_gives_the_local_report(anomaly, address, files):
    anomaly("fit -o m.npz --label label --model gaussian --false-alarm-rate 0.1", *files)
    pages = []
    for options in ("", f"--scheduler {address}"):
        anomaly(f"score m.npz --output-dir out --report r.html {options}", *files)
        pages.append(Path("r.html").read_text().partition("<footer>")[0])
    assert pages[0] == pages[1] and "<mark" in pages[0]


def test_a_cluster_gives_the_local_series(anomaly, address):
    train = [write(f"train-{day}.csv", text(fleet(144 * day, 144 * day + 144))) for day in range(7)]
    test = write("a.csv", text(eventful().loc[:1310])), write("b.csv", text(eventful().loc[1311:]))
    results = []
    for options in ("", f"--scheduler {address}"):
        report = anomaly(f"fit -o m.npz --last 6d --json {options}", *train).json
        results.append((report, anomaly(f"score m.npz --explain {options}", *test).out))
    assert results[0] == results[1] and report["seasons"] == [86_400]


def test_a_classic_svdd_gathers_its_rows(anomaly, address, files):
    assert anomaly(f"fit -o m.npz --nu 0.1 --json --scheduler {address}", *files) == anomaly(
        "fit -o m.npz --nu 0.1 --json", *files
    )


@pytest.mark.usefixtures("model")
def test_a_bad_file_is_named(anomaly, address):
    write("bad.csv", "a,c\n1,2\n")
    for command in ("score m.npz --output-dir out", "fit -o new.npz"):
        assert (
            "bad.csv has no column 'b'"
            in anomaly(f"{command} train.csv bad.csv --scheduler {address}", code=2).err
        )
    assert os.listdir("out") == ["train.csv"]


@pytest.mark.usefixtures("model")
def test_a_worker_killed_in_the_middle(anomaly, tmp_path):
    files = [shutil.copy("train.csv", f"{day}.csv") for day in range(200)]
    with cluster(tmp_path) as (address, (_, worker, _)):
        run = subprocess.Popen(
            ["anomaly", "score", "m.npz", *files, "--output-dir", "out", "--scheduler", address]
        )
        wait_for(lambda: Path("out/5.csv").exists())
        worker.kill()
        assert not Path("out/199.csv").exists()
        assert run.wait(90) == 0
    assert {Path("out", name).read_text() for name in files} == {anomaly("score m.npz train.csv").out}


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(("victim", "message"), [(0, "gave up"), (1, "has no workers")])
def test_losing_the_scheduler_or_the_last_worker(tmp_path, victim, message):
    files = [shutil.copy("train.csv", f"{day}.csv") for day in range(200)]
    impatient = (
        "from anomaly_cli import cli; import anomaly_cli.jobs.stages.cluster as c; c.RESTART_SECONDS = 1"
    )
    with cluster(tmp_path, workers=1) as (address, processes):
        arguments = "score", "m.npz", *files, "--output-dir", "out", "--scheduler", address
        with subprocess.Popen(
            ["python", "-c", f"{impatient}; cli.main()", *arguments], stderr=subprocess.PIPE, text=True
        ) as run:
            wait_for(lambda: Path("out/5.csv").exists())
            processes[victim].kill()
            (said,) = run.communicate(timeout=90)[1].splitlines()
    assert run.returncode == 2 and message in said


@pytest.mark.usefixtures("model")
def test_a_worker_with_another_version(anomaly, tmp_path):
    os.mkdir("anomaly_cli-0.0.1.dist-info")  # the workers start here, and find this first
    write("anomaly_cli-0.0.1.dist-info/METADATA", "Name: anomaly-cli\nVersion: 0.0.1\n")
    with cluster(tmp_path, workers=1) as (address, _):
        assert "version 0.0.1" in anomaly(f"score m.npz train.csv --scheduler {address}", code=2).err


def test_only_the_minor_version_of_python_must_match():
    def machine(python, own="1.0"):
        return {"packages": {"python": f"{python}.final.0", "anomaly_cli": own}}

    alike = {"client": machine("3.11.7"), "scheduler": machine("3.11.2"), "workers": {"w": machine("3.11.9")}}
    check_versions(alike)
    with pytest.raises(UserError, match=r"worker w has version 3\.12 of Python"):
        check_versions(alike | {"workers": {"w": machine("3.12.1")}})
    with pytest.raises(UserError, match="scheduler has no installation of anomaly-cli"):
        check_versions(alike | {"scheduler": machine("3.11.7", None)})


@pytest.mark.usefixtures("model")
def test_no_scheduler_and_no_dask(anomaly, monkeypatch):
    monkeypatch.setattr("anomaly_cli.jobs.stages.cluster.PATIENCE_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        command = f"score m.npz train.csv --scheduler 127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot reach" in anomaly(command, code=2).err
        assert "TLS__CA_FILE" in anomaly(command.replace("127.", "tls://127."), code=2).err
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "anomaly-cli[cluster]" in anomaly(command, code=2).err
