"""Which host, sensor or customer each row belongs to."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.errors import UserError

MAX_GROUPS = 20_000


@dataclass(frozen=True)
class Groups:
    """Row i is in the group `names[codes[i]]`."""

    codes: Ints
    names: list[str]

    def __getitem__(self, rows: Mask | Ints | slice) -> "Groups":
        return Groups(self.codes[rows], self.names)

    @staticmethod
    def single(rows: int) -> "Groups":
        """Rows that have no groups are one group, with no name."""
        return Groups(np.zeros(rows, int), [""])

    @staticmethod
    def joined(parts: "list[Groups]") -> "Groups":
        """One run of rows, in which each name occurs once."""
        ids: dict[str, int] = {}
        codes = [numbered(part.names, ids)[part.codes] for part in parts]
        return Groups(np.concatenate(codes), list(ids))

    @staticmethod
    def crossed(columns: "Sequence[Groups]") -> "Groups":
        """One group for each combination that occurs."""
        if len(columns) == 1:
            return columns[0]
        codes = columns[0].codes
        for column in columns[1:]:
            _, rows, codes = np.unique(
                codes * len(column.names) + column.codes, return_index=True, return_inverse=True
            )
        cells = ([column.names[code] for code in column.codes[rows].tolist()] for column in columns)
        return Groups(codes, list(map(joined_name, zip(*cells, strict=True))))


def check_group_count(groups: int) -> None:
    if groups > MAX_GROUPS:
        raise UserError(f"--by found more than the limit of {MAX_GROUPS:,} groups. Is that column an id?")


def joined_name(parts: Sequence[str]) -> str:
    """Several names as one, written like a row of CSV so that `split_name` gives them back."""
    if len(parts) == 1:
        return parts[0]
    plain = frozenset(',"\r\n').isdisjoint
    return ",".join(part if plain(part) else '"' + part.replace('"', '""') + '"' for part in parts)


def split_name(name: str) -> list[str]:
    return next(csv.reader([name]))


def numbered(names: list[str], ids: dict[str, int]) -> Ints:
    """The id of each name, giving new names the next ones."""
    return np.array([ids.setdefault(name, len(ids)) for name in names], int)
