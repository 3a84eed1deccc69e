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

        bundled.__dict__.setdefault("__click_params__", []).extend(reversed(options))
        return bundled

    return decorate


def option(*names: str, **settings: Any) -> click.Option:
    return click.Option(names, **settings)


def flags(*options: click.Option) -> Decorator:
    """Add `options` to a command, which gets those that were given as its argument `flags`."""
    return bundle("flags", lambda **values: given(click.get_current_context(), values), *options)


def given(context: click.Context, values: dict[str, Any]) -> dict[str, Any]:
    """Those of the values that are not defaults."""
    typed = click.core.ParameterSource.COMMANDLINE
    return {name: value for name, value in values.items() if context.get_parameter_source(name) == typed}


def lazily(module: str, name: str) -> Callable[..., Any]:
    """A constructor whose module, and numpy with it, is imported only when the command runs."""
    return lambda **values: getattr(importlib.import_module(f"anomaly_cli.{module}"), name)(**values)
