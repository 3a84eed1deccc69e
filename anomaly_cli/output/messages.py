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
    prefix = f"{kind}:" if os.environ.get("NO_COLOR") else click.style(f"{kind}:", fg=colour, bold=True)
    with suppress(OSError):  # with nowhere to say it, the exit code still tells
        click.echo(f"{prefix} {printable(message)}", err=True)


@contextmanager
def progress(text: str, *, quiet: bool) -> Iterator[Callable[[str], None]]:
    """A spinner, at a terminal only. Call the result to change its text."""
    if quiet or not os.isatty(2):
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status(text) as status:
        yield status.update
