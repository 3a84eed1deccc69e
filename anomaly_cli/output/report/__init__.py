"""The page of `--report`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from anomaly_cli.core.model import Model


@dataclass(frozen=True)
class Run:
    """What the user asked for, and what came of it besides the scores."""

    arguments: Sequence[str]
    inputs: Sequence[str]
    model: Model
    notes: Sequence[str]  # the warnings of the run
    left_out: Mapping[str, str]  # why each column is not used, where that is known
    is_scan: bool  # the model has learnt from the input itself

    @property
    def row_word(self) -> str:
        return "bucket" if self.model.columns.event_count else "row"
