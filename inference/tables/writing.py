"""CSV output that prevents formula injection in spreadsheets."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TextIO

FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def escape_formula(value: object) -> object:
    """Prefix `value` with an apostrophe if it is text that could run as a formula."""
    if isinstance(value, str) and (
        value.startswith(("\t", "\r")) or value.lstrip().startswith(FORMULA_PREFIXES)
    ):
        return f"'{value}"
    return value


def format_csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    for row in chain([header], rows):
        line = io.StringIO()
        csv.writer(line).writerow(map(escape_formula, row))
        yield line.getvalue()


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write `header` and `rows` to `stream`, which must be opened with `newline=""`."""
    stream.writelines(format_csv_lines(header, rows))
