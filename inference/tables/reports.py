"""Loading of reports from a table, a text file, or a directory or ZIP archive of those."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path, PurePosixPath

from inference.common.errors import UserError
from inference.reports.findings import MAX_REPORT_CHARACTERS
from inference.tables.header import ColumnSpec, MissingColumnsError
from inference.tables.keys import KEY_COLUMNS, KEY_NAMES, CellParser
from inference.tables.report_parts import AMBIGUOUS_ROWS, SECTIONS, is_later_version, join_numbered_lines
from inference.tables.rows import JSON_START, Row, find_separator, parse_rows
from inference.tables.text import decode_text, read_bytes
from inference.tables.values import normalize_missing_value, parse_identifier

COLUMNS = {
    **KEY_COLUMNS,
    "id": ("report id", "uid", "report number", "report no", "note id", "exam id", "case id", "case"),
    "patient_name": ("patients name", "name", "full name", "pat name"),
    "first_name": ("patient first name", "given name", "forename"),
    "last_name": ("patient last name", "family name", "surname"),
    "line": (
        *("line number", "line no", "line num", "line nr", "line nbr", "line id", "line index", "line seq"),
        *("note line", "text line number", "report line", "report line number", "result line", "line count"),
        *("sequence", "sequence number", "sequence no", "seq", "seq no", "seq num", "seq nr", "set id"),
        *("obx set id", "obx 1", "segment", "segment number", "part", "part number", "part no"),
    ),
    "text": (
        *(
            "report text",
            "report",
            "radiology report",
            "full report",
            "report body",
            "final report",
            "reports",
        ),
        *("result text", "narrative", "note text", "body", "content"),
        *("line text", "text line", "observation value", "obx 5"),
    ),
    "indication": ("history", "clinical history", "clinical details", "reason for exam"),
    "comparison": (),
    "findings": ("finding",),
    "impression": ("impressions", "conclusion"),
    "addendum": (),
    "ett": ("label", "ett present", "tube", "tube present", "presence"),
}
REQUIRED_COLUMNS = [("text", "findings", "impression")]
TEXT_SUFFIXES = (".txt", ".text")
TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".jsonl")
DOCUMENT_SUFFIXES = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".hl7", ".htm", ".html")


@dataclass(frozen=True)
class ReportRow:
    row: int
    text: str = ""
    id: str | None = None
    file: str | None = None
    accession: str | None = None
    study_uid: str | None = None
    patient: str | None = None
    patient_name: str | None = None
    label: str | None = None
    """The tube presence label, in a training table."""
    problem: str | None = None
    """The error that makes this row unusable, if any."""
    errors: tuple[str, ...] = ()
    """One message for each invalid cell in an otherwise usable row."""

    @property
    def name(self) -> str:
        return self.id or self.accession or self.study_uid or self.file or str(self.row)

    @property
    def identifiers(self) -> list[str]:
        """The values in this row that identify the patient or the study."""
        return [value for value in (self.accession, self.study_uid, self.patient, self.patient_name) if value]


def read_report_table(path: Path) -> Iterator[ReportRow]:
    if _is_collection(path):
        yield from _read_collection(path)
    else:
        yield from parse_reports(path.name, read_bytes(path))


def iterate_sources(path: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Yield the relative name and a read function of each file at or under `path`."""
    if not _is_collection(path):
        yield path.name, partial(read_bytes, path)
        return
    # Imported lazily, as it loads the image decoders, which a single table does not need.
    from inference.imaging.sources import find_sources

    with ExitStack() as archives:
        for source in find_sources(path, archives):
            yield source.name.removeprefix(f"{path}/"), source.read


