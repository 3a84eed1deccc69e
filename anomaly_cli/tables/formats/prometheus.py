"""Replies of Prometheus' `query_range` or `query`, as a long table: timestamp, metric, the labels, value."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from anomaly_cli.core.errors import UserError
from anomaly_cli.core.words import printable, quoted
from anomaly_cli.tables.block import Block, Layout
from anomaly_cli.tables.formats.arrow import ArrowBlock
from anomaly_cli.tables.formats.csv.records import BLOCK_ROWS
from anomaly_cli.tables.options import ReadOptions

MAX_REPLY_BYTES = 256 << 20
TIME, METRIC, VALUE = "timestamp", "metric", "value"
_ERROR_TYPES = rb"bad_data|timeout|canceled|execution|internal|unavailable|not_found|not_acceptable|\d+"
_SERIES = rb'\{\s*"(?:metric"|values"\s*:\s*\[\s*\[)'
# The start of a reply, as it is served or as `jq` prints it.
REPLY = re.compile(
    rb'\{[^{}]*"data"\s*:\s*\{\s*"(?:resultType"|result"\s*:\s*\[\s*(?:\]|' + _SERIES + rb"))"
    rb'|\{\s*"status"\s*:\s*"error"\s*,\s*"errorType"\s*:\s*"(?:' + _ERROR_TYPES + rb')"'
)


@dataclass(frozen=True)
class Labelled(Layout):
    series: list[dict[str, str]]  # the labels of each, by their columns

    @property
    def labels(self) -> list[str]:
        return self.names[1:-1]

    def is_label(self, column: int) -> bool:
        return self.names[column] not in (TIME, VALUE)


@dataclass(frozen=True)
class Samples:
    """Of one series."""

    labels: dict[str, str]
    times: pa.Array
    values: pa.Array  # text, which may be NaN or +Inf


class PrometheusTable:
    """Replies may follow one another, as from `curl` in a loop. The first one gives the columns."""

    def __init__(
        self, name: str, chunks: Iterator[bytes], read_options: ReadOptions, wanted_labels: Sequence[str]
    ) -> None:
        """To Prometheus an absent label is an empty one, so no `wanted_labels` are ever lacking."""
        self.name, self._read_options = name, read_options
        replies = _results(name, chunks)
        first = next(replies)
        self._results = chain([first], replies)
        series = [each.labels for each in first]
        labels = {*chain.from_iterable(series), *wanted_labels} - {TIME, METRIC, VALUE}
        ordered = sorted(labels, key=lambda label: (label != "instance", label))
        self.layout = Labelled([TIME, METRIC, *ordered, VALUE], True, series)

    def blocks(self, numeric: Sequence[int] = ()) -> Iterator[Block]:
        """Oldest first."""
        done = 0
        for result in filter(None, self._results):
            times = pa.concat_arrays([each.times for each in result])
            values = pa.concat_arrays([each.values for each in result])
            owners = np.repeat(np.arange(len(result)), [len(each.times) for each in result])
            labels = [pa.array([each.labels.get(name, "") for each in result]) for name in self.layout.labels]
            order = np.argsort(times.to_numpy(), kind="stable")
            for start in range(0, len(order), BLOCK_ROWS):
                rows = order[start : start + BLOCK_ROWS]
                columns = [
                    times.take(rows),
                    *(cells.take(owners[rows]) for cells in labels),
                    values.take(rows),
                ]
                table, lines = pa.table(columns, self.layout.names), done + start + 1 + np.arange(len(rows))
                yield ArrowBlock(self.name, self.layout, self._read_options, ".", table, lines)
            done += len(order)


def _results(name: str, chunks: Iterator[bytes]) -> Iterator[list[Samples]]:
    """The series of each reply."""
    waiting = bytearray()
    for chunk in chunks:
        waiting += chunk
        if len(waiting) > MAX_REPLY_BYTES:
            raise UserError(
                f"{name} has a reply longer than the limit of {MAX_REPLY_BYTES >> 20} MB. "
                "Ask for a shorter range, or a longer step."
            )
        if chunk.rstrip().endswith(b"}"):
            yield from _take_whole_replies(name, waiting)
    yield from _take_whole_replies(name, waiting)
    if waiting.strip():
        raise UserError(f"{name} has a reply of Prometheus that is cut short or damaged.")


def _take_whole_replies(name: str, waiting: bytearray) -> Iterator[list[Samples]]:
    """The rest stays `waiting`."""
    try:
        replies, rest = _whole_values(waiting.decode("utf-8-sig", errors="replace"))
        waiting[:] = rest.encode()
        yield from (_result_of(reply, name) for reply in replies)
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        raise UserError(f"{name} has a reply that is not laid out as those of Prometheus are.") from error


def _result_of(reply: Any, name: str) -> list[Samples]:
    if reply.get("status") == "error":
        raise UserError(f"{name} is an error from Prometheus: {printable(reply['error'])[:500]}")
    kind, result = reply["data"]["resultType"], reply["data"]["result"]
    if kind not in ("matrix", "vector"):
        raise UserError(f"{name} holds a {quoted(kind)} from Prometheus, and no series.")
    others = [series for series in result if not isinstance(series, Samples)]
    if any(map(_has_histograms, others)):
        raise UserError(f"{name} holds native histograms. Ask for their histogram_quantile().")
    if others:
        raise TypeError("not a series")
    return list(result)


@lru_cache(maxsize=1)  # `fit` opens its first input several times, to choose the columns
def _whole_values(text: str) -> tuple[list[Any], str]:
    """The JSON values at the start of a text, and the rest of it."""
    values, decoder = [], json.JSONDecoder(object_hook=_packed)
    while text := text.lstrip():
        try:
            value, end = decoder.raw_decode(text)
        except (json.JSONDecodeError, RecursionError):
            break
        values.append(value)
        text = text[end:]
    return values, text


def _packed(members: dict[str, Any]) -> Any:
    """A series becomes arrays as soon as it is read. As lists, it takes ten times the memory."""
    if not isinstance(members.get("metric"), dict) or _has_histograms(members):
        return members
    return _series(members)


def _has_histograms(series: Any) -> bool:
    return "histograms" in series or "histogram" in series


def _series(series: dict[str, Any]) -> Samples:
    pairs = series["values"] if "values" in series else [series["value"]]
    labels = {_column_of(label): text for label, text in series["metric"].items()}
    "".join([*labels, *labels.values()]).encode()  # raises unless all are text
    times = pa.array(np.array([time for time, _ in pairs], float))
    return Samples(labels, times, pa.array([value for _, value in pairs], pa.string()))


def _column_of(label: str) -> str:
    """A label with the name of another column is renamed, as Prometheus itself does in a scrape."""
    if label == "__name__":
        return METRIC
    return f"exported_{label}" if label in (TIME, METRIC, VALUE) else label
