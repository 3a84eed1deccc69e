"""Units as people write them, and the factors between them."""

import re
from functools import lru_cache

CURRENCY = (
    r"[A-Z]{0,2}\$|[¢-¥฿₠-₿]|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
    r"|kr\.?|zł|Kč|Rs\.?"
)
_AMOUNTS = {"": 1, "k": 1e3, "K": 1e3, "m": 1e6, "M": 1e6, "MM": 1e6, "B": 1e9, "bn": 1e9, "T": 1e12}
_MULTIPLES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
# Before a unit or in place of one, as Grafana writes `1.20K req/s` and `1.20 Mil`.
_WORDS = {"Mil": 1e6, "Bil": 1e9, "Tri": 1e12, "Quadr": 1e15}
_COUNTS = _MULTIPLES | _WORDS | {"B": 1e9}
MULTIPLIER = "|".join(filter(None, _COUNTS))
_BINARY = {f"{prefix}i": 1024.0 ** (power + 1) for power, prefix in enumerate("KMGTP")}
_SI = _MULTIPLES | {"p": 1e-12, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2}
_SECONDS = {
    "ns nsec nanosecond": 1e-9,
    "us µs μs usec microsecond": 1e-6,
    "ms msec millisecond": 1e-3,
    "s sec second": 1,
    "m min minute": 60,
    "h hr hour": 3600,
    "d day": 86400,
    "w wk week": 604800,
    "y yr year": 31536000,
}
# A dimension, the names of its base unit, and the prefixes that those take.
_PREFIXED = [
    ("count", [""], _MULTIPLES | _WORDS),
    ("byte", ["B", "Byte", "Bytes", "byte", "bytes"], _MULTIPLES | _BINARY),
    ("byte", [""], _BINARY),
    ("byte", [""], {prefix[0]: size for prefix, size in _BINARY.items()}),  # as `du -h` counts
    ("byte", ["b"], {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12}),
    ("bit", ["b", "bit", "bits"], _MULTIPLES | _BINARY),
    ("byte/second", ["Bps"], _MULTIPLES | _BINARY),
    ("bit/second", ["bps"], _MULTIPLES | _BINARY),
    ("litre", ["l", "L"], _SI),
    *(
        (base, [base], _SI)
        for base in ("m", "g", "A", "V", "VA", "W", "Wh", "Ah", "J", "Hz", "Pa", "bar", "Ω")
    ),
    *((base, [base], _MULTIPLES) for base in ("ops", "iops", "req", "rps", "pps")),
]


def _known() -> dict[str, dict[str, float]]:
    """Each unit's size in every dimension that it may have: `m` is a minute beside `s`, else a metre."""
    known: dict[str, dict[str, float]] = {unit: {unit: 1} for unit in ("%", "°C", "°F", "ppm", "rpm", "dB")}
    for names, seconds in _SECONDS.items():
        for name in names.split():
            for form in (name, name + "s") if len(name) > 1 else (name,):
                known[form] = {"second": seconds}
    for dimension, bases, prefixes in _PREFIXED:
        for base in bases:
            for prefix, size in prefixes.items():
                known.setdefault(prefix + base, {})[dimension] = size
    return known


KNOWN = _known()


@lru_cache(1 << 10)
def factor(unit: str, to: str) -> float | None:
    """How many `to` make one `unit`, or None if they measure different things."""
    ours, theirs = _sizes(unit), _sizes(to)
    return next((size / theirs[dimension] for dimension, size in ours.items() if dimension in theirs), None)


def _sizes(unit: str) -> dict[str, float]:
    if multiple := re.fullmatch(rf"({MULTIPLIER}) (.+)", unit):
        return {dimension: size * _COUNTS[multiple[1]] for dimension, size in _sizes(multiple[2]).items()}
    if unit.count("/") == 1:
        top, bottom = map(_sizes, unit.split("/"))
        return {f"{above}/{below}": top[above] / bottom[below] for above in top for below in bottom}
    if money := re.fullmatch(rf"({'|'.join(_AMOUNTS)}) ?({CURRENCY})", unit):
        return {money[2]: _AMOUNTS[money[1]]}
    return KNOWN.get(unit) or KNOWN.get(unit.lower()) or {unit.lower().removesuffix("s"): 1}


def is_known(unit: str) -> bool:
    return unit.partition("/")[0] in KNOWN or bool(re.search(f"(?:{CURRENCY})$", unit))


def base_unit(unit: str) -> str:
    """The unit without a multiplier that is part of the number, as in `1.2K` and `$3M`."""
    money = re.search(f"(?:{CURRENCY})$", unit)
    if money and factor(unit, money[0]):
        return money[0]
    return "" if unit in _MULTIPLES or unit in _WORDS else re.sub(rf"^(?:{MULTIPLIER}) ", "", unit)
