"""Learn what normal rows look like, then flag the rows that are not, and say why.

For example:

    import anomaly_cli as anomaly

    model = anomaly.fit(history, by="host")
    model.score(today, explain=True)
"""

from typing import TYPE_CHECKING, Any

from anomaly_cli.core.errors import UserError

if TYPE_CHECKING:
    from anomaly_cli.api import Model, fit, load, scan

__version__ = "0.3.0"
__all__ = ["Model", "UserError", "fit", "load", "scan"]


def __getattr__(name: str) -> Any:
    """The interface is imported when it is first used, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from anomaly_cli import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
