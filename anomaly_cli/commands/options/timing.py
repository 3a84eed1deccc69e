"""Which column is the time, and how long things last."""

import click

from anomaly_cli.commands.options.choosing import column_names
from anomaly_cli.commands.options.declaring import option
from anomaly_cli.core.durations import seconds_in


def _seconds(_context: click.Context, asked: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    seconds = seconds_in(text)
    if seconds is None or not (seconds or "--for" in asked.opts):
        raise click.BadParameter(f"'{text}' is not a duration, such as 90s, 15m, 2h or 14d.")
    return seconds


def duration(*names: str, purpose: str) -> click.Option:
    """The command gets seconds."""
    return option(*names, metavar="DURATION", callback=_seconds, help=purpose)


def _zone(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    if name is None:
        return None
    from difflib import get_close_matches
    from zoneinfo import available_timezones

    known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in known:
        near = [known[match] for match in get_close_matches(name.lower(), known, 1)]
        raise click.BadParameter(f"{name} is not a time zone, such as {[*near, 'Europe/Berlin'][0]}.")
    return known[name.lower()]


TIME = (
    column_names("--time", "The time column, or a date and an hour (default: found by its values)."),
    option("--no-time", is_flag=True, help="Judge each row alone, whatever its time."),
    option(
        "--timezone",
        metavar="NAME",
        callback=_zone,
        help="The zone whose clock the seasons follow, such as Europe/Berlin.",
    ),
    column_names("--counters", "Judge these running totals by their rate of increase."),
    option(
        "--holidays",
        metavar="WHICH",
        help="A country such as US or DE-BY, a file of dates, or none (default: found in a year of history).",
    ),
    duration("--every", purpose="The rows are events: sum them up in buckets this long, such as 1m."),
    option(
        "--measure",
        metavar="LIST",
        multiple=True,
        help="With --every: such as count,sum(c),mean(c),max(c),median(c),p95(c),share(c>=500),missing(c).",
    ),
)
