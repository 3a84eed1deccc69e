"""What tools print: columns aligned with spaces, whose cells may hold spaces too, but are never quoted.

A pattern's second group matches such a cell. Once it is put in quotes, the line reads like any other.
"""

import pyarrow as pa
import pyarrow.compute as pc

WIDE_GAPS = r'()(\S+(?: \S+)+|\S*"\S*)'  # columns are two or more spaces apart, as `docker` has them


def rest_of_line(width: int) -> str:
    """The last of `width` columns takes the rest of the line, as in `ps` and `df`."""
    return rf'^([ \t]*(?:\S+[ \t]+){{{width - 1}}})(\S+[ \t].*\S|\S*"\S*)'


def with_quotes(lines: pa.Array, pattern: str) -> pa.Array:
    return pc.replace_substring_regex(pc.replace_substring(lines, '"', '""'), pattern, r'\1"\2"')
