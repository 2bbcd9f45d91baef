"""A model's outlines in a read of a clip: provisional until accepted, and replaced by a person's."""

import cv2
import numpy as np

from inference.imaging.types import ImageMetadata
from inference.shapes.geometry import Box
from inference.shapes.shape import AnnotationSet, Shape
from inference.shapes.tracks import ClipAnnotationSet
from inference.ultrasound.keyframes import LONG, VEIN, Vein, assign_veins, extract_veins


def mark_provisional(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` with any model outlines flagged as not yet accepted by a person."""
    if not any(shape.source == "model" for shape in annotations.get_shapes_by_label(VEIN)):
        return annotations
    return ClipAnnotationSet.from_annotations(annotations).model_copy(update={"is_provisional": True})


def mark_accepted(annotations: AnnotationSet) -> AnnotationSet:
    return ClipAnnotationSet.from_annotations(annotations).model_copy(update={"is_provisional": False})


def drop_superseded_suggestions(annotations: AnnotationSet, metadata: ImageMetadata) -> AnnotationSet:
    """Remove provisional keyframes of each vein that a person has outlined, in its view or over it.

    Frames tracked from a removed keyframe become stale. The removed vein's site and ranges pass to the
    person's vein.
    """
    annotations = assign_veins(annotations)
    drawn = [shape for shape in annotations.get_shapes_by_label(VEIN) if shape.source != "model"]
    if not (drawn and ClipAnnotationSet.from_annotations(annotations).is_provisional):
        return annotations
    successors: dict[int | str | None, int | str | None] = {shape.object: shape.object for shape in drawn}
    for vein in extract_veins(annotations, metadata):
        if successor := next((shape for shape in drawn if _supersedes(shape, vein)), None):
            successors.setdefault(vein.object, successor.object)
    shapes = [
        shape.model_copy(update={"object": successors.get(shape.object, shape.object)})
        for shape in annotations.shapes
        if not (shape.label == VEIN and shape.source == "model" and shape.object in successors)
    ]
    return annotations.model_copy(update={"shapes": shapes})


def _supersedes(shape: Shape, vein: Vein) -> bool:
    """Return whether `shape` has the view of `vein`, or either contains a point of the other."""
    if shape.attributes.get("view", LONG) == (vein.view or LONG):
        return True
    if not vein.keyframes:
        return False
    tracked = vein.track.outlines[vein.track.frames == shape.frame]
    nearest = vein.keyframes[min(vein.keyframes, key=lambda frame: abs(frame - shape.frame))]
    outlines = (_get_polygon(shape), tracked[0] if len(tracked) else _get_polygon(nearest))
    return any(
        cv2.pointPolygonTest(outline, point.tolist(), False) >= 0
        for outline, other in (outlines, outlines[::-1])
        for point in (other.mean(axis=0), *other)
    )


def _get_polygon(shape: Shape) -> np.typing.NDArray[np.float32]:
    if shape.type != "box":
        return np.array(shape.points, np.float32)
    left, top, right, bottom = Box.from_points(shape.points)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)], np.float32)
