"""What is measured in each bucket, as `--measure` writes it. A measure is parsed, never evaluated."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import quoted

COUNT = "count"
OTHER = "(other)"  # any value that no other share of its column names
MAX_MEASURES = 2000
FORMS = (
    "count, sum(c), mean(c), min(c), max(c), median(c), p95(c) or another percentile, missing(c), "
    "and share(c=value) with =, !=, <, <=, > or >="
)
_CALL = re.compile(
    r"(sum|mean|min|max|median|missing|share|p[0-9]{1,3}(?:\.[0-9]{1,6})?)\s*\((.+)\)", re.S | re.I
)
_COMPARISON = re.compile(r"""("[^"]+"|'[^']+'|[^!<>=]+)\s*(!=|<=|>=|==?|<|>)(?![<>=])(.+)""", re.S)


@dataclass(frozen=True)
class Measure:
    name: str  # as it was written
    function: str  # count, sum, mean, min, max, quantile, missing or share
    column: str = ""
    quantile: float = 0.0  # between 0 and 1
    operator: str = ""  # of a share
    value: str = ""

    @property
    def needs_numbers(self) -> bool:
        return self.function not in ("count", "missing") and self.operator not in ("=", "!=")

    @property
    def number(self) -> float | None:
        """The value that a share compares with, if it is a number."""
        try:
            number = float(self.value)
        except ValueError:
            return None
        return number if math.isfinite(number) else None


def parse_measures(lists: Iterable[str]) -> list[Measure]:
    """Of texts such as `count,share(status>=500)`. One that is repeated is taken once."""
    names = dict.fromkeys(name for text in lists for name in _split(text))
    if len(names) > MAX_MEASURES:
        raise UserError(f"--measure names more than the limit of {MAX_MEASURES:,} measures.")
    return [parse_measure(name) for name in names]


def parse_measure(name: str) -> Measure:
    if name.lower() == COUNT:
        return Measure(COUNT, COUNT)
    if (call := _CALL.fullmatch(name)) is None or not call[2].strip():
        raise _mistake(name, "is not a measure")
    function, argument = call[1].lower(), call[2].strip()
    if function == "share":
        return _share(name, argument)
    if function != "median" and not function.startswith("p"):
        return Measure(name, function, _unquoted(argument))
    percent = 50.0 if function == "median" else float(function[1:])
    if percent > 100:
        raise _mistake(name, "asks for a percentile above 100")
    return Measure(name, "quantile", _unquoted(argument), quantile=percent / 100)


def share_of(column: str, value: str) -> Measure:
    """Written so that it is parsed back to these two."""
    if re.search("[!<>=]", column) or _unquoted(column) != column:
        column = f"'{column}'" if '"' in column else f'"{column}"'
    if value.startswith(tuple("<>=")) or _unquoted(value) != value:
        value = f'"{value}"'
    return parse_measure(f"share({column}={value})")


def _share(name: str, argument: str) -> Measure:
    if (comparison := _COMPARISON.fullmatch(argument)) is None:
        raise _mistake(name, "compares no column with a value")
    column, operator, value = comparison.groups()
    measure = Measure(
        name, "share", _unquoted(column), operator=operator.replace("==", "="), value=_unquoted(value)
    )
    if measure.needs_numbers and measure.number is None:
        raise _mistake(name, f"needs a number after {operator}")
    return measure


def _split(text: str) -> list[str]:
    """At the commas outside brackets, since the name of a column may hold both."""
    names, start, depth = [], 0, 0
    for mark in re.finditer(r'"[^"]*"|[(),]', text):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if mark[0] == "," and depth <= 0:
            names.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*names, text[start:].strip()]


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'" else text


def _mistake(name: str, what: str) -> UserError:
    return UserError(f"--measure {quoted(name)} {what}. The forms are {FORMS}.")
