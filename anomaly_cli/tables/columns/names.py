"""Matching column names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import listed, quoted

SCORE, FLAG, REASON = OUTPUT_NAMES = ("anomaly_score", "is_anomaly", "anomaly_reason")


def distinct(names: Iterable[str]) -> list[str]:
    """The names without padding; the second `x` is called `x#2`."""
    seen: Counter[str] = Counter()
    result = []
    for name in map(str.strip, names):
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return result


@lru_cache(1 << 16)
def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def name_words(name: str) -> str:
    """In lower case, with its words joined by `_`: `userId` and `User ID` are `user_id`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub("([a-z])([A-Z])", r"\1_\2", name).lower()))


def earlier_output(names: Sequence[str]) -> list[str]:
    """The columns that an earlier run added: a score and a flag side by side, and perhaps a reason."""
    bare = [folded(name).partition("#")[0] for name in names]
    for at in reversed(range(len(names))):
        for width in (3, 2):
            if tuple(bare[at : at + width]) == OUTPUT_NAMES[:width]:
                return list(names[at : at + width])
    return []


def output_names(kept: Sequence[str]) -> list[str]:
    """What our columns are called beside the user's own: after their `is_anomaly`, `is_anomaly#2`."""
    taken = set(map(folded, kept))
    choices = ([name, *(f"{name}#{number + 2}" for number in range(len(taken)))] for name in OUTPUT_NAMES)
    return [next(name for name in each if name not in taken) for each in choices]


def locate(wanted: Sequence[str], names: Sequence[str]) -> list[int | None]:
    """Where each wanted name is. An exact match comes first, so `T` and `t` stay apart."""
    exact = {name: position for position, name in enumerate(names)}
    found = [exact.get(name) for name in wanted]
    if None in found:
        taken = set(found)
        spare = [position for position in range(len(names)) if position not in taken]
        loose = dict(zip(distinct(folded(names[position]) for position in spare), spare, strict=True))
        found = [
            loose.get(folded(name)) if at is None else at for name, at in zip(wanted, found, strict=True)
        ]
    return found


def as_in_header(wanted: Sequence[str], header: Sequence[str], where: str) -> list[str]:
    """The names that a user has typed, as the header spells them."""
    return [header[require([name.strip()], header, where)[0]] for name in wanted]


def require(wanted: Sequence[str], names: Sequence[str], where: str) -> list[int]:
    found = locate(wanted, names)
    missing = [name for name, position in zip(wanted, found, strict=True) if position is None]
    if missing:
        from difflib import get_close_matches

        spare = {folded(name): name for position, name in enumerate(names) if position not in found}
        near = [spare[match] for name in missing[:5] for match in get_close_matches(folded(name), spare, 2)]
        advice = f"Nearest: {listed(dict.fromkeys(near))}." if near else f"It has {listed(names, 12)}."
        if all(map(str.isdigit, missing)) and not all(map(str.isdigit, names)):
            advice += " Columns are numbered only with --no-header."
        which = f"no column {quoted(missing[0])}" if len(missing) == 1 else f"no columns {listed(missing)}"
        raise UserError(f"{where} has {which}. {advice}")
    return [position for position in found if position is not None]
