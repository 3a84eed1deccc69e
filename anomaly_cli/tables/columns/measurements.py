"""Which columns are measurements, judging by their first values, and then by their names."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from anomaly_cli.core.arrays import Floats
from anomaly_cli.core.words import quoted
from anomaly_cli.tables.cells.missing import UNSAVED
from anomaly_cli.tables.cells.numbers import PLAIN, clear_decimal, common_unit, parse
from anomaly_cli.tables.cells.times import LIKELY_EPOCHS, in_seconds, is_compact
from anomaly_cli.tables.cells.units import is_known
from anomaly_cli.tables.columns.names import SCORE, name_words
from anomaly_cli.tables.columns.time_column import TIME_NAMES

# Names are matched as `name_words` gives them.
ID_NAMES = re.compile(r"(.*_)?(id|uid|pid|ppid|gid|tid)")
CODE_NAMES = re.compile(
    r"(.*_)?(no|nr|num|number|code|ref|key|sn|serial|sku|ean|upc|isbn|imei|account|acct|invoice|card|last_?4"
    r"|zip|zipcode|postcode|postal|plz|fips|phone|tel|fax|port|order|ticket|txn|status"
    r"|cost_(center|centre))"
)
INDEX_NAMES = re.compile(
    r"|unnamed_\d+|index(_level_\d)?|idx|row|rownames|row_(no|num|number)|no|nr|seq|sequence|serial"
)
SIZE_TITLES = re.compile(r"1|size|used|avail|available")  # the first is that of `du`, which has no header
FLAG_WORDS = {"true", "false", "yes", "no", "on", "off", "all"}
CALENDAR_RANGES = {"year": (1900, 2200), "month": (1, 12), "day": (1, 31)}
LABEL_NAMES = re.compile(
    r"(.*_)?label|class|target|y|ground_truth|(is_)?(anomaly|anomalous|outlier|changepoint|attack|fraud|incident)"
)
DATE = re.compile(r"\d{1,4}([-/.:])\d{1,2}\1\d{1,4}(?!\d|\.\d+(:\d+)?$)|\d{1,2}:\d\d")
# IP addresses, versions, hashes, and names such as web-01.
IDENTIFIER = re.compile(r"(?i)\d++\.\d++\.\d.*|(0x)?[0-9a-f:-]{12,}+|\W?[^\W\d].*")
SHORTEST_RUN = 10  # fewer steps in one direction happen by chance
UNREAD, LIKE_CODES = "digits that are not numbers", "codes, judging by the values"


def unit_and_values(cells: Sequence[str], name: str = "") -> tuple[str, Floats]:
    """A column's unit, and each cell in it, or NaN. This is for choosing columns, and never stops."""
    if all(map(PLAIN.fullmatch, cells)):
        return "", np.array(cells, float)
    numbers = list(map(parse, cells))
    unit, decimal = common_unit(numbers), clear_decimal(numbers) or "."
    if not unit and _are_sizes(name, cells):
        unit = "B"
    return unit, np.array([number.value(decimal, unit) if number else np.nan for number in numbers])


def _are_sizes(name: str, cells: Sequence[str]) -> bool:
    """Whether K, M and G count in 1,024s, as in `du -h`. A count never reads 1023M, and seldom 2G."""
    sizes = [cell for cell in cells if re.fullmatch(r"[\d.,]+[KMGTP]", cell)]
    if sizes and SIZE_TITLES.fullmatch(name_words(name)):
        return True
    return any(re.fullmatch(r"10[0-2]\d.|.*G", cell) for cell in sizes)


def reason_to_leave_out(name: str, cells: Sequence[str]) -> str | None:
    """Why a column whose first filled cells are `cells` is no measurement, or None if it is one."""
    if not cells:
        return "empty"
    if UNSAVED in cells:  # reading the column will say what to do
        return None
    unit, values = unit_and_values(cells)
    if word := _word_among_codes(cells):
        return f"text, such as {quoted(word)}"
    # `12A` may be a seat, so a unit that we do not know has to be on nearly every cell.
    if np.isnan(values).mean() > (0.1 if unit and not is_known(unit) else 0.5):
        return _kind_of_text([cell for cell, value in zip(cells, values, strict=True) if np.isnan(value)])
    if name.partition("#")[0] == SCORE:
        return "an earlier score"
    words = name_words(name)
    values = values[np.isfinite(values)]
    if unit and not TIME_NAMES.fullmatch(words):
        return None
    whole = len(values) and (values == np.round(values)).all()
    if whole and (reason := _kind_of_whole_numbers(words, cells, values)):
        return reason
    return "a time" if TIME_NAMES.fullmatch(words) and _is_time(values, sure="_" not in words) else None


