"""What the user has said about how to read the inputs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """`None` leaves a choice to the file itself."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_lines: int = 0
    na: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    time_format: str | None = None
    skip_bad_rows: bool = False
    growing: bool = False  # a log, in which a line that was cut off inside quotes must not stop the rest
    semicolon_decimal: str | None = None  # from the model: it settles 1,234 between semicolons
