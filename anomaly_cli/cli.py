"""The `anomaly` command: the one place where errors and signals become exit codes."""

import atexit
import ctypes
import gc
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from anomaly_cli import __version__
from anomaly_cli.commands.accept import accept
from anomaly_cli.commands.evaluate import evaluate
from anomaly_cli.commands.fit import fit
from anomaly_cli.commands.inspect import inspect
from anomaly_cli.commands.scan import scan
from anomaly_cli.commands.score import score
from anomaly_cli.commands.status import status
from anomaly_cli.commands.tune import tune
from anomaly_cli.commands.watch import watch
from anomaly_cli.core.errors import UserError
from anomaly_cli.output import messages
from anomaly_cli.storage.atomic import discard_unfinished

FAILURE, BROKEN_PIPE = 2, 141
COMPLETION = "_ANOMALY_COMPLETE"
FATAL_SIGNALS = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU")
OUT_OF_MEMORY = ("failed to map segment", "can't start new thread")  # in the loader's and Python's words
M_ARENA_MAX = -8
_libc = ctypes.PyDLL(None)


@click.group(
    commands=[fit, watch, status, accept, tune, score, evaluate, scan, inspect],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="\b\nExample:\n  anomaly fit last-week.csv -o model.npz\n"
    "  anomaly score model.npz today.csv --only-anomalies --explain",
)
@click.version_option(__version__, prog_name="anomaly", message="%(prog)s %(version)s")
def anomaly() -> None:
    """Learn what normal rows of a CSV file look like, then flag the rows that are not, and say why."""


def run(arguments: Sequence[str]) -> int:
    """The exit code. Click's own `main` is bypassed because it exits 1, which here means anomalies."""
    try:
        with anomaly.make_context("anomaly", list(arguments), obj=arguments) as context:
            anomaly.invoke(context)
        return 0
    except click.exceptions.Exit as done:
        return done.exit_code
    except BrokenPipeError:
        return BROKEN_PIPE
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        messages.error(
            f"{error.format_message()} See `{error.ctx.command_path if error.ctx else 'anomaly'} -h`."
        )
    except (UserError, OSError) as error:
        messages.error(str(error))
    except Exception as error:
        if os.environ.get("ANOMALY_DEBUG"):
            import traceback

            traceback.print_exc()
        if isinstance(error, MemoryError) or any(sign in str(error) for sign in OUT_OF_MEMORY):
            messages.error("out of memory.")
        else:
            messages.error(
                f"this is a bug in anomaly: {error!r}. ANOMALY_DEBUG=1 shows where; please report it."
            )
    return FAILURE


def main() -> NoReturn:
    if instruction := os.environ.get(COMPLETION):
        from click.shell_completion import shell_complete

        sys.exit(FAILURE * shell_complete(anomaly, {}, "anomaly", COMPLETION, instruction))
    _libc.__cxa_atexit(_fail_instead, None, None)
    warnings.simplefilter("ignore")  # what libraries have to say is not for our users
    logging.captureWarnings(True)  # some reset the filter
    logging.disable()
    gc.set_threshold(300_000)  # blocks make no cycles, and the search for them slows the imports
    if hasattr(_libc, "mallopt"):  # glibc keeps a heap for each thread, and none reuses what another freed
        _libc.mallopt(M_ARENA_MAX, 1)
    # A BLAS starts threads as it loads, which spin at first, and then compete with those of core.parallel.
    for name in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[name] = "1"
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # a heap of its own would hold 70 MB more
    code = FAILURE
    try:
        _die_cleanly_on_signals()
        code = run(sys.argv[1:])
        _clean_up()
    finally:
        os._exit(code)  # all output is flushed, and a normal exit would wait for threads that still read


def _clean_up() -> None:
    discard_unfinished()
    atexit._run_exitfuncs()  # with no home to write in, matplotlib has a temporary folder to remove


@ctypes.CFUNCTYPE(None)  # type: ignore[untyped-decorator]
def _fail_instead() -> None:
    """Runs if a library calls C's `exit`. OpenBLAS does, with 1, when it is out of memory."""
    try:
        discard_unfinished()
        messages.error("a library gave up, most likely out of memory.")
    finally:
        os._exit(FAILURE)


def _die_cleanly_on_signals() -> None:
    """Take Ctrl-C and `kill` on a thread of their own. OSQP replaces a handler, and would swallow them."""
    signals = {signal.Signals[name] for name in FATAL_SIGNALS}
    signals = {number for number in signals if signal.getsignal(number) != signal.SIG_IGN}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)

    def wait() -> None:
        number = signal.sigwait(signals)
        _clean_up()
        messages.restore_terminal()
        # A shell stops its loop only if we die by the signal. Python's `signal` is for the main thread alone.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
        _libc.signal(number, None)
        signal.raise_signal(number)
        os._exit(128 + number)  # a container's first process cannot be killed so

    threading.Thread(target=wait, daemon=True).start()
