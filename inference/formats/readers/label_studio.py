"""The reader of Label Studio's JSON export, including its brush encoding."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from inference.common.errors import UserError
from inference.formats.coordinates import Size, build_ellipse, build_rectangle, from_corner, rotate_points
from inference.formats.readers.annotation import ImportedAnnotation, normalize_label
from inference.formats.readers.label_studio_vectors import trace_vector
from inference.imaging import limits
from inference.shapes.masks import Rle
from inference.shapes.shape import Point, Shape, ShapeType

TITLE = "Label Studio JSON"
_GEOMETRY_KEYS = ("rle", "points", "vertices", "x")


def matches_format(record: dict[str, Any]) -> bool:
    result_keys = ("annotations", "completions", "predictions")
    return "categories" not in record and any(isinstance(record.get(key), list) for key in result_keys)


def read_annotations(task: Any) -> Iterator[ImportedAnnotation]:
    """Yield each submitted annotation of `task` or, if there is none, its last prediction."""
    completions = task.get("annotations") or task.get("completions") or []
    submitted = [
        entry for entry in completions if not entry.get("was_cancelled") and not entry.get("skipped")
    ]
    # A full export lists predictions by id only.
    predictions = [entry for entry in task.get("predictions") or [] if isinstance(entry, dict)]
    for entry in submitted or predictions[-1:]:
        regions = _merge_regions(entry["result"])
        sizes = {size for region in regions if (size := region["size"])}
        if len(sizes) > 1 or len({region["image"] for region in regions}) > 1:
            raise UserError("its regions are on several images; only tasks of one image can be read")
        size = sizes.pop() if sizes else None
        shapes = [
            _parse_shape(region, label, size) for region in regions for label in region["labels"] or [""]
        ]
        yield ImportedAnnotation(
            _list_image_names(task), shapes, size, in_fractions=size is None, predicted=not submitted
        )


def _list_image_names(task: Any) -> tuple[str, ...]:
    data = task.get("data") or {}
    names: dict[str, str] = {}
    for value in (data.get("image"), task.get("file_upload"), *data.values()):
        if isinstance(value, str) and value:
            url = urlsplit(value)
            path = parse_qs(url.query).get("d", [unquote(url.path)])[0]
            names.setdefault(path.rpartition("/")[2], path)
    if not names:
        raise UserError("it names no image")
    return tuple(names.values())


def _merge_regions(results: list[Any]) -> list[dict[str, Any]]:
    """Return one region for each ID in `results`, as geometry and labels may be separate results.

    `image_rotation` rotates only the editor's view: coordinates are those of the unrotated image.
    """
    regions: dict[Any, dict[str, Any]] = {}
    labels: defaultdict[Any, list[str]] = defaultdict(list)
    for index, result in enumerate(results):
        value = result.get("value") or {}
        if "sequence" in value:
            raise UserError("it holds boxes through a video, not on a film")
        if "imageDataURL" in value:
            raise UserError("it holds a bitmask region; draw masks with the brush, or export them as PNG")
        region_id = result.get("id", index)
        labels[region_id] += [label for key in value if key.endswith("labels") for label in value[key]]
        if any(key in value for key in _GEOMETRY_KEYS):
            size = result.get("original_height"), result.get("original_width")
            new_region: dict[str, Any] = value | {
                "image": (result.get("to_name"), result.get("item_index") or 0),
                "size": (int(size[0]), int(size[1])) if all(size) else None,
            }
            regions.setdefault(region_id, new_region)
    return [region | {"labels": list(dict.fromkeys(labels[key]))} for key, region in regions.items()]


def _parse_shape(region: dict[str, Any], label: str, size: Size | None) -> Shape:
    if size is None and ("rle" in region or region.get("rotation")):
        raise UserError("a brushed or turned region does not give its image's size")
    if size and "rle" in region:
        return Shape(label=normalize_label(label), type="mask", rle=decode_brush(region["rle"], size))
    shape_type, points = _parse_geometry(region, size or (1, 1))
    return Shape(
        label=normalize_label(label), type=shape_type, points=from_corner(points) if size else points
    )


def _parse_geometry(region: dict[str, Any], size: Size) -> tuple[ShapeType, list[Point]]:
    def to_pixels(x: float, y: float) -> Point:
        return x * size[1] / 100, y * size[0] / 100

    if "vertices" in region:
        closed = bool(region.get("closed"))
        points = [to_pixels(*point) for point in trace_vector(region["vertices"], closed=closed)]
        if len(points) == 1:
            return "point", points
        return "outline" if closed else "line", points
    if "points" in region:
        return "outline" if region.get("closed", True) else "line", [
            to_pixels(*point) for point in region["points"]
        ]
    anchor, degrees = to_pixels(region["x"], region["y"]), region.get("rotation") or 0
    if "radiusX" in region:
        outline = build_ellipse(anchor, *to_pixels(region["radiusX"], region["radiusY"]))
    elif "height" in region:
        opposite = to_pixels(region["x"] + region["width"], region["y"] + region["height"])
        if not degrees:
            return "box", [anchor, opposite]
        outline = build_rectangle(anchor, opposite)
    else:
        return "point", [anchor]
    return "outline", rotate_points(outline, degrees=degrees, origin=anchor)


class _BitReader:
    def __init__(self, data: bytes) -> None:
        self.data, self.bit_offset = data, 0

    def read_bits(self, count: int) -> int:
        first, self.bit_offset = self.bit_offset // 8, self.bit_offset + count
        last = -(-self.bit_offset // 8)
        if last > len(self.data):
            raise UserError("a brush mask is cut short")
        return int.from_bytes(self.data[first:last]) >> (-self.bit_offset % 8) & ((1 << count) - 1)


def decode_brush(encoded_bytes: list[int], size: Size) -> Rle:
    """Decode a run-length-encoded RGBA bit stream. Foreground is alpha above half of the maximum."""
    limits.check_size(*size)
    bits = _BitReader(bytes(list(encoded_bytes)))
    total, value_bits = bits.read_bits(32), bits.read_bits(5) + 1
    length_bits = [bits.read_bits(4) + 1 for _ in range(4)]
    if total != 4 * size[0] * size[1]:
        raise UserError("a brush mask is not the size of its image")
    values, ends = [], [0]
    while ends[-1] < total:
        repeated, length = bits.read_bits(1), 1 + bits.read_bits(length_bits[bits.read_bits(2)])
        for run in [length] if repeated else [1] * length:
            values.append(bits.read_bits(value_bits))
            ends.append(min(ends[-1] + run, total))
    # Alpha is every fourth value, so a run's pixel count is the number of multiples of 4 that it crosses.
    alpha, pixel_counts = np.array(values), np.diff(np.array(ends) // 4)
    is_foreground = 2 * alpha > alpha[pixel_counts > 0].max()
    return Rle.encode(np.repeat(is_foreground, pixel_counts).reshape(size))
