"""The table that `--top` shows at a terminal."""

import math
import shutil
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.table import Table

from anomaly_cli.core.arrays import Ints
from anomaly_cli.output.console import rendered, text
from anomaly_cli.output.reasons import sentence
from anomaly_cli.output.rows import Scored, Writer

WIDEST_CELL = 28
REASON_WIDTH = 34


def ranking_table(writer: Writer, parts: Sequence[Scored], order: Ints) -> str:
    """The score first, then as many of the row's columns as fit, then the reason."""
    names, explained = writer.names, parts[0].reasons is not None
    texts = [writer.texts(part.block, names) for part in parts]
    room = shutil.get_terminal_size().columns - 12 - REASON_WIDTH * explained
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("score", justify="right", no_wrap=True)
    shown: list[list[str]] = []
    for at, name in enumerate(names):
        cells = [cell or "" for part in texts for cell in part[at].to_pylist()]
        room -= min(max(map(cell_len, [name, *cells])), WIDEST_CELL) + 2
        if room < 0 and shown:
            break
        shown.append(cells)
        table.add_column(text(name), no_wrap=True, max_width=WIDEST_CELL)
    hidden = f"; {len(names) - len(shown)} more columns with --format csv" if len(shown) < len(names) else ""
    rows = [(part, row) for part in parts for row in range(len(part.scores))]
    if explained:
        table.add_column("reason", overflow="fold")
        shown.append([sentence((part.reasons or {}).get(row, [])) for part, row in rows])
    for at in order.tolist():
        part, row = rows[at]
        score = "unscored" if math.isnan(part.scores[row]) else f"{part.scores[row]:.4g}"
        normal = not part.flagged[row] and score != "unscored"
        lead = text(f"{score}  ") if normal else text(f"{score} !", "bold red")
        table.add_row(lead, *(text(cells[at]) for cells in shown))
    return rendered(table, text(f"! flagged{hidden}", "dim"), terminal=True)
