"""How the inputs are read."""

import codecs
import re

import click

from anomaly_cli.commands.options.declaring import bundle, lazily, option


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


def _time_format(_context: click.Context, _option: click.Parameter, form: str | None) -> str | None:
    if form is None or form == "%s":  # epoch numbers, which pandas has no format for
        return form
    import pandas as pd

    form = form.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    try:
        if "%" not in form:
            raise ValueError("it has no % field")
        pd.to_datetime(["?"], format=form, errors="coerce")
    except (ValueError, re.error) as error:
        raise click.BadParameter(f"{error}. It is as for strptime, such as '%d/%m/%Y %H:%M'.") from error
    return form


READING = (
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
    option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number (default: the first)."),
    option(
        "--time-format",
        metavar="FORMAT",
        callback=_time_format,
        help="How times are written, such as '%d/%m/%Y %H:%M'.",
    ),
    option("--skip-bad-rows", is_flag=True, help="Do not fail on unreadable rows."),
)
read_options = bundle("read_options", lazily("tables.options", "ReadOptions"), *READING)
