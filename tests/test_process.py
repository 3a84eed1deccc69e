"""The installed command among pipes, signals and terminals."""

import os
import pty
import resource
import select
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import pytest
from support import ROOT, shell, write

from anomaly_cli.core import progress

pytestmark = pytest.mark.usefixtures("model")
PIPE = subprocess.PIPE


def at_a_terminal(line, term="xterm"):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": term, "COLUMNS": "100"}
    with subprocess.Popen(
        ["anomaly", *line.split()], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ):
        os.close(theirs)
        return everything_from(ours)


def everything_from(terminal):
    shown = b""
    with suppress(OSError):
        while chunk := os.read(terminal, 1 << 16):
            shown += chunk
    os.close(terminal)
    return shown.decode(errors="replace")


def test_a_live_pipe_is_answered_row_by_row_and_ctrl_c_ends_it():
    with subprocess.Popen(
        ["anomaly", "score", "m.npz"], stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0
    ) as process:
        for line, ending in (
            (b"Title\na;b\n", b"is_anomaly\n"),
            (b"10;20\n", b";0\n"),
            (b"99,5;20\r\n", b";1\n"),
        ):
            process.stdin.write(line)
            assert process.stdout.readline().endswith(ending)
        process.send_signal(signal.SIGINT)
        assert (process.wait(10), process.stderr.read()) == (-signal.SIGINT, b"")


def patched(patch, line):
    """The command, in a process that first runs the Python code `patch`."""
    code = f"from anomaly_cli.cli import main\n{dedent(patch)}\nmain()"
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(["python", "-c", code, *line.split()], stdout=PIPE, stderr=PIPE, env=environment)


def test_ctrl_c_in_the_solver():
    solve_for_ever = """
        import osqp
        def endless(solver, solve=osqp.OSQP.solve, **settings):
            print("solving", flush=True)
            solver.update_settings(check_termination=0, max_iter=10**9, time_limit=1e9)
            solve(solver, **settings)
        osqp.OSQP.solve = endless
    """
    with patched(solve_for_ever, "fit train.csv -o new.npz --nu 0.3") as process:
        assert process.stdout.readline() == b"solving\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
    assert not Path("new.npz").exists()


@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU, signal.SIGKILL]
)
def test_a_kill_leaves_the_old_output_whole(number):
    write("out.csv", "old")
    with subprocess.Popen(
        "ulimit -c 0; exec anomaly score m.npz -o out.csv", shell=True, stdin=PIPE
    ) as process:
        process.stdin.write(b"a,b\n" + b"10,20\n" * 200_000)  # more than a pipe holds, so it has begun
        process.send_signal(number)
        assert process.wait(60) == -number
    assert Path("out.csv").read_text() == "old"
    assert number == signal.SIGKILL or sorted(os.listdir()) == ["m.npz", "out.csv", "train.csv"]


def test_a_full_disk_is_an_error_and_loses_nothing():
    before = Path("m.npz").read_bytes()
    result = shell(
        "anomaly fit train.csv -o m.npz",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
    )
    assert result.returncode == 2 and "cannot write m.npz" in result.stderr
    assert Path("m.npz").read_bytes() == before and sorted(os.listdir()) == ["m.npz", "train.csv"]
    for command in ("score m.npz train.csv", "inspect m.npz", "--help"):
        result = shell(f"anomaly {command} > /dev/full")
        assert result.returncode == 2 and "No space" in result.stderr


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&-"])
def test_nowhere_to_say_things_fails_nothing(redirection):
    assert shell(f"anomaly fit train.csv -o new.npz --model multivariate {redirection}").returncode == 0
    assert Path("new.npz").read_bytes() == Path("m.npz").read_bytes()
    assert shell(f"anomaly scan train.csv {redirection}").returncode == 0
    assert shell(f"anomaly {redirection}").returncode == 2


@pytest.mark.parametrize("failure", ["ctypes.CDLL(None).exit(1)", "bytes(1 << 60)"])
def test_running_out_of_memory_does_not_look_like_an_anomaly(failure):
    patch = f"import ctypes, os; os.fsync = lambda _: {failure}"  # the first is what OpenBLAS does
    with patched(patch, "score m.npz train.csv -o out.csv --exit-code") as process:
        assert b"out of memory" in process.stderr.read() and process.wait(60) == 2
    assert sorted(os.listdir()) == ["m.npz", "train.csv"]


def test_head_ends_it_silently():
    result = shell("(echo a,b; yes 10,20) | anomaly score m.npz | head -n 2; exit ${PIPESTATUS[1]}")
    assert (result.returncode, result.stderr, len(result.stdout.splitlines())) == (141, "", 2)


def test_pipes_give_what_files_give():
    assert (
        shell("cat train.csv | anomaly fit -o new.npz --model multivariate && cmp m.npz new.npz").returncode
        == 0
    )
    assert shell("cat train.csv | anomaly scan").stdout == shell("anomaly scan <(cat train.csv)").stdout != ""
    assert shell("anomaly fit train.csv -o /dev/stdout --model multivariate | cmp m.npz").returncode == 0


