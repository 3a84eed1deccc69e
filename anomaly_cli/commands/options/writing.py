"""What is written, and where."""

import importlib.util
from typing import Any

import click

from anomaly_cli.commands.options.declaring import PATH, bundle, lazily, option


def _drawing(purpose: str, endings: tuple[str, ...], libraries: list[str]) -> dict[str, Any]:
    def check(_context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
        if path is not None and not path.lower().endswith(endings):
            raise click.BadParameter(f"the name must end in {' or '.join(endings)}.")
        if path is not None and not all(map(importlib.util.find_spec, libraries)):
            raise click.BadParameter(
                f"it needs {' and '.join(libraries)}. Install this package with its extra: anomaly-cli[plot]."
            )
        return path

    return {"metavar": "FILE", "type": PATH, "callback": check, "help": purpose}


_PLOT = _drawing("Draw a picture, as .png or .svg.", (".png", ".svg"), ["matplotlib"])
_REPORT = _drawing(
    "Write a self-contained .html page to hand on.", (".html", ".htm"), ["matplotlib", "jinja2"]
)
plot = click.option("--plot", **_PLOT)
report = click.option("--report", **_REPORT)


output = bundle(
    "output",
    lazily("jobs.stages.pieces", "Output"),
    option(
        "--only-anomalies",
        is_flag=True,
        help="Write only flagged and unscored rows; nothing if there are none.",
    ),
    option("--top", type=click.IntRange(1), metavar="N", help="Write the N highest scores, highest first."),
    option("--explain", is_flag=True, help="Say which columns are to blame for each flagged row."),
    option(
        "--expected", is_flag=True, help="Add each measurement's expected value and, in a series, its band."
    ),
    option(
        "--format",
        type=click.Choice(["csv", "jsonl", "scores"]),
        help="Default: as -o ends, or else as the input.",
    ),
    option(
        "-o",
        "--output",
        "path",
        metavar="FILE",
        type=PATH,
        default="-",
        help="Write to this file: .csv, .jsonl, .parquet, .xlsx, .gz...",
    ),
    option("--exit-code", is_flag=True, help="Exit 1 if any row is flagged or unscored."),
    option("--plot", **_PLOT),
    option("--report", **_REPORT),
)
