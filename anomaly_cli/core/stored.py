"""Reading the parts of a stored object, each one checked. A bad part raises ValueError or KeyError."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anomaly_cli.core.arrays import TINY, Floats, Ints


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


class Stored:
    """Arrays and JSON values, by name."""

    def __init__(self, parts: Mapping[str, Any]) -> None:
        self.parts = parts

    def floats(self, name: str, *shape: int) -> Floats:
        return self._shaped(name, float, shape)

    def integers(self, name: str, *shape: int) -> Ints:
        return self._shaped(name, int, shape)

    def _shaped(self, name: str, kind: type, shape: tuple[int, ...]) -> NDArray[Any]:
        """A length of −1 stands for any."""
        array: NDArray[Any] = self.parts[name]
        fits = all(wanted in (-1, length) for wanted, length in zip(shape, array.shape, strict=False))
        require(array.dtype == kind and array.ndim == len(shape) and fits, name)
        return array

    def array(self, name: str, *shape: int) -> Floats:
        require(np.isfinite(array := self.floats(name, *shape)).all(), name)
        return array

    def number(self, name: str) -> float:
        return float(self.array(name))

    def positive(self, name: str, *shape: int) -> Floats:
        require(((array := self.array(name, *shape)) > 0).all(), name)
        return array

    def shares(self, name: str) -> Floats:
        require(abs((array := self.positive(name, -1)).sum() - 1) < 1e-6, name)
        return array

    def covariance(self, name: str, width: int) -> Floats:
        matrix = self.array(name, width, width)
        rounding = TINY * np.abs(matrix).max(initial=0)
        symmetric = (np.abs(matrix - matrix.T) <= rounding).all()
        require(symmetric and (np.linalg.eigvalsh(matrix) >= -rounding * width).all(), name)
        return matrix

    def value(self, name: str, kind: Any) -> Any:
        """`kind` is a type, or a union of types."""
        require(isinstance(self.parts[name], kind), name)
        return self.parts[name]

    def texts(self, name: str) -> list[str]:
        value = self.parts[name]
        require(isinstance(value, list) and all(isinstance(item, str) for item in value), name)
        return list(value)
