"""The error gallery: thumbnails with predicted and approved annotations as SVG paths."""

from collections.abc import Iterator
from typing import Any

import cv2
from django.urls import reverse

from annotate.learning.evaluation.timelines import build_timeline_comparison, format_transition_errors
from annotate.learning.models import Evaluation
from annotate.reading.models import Case
from inference.imaging.display import get_svg_view
from inference.imaging.types import MediaType
from inference.metrics.estimate import format_value
from inference.protocols.comparison import (
    ClipComparison,
    Comparison,
    RadiographComparison,
    RecordingComparison,
)
from inference.shapes.geometry import compute_bounds, has_geometry
from inference.shapes.shape import AnnotationSet

POINT_RADIUS_FRACTION = 0.014
"""The radius of a point's marker, as a fraction of the image's longer dimension."""


def get_worst_errors(evaluation: Evaluation, max_count: int) -> list[dict[str, Any]]:
    """Return gallery items for the `max_count` largest errors. Training previews are not ranked by error."""
    results = evaluation.results.filter(truth__case__image__held=False).select_related("truth__case__image")
    if evaluation.kind != Evaluation.Kind.SAMPLES:
        results = results.filter(size__gt=0).order_by("-size", "id")
    # An approval can be withdrawn, and the case is then open to readers again.
    comparison_type = evaluation.version.project.protocol.comparison_type
    return [
        {
            "result": result,
            "case": result.truth.case,
            **_build_thumbnail(result.truth.case, result.truth.annotations, result.model_annotations),
            "caption": format_error(comparison_type.model_validate(result.comparison)),
        }
        for result in results.filter(truth__case__state=Case.State.APPROVED)[:max_count]
    ]


def _build_thumbnail(case: Case, reference: AnnotationSet, predicted: AnnotationSet) -> dict[str, Any]:
    """Return a thumbnail's context. A clip shows the first outlined frame of `reference` or `predicted`."""
    if case.image.media_type is MediaType.RECORDING:
        return {"timeline": build_timeline_comparison(reference, predicted, case.metadata)}
    image_url = reverse("api-case-image", args=[case.pk, "preview"])
    if case.image.media_type is MediaType.CLIP:
        shapes = reference.shapes + predicted.shapes
        frame_index = next((shape.frame for shape in shapes if shape.type == "outline"), 0)
        image_url = f"{reverse('api-case-frames', args=[case.pk])}?first={frame_index}"
        reference = _select_frame(case, reference, frame_index)
        predicted = _select_frame(case, predicted, frame_index)
    return {
        "image_url": image_url,
        "view": get_svg_view(case.metadata),
        "reference_path": build_svg_path(reference, case),
        "model_path": build_svg_path(predicted, case),
    }


def _select_frame(case: Case, annotations: AnnotationSet, frame_index: int) -> AnnotationSet:
    shapes = case.project.protocol.get_all_shapes(annotations, case.metadata)
    return AnnotationSet(shapes=[shape for shape in shapes if shape.frame == frame_index and shape.points])


def format_error(comparison: Comparison) -> str:
    """Return a short caption of how the prediction in `comparison` differs from the reference."""
    if isinstance(comparison, RecordingComparison) and comparison.transitions:
        return format_transition_errors(comparison)
    if comparison.abstained:
        return "No answer"
    reference_count, predicted_count = comparison.devices
    if reference_count != predicted_count:
        if not predicted_count:
            return "Missed"
        if not reference_count:
            return "Falsely found"
        return f"{predicted_count} found, {reference_count} approved"
    clauses = []
    if isinstance(comparison, RadiographComparison):
        clauses = _format_distance_errors(comparison)
    elif isinstance(comparison, ClipComparison):
        reference_index, predicted_index = comparison.index
        if reference_index is not None and predicted_index is not None:
            clauses.append(f"index {100 * abs(reference_index - predicted_index):.0f} points off")
    if clauses:
        return ", ".join(clauses).capitalize()
    return "Found" if reference_count else "Rightly none"


def _format_distance_errors(comparison: RadiographComparison) -> list[str]:
    pairs = comparison.pairs
    tip_errors = [pair.tip_error for pair in pairs if pair.tip_error is not None]
    path_errors = [pair.centreline_distance for pair in pairs if pair.centreline_distance is not None]
    errors = {
        "tip": max(tip_errors, default=None),
        "course": max(path_errors, default=None),
        "carina": comparison.carina_error,
    }
    return [
        f"{name} {format_value(error, comparison.unit)} off"
        for name, error in errors.items()
        if error is not None
    ]


def build_svg_path(annotations: AnnotationSet, case: Case) -> str:
    """Return `annotations` as one SVG path, in image pixels."""
    point_radius = POINT_RADIUS_FRACTION * max(case.image.rows, case.image.columns)
    return " ".join(_iterate_subpaths(annotations, point_radius))


def _iterate_subpaths(annotations: AnnotationSet, radius: float) -> Iterator[str]:
    for shape in filter(has_geometry, annotations.shapes):
        if shape.rle:
            mask = shape.rle.decode().view("uint8")
            contours, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            for contour in contours:
                yield _format_polyline(cv2.approxPolyDP(contour, 1, True)[:, 0].tolist(), closed=True)
        elif shape.type == "point":
            x, y = shape.points[0]
            yield f"M{x:.1f} {y - radius:.1f} a{radius:.1f} {radius:.1f} 0 1 0 0.1 0Z"
        elif shape.type == "box":
            left, top, right, bottom = compute_bounds(shape)
            yield _format_polyline([(left, top), (right, top), (right, bottom), (left, bottom)], closed=True)
        else:
            yield _format_polyline(shape.points, closed=shape.type == "outline")


def _format_polyline(points: list[tuple[float, float]], *, closed: bool) -> str:
    path = "M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in points)
    return f"{path}Z" if closed else path
