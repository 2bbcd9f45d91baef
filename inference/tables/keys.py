"""The key columns that join a row to an image or a patient, and a cell parser."""

import re
from collections.abc import Callable, Mapping

from inference.common.errors import UserError
from inference.tables.rows import Row
from inference.tables.values import SPREADSHEET_ERROR, normalize_missing_value, parse_identifier

KEY_COLUMNS: Mapping[str, tuple[str, ...]] = {
    "file": (
        *("file name", "file path", "path", "image", "image file", "image name", "image path", "image index"),
        *("image id", "film", "dicom", "dicom file", "dicom path", "dicom id"),
    ),
    "accession": (
        *("accession number", "accession no", "accession num", "accession nr", "accession id"),
        *("acc", "acc no", "acc num", "acc number"),
    ),
    "study_uid": ("study instance uid", "study", "study id"),
    "patient": (
        "patient id",
        "patient number",
        "patient no",
        "subject",
        "subject id",
        "mrn",
        "pid",
        "trainee",
    ),
}
KEY_NAMES = ("file", "accession", "study_uid")
"""The columns that identify an image."""
STUDY_IDENTIFIER = re.compile(r"[^\s\d]*\d\S*")
"""Excludes descriptions such as “XR chest 1 view”, which are common in a column named “Study”."""


class CellParser:
    """Parses one row's cells, and collects an error for each invalid one."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.errors: dict[str, str] = {}
        """Messages by column. They never quote the value, which may identify a person."""

    def parse_cell[T](self, column: str, parse: Callable[[str], T]) -> T | None:
        """Return the value of `column`, or None if its cell is empty or invalid."""
        cell = self.row.cells.get(column, "")
        # A failed lookup means "no value" for most columns, but a lost patient or split can leak test data.
        is_failed_lookup = column in ("patient", "split") and SPREADSHEET_ERROR.fullmatch(cell)
        is_unknown_split = column == "split" and cell.casefold() in ("?", "unknown")
        if normalize_missing_value(cell) is None and not (is_failed_lookup or is_unknown_split):
            return None
        try:
            return parse(cell)
        except UserError as cause:
            self.add_error(column, str(cause))
            return None

    def add_error(self, column: str, cause: str) -> None:
        self.errors[column] = f"Row {self.row.number}: “{column}” {cause}."

    def parse_keys(self) -> dict[str, str | None]:
        keys = {column: self.parse_cell(column, parse_identifier) for column in KEY_COLUMNS}
        if file := keys["file"]:
            keys["file"] = file.replace("\\", "/").removeprefix("./")
        if (study := keys["study_uid"]) and not STUDY_IDENTIFIER.fullmatch(study):
            keys["study_uid"] = None
        return keys
