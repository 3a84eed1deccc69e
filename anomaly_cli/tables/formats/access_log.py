"""Access logs of nginx and Apache, in the combined or the common format. Columns have nginx's names.

    10.0.0.1 - ann [02/Mar/2026:14:05:00 +0100] "GET /a?b=1 HTTP/1.1" 200 512 "-" "curl/8.5" 0.031

Both servers escape a quote inside a field, so a line is cut at its quotes. That is several times as fast
as a pattern with a group for each field.
"""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anomaly_cli.tables.block import Block, Layout, frame_of
from anomaly_cli.tables.cells.distinct import mask
from anomaly_cli.tables.formats.csv.records import split_lines
from anomaly_cli.tables.options import ReadOptions
from anomaly_cli.tables.source import Source

LINE_START = rb'[^\s"]+ [^\s"]+ [^"\[\n]+ \[\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d[^\]\n]*\] "'
COMMON = r'[^\s"\[]+ [^\s"\[]+ [^"\[]+ \[[^"\]]+\] "[^"]*" \d{3} (?:\d{1,18}|-)'
REFERER_AND_AGENT = r' "[^"]*" "[^"]*"'
BLANK_LINE = '- - - - [-] "" 000 - "" ""'  # is read in place of one that is unreadable
FURTHER_FIELD = r'(?:[\w.-]+=)?(?:"[^"]*"|(?:[^\s"]+(?:,| :) )*[^\s"]+)'
LINES_SAMPLED = 50


@dataclass(frozen=True)
class Fields(Layout):
    virtual_host: bool  # the line starts with one
    combined: bool  # it has a referer and an agent
    further: dict[str, str]  # for each field after those, a pattern that finds it in the rest of the line

    @property
    def pattern(self) -> str:
        """Of a line that has every field up to the further ones."""
        host = r'[^\s"]+ ' if self.virtual_host else ""
        agent = REFERER_AND_AGENT if self.combined else ""
        return rf"^{host}{COMMON}{agent}(?:\s|$)"


class AccessLog:
    def __init__(self, source: Source, chunks: Iterator[bytes], read_options: ReadOptions) -> None:
        self.name, self._read_options = source.name, read_options
        chunks = chain([next(chunks).removeprefix(BOM_UTF8)], chunks)
        parts = split_lines(chunks, source.name, source.skipped_lines, read_options.skip_lines)
        head = [first] if (first := next(parts, None)) else []
        self._parts = chain(head, parts)
        top = [line for records, _ in head for line in _unescaped(records[:LINES_SAMPLED]).to_pylist()]
        self.layout = _layout([line for line in top if re.match(COMMON, line)] or [BLANK_LINE])

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator["LogBlock"]:
        for records, lines in self._parts:
            yield LogBlock(self.name, self.layout, self._read_options, ".", records, lines)


@dataclass(frozen=True)
class LogBlock(Block):
    layout: Fields

    def _parse(self, numeric: Sequence[int], textual: Sequence[int]) -> tuple[Self, pd.DataFrame]:
        lines = _unescaped(self.records)
        fits = pc.match_substring_regex(lines, self.layout.pattern)
        if fits.false_count:
            lines = pc.if_else(fits, lines, BLANK_LINE)
        cut = _CutLines(lines, self.layout)
        cells = {at: cut.column(self.layout.titles[at]) for at in (*numeric, *textual)}
        if fits.false_count:
            cells = {at: pc.if_else(fits, column, "") for at, column in cells.items()}
        block = self.rejecting(~mask(fits), None, lambda _: "not a line of an access log")
        return block, frame_of(cells, numeric)


