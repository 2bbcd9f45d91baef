"""The reader of COCO instances and keypoints, including the "tipline" fields of Tipline's exports."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from inference.common.errors import UserError
from inference.formats.coco_geometry import OCCLUDED, encode_geometry
from inference.formats.coordinates import (
    Size,
    build_rectangle,
    from_corner,
    rotate_points,
    to_points,
)
from inference.formats.readers import tipline_json
from inference.formats.readers.annotation import (
    AnnotationIssue,
    AnnotationResults,
    ImportedAnnotation,
    normalize_label,
    read_or_report,
)
from inference.shapes.geometry import Box
from inference.shapes.masks import Rle
from inference.shapes.shape import Point, Shape

TITLE = "COCO"


def matches_format(record: dict[str, Any]) -> bool:
    return "images" in record and "categories" in record


def read_annotations(dataset: Any) -> AnnotationResults:
    categories = {category["id"]: category for category in dataset["categories"]}
    entries_by_image = defaultdict(list)
    for entry in dataset.get("annotations", []):
        entries_by_image[entry["image_id"]].append(entry)
    for image in dataset["images"]:
        entries = entries_by_image.pop(image["id"], [])
        yield from read_or_report(str(image["file_name"]), TITLE, _read_image, image, entries, categories)
    if entries_by_image:
        yield AnnotationIssue(
            f"{sum(map(len, entries_by_image.values()))} annotations",
            "their images are not in the file's list",
        )


def _read_image(image: Any, entries: list[Any], categories: dict[Any, Any]) -> ImportedAnnotation:
    size = (int(image["height"]), int(image["width"])) if image.get("height") and image.get("width") else None
    name = str(image["file_name"])
    if size and (native_metadata := image.get("tipline")):
        native_shapes = [
            _get_unedited_shape(entry, categories[entry["category_id"]], size) for entry in entries
        ]
        if None not in native_shapes:
            ordered_shapes = sorted(
                [*native_shapes, *native_metadata["shapes"]], key=lambda shape: shape["place"]
            )
            annotation = tipline_json.build_annotation(
                native_metadata,
                [_parse_native_shape(shape) for shape in ordered_shapes],
                native_metadata["protocol"],
            )
            return replace(annotation, names=(*annotation.names, name))
    shapes = [
        shape
        for object_id, entry in enumerate(entries)
        for shape in _parse_shapes(entry, categories[entry["category_id"]], object_id)
    ]
    predicted = bool(entries) and all("score" in entry for entry in entries)
    annotation = ImportedAnnotation((name,), shapes, size, predicted=predicted)
    if native_metadata := image.get("tipline"):
        return replace(
            annotation,
            names=(str(native_metadata["film_uid"]), name),
            provenance=str(native_metadata["provenance"]),
        )
    return annotation


def _parse_native_shape(native_shape: dict[str, Any]) -> Shape:
    return Shape.model_validate({key: value for key, value in native_shape.items() if key != "place"})


def _get_unedited_shape(entry: Any, category: Any, size: Size) -> Any:
    """Return the "tipline" shape of `entry`, or None if it is missing or the COCO fields were edited."""
    if not (native_shape := entry.get("tipline")) or native_shape["label"] != category["name"]:
        return None
    if native_shape["type"] == "mask":
        native_shape = native_shape | {"rle": entry["segmentation"]}
        return native_shape if isinstance(native_shape["rle"], dict) else None
    expected_fields = encode_geometry(_parse_native_shape(native_shape), size)
    return native_shape if all(entry.get(key) == value for key, value in expected_fields.items()) else None


def _get_rotated_box(entry: Any) -> list[Point] | None:
    """Return the corners of a box after CVAT's `rotation` attribute: degrees clockwise about its centre."""
    attributes, bbox = entry.get("attributes"), entry.get("bbox")
    outlines = [to_points(outline) for outline in entry.get("segmentation") or [] if outline]
    if bbox and len(bbox) != 4 and not outlines:
        raise UserError(f"a bbox has {len(bbox)} numbers, not x, y, width and height")
    if not (bbox and isinstance(attributes, dict) and (degrees := float(attributes.get("rotation") or 0))):
        return None
    left, top, width, height = bbox
    corners = build_rectangle((left, top), (left + width, top + height))
    # A segmentation other than the unrotated box is already in its final position.
    if outlines and not (
        len(outlines[0]) == 4 and np.allclose(sorted(outlines[0]), sorted(corners), atol=0.02)
    ):
        return None
    return rotate_points(corners, degrees=degrees, origin=Box.from_points(corners).centre)


def _parse_shapes(entry: Any, category: Any, object_id: int) -> list[Shape]:
    label, keypoint_values = normalize_label(category["name"]), entry.get("keypoints") or []
    names = category.get("keypoints") or [
        f"{label} {keypoint_number}" if keypoint_values[3:] else label
        for keypoint_number in range(1, len(keypoint_values) // 3 + 1)
    ]
    points = [
        Shape(
            label=normalize_label(name),
            type="point",
            points=to_points([x, y]),
            object=object_id,
            attributes={"visibility": "estimated"} if visibility == OCCLUDED else {},
        )
        for name, x, y, visibility in zip(
            names,
            keypoint_values[0::3],
            keypoint_values[1::3],
            keypoint_values[2::3],
            strict=bool(keypoint_values),
        )
        if visibility
    ]
    if any(point.label == label for point in points):
        return points
    if isinstance(segmentation := entry.get("segmentation"), dict):
        rle = Rle.model_validate({key: segmentation[key] for key in ("size", "counts")})
        return [Shape(label=label, type="mask", rle=rle, object=object_id), *points]
    if rotated := _get_rotated_box(entry):
        return [Shape(label=label, type="outline", points=from_corner(rotated), object=object_id), *points]
    if outlines := [from_corner(to_points(outline)) for outline in segmentation or [] if outline]:
        return [
            *(Shape(label=label, type="outline", points=outline, object=object_id) for outline in outlines),
            *points,
        ]
    if points and not entry.get("bbox"):
        return points
    left, top, width, height = entry["bbox"]
    corners = from_corner(to_points([left, top, left + width, top + height]))
    return [Shape(label=label, type="box", points=corners, object=object_id), *points]
