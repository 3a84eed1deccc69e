"""Which columns a model uses, and how."""

import click

from anomaly_cli.commands.options.declaring import bundle, lazily, option


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    import csv

    return [name for names in csv.reader(values, skipinitialspace=True) for name in names]


def _columns(name: str, purpose: str) -> click.Option:
    return option(name, metavar="COLS", multiple=True, callback=_names, help=purpose)


columns = bundle(
    "column_options",
    lazily("tables.survey", "ColumnOptions"),
    _columns("--columns", "Use these columns, as a,b,c (default: the numeric measurements)."),
    _columns("--ignore", "Leave these columns out."),
    option("--by", metavar="COL", help="One baseline for each value of this column, such as a host."),
    _columns("--log", "Put these skewed columns on a logarithmic scale."),
    _columns("--categorical", "Use these as categories; a new value is anomalous."),
    _columns("--only-high", "In these columns, low values are harmless."),
    _columns("--only-low", "In these columns, high values are harmless."),
)
