"""Detection of a table's header row, with column synonyms and leading title rows."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from inference.common.errors import UserError

MAX_HEADER_SEARCH_ROWS = 50


class MissingColumnsError(UserError):
    """The table lacks a required column."""


def normalize_name(name: str) -> str:
    """Return `name` in lower case without punctuation, so `Row spacing (mm)` equals `row_spacing_mm`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name[:200]).casefold())


@dataclass(frozen=True)
class Header:
    index: int
    """The zero-based row index of the header."""
    width: int
    column_indices: dict[str, list[int]]
    """The cell indices of each recognised column. A duplicated name has several."""


class ColumnSpec:
    """Column names with synonyms in priority order. Each of `required_groups` needs one column present."""

    def __init__(
        self, synonyms: Mapping[str, Sequence[str]], required_groups: Sequence[Sequence[str]]
    ) -> None:
        self.names = {
            column: [normalize_name(name) for name in (column, *alternatives)]
            for column, alternatives in synonyms.items()
        }
        self.required_groups = required_groups

    def find_indices(self, cells: Iterable[str]) -> dict[str, list[int]]:
        indices_by_name: dict[str, list[int]] = {}
        for index, cell in enumerate(cells):
            indices_by_name.setdefault(normalize_name(cell), []).append(index)
        name_by_column = {
            column: next(filter(indices_by_name.get, names), None) for column, names in self.names.items()
        }
        return {column: indices_by_name[name] for column, name in name_by_column.items() if name}

    def is_satisfied_by(self, column_names: Iterable[str]) -> bool:
        columns = set(column_names)
        return all(columns.intersection(group) for group in self.required_groups)

    def find_header(self, rows: Iterable[Sequence[str]]) -> Header | None:
        """Return the row that matches the most columns, as a title row may match one by chance."""
        headers = [Header(index, len(row), self.find_indices(row)) for index, row in enumerate(rows)]
        usable = [header for header in headers if self.is_satisfied_by(header.column_indices)]
        return max(usable, key=lambda header: len(header.column_indices), default=None)

    def build_missing_error(self) -> MissingColumnsError:
        column_spec = ", and one named ".join(
            " or ".join(f"“{name}”" for name in group) for group in self.required_groups
        )
        return MissingColumnsError(f"No header was found. The table needs a column named {column_spec}.")
