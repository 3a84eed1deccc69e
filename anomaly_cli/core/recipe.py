"""What to fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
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
    thinnest: float = 0.1  # directions with less variance are stretched to this, so a broken relation shows
    suspects: float = 0.08  # the largest share of rows that may be left out as isolated

    @property
    def classic(self) -> bool:
        return self.nu is not None or self.cost is not None
