"""A real scheduler and worker processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import ROOT, correlated, every_model, write, write_csv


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
    import distributed

    contact = folder / "scheduler.json"
    with dask("scheduler", "--port", "0", "--scheduler-file", contact, cwd=folder):
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = "worker", address, "--nthreads", "1", "--no-nanny"
        with dask(*worker, cwd=folder) as first, dask(*worker, cwd=folder):
            with distributed.Client(address) as client:
                client.wait_for_workers(workers, timeout=60)
            yield address, first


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
    with cluster(tmp_path) as (address, worker):
        run = subprocess.Popen(
            ["anomaly", "score", "m.npz", *files, "--output-dir", "out", "--scheduler", address]
        )
        wait_for(lambda: Path("out/5.csv").exists())
        worker.kill()
        assert not Path("out/199.csv").exists()
        assert run.wait(90) == 0
    assert {Path("out", name).read_text() for name in files} == {anomaly("score m.npz train.csv").out}


@pytest.mark.usefixtures("model")
def test_a_worker_with_another_version(anomaly, tmp_path):
    shutil.copytree(ROOT / "anomaly_cli", "anomaly_cli")  # the workers start here, and import this copy
    write("anomaly_cli/__init__.py", "__version__ = '0.0.1'")
    with cluster(tmp_path) as (address, _):
        assert "version 0.0.1" in anomaly(f"score m.npz train.csv --scheduler {address}", code=2).err


@pytest.mark.usefixtures("model")
def test_no_scheduler_and_no_dask(anomaly, monkeypatch):
    monkeypatch.setattr("anomaly_cli.jobs.cluster.PATIENCE_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        command = f"score m.npz train.csv --scheduler 127.0.0.1:{closed.getsockname()[1]}"
        assert "cannot reach" in anomaly(command, code=2).err
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "anomaly-cli[cluster]" in anomaly(command, code=2).err
