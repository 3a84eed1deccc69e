"""Whole-process time and peak memory, beside the peers and across shapes of input.

Usage: python benchmarks/speed.py [peers] [shapes] [scale] [cluster] [--runs N] [--match TEXT] [--folder DIR]

This process imports nothing heavy, because a child's peak memory starts from its parent's.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tabulating import print_table

HERE = Path(__file__).resolve().parent
BIG, SMALL, LABELLED = "plain-2000000-12.csv", "plain-1000-12.csv", "labelled-2000000-12.csv"
FIT = "anomaly fit -q -o m.npz"
MULTIVARIATE = f"{FIT} --model multivariate"
SCORE = "anomaly score -q m.npz"


def classic(rows, width, nu, sharpness=1):
    table, gamma = f"noise-{rows}-{width}.csv", sharpness / width
    title = f"classic `fit`, {rows:,} × {width}, ν {nu}, γ {gamma:g}"
    return (
        title,
        "`OneClassSVM`",
        "",
        f"{FIT} {table} --nu {nu} --gamma {gamma} --json",
        f"peer fit svm {table} {nu} {gamma}",
        "same_model",
    )


def both(kind, table=BIG):
    return f"{FIT} --model {kind} {table}; peer fit {kind} {table}"


# Title, peer, set-up, our command, the peer's, and the check that they agree.
PEERS = [
    *(
        (
            f"`score`, {kind}, 2M rows",
            "pandas + scikit-learn",
            both(kind),
            f"{SCORE} {BIG}",
            f"peer score {BIG}",
            "same_scores",
        )
        for kind in ("gaussian", "multivariate")
    ),
    (
        "`score`, multivariate, 2M rows",
        "Polars + numpy",
        both("multivariate"),
        f"{SCORE} {BIG}",
        f"peer score_with_polars {BIG}",
        "same_scores",
    ),
    (
        "`score`, multivariate, 1,000 rows",
        "pandas + scikit-learn",
        both("multivariate", SMALL),
        f"{SCORE} {SMALL}",
        f"peer score {SMALL}",
        "same_scores",
    ),
    (
        "`score`, default, 1,000 rows",
        "`IsolationForest`",
        f"{FIT} {BIG}; peer fit forest {SMALL}",
        f"{SCORE} {SMALL}",
        f"peer score {SMALL}",
        "same_rows",
    ),
    *(
        (
            f"`fit`, {kind}, 2M rows",
            "pandas + scikit-learn",
            "",
            f"{FIT} --model {kind} {BIG} --json",
            f"peer fit {kind} {BIG}",
            "same_model",
        )
        for kind in ("gaussian", "multivariate")
    ),
    (
        "default `fit` and `score`, 2M rows",
        "`IsolationForest`",
        "",
        f"{FIT} {BIG} && {SCORE} {BIG}",
        f"peer fit forest {BIG} && peer score {BIG}",
        "same_rows",
    ),
    classic(100_000, 10, 0.05),
    *(classic(20_000, width, nu) for width in (2, 100) for nu in (0.001, 0.05, 0.5)),
    *(classic(20_000, width, nu, 10) for width, nu in ((2, 0.001), (2, 0.05), (2, 0.5), (10, 0.05))),
    (
        "SVDD `score`, 200,000 rows, 2,500 support vectors",
        "`OneClassSVM`",
        f"{FIT} noise-50000-10.csv --nu 0.05; peer fit svm noise-50000-10.csv 0.05 0.1",
        f"{SCORE} noise-200000-10.csv",
        "peer score noise-200000-10.csv",
        "same_scores 1e-3",
    ),
    *(
        (
            f"`{command}`, 2M rows",
            "pandas + scikit-learn",
            both("multivariate"),
            f"anomaly {command} m.npz {LABELLED} --label label --json",
            f"peer {command} {LABELLED}",
            "same_figures",
        )
        for command in ("evaluate", "tune")
    ),
]

# Title, the options of `fit`, the input (a million rows of 12 columns), and the options of `score`.
MILLION = "plain-1000000-12.csv"
SHAPES = [
    ("plain", "", MILLION, ""),
    ("standard input", "", f"<(cat {MILLION})", ""),
    ("gzip", "", f"{MILLION}.gz", ""),
    ("CRLF", "", "crlf-1000000-12.csv", ""),
    ("quoted text", "", "quoted-1000000-12.csv", ""),
    ("semicolons, decimal commas", "", "semicolons-1000000-12.csv", ""),
    ("aligned with spaces", "", "aligned-1000000-12.csv", ""),
    ("10% missing cells", "", "gaps-1000000-12.csv", ""),
    ("500 columns, 24,000 rows", "", "plain-24000-500.csv", ""),
    ("1,000 files", "", "folder-1000000-12/*", ""),
    ("1,000 files, `--output-dir`", "", "folder-1000000-12/*", "--output-dir out"),
    ("`--format jsonl`", "", MILLION, "--format jsonl"),
    ("`--explain`", "", MILLION, "--explain"),
    ("`--top 100`", "", MILLION, "--top 100"),
    ("`--plot`", "", MILLION, "--plot scores.png"),
    ("`--by`, 1,000 groups", "--by host", "hosts-1000000-12.csv", ""),
    ("`--only-high`, 3 columns", "--only-high m0,m1,m2", MILLION, ""),
    ("`--log`, 3 columns", "--log m0,m1,m2", MILLION, ""),
]

# Title, set-up and command.
SCALE = [
    ("`anomaly --help`", "", "anomaly --help"),
    ("`python -c 'import click'`", "", "python -c 'import click'"),
    *(
        case
        for rows in (2, 20)
        for table in [f"plain-{rows}000000-12.csv"]
        for case in (
            (f"`fit`, multivariate, {rows}M rows", "", f"{MULTIVARIATE} {table}"),
            (f"`score`, multivariate, {rows}M rows", f"{MULTIVARIATE} {SMALL}", f"{SCORE} {table}"),
            (f"`fit`, default, {rows}M rows", "", f"{FIT} {table}"),
            (f"`score`, default, {rows}M rows", f"{FIT} {BIG}", f"{SCORE} {table}"),
            (f"`scan`, {rows}M rows", "", f"anomaly scan -q {table}"),
        )
    ),
    ("`fit`, default, 1,000 rows", "", f"{FIT} {SMALL}"),
    ("`scan`, 1,000 rows", "", f"anomaly scan -q {SMALL}"),
    ("`fit --robust`, 2M rows", "", f"{MULTIVARIATE} --robust {BIG}"),
    (
        "`tune --train`, 1M and 100,000 rows",
        f"{FIT} {SMALL}",
        f"anomaly tune -q m.npz labelled-100000-12.csv --label label --train {MILLION} -o t.npz",
    ),
    ("classic `fit`, `poly`, 100,000 × 10, ν 0.05", "", f"{FIT} noise-100000-10.csv --nu 0.05 --kernel poly"),
    ("`score`, `poly`, 2M rows", f"{FIT} {MILLION} --kernel poly", f"{SCORE} {BIG}"),
    *(
        (f"classic `fit`, {rows:,} × 10, ν 0.01", "", f"{FIT} noise-{rows}-10.csv --nu 0.01")
        for rows in (100_000, 1_000_000)
    ),
]


def run(command, output=os.devnull):
    """Seconds and peak megabytes of a shell command, whose inputs are made first if they are not there."""
    for name in re.findall(r"[a-z]+-\d+-\d+[.a-z]*", command):
        if not os.path.exists(name):
            subprocess.run([sys.executable, HERE / "inputs.py", name], check=True)
    command = re.sub(r"\bpeer ", f"python {shlex.quote(str(HERE / 'peers.py'))} ", command)
    with open(output, "wb") as stream:
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(["bash", "-ec", command], stdout=stream).pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {command}")
    return seconds, usage.ru_maxrss / 1024


def medians(runs, *commands):
    """The commands take turns, so that a slow spell of the machine falls on all of them."""
    results = [
        [run(command, name) for command, name in zip(commands, ("ours.out", "peer.out"), strict=False)]
        for _ in range(runs)
    ]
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
        ["job", "peer", "ours", "theirs", "faster by"], (measure(*case) for case in PEERS if match in case[0])
    )


def shapes(runs, match):
    def measure(title, fitting, table, scoring):
        commands = [
            command
            for fit in (MULTIVARIATE, FIT)
            for command in (f"{fit} {fitting} {table}", f"{SCORE} {table} {scoring}")
        ]
        timed = [
            medians(1 if scoring and at % 2 == 0 else runs, command)[0] for at, command in enumerate(commands)
        ]
        return title, *("" if scoring and at % 2 == 0 else cell(*each) for at, each in enumerate(timed))

    titles = ["shape", "`fit`, multivariate", "`score`", "`fit`, default", "`score`"]
    print_table(titles, (measure(*case) for case in SHAPES if match in case[0]))


def scale(runs, match):
    def measure(title, setup, command):
        run(setup)
        return title, cell(*medians(runs, command)[0])

    print_table(["job", "time and memory"], (measure(*case) for case in SCALE if match in case[0]))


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
    parts = {"peers": beside_peers, "shapes": shapes, "scale": scale, "cluster": cluster}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--match", default="", help="only the rows whose title holds this")
    parser.add_argument("--folder", help="keep the inputs (4 GB) here for the next time")
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(arguments.folder or scratch)
        for part in arguments.parts:
            parts[part](arguments.runs, arguments.match)


if __name__ == "__main__":
    main()
