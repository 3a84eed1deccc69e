"""Flags as a job gets them: those that were given, by name, with `_` for `-`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from anomaly_cli.core.errors import UserError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Flags = Mapping[str, Any]
Options = TypeVar("Options", bound="DataclassInstance")


def picked(kind: type[Options], flags: Flags) -> Options:
    """Options of one kind, from the flags that are named like its fields."""
    own = {field.name: flags[field.name] for field in fields(kind) if field.name in flags}
    return kind(**{name: tuple(value) if isinstance(value, list) else value for name, value in own.items()})


def at_most_one(**given: object) -> None:
    names = [name for name, value in given.items() if value is not None and value is not False]
    if len(names) > 1:
        raise UserError(f"{' and '.join(map(flag, names))} cannot be used together.")


def flag(name: str) -> str:
    return "-C" if name == "cost" else "--" + name.replace("_", "-")