def _is_collection(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def parse_reports(name: str, data: bytes) -> Iterator[ReportRow]:
    """Yield the reports of the table in `data`, or the single report of a text file, keyed by `name`."""
    if PurePosixPath(name).suffix.lower() in (*TEXT_SUFFIXES, "") and not _is_table(decode_text(data)):
        yield _parse_text_file(1, name, data)
    else:
        yield from _mark_ambiguous_rows(
            list(map(_parse_report_row, join_numbered_lines(parse_rows(data, COLUMNS, REQUIRED_COLUMNS))))
        )


def _mark_ambiguous_rows(rows: list[ReportRow]) -> list[ReportRow]:
    """Set `problem` on rows that have the same keys and are not successive versions of one report."""
    groups = defaultdict(list)
    for index, row in enumerate(rows):
        if any(key := (row.id, row.file, row.accession, row.study_uid)) and not row.problem:
            groups[key, row.patient].append(index)
    for indices in groups.values():
        if not all(
            is_later_version(rows[earlier].text, rows[later].text) for earlier, later in pairwise(indices)
        ):
            first, last = rows[indices[0]].row, rows[indices[-1]].row
            error_message = f"{len(indices):,} rows, from row {first} to row {last}, {AMBIGUOUS_ROWS}"
            for index in indices:
                rows[index] = replace(rows[index], problem=error_message)
    return rows


def _parse_text_file(row_number: int, name: str, data: bytes) -> ReportRow:
    text, file = _normalize_newlines(decode_text(data)).strip(), PurePosixPath(name)
    stem = str(file.parent / file.stem)
    return ReportRow(row_number, text, id=file.stem, file=stem, problem=_get_text_error(text, "The file"))


def _is_table(text: str) -> bool:
    """Return whether `text` is a table. Excel saves tab-separated tables as .txt."""
    detected = find_separator(text, ColumnSpec(COLUMNS, REQUIRED_COLUMNS))
    return bool(JSON_START.match(text) or (detected and len(detected[1].column_indices) > 1))


def _read_collection(path: Path) -> Iterator[ReportRow]:
    count = 0
    for name, read in iterate_sources(path):
        try:
            rows = _read_member(count + 1, name, read)
        except UserError as error:
            cause = str(error).rstrip(".")
            rows = [
                ReportRow(count + 1, id=PurePosixPath(name).stem, problem=f"{cause[0].upper()}{cause[1:]}.")
            ]
        count += len(rows)
        yield from rows
    if not count:
        raise UserError("It holds no .txt files and no table of reports.")


def _read_member(row_number: int, name: str, read: Callable[[], bytes]) -> list[ReportRow]:
    """Return the reports in one file of a directory or archive. Images and metadata tables have none."""
    if name.lower().endswith(DOCUMENT_SUFFIXES):
        raise UserError("This file type is not read. Save the report as a .txt file.")
    # A listed archive is one that could not be opened, and `read` raises the cause.
    if not name.lower().endswith((*TEXT_SUFFIXES, *TABLE_SUFFIXES, ".zip")):
        return []
    data = read()
    if name.lower().endswith(TEXT_SUFFIXES) and not _is_table(decode_text(data)):
        return [_parse_text_file(row_number, name, data)]
    try:
        return list(parse_reports(name, data))
    except MissingColumnsError as missing_text:
        metadata_columns = {
            **KEY_COLUMNS,
            **dict.fromkeys(("split", "view", "spacing_mm", "row_spacing_mm"), ()),
        }
        required_groups = [KEY_NAMES, [column for column in metadata_columns if column not in KEY_NAMES]]
        try:
            next(parse_rows(data, metadata_columns, required_groups), None)
        except MissingColumnsError:
            raise missing_text from None
        return []


def _parse_report_row(row: Row) -> ReportRow:
    parser = CellParser(row)
    keys = parser.parse_keys() | {"id": parser.parse_cell("id", parse_identifier)}
    errors = tuple(parser.errors.values())
    # Without its more specific key, a row could join another image through its `id`.
    if parser.errors.keys() - {"patient"} and not any(keys[name] for name in KEY_NAMES):
        return ReportRow(row.number, problem=" ".join(errors))
    names = filter(None, map(row.cells.get, ("patient_name", "first_name", "last_name")))
    full_text = normalize_missing_value(row.cells.get("text"))
    sections = [
        f"{name.upper()}: {cell}"
        for name in SECTIONS
        if (cell := normalize_missing_value(row.cells.get(name))) and cell not in (full_text or "")
    ]
    text = _normalize_newlines("\n".join([full_text, *sections] if full_text else sections))
    return ReportRow(
        row.number,
        text,
        **keys,
        patient_name=" ".join(names) or None,
        label=row.cells.get("ett"),
        problem=row.problem or _get_text_error(text, f"Row {row.number}"),
        errors=errors,
    )


def _get_text_error(text: str, location: str) -> str | None:
    if len(text) > MAX_REPORT_CHARACTERS:
        return (
            f"{location} has more than {MAX_REPORT_CHARACTERS:,} characters. Give one report a row or file."
        )
    return None if text else f"{location} has no report text."


def _normalize_newlines(text: str) -> str:
    # Excel stores a carriage return inside a cell as _x000D_.
    return text.replace("_x000D_", "").replace("\r\n", "\n").replace("\r", "\n")
