"""labelme's JSON, one file for each image. X-AnyLabeling writes the same layout."""

import base64
import math
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from inference.common.errors import UserError
from inference.formats.coordinates import Size, build_ellipse, from_corner, to_points
from inference.formats.readers.annotation import ImportedAnnotation, normalize_label
from inference.imaging import limits
from inference.shapes.masks import Rle
from inference.shapes.shape import Point, Shape, ShapeType

TITLE = "labelme JSON"
_SHAPE_TYPES: dict[str, ShapeType] = {
    "polygon": "outline",
    "rotation": "outline",
    "oriented_rectangle": "outline",
    "line": "line",
    "linestrip": "line",
}


def matches_format(record: dict[str, Any]) -> bool:
    return "imagePath" in record and "shapes" in record


def read_annotations(record: Any) -> ImportedAnnotation:
    size = None
    if record.get("imageHeight") and record.get("imageWidth"):
        size = int(record["imageHeight"]), int(record["imageWidth"])
        limits.check_size(*size)
    entries = record["shapes"]
    shapes = [shape for entry in entries for shape in _parse_shapes(entry, size)]
    predicted = bool(entries) and all(entry.get("score") is not None for entry in entries)
    return ImportedAnnotation(
        (str(record["imagePath"]).replace("\\", "/"),), shapes, size, predicted=predicted
    )


def _parse_shapes(entry: Any, size: Size | None) -> list[Shape]:
    label, shape_type = normalize_label(entry.get("label")), entry.get("shape_type") or "polygon"
    canvas_points = to_points([coordinate for point in entry["points"] for coordinate in point])
    points = from_corner(canvas_points)
    if shape_type in ("point", "points"):
        return [Shape(label=label, type="point", points=[point]) for point in points]
    if shape_type == "mask":
        return [Shape(label=label, type="mask", rle=_decode_mask(entry["mask"], canvas_points[0], size))]
    if shape_type == "rectangle":
        xs, ys = zip(*points, strict=True)
        return [Shape(label=label, type="box", points=[(min(xs), min(ys)), (max(xs), max(ys))])]
    if shape_type == "circle":
        radius = math.dist(*points)
        return [Shape(label=label, type="outline", points=build_ellipse(points[0], radius, radius))]
    if shape_type not in _SHAPE_TYPES:
        raise UserError(f"shape_type “{normalize_label(shape_type)}” is not supported")
    # Polygons with one label and group_id are the parts of one object.
    group_id = entry.get("group_id") if shape_type == "polygon" else None
    return [Shape(label=label, type=_SHAPE_TYPES[shape_type], points=points, object=group_id)]


def _decode_mask(encoded_png: str, top_left: Point, size: Size | None) -> Rle:
    if size is None:
        raise UserError("it holds a mask, but no imageHeight and imageWidth")
    image = Image.open(BytesIO(base64.b64decode(encoded_png)), formats=("PNG",))
    left, top = int(top_left[0]), int(top_left[1])
    if min(left, top) < 0 or left >= size[1] or top >= size[0]:
        raise UserError(f"a mask starts at ({left}, {top}), outside its image")
    limits.check_size(image.height, image.width)
    # The corners are inclusive, so a mask that touches the border has one row or column too many.
    patch = np.asarray(image.convert("L"))[: size[0] - top, : size[1] - left]
    return Rle.from_patch(patch, left=left, top=top, size=size)
