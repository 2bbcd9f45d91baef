"""The parser of image metadata tables: patient, spacing, split and other attributes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Literal

from inference.common.errors import UserError
from inference.imaging.types import Spacing
from inference.tables.header import MissingColumnsError, normalize_name
from inference.tables.keys import KEY_COLUMNS, KEY_NAMES, CellParser
from inference.tables.reports import COLUMNS as REPORT_COLUMNS
from inference.tables.reports import TABLE_SUFFIXES, iterate_sources
from inference.tables.rows import Row, parse_rows
from inference.tables.text import read_bytes
from inference.tables.values import normalize_missing_value, parse_dates, parse_number

Split = Literal["train", "validation", "test", "unassigned"]
Sex = Literal["M", "F", "O"]

COLUMNS = {
    **KEY_COLUMNS,
    "view": ("view position", "projection"),
    "row_spacing_mm": (
        "row spacing",
        "spacing row",
        "spacing y",
        "spacing y mm",
        "pixel spacing y",
        "y spacing",
    ),
    "column_spacing_mm": (
        *("column spacing", "col spacing", "col spacing mm", "spacing column"),
        *("spacing x", "spacing x mm", "pixel spacing x", "x spacing"),
    ),
    "spacing_mm": ("spacing", "pixel spacing", "pixel spacing mm", "pixel size", "pixel size mm"),
    "split": ("set", "subset", "partition", "data split"),
    "age": ("age years", "patient age", "patients age"),
    "sex": ("patient sex", "patients sex", "gender", "patient gender"),
    "date": ("study date", "exam date", "acquisition date", "date time", "study date time", "taken"),
    "body_part": ("body part examined",),
}
SPLITS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout"), "test"),
    "unassigned": "unassigned",
}
SEXES: dict[str, Sex] = {
    **dict.fromkeys(("m", "male", "man"), "M"),
    **dict.fromkeys(("f", "female", "woman", "w"), "F"),
    **dict.fromkeys(("o", "other", "x", "d"), "O"),
}
UNITS_PER_YEAR = {"y": 1, "m": 12, "w": 52.18, "d": 365.25}
MAX_SPACING_MM = 10
MAX_AGE_YEARS = 130


@dataclass(frozen=True)
class MetadataRow:
    row: int
    file: str | None = None
    accession: str | None = None
    study_uid: str | None = None
    patient: str | None = None
    view: str | None = None
    spacing: Spacing | None = None
    split: Split | None = None
    """An invalid cell gives "unassigned", so that the patient gets no default split."""
    age_years: float | None = None
    sex: Sex | None = None
    acquired_at: datetime | None = None
    body_part: str | None = None
    has_invalid_patient: bool = False
    errors: tuple[str, ...] = ()
    """One message for each cell that was not used."""

    @property
    def has_key(self) -> bool:
        return bool(self.file or self.accession or self.study_uid)


def read_metadata(path: Path) -> list[MetadataRow]:
    return parse_metadata(read_bytes(path))


def parse_metadata(data: bytes) -> list[MetadataRow]:
    """Return every row. An invalid cell is left out and listed in its row's `errors`."""
    return _parse_table(list(parse_rows(data, COLUMNS, required_groups=[KEY_NAMES])))


def has_metadata_values(row: MetadataRow) -> bool:
    """Return whether `row` has any metadata besides its key."""
    has_details = row.view or row.age_years is not None or (row.file and row.accession)
    return bool(row.patient or row.has_invalid_patient or row.spacing or row.split or has_details)


def parse_report_table_metadata(data: bytes) -> list[MetadataRow]:
    """Return the metadata that a table of reports also holds."""
    try:
        rows = list(
            parse_rows(data, {**COLUMNS, "id": REPORT_COLUMNS["id"]}, required_groups=[(*KEY_NAMES, "id")])
        )
    except MissingColumnsError:
        return []
    columns = {column for row in rows for column in row.cells}
    if columns.isdisjoint({"file", "split", "spacing_mm", "row_spacing_mm", "column_spacing_mm"}):
        return []
    if columns.isdisjoint(KEY_NAMES):
        rows = [replace(row, cells={**row.cells, "file": row.cells.get("id", "")}) for row in rows]
    return [row for row in _parse_table(rows) if has_metadata_values(row) or (row.has_key and row.errors)]


def add_metadata_among_reports(metadata: Sequence[MetadataRow], paths: Iterable[Path]) -> list[MetadataRow]:
    """Return `metadata` and, unless it has patients or splits, that in the report tables at `paths`."""
    rows = list(metadata)
    if any(row.patient or row.split for row in rows):
        return rows
    for name, read in chain.from_iterable(map(iterate_sources, paths)):
        if name.lower().endswith((*TABLE_SUFFIXES, ".json", ".txt")):
            # `read_report_table` reads the same file, and reports the cause if that fails.
            with suppress(UserError):
                rows += parse_report_table_metadata(read())
    return rows


