"""Rich output in which users' text stays text."""

import io
import os
from collections.abc import Iterable

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from anomaly_cli.core.words import printable
from anomaly_cli.output import messages
from anomaly_cli.storage.atomic import writing

STDOUT, STDERR = 1, 2


def text(content: str, style: str = "") -> Text:
    return Text(printable(content), style)


def facts(rows: Iterable[tuple[str, str]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")
    for name, value in rows:
        grid.add_row(text(name), text(value))
    return grid


def rendered(*parts: RenderableType, terminal: bool) -> str:
    """Off a terminal nothing is coloured or wrapped, so that `grep` works."""
    buffer = io.StringIO()
    console = Console(
        file=buffer,
        force_terminal=terminal,
        width=None if terminal else 100_000,
        markup=False,
        highlight=False,
    )
    for part in parts:
        console.print(part)
    return "".join(line.rstrip() + "\n" for line in buffer.getvalue().splitlines())


def show(descriptor: int, *parts: RenderableType) -> None:
    content = rendered(*parts, terminal=os.isatty(descriptor))
    if descriptor == STDERR:
        messages.tell(content)
    else:
        with writing("-") as stream:
            stream.write(content.encode())
