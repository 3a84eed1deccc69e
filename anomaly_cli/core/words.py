"""Putting counts and users' text into messages."""

import re
from collections.abc import Iterable

_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration_words(seconds: float) -> str:
    """In the largest unit of which there are two, or exactly one."""
    units = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
    noun, size = next((unit for unit in units if seconds >= 2 * unit[1] or seconds == unit[1]), units[-1])
    number = float(f"{seconds / size:.{2 if seconds < 10 * size else 6}g}")
    return count(round(number), noun) if number >= 10 or number.is_integer() else f"{number:g} {noun}s"


def step_words(seconds: float) -> str:
    """To follow "every". Months, quarters and years differ a little in length."""
    for noun, days in (("day", 1), ("week", 7), ("month", 30), ("quarter", 91), ("year", 365)):
        if abs(seconds / 86_400 - days) < days / 14:
            return noun
    return duration_words(seconds).removeprefix("1 ")


def quoted(text: str, most: int = 60) -> str:
    return f"'{text}'" if len(text) <= most else f"'{text[:most]}...'"


def listed(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def printable(text: str, *, lines: bool = False) -> str:
    """The text with its control characters spelt out. With `lines`, tabs and newlines stay."""
    controls = _CONTROLS if lines else _CONTROLS + "\t\n"
    return re.sub(f"[{controls}]", lambda match: f"\\u{ord(match[0]):04x}", text)
