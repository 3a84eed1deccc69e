"""The means of declaring options: types of value, and groups that reach a command as one value."""

import functools
import importlib.util
import math
from collections.abc import Callable
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class Number(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number

    def _describe_range(self) -> str:
        return "" if self.min is None else super()._describe_range()


POSITIVE = Number(0, min_open=True)
SHARE = Number(0, 1, min_open=True)
PATH = click.Path(readable=False)


def bundle(name: str, build: Callable[..., Any], *options: click.Option) -> Decorator:
    """Add `options` to a command, which gets `build(**their values)` as its argument `name`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(**arguments: Any) -> Any:
            own = {str(option.name): arguments.pop(str(option.name)) for option in options}
            return command(**arguments, **{name: build(**own)})

        vars(bundled).setdefault("__click_params__", []).extend(reversed(options))
        return bundled

    return decorate


def option(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, **settings)


def at_most_one(**given: object) -> None:
    if len(names := [name for name, value in given.items() if value is not None and value is not False]) > 1:
        raise click.UsageError(f"{' and '.join(map(flag, names))} cannot be used together.")


def flag(name: str) -> str:
    return "-C" if name == "cost" else "--" + name.replace("_", "-")


def lazily(module: str, name: str) -> Callable[..., Any]:
    """A constructor whose module, and numpy with it, is imported only when the command runs."""
    return lambda **values: getattr(importlib.import_module(f"anomaly_cli.{module}"), name)(**values)
