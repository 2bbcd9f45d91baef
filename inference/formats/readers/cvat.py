"""The reader of CVAT XML 1.1, for images and for video."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree

from inference.common.errors import UserError
from inference.formats.coordinates import (
    Size,
    build_ellipse,
    build_rectangle,
    from_corner,
    rotate_points,
    to_points,
)
from inference.formats.readers.annotation import (
    AnnotationResults,
    ImportedAnnotation,
    normalize_label,
    read_or_report,
)
from inference.imaging import limits
from inference.shapes.geometry import Box
from inference.shapes.masks import Rle
from inference.shapes.shape import Point, Shape, ShapeType

TITLE = "CVAT XML"
RETAINED_ATTRIBUTES = ("visibility", "kind", "side", "tip_zone", "course", "view")
_SHAPE_TYPES: dict[str, ShapeType] = {"polygon": "outline", "polyline": "line"}


def matches_format(text: str) -> bool:
    return text.lstrip().startswith("<") and "<annotations" in text[:2000]


def read_annotations(text: str) -> AnnotationResults:
    root = ElementTree.fromstring(text.lstrip(), forbid_dtd=True)
    if root.find("track") is not None:
        yield _read_video(root)
    for image_number, image in enumerate(root.findall("image"), 1):
        yield from read_or_report(image.get("name") or f"Image {image_number}", TITLE, _read_image, image)


def _read_video(root: Element) -> ImportedAnnotation:
    """Read only the keyframes of the tracks in `root`. CVAT interpolates other frames linearly."""
    name = root.findtext("meta/source") or root.findtext("meta/*/source")
    size = root.find("meta/*/original_size")
    if not name or size is None:
        raise UserError(
            "it holds tracks through a video that it does not name; export the task, not a job or project"
        )
    rows, columns = (int(size.findtext(dimension, "")) for dimension in ("height", "width"))
    limits.check_size(rows, columns)
    stop_frame = root.findtext("meta/*/stop_frame")
    last_frame = int(stop_frame) if stop_frame else int(root.findtext("meta/*/size") or 0) - 1
    frame_step = int((root.findtext("meta/*/frame_filter") or "").partition("step=")[2] or 1)
    shapes, gaps = [], []
    for object_id, track in enumerate(root.findall("track"), 1):
        keyframes = {int(child.attrib["frame"]): child for child in track if child.get("keyframe") == "1"}
        if _is_single_shape(keyframes, last_frame, frame_step):
            keyframe = keyframes[min(keyframes)]
            keyframe.set("label", track.get("label", ""))
            # With no object, the protocol groups the shapes of different frames.
            shapes += [
                shape.model_copy(update={"frame": min(keyframes)})
                for shape in _parse_shapes(keyframe, (rows, columns))
            ]
            continue
        gap_start: int | None = 0
        for frame, keyframe in sorted(keyframes.items()):
            if keyframe.get("outside") == "1":
                gap_start = frame if gap_start is None else gap_start
                continue
            if gap_start is not None and gap_start < frame:
                gaps.append((object_id, gap_start, frame - 1))
            gap_start = None
            keyframe.set("label", track.get("label", ""))
            shapes += [
                shape.model_copy(update={"frame": frame, "object": object_id})
                for shape in _parse_shapes(keyframe, (rows, columns))
            ]
        if gap_start is not None:
            gaps.append((object_id, gap_start, -1))
    return ImportedAnnotation((name,), shapes, (rows, columns), names_frames=True, gaps=tuple(gaps))


def _is_single_shape(keyframes: dict[int, Element], last_frame: int, frame_step: int) -> bool:
    """Return whether a track is CVAT's export of a Shape-mode object, which exists on one frame only."""
    is_outside = {frame: element.get("outside") == "1" for frame, element in keyframes.items()}
    frame = min(keyframes, default=0)
    if frame <= last_frame < frame + frame_step and is_outside == {frame: False}:
        return True
    return is_outside == {frame: False, frame + frame_step: True}


def _read_image(image: Element) -> ImportedAnnotation:
    size = int(image.attrib["height"]), int(image.attrib["width"])
    limits.check_size(*size)
    shapes = [shape for element in image for shape in _parse_shapes(element, size)]
    return ImportedAnnotation((image.attrib["name"],), shapes, size)


def _parse_shapes(element: Element, size: Size) -> Iterator[Shape]:
    def read_floats(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    def build_shape(shape_type: ShapeType, points: list[Point], **fields: Any) -> Shape:
        label = normalize_label(element.get("label"))
        return Shape(
            label=label, type=shape_type, points=from_corner(points), attributes=attributes, **fields
        )

    if element.get("outside") == "1":
        return
    attribute_texts = {
        child.get("name", ""): (child.text or "").strip() for child in element.findall("attribute")
    }
    # Other attributes are free text, which may name a patient.
    attributes: dict[str, Any] = {
        name: attribute_texts[name].lower() for name in RETAINED_ATTRIBUTES if attribute_texts.get(name)
    }
    degrees = float(element.get("rotation") or 0)
    if element.tag == "box":
        corners = to_points(read_floats("xtl", "ytl", "xbr", "ybr"))
        outline = rotate_points(
            build_rectangle(*corners), degrees=degrees, origin=Box.from_points(corners).centre
        )
        yield build_shape("outline", outline) if degrees else build_shape("box", corners)
    elif element.tag == "ellipse":
        [centre] = to_points(read_floats("cx", "cy"))
        yield build_shape(
            "outline",
            rotate_points(build_ellipse(centre, *read_floats("rx", "ry")), degrees=degrees, origin=centre),
        )
    elif element.tag == "mask":
        yield build_shape("mask", [], rle=_decode_mask(element, size))
    elif element.tag in ("points", *_SHAPE_TYPES):
        points = to_points(element.attrib["points"].replace(";", ",").split(","))
        if element.tag in _SHAPE_TYPES:
            # Grouped polygons with one label are the parts of one object.
            group_id = int(element.get("group_id") or 0) if element.tag == "polygon" else 0
            yield build_shape(_SHAPE_TYPES[element.tag], points, object=group_id or None)
        else:
            if element.get("occluded") == "1":
                attributes.setdefault("visibility", "estimated")
            yield from (build_shape("point", [point]) for point in points)
    elif element.tag == "skeleton":
        yield from (point for child in element for point in _parse_shapes(child, size))
    elif element.tag not in ("tag", "attribute"):
        raise UserError(f"it holds a {normalize_label(element.tag)}, which is not a supported shape type")


def _decode_mask(element: Element, size: Size) -> Rle:
    """Decode a CVAT mask: row-major run lengths within a box, starting with background."""
    left, top, width, height = (int(element.attrib[name]) for name in ("left", "top", "width", "height"))
    runs = [int(run) for run in element.attrib["rle"].split(",")]
    if min(left, top, *runs) < 0 or left + width > size[1] or top + height > size[0]:
        raise UserError("a mask reaches outside its image")
    if sum(runs) != width * height:
        raise UserError("a mask's runs do not fill its box")
    patch = np.repeat((np.arange(len(runs)) % 2).astype(np.uint8), runs).reshape(height, width)
    return Rle.from_patch(patch, left=left, top=top, size=size)