def unchecked_warnings(left_out: Mapping[str, str]) -> Iterator[str]:
    """On the columns that may have been measurements after all. Without these, an all-clear is not one."""
    for name, reason in left_out.items():
        if reason.startswith((UNREAD, LIKE_CODES)):
            yield f"{quoted(name)} was not checked: it holds {reason}. --ignore leaves it out quietly."


def _word_among_codes(cells: Sequence[str]) -> str | None:
    """`false` among zeros and ones makes a column a flag, and `all` among 0, 1, 2 makes it one of names."""
    distinct = set(cells)
    numbers = {cell for cell in distinct if cell.isdecimal()}
    words = sorted(distinct - numbers)
    allowed = FLAG_WORDS if numbers <= {"0", "1"} else {"all"}
    return words[0] if words and {word.lower() for word in words} <= allowed else None


def _kind_of_text(cells: list[str]) -> str:
    if DATE.match(cells[0]):
        return "dates or times"
    numeric = [cell for cell in cells if re.search(r"\d", cell[:4]) and not IDENTIFIER.fullmatch(cell)]
    digits, letters = (len(re.findall(kind, "".join(cells))) for kind in (r"\d", r"[^\W\d]"))
    mostly = 2 * len(numeric) > len(cells) and 2 * digits >= letters
    return f"{UNREAD if mostly else 'text'}, such as {quoted((numeric if mostly else cells)[0], 20)}"


def _kind_of_whole_numbers(words: str, cells: Sequence[str], values: Floats) -> str | None:
    steps, levels = np.diff(values), np.unique(values)
    unique = len(levels) > 0.9 * len(values)
    if (len(steps) >= SHORTEST_RUN and (steps == 1).mean() > 0.98) or (
        unique and INDEX_NAMES.fullmatch(words)
    ):
        return "a row counter"
    if ID_NAMES.fullmatch(words) and not (words == "id" and _is_percentage(values, levels)):
        return "an id"
    if words in CALENDAR_RANGES and _within(values, *CALENDAR_RANGES[words]):
        return "part of a date"
    if LABEL_NAMES.fullmatch(words.removesuffix("_2")) and _within(values, -1, 1):
        return "a label (--label leaves out the rows it marks)"
    codes = [cell for cell in cells if cell.isdigit()]
    if len(codes) < len(values):
        return None
    widths = np.array([len(cell) for cell in codes])
    if CODE_NAMES.fullmatch(words) and np.median(widths) >= 3:
        return "a code"
    # Postcodes: of one width, a few that are far apart, in no order and no multiples of a common size.
    scattered = (
        5 <= widths.min() == widths.max() < 16
        and 3 <= len(levels) <= len(values) / 5
        and np.median(np.diff(levels)) > 100 * np.gcd.reduce(np.diff(levels).astype(int))
        and (steps != 0).mean() > 0.5
    )
    padded = 5 <= widths.min() == widths.max() and len(levels) > 1 and any(cell[0] == "0" for cell in codes)
    return LIKE_CODES if scattered or padded else None


def _is_percentage(values: Floats, levels: Floats) -> bool:
    """`id` is also short for idle. Small ids are numbered from the start, or are few, or never repeat."""
    like_ids = levels[-1] <= len(levels) < 50 or (levels[-1] < 50 and len(levels) <= 5)
    return _within(levels, 0, 100) and not (like_ids or SHORTEST_RUN < len(levels) == len(values))


def _is_time(values: Floats, *, sure: bool) -> bool:
    """Lying where dates do, or running one way. Sorted measurements do too, but thin out at their ends."""
    if _within(in_seconds(values), *LIKELY_EPOCHS) or (len(values) and is_compact(values).all()):
        return True
    steps = np.diff(values)
    steps = steps[steps != 0]
    if len(steps) < (1 if sure else SHORTEST_RUN) or abs(direction := np.sign(steps).mean()) <= 0.9:
        return False
    steady = abs(np.corrcoef(values, np.arange(len(values)))[0, 1]) > 0.99
    signs = [sure, bool(steady), bool(direction > 0)]
    return bool(signs.count(True) >= 2 or np.allclose(steps, steps[0]))


def _within(values: Floats, low: float, high: float) -> bool:
    return bool(len(values) and ((low <= values) & (values <= high)).all())
