"""What is written, and where."""

import importlib.util
from typing import Any

import click

from anomaly_cli.commands.options.declaring import PATH, bundle, lazily, option


def _picture(_context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
    if path is not None and not path.lower().endswith((".png", ".svg")):
        raise click.BadParameter("the name must end in .png or .svg.")
    if path is not None and not importlib.util.find_spec("matplotlib"):
        raise click.BadParameter(
            "it needs matplotlib. Install this package with its extra: anomaly-cli[plot]."
        )
    return path


_PLOT: dict[str, Any] = {
    "metavar": "FILE",
    "type": PATH,
    "callback": _picture,
    "help": "Draw a picture, as .png or .svg.",
}
plot = click.option("--plot", **_PLOT)


output = bundle(
    "output",
    lazily("jobs.scoring", "Output"),
    option(
        "--only-anomalies",
        is_flag=True,
        help="Write only flagged and unscored rows; nothing if there are none.",
    ),
    option("--top", type=click.IntRange(1), metavar="N", help="Write the N highest scores, highest first."),
    option("--explain", is_flag=True, help="Say which columns are to blame for each flagged row."),
    option(
        "--format",
        type=click.Choice(["csv", "jsonl", "scores"]),
        help="Default: csv, in the input's dialect.",
    ),
    option("-o", "--output", "path", metavar="FILE", type=PATH, default="-", help="Write to this file."),
    option("--exit-code", is_flag=True, help="Exit 1 if any row is flagged or unscored."),
    option("--plot", **_PLOT),
)
