"""What to fit."""

from dataclasses import dataclass

from anomaly_cli.core.arrays import Floats


@dataclass(frozen=True)
class Settings:
    """`None` leaves a choice to us."""

    model: str = "svdd"
    robust: bool = False
    kernel: str = "rbf"
    gamma: float | None = None
    degree: int = 2
    scale: bool = True
    nu: float | None = None
    cost: float | None = None  # C
    seed: int = 0
    # The automatic SVDD's own settings, which `tune --train` varies.
    sharpness: float = 8.0  # γ times the number of columns
    thinnest: float = 0.07  # directions with less variance within clusters are stretched to this
    suspects: float = 0.08  # the largest share of rows that may be left out as isolated
    emphasis: Floats | None = None  # a weight for each feature

    @property
    def classic(self) -> bool:
        return self.nu is not None or self.cost is not None
