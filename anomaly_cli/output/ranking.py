"""The table that `--top` shows at a terminal."""

import shutil
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.table import Table

from anomaly_cli.output.console import rendered, text
from anomaly_cli.tables.csv.dialect import split_cells
from anomaly_cli.tables.names import FLAG, REASON, SCORE

WIDEST_CELL = 28
REASON_WIDTH = 34


def ranking_table(names: Sequence[str], lines: Sequence[str], delimiter: str) -> str:
    """The score first, then as many of the row's columns as fit, then the reason."""
    rows = [dict(zip(names, cells, strict=True)) for cells, _ in split_cells(lines, delimiter)]
    own, reason = names[: names.index(SCORE)], [REASON] if REASON in names else []
    room = shutil.get_terminal_size().columns - 12 - REASON_WIDTH * len(reason)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column("score", justify="right", no_wrap=True)
    shown: list[str] = []
    for name in own:
        room -= min(max(cell_len(cell) for cell in (name, *(row[name] for row in rows))), WIDEST_CELL) + 2
        if room < 0 and shown:
            break
        shown.append(name)
        table.add_column(text(name), no_wrap=True, max_width=WIDEST_CELL)
    if reason:
        table.add_column("reason", overflow="fold")
    for row in rows:
        score = f"{float(row[SCORE].replace(',', '.')):.4g}" if row[SCORE] else "unscored"
        lead = text(f"{score}  ") if row[FLAG] == "0" else text(f"{score} !", "bold red")
        table.add_row(lead, *(text(row[name]) for name in (*shown, *reason)))
    hidden = f"; {len(own) - len(shown)} more columns with --format csv" if len(shown) < len(own) else ""
    return rendered(table, text(f"! flagged{hidden}", "dim"), terminal=True)