class _CutLines:
    """Lines that are cut up only as far as the wanted columns need."""

    def __init__(self, lines: pa.Array, fields: Fields) -> None:
        self._fields = fields
        self._pieces = pc.split_pattern(lines, '"', max_splits=6 if fields.combined else 2)

    def column(self, name: str) -> pa.Array:
        if name in self._fields.further:
            rest = self._piece(6) if self._fields.combined else _word(self._answer, 3)
            return pc.extract_regex(rest, self._fields.further[name]).flatten()[0]
        client_at = 1 if self._fields.virtual_host else 0
        match name:
            case "host":
                return _word(self._client, 0)
            case "remote_addr":
                return _word(self._client, client_at)
            case "remote_user":
                return _without_dash(_word(self._client, client_at + 2))
            case "time_local":
                return pc.ascii_rtrim(_word(self._start, 1), "] ")
            case "request_method" | "request_uri" | "server_protocol":
                return _word(self._request, ("request_method", "request_uri", "server_protocol").index(name))
            case "status":
                return _word(self._answer, 1)
            case "body_bytes_sent":  # Apache writes a dash for none
                return pc.replace_substring(_word(self._answer, 2), "-", "0")
            case _:
                return _without_dash(self._piece(3 if name == "http_referer" else 5))

    def _piece(self, number: int) -> pa.Array:
        return _word(self._pieces, number)

    @cached_property
    def _start(self) -> pa.Array:
        return pc.split_pattern(self._piece(0), " [", max_splits=1)

    @cached_property
    def _client(self) -> pa.Array:
        return pc.split_pattern(_word(self._start, 0), " ", max_splits=3 if self._fields.virtual_host else 2)

    @cached_property
    def _request(self) -> pa.Array:
        """What a scanner sends may have fewer than three words."""
        return pc.split_pattern(pc.binary_join_element_wise(self._piece(1), "  ", ""), " ", max_splits=3)

    @cached_property
    def _answer(self) -> pa.Array:
        padded = pc.binary_join_element_wise(pc.ascii_rtrim_whitespace(self._piece(2)), " ", "")
        return pc.split_pattern(padded, " ", max_splits=3)


def _word(lists: pa.Array, number: int) -> pa.Array:
    """Each list is known to be long enough. This is faster than `list_element`."""
    return lists.values.take(pc.add(lists.offsets[:-1], number))


def _without_dash(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(cells, "-"), "", cells)


def _unescaped(lines: pa.Array) -> pa.Array:
    """With Apache's escapes for a quote and a backslash as nginx writes them."""
    if b"\\" not in lines.buffers()[2].to_pybytes():
        return lines
    return pc.replace_substring(pc.replace_substring(lines, r"\\", r"\x5C"), r"\"", r"\x22")


def _layout(lines: list[str]) -> Fields:
    virtual_host = bool(re.match(r"\S+ \S+ - \S+ \[", lines[0]))
    combined = [match for line in lines if (match := re.match(COMMON + REFERER_AND_AGENT, line))]
    matches = combined or [match for line in lines if (match := re.match(COMMON, line))]
    further = _further_fields(max((match.string[match.end() :] for match in matches), key=_fullness))
    names = [
        *(["host"] if virtual_host else []),
        *("remote_addr", "remote_user", "time_local", "request_method", "request_uri", "server_protocol"),
        *("status", "body_bytes_sent"),
        *(["http_referer", "http_user_agent"] if combined else []),
    ]
    further = {name: pattern for name, pattern in further.items() if name not in names}
    return Fields([*names, *further], True, virtual_host, bool(combined), further)


def _fullness(rest: str) -> tuple[int, int]:
    """A dash stands for a field with no value, and tells nothing of its kind."""
    fields = re.findall(FURTHER_FIELD, rest)
    return len(fields), -fields.count("-")


def _further_fields(rest: str) -> dict[str, str]:
    """`key=value` is named by its key, and others as is usual. Of several upstreams, the first counts."""
    fields = re.findall(FURTHER_FIELD, rest)
    numbers = [at for at, field in enumerate(fields) if re.match(r'"?\d+(\.\d+)?([", ]|$)', field)]
    fractions = [at for at in numbers if "." in fields[at]]
    times = fractions or (numbers if len(numbers) == 1 else [])
    names = dict(zip(times, ("request_time", "upstream_response_time"), strict=False))
    if fields and re.fullmatch(r'"(?:-|[\da-f.:, ]+)"', fields[0]):
        names.setdefault(0, "http_x_forwarded_for")
    patterns = {}
    for at, field in enumerate(fields[:LINES_SAMPLED]):
        if keyed := re.match(r"([\w.-]+)=", field):
            name, before = keyed[1], rf"(?:^|\s){re.escape(keyed[0])}"
        else:
            name, before = names.get(at, f"field_{at + 1}"), rf"^\s*(?:{FURTHER_FIELD}\s+){{{at}}}"
        is_text = field.endswith('"') and not re.search(r'"\d+\.\d+[",]', field)
        patterns[name] = before + (r'"(?P<cell>[^"]*)' if is_text else r'"?(?P<cell>[^\s",]*)')
    return patterns