def test_dev_stdout_appends_and_an_input_cannot_be_the_output():
    shell("echo old > log; anomaly score m.npz train.csv -o /dev/stdout >> log")
    assert Path("log").read_text().startswith("old\na,b,")
    for line in (
        "anomaly score m.npz train.csv >> train.csv",
        "anomaly score m.npz -o train.csv < train.csv",
    ):
        assert "also an input" in shell(line).stderr


def test_an_empty_environment_and_the_c_locale():
    write("é.csv", "größe,b\n1,2\n2,1\n4,4\n")
    result = shell('env -i LC_ALL=C "$(command -v python)" -m anomaly_cli fit é.csv -o new.npz --log größe')
    assert result.returncode == 0 and "größe" in result.stderr


def imported(line):
    report = shell(f"python -X importtime -m anomaly_cli {line}").stderr
    return {entry.rpartition("|")[2].strip().partition(".")[0] for entry in report.splitlines()}


def test_help_and_scoring_load_only_what_they_need():
    assert imported("score -h") & {"click", "numpy", "pandas"} == {"click"}
    shell("anomaly fit train.csv -o m.npz", check=True)
    heavy = {"pandas", "scipy", "osqp", "rich", "dask", "matplotlib"}
    assert imported("score m.npz train.csv") & heavy == {"pandas"}


def test_version_and_completion():
    assert shell("anomaly --version").stdout.startswith("anomaly 0.")
    assert (
        "--explain"
        in shell("_ANOMALY_COMPLETE=bash_complete COMP_WORDS='anomaly score --e' COMP_CWORD=2 anomaly").stdout
    )


@pytest.mark.parametrize("line", ["score m.npz absent.csv", "scan train.csv --top 1", "inspect m.npz"])
def test_a_dumb_terminal_gets_no_escape_codes(line):
    assert "\x1b" in at_a_terminal(line) and "\x1b" not in at_a_terminal(line, "dumb")


@pytest.mark.parametrize("options", ["-o out.csv", "--top 1"])
def test_long_work_shows_its_progress_and_clears_it_away(options):
    ours, theirs = pty.openpty()
    command, shown = ["anomaly", "score", "m.npz", *options.split()], b""
    with subprocess.Popen(
        command, stdin=PIPE, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        process.stdin.write(b"a,b\n" + b"10,20\n" * 1234)
        process.stdin.flush()
        while b"Scoring: 1,234 rows" not in shown:
            shown += os.read(ours, 1 << 16)
        process.stdin.close()
        afterwards = everything_from(ours).rpartition("\x1b[2K")[2]  # which clears a line
    assert "Scoring" not in afterwards and ("score" in afterwards) == ("--top" in options)


def test_watch_keeps_its_progress_while_its_lines_go_to_a_file(anomaly):
    anomaly(f"fit {ROOT}/sample_data/train.csv -o series.npz")
    header, *rows = (ROOT / "sample_data/test.csv").read_bytes().splitlines(keepends=True)
    ours, theirs = pty.openpty()
    command, shown = ["bash", "-c", "TERM=xterm anomaly watch series.npz > told.txt"], b""
    with subprocess.Popen(command, stdin=PIPE, stderr=theirs) as process:
        os.close(theirs)
        process.stdin.write(b"".join([header, *rows[:-1]]))
        process.stdin.flush()
        while not (os.path.exists("told.txt") and "opened" in Path("told.txt").read_text()):
            assert process.poll() is None
            time.sleep(0.05)
        process.stdin.write(rows[-1])
        process.stdin.flush()
        while f"Watching: {len(rows):,} rows".encode() not in shown:
            assert select.select([ours], [], [], 30)[0], "the progress has gone"
            shown += os.read(ours, 1 << 16)
        process.stdin.close()
        everything_from(ours)


@pytest.mark.parametrize(
    ("options", "last"),
    [("--output-dir out", "Scored 2 of 2 files: 30 rows"), ("-o out.xlsx", "Writing the workbook: 30 rows")],
)
def test_progress_counts_the_rows_of_all_inputs(anomaly, options, last):
    inputs = write("x.csv", "a,b\n" + "10,20\n" * 10), write("y.csv", "a,b\n" + "10,20\n" * 20)
    anomaly(f"score m.npz {' '.join(inputs)} {options}")
    assert str(progress.current) == last


def test_at_a_terminal():
    write("x.csv", "note,a,b,label\n[b]\x1b[2J,99,20,1\nfine,10,20,0\n")
    assert "no input" in at_a_terminal("score m.npz")
    assert "└ threshold" in at_a_terminal("evaluate m.npz x.csv --label label")
    table, plain = at_a_terminal("score m.npz x.csv --top 2 --explain"), at_a_terminal("score m.npz x.csv")
    assert "─" in table and "high a=99" in table
    assert all("[b]\\u001b[2J" in shown and "\x1b[2J" not in shown for shown in (table, plain))
