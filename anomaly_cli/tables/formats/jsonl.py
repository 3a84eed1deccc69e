"""JSON Lines: one object a line. A nested key is the column `a.b`, and an absent one a missing value."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from anomaly_cli.core.arrays import Ints, Mask
from anomaly_cli.core.errors import UserError
from anomaly_cli.tables.block import MAX_NESTING, Block, Layout, frame_of
from anomaly_cli.tables.cells.distinct import as_text, joined, mask
from anomaly_cli.tables.columns.names import FLAG, REASON, SCORE, earlier_output, locate
from anomaly_cli.tables.formats.csv.records import split_lines
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

JSONL_ENDINGS = (".jsonl", ".ndjson")
HEAD_LINES = 1000  # the columns are the keys of these, and of some lines from further down a file
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels"
EARLIER_SCORES = (
    rf'"{SCORE}(?:#\d+)?": *[^,"]*, *"{FLAG}(?:#\d+)?": *\w+'
    rf'(?:, *"{REASON}(?:#\d+)?": *\[(?:"(?:\\.|[^"\\])*"|[^"\]])*\])?'
)
Path = tuple[str, ...]
Cells = dict[int, pa.Array]
_TYPES = {float: pa.float64(), int: pa.int64(), str: pa.string(), bool: pa.bool_()}  # by precedence
_INITIALS = {pa.string(): '"', pa.bool_(): "tf"}


@dataclass(frozen=True)
class Keys(Layout):
    """For each column: where it may be in an object, and what it has been seen to hold."""

    paths: list[set[Path]]
    kinds: list[set[type]]

    def type_of(self, column: int, *, numeric: bool) -> pa.DataType:
        kinds = self.kinds[column]
        if numeric and kinds != {str}:
            return pa.float64()
        return next((_TYPES[kind] for kind in _TYPES if kind in kinds), pa.string())

    def odd_line(self, types: dict[int, pa.DataType]) -> str:
        """A pattern for most lines that are no object, or in which a column has not its type."""
        patterns = [r"^\s*[^\s{]", r"[^\s}]\s*$"]
        for kind in set(types.values()):
            keys = (re.escape(path[-1]) for at in types if types[at] == kind for path in self.paths[at])
            patterns.append(rf'"(?:{"|".join(keys)})"\s*:\s*[^\sn{_INITIALS.get(kind, "0-9NI-")}]')
        return "|".join(patterns)


class JsonTable:
    def __init__(
        self, source: Source, chunks: Iterator[bytes], read_options: ReadOptions, expected: Sequence[str]
    ) -> None:
        self.name, self._read_options = source.name, read_options
        first = next(chunks).removeprefix(BOM_UTF8)
        self._parts = split_lines(
            chain([first], chunks), self.name, source.skipped_lines, read_options.skip_lines
        )
        self._head: list[tuple[pa.Array, Ints]] = []
        found: dict[Path, set[type]] = {}
        room = HEAD_LINES
        for records, lines in self._parts:
            self._head.append((records, lines))
            _add_keys(found, records[:room].to_pylist())
            # One expected key is enough, which a live stream needs.
            if (room := room - len(records)) <= 0 or len(_absent(expected, found)) < len(expected):
                break
        _add_keys(found, source.further_lines())
        if not found and (self._head or not expected):
            self._refuse()
        if len(absent := _absent(expected, found)) < len(expected) or not found:  # else it is the wrong file
            found |= {path: set() for name in absent for path in ((name,), tuple(name.split(".")))}
        self.layout = _layout(found)

    def _refuse(self) -> None:
        for records, lines in self._head[:1]:
            fault = _flattened(records[0].as_py()) or "an object with no keys"
            raise UserError(f"{self.name}, line {lines[0]}: {fault}.")
        raise UserError(f"{self.name} is empty.")

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator["JsonBlock"]:
        for records, lines in chain(self._head, self._parts):
            options = self._read_options
            yield JsonBlock(self.name, self.layout, options, options.decimal, records, lines)


@dataclass(frozen=True)
class JsonBlock(Block):
    layout: Keys

    def _parse(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Self, pd.DataFrame]:
        odd, cells = self._sifted(numeric, textual, others="ignore")
        if not odd.any():
            return self, frame_of(cells, numeric)
        objects = dict(zip(np.flatnonzero(odd).tolist(), self._objects(odd), strict=True))
        by_name = [
            {} if isinstance(each, str) else {".".join(k): v for k, v in each.items()}
            for each in objects.values()
        ]
        places, bad = np.argsort(np.argsort(odd, kind="stable")), np.zeros(len(self), bool)
        for at, usual in cells.items():
            values = [each.get(self.layout.titles[at]) for each in by_name]
            cells[at] = self._joined(usual, values).take(places)
        bad[odd] = [isinstance(each, str) for each in objects.values()]
        return self.rejecting(bad, None, lambda row: str(objects[row])), frame_of(cells, numeric)

    def _sifted(self, numeric: Sequence[int], textual: Sequence[int], others: str) -> tuple[Mask, Cells]:
        """The lines that Arrow cannot read, which take 20 times as long, and the cells of the rest."""
        types = {at: self.layout.type_of(at, numeric=False) for at in textual}
        types |= {at: self.layout.type_of(at, numeric=True) for at in numeric}
        with suppress(pa.ArrowException, ValueError):
            return np.zeros(len(self), bool), self._in_bulk(types, others)
        with suppress(pa.ArrowException, ValueError):
            odd = mask(pc.match_substring_regex(self.records, self.layout.odd_line(types)))
            return odd, self.take(np.flatnonzero(~odd))._in_bulk(types, others)
        return np.ones(len(self), bool), dict.fromkeys(types, pa.array([], pa.string()))

    def _in_bulk(self, types: dict[int, pa.DataType], others: str) -> Cells:
        schema = pa.schema(
            _fields([(path, kind) for at, kind in types.items() for path in self.layout.paths[at]])
        )
        text = joined(self.records)
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=others),
        )
        trimmed = pc.ascii_trim_whitespace(self.records)
        if (
            len(table) != len(self)
            or pc.and_(pc.starts_with(trimmed, "{"), pc.ends_with(trimmed, "}")).false_count
        ):
            raise ValueError("not one object a line")
        rows = table.to_struct_array()
        return {
            at: pc.coalesce(*(pc.struct_field(rows, list(path)) for path in self.layout.paths[at]))
            for at in types
        }

    def _objects(self, rows: Mask) -> list[dict[Path, Any] | str]:
        return list(map(_flattened, self.records.filter(rows).to_pylist()))

    def _joined(self, usual: pa.Array, values: list[Any]) -> pa.Array:
        """Cells that Arrow has read, and then the values of odd lines. As text, unless all are numbers."""
        if usual.type == pa.float64():
            if all(value is None or type(value) is float for value in values):
                return pa.concat_arrays([*usual.chunks, pa.array(values, pa.float64())])
            usual = pc.replace_substring(as_text(usual), ".", self.decimal or ".")
        return pa.concat_arrays([as_text(usual), pa.array(map(self._text, values), pa.string())])

    def _text(self, value: Any) -> bytes | None:
        if isinstance(value, float):
            value = repr(value).replace(".", self.decimal or ".")
        text = value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return text if text is None else text.encode(errors="replace")

    def unclosed(self) -> pa.Array:
        """Each object as typed, less earlier scores, open for more members. A bad line becomes a string."""
        texts = pc.utf8_slice_codeunits(pc.ascii_trim_whitespace(self.records), 0, -1)
        if self.unreadable.any():
            typed = [line.strip() for line in self.records.filter(self.unreadable).to_pylist()]
            whole = [
                json.dumps({"line": line}) if isinstance(_flattened(line), str) else line for line in typed
            ]
            texts = pc.replace_with_mask(texts, self.unreadable, pa.array([line[:-1] for line in whole]))
        if earlier_output(self.layout.names):
            texts = pc.replace_substring_regex(texts, rf", *{EARLIER_SCORES}|^(\{{){EARLIER_SCORES}$", r"\1")
        empty = pc.ends_with(pc.ascii_rtrim_whitespace(texts), "{")
        return pc.binary_join_element_wise(texts, pc.if_else(empty, "", ","), "")

    def other_names(self) -> list[str]:
        odd, _ = self._sifted((), range(len(self.layout.titles)), others="error")
        objects = (each for each in self._objects(odd) if not isinstance(each, str))
        filled = {".".join(path) for each in objects for path, value in each.items() if value is not None}
        return sorted(filled - set(self.layout.titles))


def _flattened(line: str | bytes) -> dict[Path, Any] | str:
    """The values in a line by their paths, or else what is wrong with it."""

    def leaves(node: dict[str, Any], path: Path) -> Iterator[tuple[Path, Any]]:
        if len(path) == MAX_NESTING:
            raise RecursionError
        for key, value in node.items():
            inner = (*path, key if key.isascii() else key.encode(errors="replace").decode())
            yield from leaves(value, inner) if isinstance(value, dict) else [(inner, value)]

    try:
        found = json.loads(line)
        return dict(leaves(found, ())) if isinstance(found, dict) else "not a JSON object"
    except RecursionError:
        return TOO_DEEP
    except ValueError as error:
        return f"not a JSON object ({getattr(error, 'msg', 'a number is too long').lower()})"


def _add_keys(found: dict[Path, set[type]], lines: Sequence[str | bytes]) -> None:
    for each in map(_flattened, lines):
        for path, value in () if isinstance(each, str) else each.items():
            found.setdefault(path, set()).add(type(value))


def _absent(expected: Sequence[str], found: dict[Path, set[type]]) -> list[str]:
    positions = locate(expected, [".".join(path) for path in found])
    return [name for name, at in zip(expected, positions, strict=True) if at is None]


def _layout(found: dict[Path, set[type]]) -> Keys:
    parents = {path[:depth] for path in found for depth in range(1, len(path))}
    paths: dict[str, set[Path]] = {}
    for path, kinds in found.items():
        kinds.discard(type(None))
        if kinds or path not in parents:  # null may stand for a whole object
            paths.setdefault(".".join(path), set()).add(path)
    held = [set().union(*(found[path] for path in each)) for each in paths.values()]
    return Keys(list(paths), True, list(paths.values()), held)


def _fields(leaves: list[tuple[Path, pa.DataType]]) -> list[pa.Field]:
    branches: dict[str, list[tuple[Path, pa.DataType]]] = {}
    for path, kind in leaves:
        branches.setdefault(path[0], []).append((path[1:], kind))
    if any(len(inner) > 1 and not all(path for path, _ in inner) for inner in branches.values()):
        raise ValueError("a key holds both objects and values")
    return [
        pa.field(key, pa.struct(_fields(inner)) if inner[0][0] else inner[0][1])
        for key, inner in branches.items()
    ]