def _parse_table(rows: list[Row]) -> list[MetadataRow]:
    columns = {column for row in rows for column in row.cells}
    dates = parse_dates(
        {
            index: cell
            for index, row in enumerate(rows)
            if (cell := normalize_missing_value(row.cells.get("date")))
        }
    )
    return [
        _parse_malformed_row(row, columns) if row.problem else _parse_row(row, dates.get(index))
        for index, row in enumerate(rows)
    ]


def _parse_malformed_row(row: Row, columns: set[str]) -> MetadataRow:
    """Keep only a key, since the cells may be shifted. The row's patient and split are then unknown."""
    keys = CellParser(row).parse_keys()
    return MetadataRow(
        row=row.number,
        file=keys["file"],
        accession=None if keys["file"] else keys["accession"],
        study_uid=None if keys["file"] else keys["study_uid"],
        split="unassigned" if "split" in columns else None,
        has_invalid_patient="patient" in columns,
        errors=(row.problem or "",),
    )


def _parse_row(row: Row, acquired_at: datetime | UserError | None) -> MetadataRow:
    parser = CellParser(row)
    keys = parser.parse_keys()
    if isinstance(acquired_at, UserError):
        parser.add_error("date", str(acquired_at))
        acquired_at = None
    split = parser.parse_cell("split", _make_choice_parser(SPLITS, "train, validation or test"))
    is_sex_unknown = row.cells.get("sex") in ("U", "u")
    return MetadataRow(
        row=row.number,
        file=keys["file"],
        accession=keys["accession"],
        study_uid=keys["study_uid"],
        patient=keys["patient"],
        view=parser.parse_cell("view", _parse_code),
        spacing=_parse_spacing(parser),
        split="unassigned" if "split" in parser.errors else split,
        age_years=parser.parse_cell("age", _parse_age_years),
        sex=None if is_sex_unknown else parser.parse_cell("sex", _make_choice_parser(SEXES, "M, F or O")),
        acquired_at=acquired_at,
        body_part=parser.parse_cell("body_part", _parse_code),
        has_invalid_patient="patient" in parser.errors,
        errors=tuple(parser.errors.values()),
    )


def _parse_code(cell: str) -> str:
    return normalize_name(cell).upper()


def _make_choice_parser[T](value_by_name: Mapping[str, T], choices: str) -> Callable[[str], T]:
    def parse(cell: str) -> T:
        if normalize_name(cell) not in value_by_name:
            raise UserError(f"must be {choices}")
        return value_by_name[normalize_name(cell)]

    return parse


def _parse_spacing(parser: CellParser) -> Spacing | None:
    columns = ("row_spacing_mm", "column_spacing_mm")
    row_mm, column_mm = (parser.parse_cell(column, _parse_millimetres) for column in columns)
    if not parser.errors.keys().isdisjoint(columns):
        return None
    if not row_mm and not column_mm:
        row_mm, column_mm = parser.parse_cell("spacing_mm", _parse_spacing_pair) or (None, None)
    if row_mm and column_mm:
        return Spacing(row_mm=row_mm, column_mm=column_mm)
    if row_mm or column_mm:
        parser.add_error("spacing_mm", "is given in one direction only. Give both, or neither")
    return None


def _parse_spacing_pair(cell: str) -> tuple[float, float]:
    """Parse (row, column) spacing from one number, or from two in DICOM's backslash notation."""
    row_text, _, column_text = cell.partition("\\")
    return _parse_millimetres(row_text), _parse_millimetres(column_text or row_text)


def _parse_millimetres(cell: str) -> float:
    value = parse_number(cell.lower().removesuffix("mm"))
    if not 0 <= value <= MAX_SPACING_MM:
        raise UserError(f"must be millimetres a pixel, from 0 to {MAX_SPACING_MM}")
    return value


def _parse_age_years(cell: str) -> float:
    match = re.fullmatch(r">? ?([\d.,]{1,20})\+? ?(?:([ymwd])[a-z/. ]*)?", cell.lower())
    years = parse_number(match[1]) / UNITS_PER_YEAR[match[2] or "y"] if match else -1
    if not 0 <= years <= MAX_AGE_YEARS:
        raise UserError(
            f"must be years from 0 to {MAX_AGE_YEARS}, or a number with its unit, such as 6 months"
        )
    return years
