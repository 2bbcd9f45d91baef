"""RANZCR CLiP's table: `StudyInstanceUID,label,data`, with one line of points in each row."""

import json
import re
from collections.abc import Iterable

from inference.common.errors import UserError
from inference.formats.readers.annotation import (
    AnnotationIssue,
    AnnotationResults,
    ImportedAnnotation,
    format_as_clause,
    normalize_label,
    read_or_report,
)
from inference.shapes.shape import Shape
from inference.tables.rows import Row

TITLE = "RANZCR CLiP"
COLUMNS = {"study": ("study instance uid", "study uid"), "label": (), "data": ()}
REQUIRED_COLUMNS = [("study",), ("label",), ("data",)]

_ASSESSMENT_SUFFIX = re.compile(
    r"\s*([-–]\s*(normal|borderline|abnormal|incompletely imaged)|present)$", re.IGNORECASE
)


def read_annotations(rows: Iterable[Row]) -> AnnotationResults:
    studies: dict[str, list[Row]] = {}
    for row in rows:
        if "study" in row.cells:
            studies.setdefault(row.cells["study"], []).append(row)
        else:
            yield AnnotationIssue(f"Row {row.number}", "it has no StudyInstanceUID")
    for study, study_rows in studies.items():
        yield from read_or_report(study, TITLE, _read_study, study, study_rows)


def _read_study(study: str, rows: list[Row]) -> ImportedAnnotation:
    return ImportedAnnotation((study,), [_parse_line(row) for row in rows])


def _parse_line(row: Row) -> Shape:
    if row.problem:
        raise UserError(format_as_clause(row.problem))
    if "label" not in row.cells:
        raise UserError(f"row {row.number} has no label")
    label = normalize_label(_ASSESSMENT_SUFFIX.sub("", row.cells["label"]))
    # CLiP labels every central line "CVC", including PICCs, so the label does not give the kind.
    label = "central line" if label.casefold() == "cvc" else label
    try:
        return Shape(label=label, type="line", points=json.loads(row.cells["data"]))
    except KeyError, ValueError, RecursionError:
        raise UserError(f"row {row.number} does not hold two or more points as [[x, y], …]") from None
