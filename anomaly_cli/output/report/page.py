"""What every report has: its frame, its charts, and the account of how it was made."""

import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.axes import Axes

from anomaly_cli import __version__
from anomaly_cli.core.words import count, duration_words, printable
from anomaly_cli.output import description
from anomaly_cli.output.charts.axes import number
from anomaly_cli.output.charts.canvas import Draw, inline_svg
from anomaly_cli.output.dates import period
from anomaly_cli.output.report import Run
from anomaly_cli.storage.atomic import writing

WIDE, NARROW = 9.2, 3.9  # inches: a chart across a desk's screen or a sheet, and across a phone
LONGEST_TEXT = 2000
MOST_FACTS = 60


@dataclass(frozen=True)
class Chart:
    caption: str
    narrow: Markup
    wide: Markup | None = None


def tile(caption: str, draw: Callable[[Axes], object], height: float) -> Chart:
    """A small chart, which fits a phone as it is."""
    return Chart(caption, Markup(inline_svg(lambda figure: draw(figure.subplots()), NARROW, height, caption)))


def banner(caption: str, draw: Draw, height: float, width: float = WIDE) -> Chart:
    """A chart across the page. It is drawn twice, since shrinking it to a phone would shrink its text."""
    return Chart(caption, *(Markup(inline_svg(draw, size, height, caption)) for size in (NARROW, width)))


def write(path: str, template: str, run: Run, **content: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "counted": count,
        "rounded": number,
        "duration": duration_words,
        "shortened": shortened,
        "period": period,
    }
    facts = list(description.in_words(run.model, run.left_out))
    if len(facts) > MOST_FACTS:
        facts[MOST_FACTS // 2 : -MOST_FACTS // 2] = [("", f"and {len(facts) - MOST_FACTS:,} more")]
    page = templates.get_template(template).render(
        run=run,
        inputs=_file_names(run.inputs),
        facts=facts,
        command=shlex.join(["anomaly", *run.arguments]),
        version=__version__,
        **content,
    )
    with writing(path) as stream:
        stream.write(page.encode())


def _as_text(value: object) -> object:
    return printable(shortened(value, LONGEST_TEXT)) if type(value) is str else value


def shortened(text: str, most: int) -> str:
    """Without its middle, if it is long."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]} … {text[-most // 3 :]}"


def _file_names(paths: Sequence[str]) -> str:
    """Without their folders, which the command at the foot of the page shows."""
    first, *others = (os.path.basename(path.rstrip("/")) for path in paths)
    if not others:
        return first
    if len(others) == 1 and others[0] != first:
        return f"{first} and {others[0]}"
    return f"{first} and {count(len(others), 'other file')}"
