"""The ruler label that radiograph and clip protocols share, and its measurements."""

from collections.abc import Iterable

from inference.imaging.dicom.calibration import get_spacing_at
from inference.imaging.types import ImageMetadata
from inference.protocols.base import Label, SummaryRow, build_summary_row
from inference.protocols.measurements import RulerMeasurement
from inference.shapes.geometry import compute_distance
from inference.shapes.shape import AnnotationSet

RULER = Label("ruler", "Ruler", ("ruler",), "#e9ecef", many=True)


def measure_rulers(annotations: AnnotationSet, metadata: ImageMetadata) -> list[RulerMeasurement]:
    lengths: list[RulerMeasurement] = []
    for ruler in annotations.get_shapes_by_label(RULER.name):
        start, end = ruler.points
        spacing = get_spacing_at(metadata, ruler.points)
        length_mm = round(compute_distance(start, end, spacing), 2) if spacing else None
        lengths.append({"mm": length_mm, "px": round(compute_distance(start, end, None), 2)})
    return lengths


def format_ruler_rows(rulers: Iterable[RulerMeasurement]) -> list[SummaryRow]:
    rows = []
    for ruler in rulers:
        text = f"{ruler['px']:.1f} px" if ruler["mm"] is None else f"{ruler['mm']:.1f} mm"
        rows.append(build_summary_row(RULER.title, text))
    return rows
