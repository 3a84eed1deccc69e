"""Errors, warnings and progress on standard error."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

from anomaly_cli.core.words import printable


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
        click.echo(text, err=True, nl=False)


def _is_screen() -> bool:
    """Whether standard error is a terminal that takes escape codes."""
    return os.isatty(2) and os.environ.get("TERM") not in ("dumb", "unknown")


def restore_terminal() -> None:
    if _is_screen():
        with suppress(OSError):
            os.write(2, b"\x1b[?25h\n")  # a spinner hides the cursor


@contextmanager
def progress(text: str, *, quiet: bool) -> Iterator[Callable[[str], None]]:
    """A spinner, at a terminal only. Call the result to change its text."""
    if quiet or not _is_screen():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status(text) as status:
        yield status.update
