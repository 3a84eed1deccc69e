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
    # The automatic SVDD's own settings, which `tune --train` and `--by` vary.
    gamma_scale: float = 8.0  # γ times the number of columns
    whitening: float = 0.07  # directions with less variance within clusters are scaled up to this
    contamination: float = 0.08  # the largest share of rows that may be left out as isolated
    feature_weights: Floats | None = None
    max_samples: int = 2000  # it learns from this many rows, which bounds its support vectors
    equal_weights: bool = False  # ν = 1

    @property
    def classic(self) -> bool:
        return self.nu is not None or self.cost is not None
