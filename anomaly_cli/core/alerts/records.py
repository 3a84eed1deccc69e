"""Dataclasses as JSON text, for the state file. What is read back is checked against their annotations."""

import json
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from anomaly_cli.core.stored import require
from anomaly_cli.core.times import WRITABLE

Instant = Annotated[float, WRITABLE]  # seconds since 1970


def dumped(value: Any) -> str:
    return json.dumps(value, default=_as_dict, separators=(",", ":"))


def loaded(kind: Any, text: str) -> Any:
    """Raises ValueError, TypeError or KeyError if the text does not make a `kind`."""
    return _built(kind, json.loads(text))


def _as_dict(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}


@cache
def _annotations(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind, include_extras=True)


def _built(kind: Any, value: Any) -> Any:
    if kind is float:
        require(type(value) in (int, float) and value == value, "number")
        return float(value)
    if type(value) is kind:
        return value
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        lowest, highest = arguments[1]
        require(lowest < value < highest, "time")
        return _built(arguments[0], value)
    if origin in (Union, UnionType):
        return value if type(value) in arguments[1:] else _built(arguments[0], value)
    if origin is list and isinstance(value, list):
        return [_built(arguments[0], item) for item in value]
    if origin is dict and isinstance(value, dict):
        return {key: _built(arguments[1], item) for key, item in value.items()}
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(value, dict):
        return kind(**{name: _built(_annotations(kind)[name], item) for name, item in value.items()})
    require(isinstance(kind, type) and issubclass(kind, Enum), "incident")
    return kind(value)
