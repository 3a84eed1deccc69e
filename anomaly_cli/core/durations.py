"""Durations as users write them."""

import re

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdw])"


def seconds_in(text: str) -> float | None:
    """Of a text such as 90s or 1h30m. None if it is not a duration."""
    if not re.fullmatch(f"(?:{_AMOUNT})+", text):
        return None
    return sum(float(number) * SECONDS[unit] for number, unit in re.findall(_AMOUNT, text))
