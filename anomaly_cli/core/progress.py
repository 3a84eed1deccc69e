"""How far the work has got, for whoever shows it."""

from dataclasses import dataclass


@dataclass
class Progress:
    step: str = ""
    rows: int = 0  # read in this step

    def begin(self, step: str) -> None:
        self.step, self.rows = step, 0

    def __str__(self) -> str:
        return f"{self.step}: {self.rows:,} rows" if self.rows else self.step


current = Progress()
