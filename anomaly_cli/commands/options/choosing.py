"""Which columns a model uses, and how."""

import click

from anomaly_cli.commands.options.declaring import option


def _names(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    import csv

    return [name for names in csv.reader(values, skipinitialspace=True) for name in names]


def column_names(name: str, purpose: str) -> click.Option:
    return option(name, metavar="COLS", multiple=True, callback=_names, help=purpose)


COLUMNS = (
    column_names("--columns", "Use these columns, as a,b,c (default: the numeric measurements)."),
    column_names("--ignore", "Leave these columns out."),
    column_names("--by", "One baseline for each value of these columns, such as a host."),
    column_names("--log", "Put these skewed columns on a logarithmic scale."),
    column_names("--categorical", "Use these as categories; a new value is anomalous."),
    column_names("--only-high", "In these columns, low values are harmless."),
    column_names("--only-low", "In these columns, high values are harmless."),
)
