"""Which host, sensor or customer each row belongs to."""

from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask


@dataclass(frozen=True)
class Groups:
    """Row i is in the group `names[codes[i]]`."""

    codes: Ints
    names: list[str]

    def __getitem__(self, rows: Mask | Ints) -> "Groups":
        return Groups(self.codes[rows], self.names)

    @staticmethod
    def joined(parts: "list[Groups]") -> "Groups":
        """One run of rows, in which each name occurs once."""
        ids: dict[str, int] = {}
        codes = [numbered(part.names, ids)[part.codes] for part in parts]
        return Groups(np.concatenate(codes), list(ids))


def numbered(names: list[str], ids: dict[str, int]) -> Ints:
    """The id of each name, giving new names the next ones."""
    return np.array([ids.setdefault(name, len(ids)) for name in names], int)
