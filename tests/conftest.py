import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the installed command does

import sys
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, Result, write_csv

from anomaly_cli import cli


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ANOMALY_DEBUG", "1")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def anomaly(capfdbinary):
    """Runs a command line in this process, and checks its exit code."""

    def run(line, *more, code=0):
        returned = cli.run([*line.split(), *map(str, more)])
        out, err = (stream.decode() for stream in capfdbinary.readouterr())
        assert returned == code, err
        assert "Traceback" not in err
        return Result(out, err)

    return run


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def model(anomaly, random):
    """m.npz: a multivariate model of train.csv, whose columns a and b are near 10 and 20."""
    write_csv("train.csv", random.normal([10, 20], 1, (400, 2)).round(3))
    anomaly("fit train.csv -o m.npz --model multivariate")


@pytest.fixture
def public():
    folder = Path(os.environ.get("ANOMALY_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set ANOMALY_DATA to the folder of public data sets")
    return folder
