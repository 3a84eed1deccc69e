import os

import pytest
from support import shell

from anomaly_cli.core.parallel import usable_cpus


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000"}, 64),
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "9900000 100000"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_container_quota_limits_the_threads(tmp_path, monkeypatch, files, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    assert usable_cpus(tmp_path) == cpus


def test_the_command_keeps_blas_to_one_thread():
    probe = """
import atexit, threadpoolctl
from anomaly_cli import cli
atexit.register(lambda: print(threadpoolctl.threadpool_info()[0]['num_threads'], flush=True))
cli.main()"""
    assert shell(f'OPENBLAS_NUM_THREADS=2 python -c "{probe}" inspect absent.npz').stdout == "1\n"
