"""Row parsers for delimited text, workbooks, JSON Lines and JSON, selected by content."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path

from inference.common.errors import UserError
from inference.tables import workbook
from inference.tables.header import MAX_HEADER_SEARCH_ROWS, ColumnSpec, Header
from inference.tables.text import MAX_FILE_MB, decode_text, read_bytes
from inference.tables.values import format_cell

MAX_ROWS = 1_000_000
MAX_QUOTING_ERRORS = 100
SEPARATORS = ",;\t|"
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
JSON_START = re.compile(r'\s*+(?:(?:#|//|```)[^\n]*+\s*+){0,50}(?:\[\s*+)?\{\s*+["}]')
COMMENT_PREFIXES = ("#", "//", "```")

csv.field_size_limit(MAX_FILE_MB * 2**20)


@dataclass(frozen=True)
class Row:
    number: int
    """The one-based row number, as a spreadsheet shows it."""
    cells: dict[str, str]
    """The non-empty cells of the requested columns, by column name."""
    problem: str | None = None
    """An error message with the row number, if the cells are unreliable."""


def read_rows(
    path: Path, columns: Mapping[str, Sequence[str]], required_groups: Sequence[Sequence[str]]
) -> Iterator[Row]:
    """Yield the non-empty rows at `path`. `columns` and `required_groups` are as in `ColumnSpec`."""
    return parse_rows(read_bytes(path), columns, required_groups)


def parse_rows(
    data: bytes, columns: Mapping[str, Sequence[str]], required_groups: Sequence[Sequence[str]]
) -> Iterator[Row]:
    column_spec = ColumnSpec(columns, required_groups)
    if workbook.is_workbook(data):
        rows = _parse_workbook_rows(data, column_spec)
    elif not (text := decode_text(data)).strip():
        raise UserError("The file is empty.")
    elif JSON_START.match(text):
        rows = _parse_json_rows(text, column_spec)
    else:
        rows = _parse_delimited_rows(text, column_spec)
    del data
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise UserError(f"The table has more than {MAX_ROWS:,} rows. Split it into several files.")
        yield row


def find_separator(text: str, column_spec: ColumnSpec) -> tuple[str, Header] | None:
    """Return the separator whose header matches the most columns, with that header."""
    candidates = []
    for separator in SEPARATORS:
        leading_rows: list[list[str]] = []
        with suppress(csv.Error):
            leading_rows.extend(islice(_split_records(text[:1_000_000], separator), MAX_HEADER_SEARCH_ROWS))
        if header := column_spec.find_header(leading_rows):
            candidates.append((separator, header))
    return max(candidates, key=lambda pair: len(pair[1].column_indices), default=None)


def _split_records(text: str, separator: str) -> Iterator[list[str]]:
    lines = (line[0] for line in LINE.finditer(text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _parse_delimited_rows(text: str, column_spec: ColumnSpec) -> Iterator[Row]:
    if not (detected := find_separator(text, column_spec)):
        raise column_spec.build_missing_error()
    separator, header = detected
    records: Iterable[list[str]] = _read_records(text, separator)
    if header.width == 1:
        records = (
            cells if isinstance(cells, _MisquotedCells) else [f"{separator} ".join(cells)]
            for cells in records
        )
    return _iterate_data_rows(records, header)


class _MisquotedCells(list[str]):
    """The cells of a line that opens a quotation mark which no later line closes validly."""


def _read_records(text: str, separator: str) -> Iterator[list[str]]:
    """Yield each record's cells. After an unclosed quotation mark, parsing resumes at the next line."""
    offset = error_count = 0
    record_lines: list[str] = []

    def read_lines(start: int) -> Iterator[str]:
        for line in LINE.finditer(text, start):
            record_lines.append(line[0])
            yield line[0]
        # An unclosed last record consumes this line, and so always has more than one.
        record_lines.append("")
        yield ""

    while offset < len(text):
        record_lines.clear()
        for cells in csv.reader(read_lines(offset), delimiter=separator, skipinitialspace=True):
            if len(record_lines) > 1 and not _is_validly_quoted("".join(record_lines), separator):
                if (error_count := error_count + 1) > MAX_QUOTING_ERRORS:
                    raise UserError(
                        f"More than {MAX_QUOTING_ERRORS} rows open a quotation mark that is never closed. "
                        "Save the table as CSV again."
                    )
                offset += len(record_lines[0])
                yield _MisquotedCells(record_lines[0].replace('"', "").split(separator))
                break
            offset += sum(map(len, record_lines))
            record_lines.clear()
            yield cells


