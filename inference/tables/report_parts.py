"""Reassembly of reports that span several table rows, and detection of report versions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from inference.common.errors import UserError
from inference.reports.parsing.line_breaks import normalize_line_breaks
from inference.reports.parsing.sentences import find_sentences
from inference.tables.keys import KEY_NAMES
from inference.tables.rows import Row
from inference.tables.values import normalize_missing_value, parse_number

SECTIONS = ("indication", "comparison", "findings", "impression", "addendum")
AMBIGUOUS_ROWS = (
    "could be lines of one report or different reports of one image. Number the lines in a column named "
    "“line”, or keep one row for each report."
)


def is_later_version(earlier: str, later: str) -> bool:
    """Return whether `later` is a whole revision of `earlier`, and cannot be another line of the same report.

    It is if it contains `earlier` apart from numbers, or repeats its findings and other sections.
    """
    if earlier == later:
        return True
    earlier, later = normalize_line_breaks(earlier), normalize_line_breaks(later)
    earlier_words, later_words = (
        " ".join(re.findall(r"[^\W\d]+", text.lower())) for text in (earlier, later)
    )
    if earlier_words and f" {earlier_words} " in f" {later_words} ":
        return True
    earlier_headings, later_headings = (
        {sentence.heading for sentence in find_sentences(text)} - {""} for text in (earlier, later)
    )
    return bool(earlier_headings & {"findings", "impression"}) and earlier_headings <= later_headings


def join_numbered_lines(rows: Iterable[Row]) -> list[Row]:
    """Merge the rows that have the same keys and a `line` number into one row for each report."""
    groups: dict[object, list[Row]] = defaultdict(list)
    key: object = None
    for index, row in enumerate(rows):
        # Merged spreadsheet cells leave the keys on a report's first line only.
        is_continuation = key is not None and (_parse_line_number(row) or 0) > 1
        key = _get_report_key(row) or (key if is_continuation else index)
        groups[key].append(row)
    return [row for group in groups.values() for row in _join_group(group)]


def _get_report_key(row: Row) -> tuple[str | None, ...] | None:
    keys = tuple(normalize_missing_value(row.cells.get(name)) for name in KEY_NAMES)
    if any(keys):
        return keys
    return (row.cells["id"],) if "id" in row.cells else None


def _parse_line_number(row: Row) -> int | None:
    try:
        number = parse_number(row.cells.get("line", ""))
    except UserError:
        return None  # `_merge_lines` reports it, if the report has other lines.
    return int(number) if number.is_integer() else None


def _join_group(rows: list[Row]) -> Iterator[Row]:
    line_numbers = [_parse_line_number(row) for row in rows]
    if len(rows) == 1 or all(number is None for number in line_numbers):
        yield from rows
        return
    reports: dict[str | None, list[Row]] = defaultdict(list)
    # If the numbering repeats, `id` may distinguish the reports. Otherwise it may only count rows.
    has_repeats = len(set(line_numbers)) < len(rows)
    has_single_row_ids = len({row.cells.get("id") for row in rows}) == len(rows)
    for row in rows:
        use_id = has_repeats and (not has_single_row_ids or len(set(line_numbers)) == 1)
        reports[row.cells.get("id") if use_id else None].append(row)
    yield from map(_merge_lines, reports.values())


def _merge_lines(rows: list[Row]) -> Row:
    lines: dict[int, Row] = {}
    for row in rows:
        number = _parse_line_number(row)
        if row.problem:
            return replace(rows[0], problem=f"{row.problem} Its report has other rows, which are not used.")
        if number is None:
            error_message = f"Row {row.number}: “line” must be a whole number, as in the report's other rows."
            return replace(rows[0], problem=error_message)
        first = lines.setdefault(number, row)
        if first.cells.get("text") != row.cells.get("text"):
            error_message = (
                f"Rows {first.number} and {row.number} are both line {number} of one report, and differ. "
                "Keep one version, or give each report an “id”."
            )
            return replace(rows[0], problem=error_message)
    ordered = [lines[number] for number in sorted(lines)]
    cells = {name: cell for row in reversed(ordered) for name, cell in row.cells.items()}
    cells["text"] = "\n".join(row.cells.get("text", "") for row in ordered).strip()
    for section in SECTIONS:
        section_lines = dict.fromkeys(row.cells[section] for row in ordered if section in row.cells)
        cells[section] = "\n".join(section_lines)
    return Row(rows[0].number, cells)
