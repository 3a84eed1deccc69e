"""The report on a table, and on labelled rows: both show some rows with the cells to blame marked."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.columns import Columns
from anomaly_cli.core.times import Times
from anomaly_cli.core.tuning.incident_metrics import Matches
from anomaly_cli.core.words import count
from anomaly_cli.output.charts import distributions
from anomaly_cli.output.charts.evaluation import Evaluation
from anomaly_cli.output.charts.scores import scores_along
from anomaly_cli.output.dates import Clock
from anomaly_cli.output.findings import Findings, OddRow, span_of
from anomaly_cli.output.reasons import sentence
from anomaly_cli.output.report import Run
from anomaly_cli.output.report.page import banner, tile, write
from anomaly_cli.tables.columns.names import locate

ROOM = 100  # characters across a sheet of paper
WIDEST_CELL = 20  # a longer text wraps
MOST_DISTRIBUTIONS = 12
SMALLEST_GROUP = 20  # of the sampled rows; a smaller one is drawn among all rows


@dataclass(frozen=True)
class Line:
    place: str
    score: float
    cells: dict[str, tuple[str, str | None]]  # each as it was typed, and how it is odd
    reason: str


@dataclass(frozen=True)
class Listing:
    names: list[str]
    lines: list[Line]
    hidden: int  # columns


def write_table(path: str, run: Run, findings: Findings, flagged: int, unscored: int) -> None:
    charts = list(_distributions(run.model.columns, findings))
    write(
        path,
        "table.html",
        run,
        findings=findings,
        flagged=flagged,
        unscored=unscored,
        overview=banner(
            "The score of every row", lambda figure: scores_along(figure.subplots(), findings), 2.3
        ),
        oddest=listing(run, findings.oddest),
        distributions=[tile(caption, draw, 1.2) for caption, draw in charts[:MOST_DISTRIBUTIONS]],
        undrawn=len(charts[MOST_DISTRIBUTIONS:]),
    )


def write_evaluation(
    path: str,
    run: Run,
    evaluation: Evaluation,
    times: Times | None,
    incidents: Mapping[str, float | None],
    matches: Mapping[str, Matches],
    misses: Sequence[OddRow],
    false_alarms: Sequence[OddRow],
) -> None:
    charts = {
        "The less the two overlap, the better.": evaluation.classes,
        "Each point is one threshold. Nearer the top right is better.": evaluation.precision_recall,
        "Each point is one threshold. Nearer the top left is better.": evaluation.roc,
        "F1 weighs misses and false alarms alike. 1 is perfect.": evaluation.f1,
    }
    write(
        path,
        "evaluation.html",
        run,
        figures=evaluation.figures,
        span=span_of(times.clock if times else np.zeros(0)),
        step=run.model.series.cadence.step if run.model.series else 0,
        incidents=incidents,
        missed=_by_the_clock({group: each.missed for group, each in matches.items()}, times),
        false_incidents=_by_the_clock({group: each.false for group, each in matches.items()}, times),
        charts=[tile(caption, draw, 2.7) for caption, draw in charts.items()],
        misses=listing(run, misses),
        false_alarms=listing(run, false_alarms),
    )


def _by_the_clock(
    spans: Mapping[str, Sequence[tuple[float, float]]], times: Times | None
) -> list[tuple[str, Floats]]:
    """Each group's spans of instants, as the clock read and earliest first."""
    earliest_first = sorted((span, group) for group, own in spans.items() for span in own)
    if not earliest_first or times is None:
        return []
    clock = Clock.of(times)
    return [(group, clock.read(np.array(span))) for span, group in earliest_first]


def listing(run: Run, rows: Sequence[OddRow]) -> Listing:
    """In a wide table: the columns that tell the rows apart, then those most often to blame."""
    if not rows:
        return Listing([], [], 0)
    columns, names, positions = run.model.columns, rows[0].block.layout.names, rows[0].positions
    blamed = Counter(reason.column for row in rows for reason in row.reasons)
    wanted = [*columns.time, *columns.by_columns, *dict(blamed.most_common())]
    chosen = dict.fromkeys(
        [0, *(positions[name] for name in wanted if name in positions), *range(len(names))]
    )
    candidates = [names[at] for at in chosen][: ROOM // 4]
    lines = [_line(row, candidates, several=len(run.inputs) > 1) for row in rows]
    widths = [
        3 + min(max(len(name), *(len(line.cells[name][0]) for line in lines)), WIDEST_CELL)
        for name in candidates
    ]
    fitting = {name for name, used in zip(candidates, accumulate(widths), strict=True) if used <= ROOM}
    return Listing([name for name in names if name in fitting], lines, len(names) - len(fitting))


def _line(row: OddRow, shown: list[str], *, several: bool) -> Line:
    positions = locate(shown, row.block.layout.names)
    texts = iter(row.block.texts([at for at in positions if at is not None]))
    marks = {row.positions.get(reason.column): reason.direction for reason in row.reasons}
    cells = {
        name: ("", None) if at is None else (next(texts)[0].as_py() or "", marks.get(at))
        for name, at in zip(shown, positions, strict=True)
    }
    place = row.block.place(0)
    return Line(place if several else place.rpartition(", ")[2], row.score, cells, sentence(row.reasons))


def _distributions(columns: Columns, findings: Findings) -> Iterator[tuple[str, partial[None]]]:
    """One for each column that is to blame, among the rows of the same group."""
    places = findings.normal_by_group.by_group()
    marks: dict[tuple[str, str | None], dict[int, float]] = defaultdict(dict)
    for rank, row in enumerate(findings.oddest, 1):
        group = row.group if len(places.get(row.group or "", ())) >= SMALLEST_GROUP else None
        for name in (reason.column for reason in row.reasons):
            marks[name, group][rank] = float(row.values[columns.names.index(name)])
    for (name, group), odd in marks.items():
        rows = findings.normal.rows if group is None else findings.normal_by_group.rows[places[group]]
        values = rows[:, columns.names.index(name)]
        caption = f"{name}, in {count(len(values), 'row')}" + (f" of {group}" if group else "")
        if name in columns.levels:
            yield (
                caption,
                partial(distributions.shares, values=values, categories=columns.levels[name], odd=odd),
            )
        else:
            yield caption, partial(distributions.histogram, values=values, odd=odd)