def _is_validly_quoted(record: str, separator: str) -> bool:
    record = re.sub(rf'" +(?=[{separator}\r\n]|\Z)', '"', record)
    try:
        next(csv.reader([record], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _parse_workbook_rows(data: bytes, column_spec: ColumnSpec) -> Iterator[Row]:
    """Yield the rows of every visible sheet that has the header. Other sheets are skipped."""
    has_header = False
    for records in workbook.iterate_sheets(io.BytesIO(data)):
        leading_rows = list(islice(records, MAX_HEADER_SEARCH_ROWS))
        if header := column_spec.find_header(leading_rows):
            has_header = True
            yield from _iterate_data_rows(chain(leading_rows, records), header)
    if not has_header:
        raise column_spec.build_missing_error()


def _iterate_data_rows(records: Iterable[list[str]], header: Header) -> Iterator[Row]:
    rows = islice(enumerate(records, 1), header.index, None)
    _, names = next(rows)
    for row_number, cells in rows:
        non_empty_cells = [cell for cell in cells if cell.strip()]
        is_comment = len(cells) == 1 < header.width and cells[0].startswith(COMMENT_PREFIXES)
        if non_empty_cells and cells != names and not is_comment:
            row = _build_row(row_number, cells, header.column_indices)
            if isinstance(cells, _MisquotedCells):
                cause = "opens a quotation mark that is never closed. Close it, and double any inside a cell."
                row = Row(row_number, row.cells, f"Row {row_number} {cause}")
            elif any(cell.strip() for cell in cells[header.width :]):
                cause = "has more cells than the header. Put text that holds the separator in quotes."
                row = Row(row_number, row.cells, f"Row {row_number} {cause}")
            yield row


def _build_row(row_number: int, cells: Sequence[str], column_indices: Mapping[str, list[int]]) -> Row:
    cell_by_column, error_message = {}, None
    for column, indices in column_indices.items():
        values = [value for index in indices if index < len(cells) and (value := cells[index].strip())]
        if len(set(values)) > 1:
            error_message = (
                f"Row {row_number} differs between two columns that are both named “{column}”. Remove one."
            )
        if values:
            cell_by_column[column] = values[0]
    return Row(row_number, cell_by_column, error_message)


def _parse_json_rows(text: str, column_spec: ColumnSpec) -> Iterator[Row]:
    find_indices = lru_cache(maxsize=64)(column_spec.find_indices)
    buffered_rows: (
        list[Row] | None
    ) = []  # Until one record has the needed keys, the whole file may be the wrong one.
    for row_number, record in _iterate_json_records(text):
        if isinstance(record, dict):
            # Flatten one level, as in {"labels": {"ett": "present"}}. Top-level keys have priority.
            nested_fields = {
                key: cell for part in record.values() if isinstance(part, dict) for key, cell in part.items()
            }
            fields = nested_fields | record
            column_indices = find_indices(tuple(fields))
            row = _build_row(row_number, [format_cell(value) for value in fields.values()], column_indices)
            if buffered_rows is not None and column_spec.is_satisfied_by(column_indices):
                yield from buffered_rows
                buffered_rows = None
        else:
            row = Row(row_number, {}, f"Row {row_number} is not a complete JSON object.")
        if buffered_rows is None:
            yield row
        elif len(buffered_rows) < MAX_HEADER_SEARCH_ROWS:
            buffered_rows.append(row)
        else:
            break
    if buffered_rows is not None:
        raise (
            UserError(buffered_rows[0].problem)
            if buffered_rows and buffered_rows[0].problem
            else column_spec.build_missing_error()
        )


def _iterate_json_records(text: str) -> Iterator[tuple[int, object]]:
    document = _try_parse_json(text)
    if document is not None:
        yield from enumerate(document if isinstance(document, list) else [document], 1)
        return
    for row_number, line in enumerate(LINE.finditer(text), 1):
        if (record := line[0].strip()) and not record.startswith(COMMENT_PREFIXES):
            yield row_number, _try_parse_json(record.removesuffix(","))


def _try_parse_json(text: str) -> object:
    try:
        return json.loads(text, strict=False)
    except ValueError, RecursionError:
        return None
