"""Reading a label column as normal or anomalous."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from anomaly_cli.core.arrays import Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.core.tuning.labelled_periods import Windows
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.block import Block
from anomaly_cli.tables.cells.distinct import distinct_cells
from anomaly_cli.tables.cells.missing import MISSING
from anomaly_cli.tables.cells.numbers import plain_value

_USUAL = {1.0: True, "true": True, "yes": True, 0.0: False, "false": False, "no": False}


@dataclass(frozen=True)
class LabelColumn:
    column: str
    anomaly_value: str | None = None
    normal_value: str | None = None

    def read(self, block: Block, column: int, cells: pa.Array) -> tuple[Block, Mask]:
        """The block with its unlabelled rows rejected, and which rows are anomalous."""
        codes, texts = distinct_cells(cells)
        meanings = [self._meaning(text) for text in texts]
        unknown = np.array([meaning is None for meaning in meanings])[codes]
        missing = np.array([text.strip().lower() in MISSING for text in texts])[codes]
        block = block.rejecting(unknown & missing, column, lambda _: "the label is missing")
        for row in np.flatnonzero(unknown & ~block.unreadable)[:1].tolist():
            raise UserError(
                f"{block.place(row, column)}: cannot tell whether the label {quoted(texts[codes[row]])} is "
                "normal or anomalous. Say which with --anomaly-value or --normal-value."
            )
        return block, np.array(meanings, bool)[codes]

    def _meaning(self, text: str) -> bool | None:
        key = _key(text)
        given = {_key(value): anomalous for value, anomalous in self._given()}
        if key in given or key in MISSING or len(given) == 2:
            return given.get(key)
        return self.anomaly_value is None if given else _USUAL.get(key)

    def _given(self) -> list[tuple[str, bool]]:
        values = ((self.anomaly_value, True), (self.normal_value, False))
        return [(value, anomalous) for value, anomalous in values if value is not None]


Label = LabelColumn | Windows


def _key(text: str) -> object:
    text = text.strip()
    return text.casefold() if (value := plain_value(text)) is None else value
