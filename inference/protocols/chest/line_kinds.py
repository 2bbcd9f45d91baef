"""Infers the kind of a central line that no reader has set, from its course or its report."""

from collections.abc import Sequence

from inference.imaging.types import Spacing
from inference.protocols.measurements import DeviceMeasurements
from inference.reports.findings import LineFinding, LineKind
from inference.shapes.shape import Point

MIN_JUGULAR_HEIGHT_MM = 90
"""An entry this far above the carina is in the neck, above a port's reservoir."""
MIN_ARM_OFFSET_MM = 160
MAX_ARM_HEIGHT_MM = 50


def infer_kind_from_course(entry: Point, carina: Point, spacing: Spacing) -> LineKind | None:
    """Return "cvc" for an entry in the neck and "picc" for one in the arm, on an upright image.

    A subclavian entry gives None: it may be a CVC, a port, or a PICC whose outer part was not traced.
    """
    offset_mm = abs(entry[0] - carina[0]) * spacing.column_mm
    height_mm = (carina[1] - entry[1]) * spacing.row_mm
    if height_mm >= max(MIN_JUGULAR_HEIGHT_MM, offset_mm):
        return "cvc"
    return "picc" if offset_mm >= MIN_ARM_OFFSET_MM and height_mm <= MAX_ARM_HEIGHT_MM else None


def infer_kind_from_report(
    line: DeviceMeasurements, all_lines: Sequence[DeviceMeasurements], reported: Sequence[LineFinding]
) -> str | None:
    """Return the kind of `line`, one of `all_lines`, or None if the `reported` lines leave it ambiguous.

    The kind inferred from the course stands unless the report has another line that could take that course.
    """
    course_kind = line.get("inferred_kind")
    candidates = [finding for finding in reported if finding.side in (None, line["side"])]
    for other in all_lines:
        matches = [
            finding
            for finding in candidates
            if finding.kind == other["kind"] and finding.side in (None, other["side"])
        ]
        if matches:
            candidates.remove(matches[0])
    if course_kind == "cvc":
        candidates = [finding for finding in candidates if finding.kind != "picc"]
    kinds = {finding.kind for finding in candidates}
    if course_kind == "picc" or kinds <= {course_kind}:
        return course_kind
    unknown_kind_count = sum(
        other["kind"] is None and any(finding.side in (None, other["side"]) for finding in candidates)
        for other in all_lines
    )
    return kinds.pop() if len(kinds) == 1 and unknown_kind_count <= len(candidates) else None
