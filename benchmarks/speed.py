"""Whole-process time and peak memory, beside the peers and across shapes of input.

Usage: python benchmarks/speed.py [PART...] [--runs N] [--match TEXT] [--folder DIR]

The parts are peers, shapes, scale, features and cluster.

This process imports nothing heavy, because a child's peak memory starts from its parent's.
"""

import argparse
import compileall
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from itertools import cycle, islice
from pathlib import Path

from cases import FEATURES, FIT, MILLION, MULTIVARIATE, PEERS, SCALE, SCORE, SHAPES, SIZES
from tabulating import print_table

HERE = Path(__file__).resolve().parent


def run(command, output=os.devnull):
    """Seconds and peak megabytes of a shell command, whose inputs are made first if they are not there."""
    for name in re.findall(r"[a-z]+-\d+-\d+[.a-z]*", command):
        if not os.path.exists(name):
            subprocess.run([sys.executable, HERE / "inputs.py", name], check=True)
    command = re.sub(r"\bpeer ", f"python {shlex.quote(str(HERE / 'peers.py'))} ", command)
    with open(output, "wb") as stream:
        start = time.perf_counter()
        child = subprocess.Popen(["bash", "-ec", command], stdout=stream)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if child.returncode:
        sys.exit(f"failed: {command}")
    return seconds, usage.ru_maxrss / 1024


def medians(runs, *commands):
    """The commands take turns, so that a slow spell of the machine falls on all of them."""
    results = [list(map(run, commands, cycle(["ours.out", "peer.out"]))) for _ in range(runs)]
    return [
        [statistics.median(figure) for figure in zip(*each, strict=True)]
        for each in zip(*results, strict=True)
    ]


def cell(seconds, megabytes):
    return f"{seconds:.2f} s, {megabytes:,.0f} MB"


def beside_peers(runs, match):
    def measure(title, peer, setup, ours, theirs, check):
        run(setup)
        ours, theirs = medians(runs, ours, theirs)
        run(f"peer {check}")
        return title, peer, cell(*ours), cell(*theirs), f"{theirs[0] / ours[0]:.1f}×"

    print_table(
        ["job", "peer", "ours", "theirs", "faster by"],
        (measure(*case) for case in PEERS if re.search(match, case[0])),
    )


def shapes(runs, match):
    """All the shapes take turns, since each is read against the plain one."""
    cases = [case for case in SHAPES if re.search(match, case[0])]
    commands = [
        command
        for _, fitting, table, scoring in cases
        for fit in (MULTIVARIATE, FIT)
        for command in (f"{fit} {fitting} {table}", f"{SCORE} {table} {scoring}")
    ]
    cells = (cell(*figures) for figures in medians(runs, *commands))
    rows = [[title, *islice(cells, 4)] for title, *_ in cases]
    for row, (*_, scoring) in zip(rows, cases, strict=True):
        if scoring:  # its fits are those of another row
            row[1] = row[3] = ""
    print_table(["shape", "`fit`, multivariate", "`score`", "`fit`, default", "`score`"], rows)


def scale(runs, match):
    def measure(title, setup, command):
        run(setup)
        return title, cell(*medians(runs, command)[0])

    print_table(["job", "time and memory"], (measure(*case) for case in SCALE if re.search(match, case[0])))


def features(runs, match):
    """A case may need the files that the ones before it left, so each size has its own folder."""

    def measure(rows, setup, command):
        os.makedirs(f"{rows}-rows", exist_ok=True)
        with chdir(f"{rows}-rows"):
            run(setup)
            return cell(*medians(runs, command.replace("ROWS", str(rows)))[0])

    cases = (case for case in FEATURES if re.search(match, case[0]))
    print_table(
        ["job", *(f"{rows:,} rows" for rows in SIZES)],
        ([title, *(measure(rows, *case) for rows in SIZES)] for title, *case in cases),
    )


def cluster(runs, _match):
    """Each worker is held to one CPU, so that it stands for a machine of its own."""
    large, tiny = " ".join([MILLION] * 8), "folder-10000-12/*"
    run(f"{MULTIVARIATE} {MILLION}")

    def measure(title, prefix="", option=""):
        commands = (
            f"anomaly fit -q -o t.npz --model multivariate {large}",
            f"{SCORE} {large} --output-dir out",
        )
        rates = [
            f"{8 / medians(runs, f'{prefix} {command} {option}')[0][0]:.2f}M rows/s" for command in commands
        ]
        many, one = (
            medians(runs, f"{prefix} {SCORE} {files} --output-dir out {option}")[0][0]
            for files in (tiny, tiny[:-1] + "0000.csv")
        )
        return title, *rates, f"{one:.2f} s", f"{(many - one) / 999 * 1000:.1f} ms"

    def rows(stack):
        def start(*command):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            stack.callback(
                stack.enter_context(subprocess.Popen([*command, *local], stderr=subprocess.DEVNULL)).kill
            )
            time.sleep(4)

        cpus = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
        yield measure("no cluster, one CPU", f"taskset -c {cpus[0]}")
        start("dask", "scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        address = json.loads(Path("scheduler.json").read_text())["address"]
        for title, cpu in (("one worker", cpus[0]), ("two workers", cpus[-1])):
            start(
                "taskset",
                "-c",
                cpu,
                "env",
                "OPENBLAS_NUM_THREADS=1",
                "dask",
                "worker",
                address,
                "--nthreads",
                "1",
                "--no-nanny",
            )
            yield measure(title, option=f"--scheduler {address}")

    with ExitStack() as stack:
        print_table(["", "`fit`", "`score --output-dir`", "start-up", "each further file"], rows(stack))


def main():
    parts = {
        "peers": beside_peers,
        "shapes": shapes,
        "scale": scale,
        "features": features,
        "cluster": cluster,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--match", default="", help="only the rows whose title matches this pattern")
    parser.add_argument("--folder", help="keep the inputs (12 GB) here for the next time")
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    compileall.compile_dir(HERE.parent / "anomaly_cli", quiet=1)  # as pip does, and has for the peers
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(arguments.folder or scratch)
        for part in arguments.parts:
            parts[part](arguments.runs, arguments.match)


if __name__ == "__main__":
    main()
