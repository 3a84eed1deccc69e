"""Errors, warnings and progress on standard error."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

import click

from anomaly_cli.core.progress import current
from anomaly_cli.core.words import printable

PATIENCE_SECONDS = 0.5
CLEAR_LINE = "\r\x1b[2K"
_spinner = ExitStack()
_spinning = threading.Event()


def error(message: str) -> None:
    _say("error", "red", message)


def warn(message: str) -> None:
    _say("warning", "yellow", message)


def _say(kind: str, colour: str, message: str) -> None:
    plain = os.environ.get("NO_COLOR") or not _is_screen()
    prefix = f"{kind}:" if plain else click.style(f"{kind}:", fg=colour, bold=True)
    tell(f"{prefix} {printable(message)}\n")


def tell(text: str) -> None:
    """Standard error may be full or closed. That fails nothing, and the exit code still tells."""
    with suppress(OSError):
        click.echo(CLEAR_LINE * _spinning.is_set() + text, err=True, nl=False)


def _is_screen() -> bool:
    """Whether standard error is a terminal that takes escape codes."""
    return os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")


def restore_terminal() -> None:
    if _spinning.is_set():
        with suppress(OSError):
            os.write(2, f"{CLEAR_LINE}\x1b[?25h".encode())  # a spinner hides the cursor


@contextmanager
def progress(step: str, *, quiet: bool) -> Iterator[Callable[[str], None]]:
    """A spinner for work that proves long, at a terminal only. Call the result to name the next step."""
    current.begin(step)
    if not quiet and _is_screen():
        ended = threading.Event()
        (thread := threading.Thread(target=_spin, args=[ended], daemon=True)).start()
        _spinner.callback(thread.join)
        _spinner.callback(ended.set)
    try:
        yield current.begin
    finally:
        _spinner.close()


def make_way(stream: BinaryIO) -> None:
    """Clear the spinner away before writing to a terminal, or to a pipe that may end at one."""
    if stream.isatty() or not stream.seekable():
        _spinner.close()


def _spin(ended: threading.Event) -> None:
    if ended.wait(PATIENCE_SECONDS):
        return
    from rich.console import Console

    _spinning.set()
    with Console(stderr=True).status(str(current)) as status:
        while not ended.wait(0.1):
            status.update(str(current))
    _spinning.clear()
