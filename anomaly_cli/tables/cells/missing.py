"""The ways of writing that a cell has no value."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.core.arrays import Mask
from anomaly_cli.tables.cells.distinct import distinct_cells, mask
from anomaly_cli.tables.cells.numbers import plain_value

MISSING = frozenset({"", "na", "nan", "-nan", "null", "n/a", "#n/a", "<na>", "\\n"})
# Among numbers these are missing too. Among categories, `none` or `unknown` is one more.
NO_NUMBER = MISSING | {
    *("-", "--", "---", "–", "—", "−", "?", ".", "..", "...", "…"),
    *("none", "nil", "(null)", "<null>", "<nil>", "<none>", "undefined", "unknown", "<unknown>", "missing"),
    *("empty", "(blank)", "no data", "no value", "not available", "unavailable"),
    *("n.a.", "n.a", "n/d", "nd", "n.d."),
    *("+nan", "nan(ind)", "-nan(ind)", "nan(snan)", "nan%", "1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"),
    *("#na", "#div/0!", "#value!", "#num!", "#null!", "#ref!"),
}


# What a workbook's cell is read as if it has a formula whose value was never saved. It is not missing.
UNSAVED = "#UNSAVED!"


class MissingValues:
    """The cells that mean "missing": the `usual` ones and those of `--na`."""

    def __init__(self, extra: Sequence[str], usual: frozenset[str] = MISSING) -> None:
        self.extra = [text.strip() for text in extra]
        self.texts = usual | {text.lower() for text in self.extra}
        self.values = [value for text in self.extra if (value := plain_value(text)) is not None]
        # The commonest forms, for a parser that compares cells exactly.
        self.spellings = sorted({*self.extra, *MISSING, *map(str.upper, MISSING), "NaN"})

    def of(self, cells: pa.Array) -> Mask:
        """Which of these texts are missing."""
        found = mask(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(list(self.texts))))
        if self.values:
            codes, texts = distinct_cells(cells)
            found = found | np.array([plain_value(text) in self.values for text in texts], bool)[codes]
        return found

    def among(self, cells: pa.Array, unreadable: Mask) -> Mask:
        """Which cells are missing, given those that are `unreadable` as numbers."""
        found = np.zeros(len(cells), bool)
        if self.extra:
            found |= mask(pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(self.extra)))
        if unreadable.any():
            found[unreadable] = self.of(cells.filter(unreadable))
        return found
