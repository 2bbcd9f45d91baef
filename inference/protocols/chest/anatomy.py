"""Extracts the devices and landmarks of a chest read from shapes of any type."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from inference.imaging.types import ImageMetadata
from inference.shapes import skeleton
from inference.shapes.geometry import (
    Box,
    Polyline,
    compute_bounds,
    compute_distance,
    has_geometry,
    rasterise_shape,
)
from inference.shapes.shape import VISIBILITIES_WITHOUT_POINT, AnnotationSet, ObjectId, Point, Shape


@dataclass(frozen=True)
class Landmark:
    point: Point | None
    visibility: str = "seen"
    is_derived: bool = False
    """Whether it was derived from another shape rather than annotated."""

    @classmethod
    def from_shape(cls, shape: Shape) -> Landmark:
        has_point = shape.visibility not in VISIBILITIES_WITHOUT_POINT and has_geometry(shape)
        return cls(compute_bounds(shape).centre if has_point else None, shape.visibility)

    @property
    def is_seen(self) -> bool:
        return self.point is not None and self.visibility == "seen"


@dataclass(frozen=True)
class Device:
    object: ObjectId | None
    shape: Shape | None
    """None if only the tip was annotated."""
    path: Polyline | None
    """The centreline from entry to tip; None for a box."""
    tip: Landmark

    @property
    def attributes(self) -> dict[str, Any]:
        return self.shape.attributes if self.shape else {}


@dataclass(frozen=True)
class Anatomy:
    devices: list[Device]
    carina: Landmark | None
    trachea: Shape | None

    @property
    def seen_tip_count(self) -> int:
        return sum(device.tip.is_seen for device in self.devices)


def find_anatomy(annotations: AnnotationSet, metadata: ImageMetadata, *, device_label: str) -> Anatomy:
    """Return the anatomy in `annotations`, whose shapes must all have object IDs."""
    tracheas = filter(has_geometry, annotations.get_shapes_by_label("trachea"))
    trachea = min(tracheas, key=lambda shape: shape.source == "model", default=None)
    carina = _find_carina(annotations, trachea, metadata)
    chest_centre = carina.point if carina and carina.point else (metadata.columns / 2, metadata.rows / 2)
    tips = {shape.object: shape for shape in annotations.get_shapes_by_label("tip")}
    shapes_by_object: dict[ObjectId | None, list[Shape]] = {}
    for shape in filter(has_geometry, annotations.get_shapes_by_label(device_label)):
        shapes_by_object.setdefault(shape.object, []).append(shape)
    devices = [
        _build_device(_merge_shapes(shapes, metadata), tips.get(object_id), chest_centre)
        for object_id, shapes in shapes_by_object.items()
    ]
    for object_id, tip in tips.items():
        if object_id not in shapes_by_object and has_geometry(tip):
            devices.append(Device(object_id, None, None, Landmark.from_shape(tip)))
    return Anatomy(devices, carina, trachea)


def _find_carina(
    annotations: AnnotationSet, trachea: Shape | None, metadata: ImageMetadata
) -> Landmark | None:
    candidates = [
        shape
        for shape in annotations.get_shapes_by_label("carina")
        if has_geometry(shape) or shape.visibility in VISIBILITIES_WITHOUT_POINT
    ]
    # A trachea that a reader redrew takes precedence over the model's carina.
    if trachea and trachea.source != "model":
        candidates = [shape for shape in candidates if shape.source != "model"]
    if candidates:
        return Landmark.from_shape(max(reversed(candidates), key=lambda shape: shape.source != "model"))
    if trachea and (mask := rasterise_shape(trachea, (metadata.rows, metadata.columns))).compute_area():
        return Landmark(skeleton.find_bifurcation(mask), is_derived=True)
    return None


def _merge_shapes(shapes: list[Shape], metadata: ImageMetadata) -> Shape:
    """Merge the `shapes` of one device, such as a traced line extended with the brush, into one mask."""
    if len(shapes) == 1:
        return shapes[0]
    first_mask, *other_masks = (rasterise_shape(shape, (metadata.rows, metadata.columns)) for shape in shapes)
    mask = first_mask.union(*other_masks)
    if not mask.compute_area():
        return shapes[0]
    attributes = {name: value for shape in shapes for name, value in shape.attributes.items()}
    source = "model" if all(shape.source == "model" for shape in shapes) else "drawn"
    update = {"type": "mask", "points": [], "rle": mask, "attributes": attributes, "source": source}
    return shapes[0].model_copy(update=update)


def _build_device(shape: Shape, tip_shape: Shape | None, chest_centre: Point) -> Device:
    """Return the device of `shape`. Without `tip_shape`, a mask's tip is its end nearer `chest_centre`."""
    # A device that a reader redrew takes precedence over the model's tip.
    if tip_shape and tip_shape.source == "model" and shape.source != "model":
        tip_shape = None
    tip = Landmark.from_shape(tip_shape) if tip_shape else None
    if shape.type == "box":
        box = compute_bounds(shape)
        return Device(
            shape.object, shape, None, tip or Landmark((box.centre[0], box.bottom), is_derived=True)
        )
    path = np.asarray(shape.points, float)
    if shape.rle:
        path = skeleton.extract_centreline(shape.rle)
        target = tip.point if tip and tip.point else chest_centre
        if compute_distance(path[0], target, None) < compute_distance(path[-1], target, None):
            path = path[::-1]
    endpoint = (float(path[-1, 0]), float(path[-1, 1]))
    return Device(shape.object, shape, path, tip or Landmark(endpoint, is_derived=True))


def assign_objects(annotations: AnnotationSet, *, device_label: str) -> AnnotationSet:
    """Assign an object ID to each shape without one. A tip takes the ID of the nearest device with no tip."""
    if all(shape.object is not None for shape in annotations.shapes):
        return annotations
    shapes = list(annotations.shapes)
    last_id = max((shape.object for shape in shapes if isinstance(shape.object, int)), default=0)
    for index, shape in sorted(enumerate(shapes), key=lambda item: item[1].label == "tip"):
        if shape.object is not None:
            continue
        ids_with_tip = {other.object for other in shapes if other.label == "tip"}
        devices_without_tip = [
            other
            for other in shapes
            if other.label == device_label and other.object not in ids_with_tip and has_geometry(other)
        ]
        if shape.label == "tip" and devices_without_tip:
            object_id = min(devices_without_tip, key=lambda device: _compute_tip_offset(shape, device)).object
        else:
            last_id += 1
            object_id = last_id
        shapes[index] = shape.model_copy(update={"object": object_id})
    return annotations.model_copy(update={"shapes": shapes})


def _compute_tip_offset(tip: Shape, device: Shape) -> float:
    """Return the distance in pixels from `tip` to the nearest point at which `device` could end."""
    if not tip.points:
        return 0
    if device.rle:
        endpoints = skeleton.extract_centreline(device.rle)[[0, -1]].tolist()
    elif device.type == "box":
        box = Box.from_points(device.points)
        endpoints = [(box.centre[0], box.bottom)]
    else:
        endpoints = [device.points[-1]]
    return min(compute_distance(tip.points[0], endpoint, None) for endpoint in endpoints)
