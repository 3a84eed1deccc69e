"""Options that several commands share, declared once. A group of them reaches a command as one value."""

import codecs
import functools
import importlib.util
import math
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Number(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None else super()._describe_range()


POSITIVE = Number(0, min_open=True)
SHARE = Number(0, 1, min_open=True)
PATH = click.Path(readable=False)
MODELS = click.Choice(["svdd", "gaussian", "multivariate"])


def bundle(name: str, build: Callable[..., Any], *options: click.Option) -> Decorator:
    """Add `options` to a command, which gets `build(**their values)` as its argument `name`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(**arguments: Any) -> Any:
            own = {str(option.name): arguments.pop(str(option.name)) for option in options}
            return command(**arguments, **{name: build(**own)})

        vars(bundled).setdefault("__click_params__", []).extend(reversed(options))
        return bundled

    return decorate


def option(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, **settings)


def at_most_one(**given: object) -> None:
    if len(names := [name for name, value in given.items() if value is not None and value is not False]) > 1:
        raise click.UsageError(f"{' and '.join(map(flag, names))} cannot be used together.")


def flag(name: str) -> str:
    return "-C" if name == "cost" else "--" + name.replace("_", "-")


def _delimiter(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    value = {"tab": "\t", "\\t": "\t", "space": " "}.get(value or "", value)
    if value is not None and not (len(value) == 1 and value.isascii() and value not in '"\r\n\0'):
        raise click.BadParameter("give one ASCII character, `tab` or `space`.")
    return value


def _encoding(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    try:
        "".encode(codecs.lookup(value or "utf-8").name)
    except (LookupError, UnicodeError) as error:
        raise click.BadParameter(f"{value} is not a text encoding. Try cp1252, latin-1 or utf-16.") from error
    return value


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    import csv

    return [name for names in csv.reader(values, skipinitialspace=True) for name in names]


def _picture(_context: click.Context, _option: click.Parameter, path: str | None) -> str | None:
    if path is not None and not path.lower().endswith((".png", ".svg")):
        raise click.BadParameter("the name must end in .png or .svg.")
    if path is not None and not importlib.util.find_spec("matplotlib"):
        raise click.BadParameter(
            "it needs matplotlib. Install this package with its extra: anomaly-cli[plot]."
        )
    return path


def _lazily(module: str, name: str) -> Callable[..., Any]:
    """A constructor whose module, and numpy with it, is imported only when the command runs."""
    return lambda **values: getattr(importlib.import_module(f"anomaly_cli.{module}"), name)(**values)


def _label(label: str | None, anomaly_value: str | None, normal_value: str | None) -> Any:
    from anomaly_cli.tables.labels import Label

    if label is None and (anomaly_value, normal_value) != (None, None):
        raise click.UsageError("--anomaly-value and --normal-value need --label.")
    return None if label is None else Label(label, anomaly_value, normal_value)


def labels(*, required: bool, purpose: str) -> Decorator:
    return bundle(
        "label",
        _label,
        option(
            "--label", metavar="COL", required=required, help=f"{purpose}: 1, true or yes; 0, false or no."
        ),
        option("--anomaly-value", metavar="V", help="The label that means anomalous; any other is normal."),
        option("--normal-value", metavar="V", help="The label that means normal; any other is anomalous."),
    )


def _columns(name: str, purpose: str) -> click.Option:
    return option(name, metavar="COLS", multiple=True, callback=_names, help=purpose)


model_argument = click.argument("model_path", metavar="MODEL", type=PATH)
files = click.argument(
    "files", metavar="[FILE]...", nargs=-1, type=PATH, callback=lambda _c, _p, names: names or ("-",)
)
quiet = click.option("-q", "--quiet", is_flag=True, help="No summary, warnings or progress.")
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Report as one JSON object on standard output."
)
SEED = option(
    "--seed", type=click.IntRange(0), default=0, metavar="N", help="Seed for sampling rows (default 0)."
)
seed = bundle("seed", lambda seed: seed, SEED)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Share the files out on this Dask cluster.")
_PLOT: dict[str, Any] = {
    "metavar": "FILE",
    "type": PATH,
    "callback": _picture,
    "help": "Draw a picture, as .png or .svg.",
}
plot = click.option("--plot", **_PLOT)

read_options = bundle(
    "read_options",
    _lazily("tables.options", "ReadOptions"),
    option(
        "-d",
        "--delimiter",
        metavar="CHAR",
        callback=_delimiter,
        help="Between cells: a character, tab or space.",
    ),
    option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark; the other separates thousands."
    ),
    option("--header/--no-header", default=None, help="The first row is names, even if numbers / is data."),
    option(
        "--skip-lines", type=click.IntRange(0), default=0, metavar="N", help="Pass over the first N lines."
    ),
    option("--na", metavar="TEXT", multiple=True, help="One more way to write a missing cell; repeatable."),
    option("--encoding", metavar="NAME", callback=_encoding, help="The text encoding, if not UTF-8."),
    option("--skip-bad-rows", is_flag=True, help="Do not fail on unreadable rows."),
)
columns = bundle(
    "column_options",
    _lazily("tables.survey", "ColumnOptions"),
    _columns("--columns", "Use these columns, as a,b,c (default: the numeric measurements)."),
    _columns("--ignore", "Leave these columns out."),
    option("--by", metavar="COL", help="One baseline for each value of this column, such as a host."),
    _columns("--log", "Put these skewed columns on a logarithmic scale."),
    _columns("--categorical", "Use these as categories; a new value is anomalous."),
    _columns("--only-high", "In these columns, low values are harmless."),
    _columns("--only-low", "In these columns, high values are harmless."),
)
threshold = bundle(
    "cutoff",
    _lazily("commands.cutoff", "Cutoff"),
    option(
        "--false-alarm-rate",
        type=Number(0, 1, min_open=True, max_open=True),
        metavar="R",
        help="Flag this share of normal rows.",
    ),
    option("--threshold", type=Number(), metavar="T", help="Flag scores above T."),
    option("--epsilon", type=POSITIVE, metavar="E", help="Flag densities below E (Gaussian models)."),
)
output = bundle(
    "output",
    _lazily("jobs.scoring", "Output"),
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
