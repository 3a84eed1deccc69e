"""Tables of how well a model did on labelled rows."""

from collections.abc import Mapping, Sequence

import numpy as np
from rich import box
from rich.console import Group
from rich.table import Table
from rich.text import Text

from anomaly_cli.core.arrays import Floats, Mask
from anomaly_cli.core.tuning.metrics import Figures
from anomaly_cli.core.tuning.search import Entry
from anomaly_cli.core.words import duration_words
from anomaly_cli.output.charts.score_axis import ScoreAxis
from anomaly_cli.output.console import text

MEASURES = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "false_alarm_rate": "false-alarm rate",
    "roc_auc": "ROC-AUC",
    "average_precision": "average precision",
}
COUNTS = {
    "tp": "anomalies flagged",
    "fn": "anomalies missed",
    "fp": "false alarms",
    "tn": "normal rows passed",
}
INCIDENTS = {"events": "labelled events", "caught": "caught by watch", "false_incidents": "false incidents"}
BARS = " ▁▂▃▄▅▆▇█"
BINS = 56


def _table(*titles: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, title in enumerate(titles):
        table.add_column(title, justify="right" if at else "left")
    return table


def confusion_matrix(figures: Figures) -> Table:
    table = _table("", "flagged", "not flagged")
    table.add_row("anomalous", f"{figures['tp']:,}", f"{figures['fn']:,}")
    table.add_row("normal", f"{figures['fp']:,}", f"{figures['tn']:,}")
    return table


def measures(columns: Mapping[str, Figures], *, counts: bool = False) -> Table:
    table = _table("", *columns)
    for key, title in (COUNTS if counts else {}).items():
        table.add_row(title, *(f"{figures[key]:,}" for figures in columns.values()))
    for key, title in MEASURES.items():
        values = (figures[key] for figures in columns.values())
        table.add_row(title, *("undefined" if value is None else f"{value:.4f}" for value in values))
    if all("events" in figures for figures in columns.values()):
        table.add_section()
        for key, title in INCIDENTS.items():
            table.add_row(title, *(f"{figures[key]:,}" for figures in columns.values()))
        delays = (figures["median_delay_seconds"] for figures in columns.values())
        table.add_row(
            "median delay",
            *("undefined" if at is None else duration_words(at) if at else "none" for at in delays),
        )
    return table


def leaderboard(entries: Sequence[Entry]) -> Table:
    table = _table("model", "ROC-AUC", "average precision", "")
    for at, entry in enumerate(entries):
        cells = (entry.name, f"{entry.roc_auc:.4f}", f"{entry.average_precision:.4f}", "" if at else "saved")
        table.add_row(*cells, style="" if at else "bold")
    return table


def histogram(scores: Floats, anomalous: Mask, threshold: float) -> Group:
    """One line of bars for each class, with the threshold between two of them."""
    axis = ScoreAxis.around(scores, threshold)
    low, cut, high = axis.place(np.array([axis.low, threshold, axis.high]))
    split = int(np.clip(round(BINS * (cut - low) / (high - low)), 1, BINS - 1))
    edges = np.concatenate([np.linspace(low, cut, split + 1), np.linspace(cut, high, BINS - split + 1)[1:]])
    lines = []
    for name, rows, colour in (("normal", ~anomalous, "blue"), ("anomalous", anomalous, "red")):
        counts = np.bincount(
            (np.searchsorted(edges, axis.place(scores[rows])) - 1).clip(0, BINS - 1), minlength=BINS
        )
        bars = "".join(
            BARS[height] for height in np.ceil(8 * np.sqrt(counts / max(counts.max(), 1))).astype(int)
        )
        lines.append(Text.assemble(f"{name:<11}", (bars[:split], colour), "│", (bars[split:], colour)))
    label = f"threshold {threshold:.4g}"
    marker = f"{label} ┘".rjust(12 + split) if split > BINS // 2 else " " * (11 + split) + f"└ {label}"
    return Group(*lines, text(marker))
