"""Conversion of an imported annotation to the labels and shape types of a chest protocol."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from inference.common.errors import UserError
from inference.formats.coordinates import Size, build_rectangle, from_fractions
from inference.formats.readers.annotation import ImportedAnnotation
from inference.formats.readers.label_mapping import LabelMapping, format_labels
from inference.imaging.types import ImageMetadata
from inference.protocols.base import Label, Protocol
from inference.protocols.chest.base import ChestProtocol
from inference.shapes.geometry import Box, compute_bounds, has_geometry, rasterise_shape
from inference.shapes.line_separation import has_branches, separate_lines
from inference.shapes.masks import Rle
from inference.shapes.shape import MAX_SHAPES, AnnotationSet, Point, Shape

# The normalised (x, y) that lines and tubes point towards. They enter from above or from an arm, so
# horizontal distance has more weight than vertical distance.
HEART_POSITION = (0.48, 0.55)
HORIZONTAL_WEIGHT = 2
OUTSIDE_MARGIN = 0.05
MAX_SPACING_RATIO = 1.5
"""The limit on the ratio of a mask's spacing to its image's. Magnification corrections are below it."""
LANDMARK_MERGE_FRACTION = 0.02
"""Components of a landmark mask closer than this fraction of the image's long side are merged."""
MIN_LANDMARK_GAP_PX = 5


class ConvertedAnnotation(NamedTuple):
    annotations: AnnotationSet
    complete: bool
    """True if the annotations fully describe the device, so that they can be submitted as a read."""
    branched: bool = False
    """True if a device mask may contain several touching lines. `complete` is then False."""


def merge_annotations(parts: Sequence[ImportedAnnotation]) -> ImportedAnnotation:
    """Merge the `parts` of one image into a single annotation."""
    return replace(parts[0], shapes=[shape for part in parts for shape in part.shapes])


def expand_crop(annotation: ImportedAnnotation, size: Size) -> ImportedAnnotation:
    """Pad the masks of a cropped annotation to `size`, if they fit in it."""
    if not (annotation.is_cropped and annotation.size and np.less_equal(annotation.size, size).all()):
        return annotation
    shapes = []
    for shape in annotation.shapes:
        assert shape.rle
        patch, left, top = shape.rle.crop_to_bounds()
        shapes.append(shape.model_copy(update={"rle": Rle.from_patch(patch, left=left, top=top, size=size)}))
    return replace(annotation, shapes=shapes, size=size, is_cropped=False)


def convert_annotation(
    annotation: ImportedAnnotation,
    *,
    protocol: ChestProtocol,
    metadata: ImageMetadata,
    label_mappings: Mapping[str, LabelMapping | None],
    empty_as_absent: bool = False,
) -> ConvertedAnnotation:
    """Convert `annotation` to `protocol`.

    A `UserError` message is a clause that follows the image's name.
    """
    size = (metadata.rows, metadata.columns)
    if annotation.gaps or any(shape.frame for shape in annotation.shapes):
        raise UserError("it holds tracks through a video, not marks on a film")
    check_size(annotation, size, protocol)
    _check_spacing(annotation, metadata)
    shapes = apply_label_mapping(annotation.shapes, label_mappings)
    if annotation.in_fractions:
        shapes = [shape.model_copy(update={"points": from_fractions(shape.points, size)}) for shape in shapes]
    branched = False
    if not annotation.exact or annotation.protocol != protocol.name:
        shapes = _convert_shapes(_link_keypoints(shapes, protocol), protocol, size)
        branched = any(may_hold_several_lines(shape, protocol) for shape in shapes)
    if not annotation.directed:
        tips = [shape.points[0] for shape in shapes if shape.label == "tip" and shape.points]
        shapes = [_orient_line(shape, tips, metadata) if shape.type == "line" else shape for shape in shapes]

    device = protocol.device_label
    answers = dict(annotation.answers) if annotation.protocol == protocol.name else {}
    is_certain = device not in annotation.unsure and not annotation.predicted
    has_device = any(shape.label in (device, "tip") and has_geometry(shape) for shape in shapes)
    if is_certain and not has_device and (empty_as_absent or device in annotation.absent):
        answers["device"] = "absent"
    annotations = protocol.validate_annotations(
        AnnotationSet.parse({"shapes": shapes, "answers": answers}), metadata
    )
    return ConvertedAnnotation(
        annotations, is_certain and not branched and not protocol.get_submission_errors(annotations), branched
    )


def check_size(annotation: ImportedAnnotation, size: Size, protocol: Protocol) -> None:
    """Raise `UserError` if `annotation` or one of its masks declares a size other than `size`."""
    for stated in (annotation.size, *(shape.rle.size for shape in annotation.shapes if shape.rle)):
        if stated not in (None, size):
            stated_text, expected_text = (
                " x ".join(map(str, reversed(dimensions or ()))) for dimensions in (stated, size)
            )
            raise UserError(
                f"it was drawn on an image of {stated_text} pixels, "
                f"and the {protocol.noun} is {expected_text}"
            )


def _check_spacing(annotation: ImportedAnnotation, metadata: ImageMetadata) -> None:
    stated, expected = annotation.spacing, metadata.spacing
    if not (stated and expected) or metadata.scale_doubtful:
        return
    ratios = (stated.row_mm / expected.row_mm, stated.column_mm / expected.column_mm)
    if not all(1 / MAX_SPACING_RATIO < ratio < MAX_SPACING_RATIO for ratio in ratios):
        raise UserError(
            f"its grid has a spacing of {stated.column_mm:g} x {stated.row_mm:g} mm, and the film's is "
            f"{expected.column_mm:g} x {expected.row_mm:g} mm"
        )


def _link_keypoints(shapes: list[Shape], protocol: ChestProtocol) -> list[Shape]:
    """Join an object's keypoints that have the device's label into a line, in place of its box.

    A box that the device's label does not take is also dropped if its object has a tip to stand for it.
    """
    device = protocol.get_label(protocol.device_label)
    paths: dict[int | str, list[Shape]] = {}
    for shape in shapes:
        if (shape.label, shape.type) == (device.name, "point") and shape.object is not None:
            paths.setdefault(shape.object, []).append(shape)
    paths = {object_id: keypoints for object_id, keypoints in paths.items() if len(keypoints) > 1}
    replaced_objects: set[int | str | None] = set(paths)
    if "box" not in device.tools:
        replaced_objects |= {shape.object for shape in shapes if shape.label == "tip"} - {None}
    lines = [
        Shape(
            label=device.name,
            type="line",
            points=[keypoint.points[0] for keypoint in keypoints],
            object=object_id,
            attributes={name: value for name, value in keypoints[0].attributes.items() if name == "kind"},
        )
        for object_id, keypoints in paths.items()
    ]
    return lines + [
        shape
        for shape in shapes
        if not (
            shape.label == device.name and shape.type in ("box", "point") and shape.object in replaced_objects
        )
    ]


def may_hold_several_lines(shape: Shape, protocol: ChestProtocol) -> bool:
    """Return whether `shape` is a device's mask that no single centreline explains."""
    if not (shape.rle and shape.label == protocol.device_label and protocol.get_label(shape.label).many):
        return False
    return has_geometry(shape) and (has_branches(shape.rle) or len(separate_lines(shape.rle)) > 1)


def _split_landmarks(shape: Shape, label: Label) -> list[Shape]:
    """Split a landmark mask into connected components, as their common centre lies on none of them."""
    if not (shape.rle and "point" in label.tools):
        return [shape]
    patch, left, top = shape.rle.crop_to_bounds()
    gap = max(round(LANDMARK_MERGE_FRACTION * max(shape.rle.size)), MIN_LANDMARK_GAP_PX)
    count, components = cv2.connectedComponents(cv2.dilate(patch, np.ones((gap, gap), np.uint8)))
    if count == 2 or "mask" in label.tools:
        return [shape]
    if not label.many or count > MAX_SHAPES:
        raise UserError(
            f"its {label.name} mask has {count - 1:,} separate parts, so it marks no single point"
        )
    parts = (patch * (components == index) for index in range(1, count))
    masks = (Rle.from_patch(part, left=left, top=top, size=shape.rle.size) for part in parts)
    return [shape.model_copy(update={"rle": mask, "object": None}) for mask in masks]


def apply_label_mapping(
    shapes: list[Shape], label_mappings: Mapping[str, LabelMapping | None]
) -> list[Shape]:
    """Return `shapes` with protocol labels, without the objects whose label is ignored."""
    if unmapped_labels := {shape.label for shape in shapes if label_mappings.get(shape.label) is None}:
        raise UserError(f"nothing says what {format_labels(unmapped_labels)} should become")
    mapped_shapes, excluded_objects = [], set()
    for shape in shapes:
        mapping = label_mappings[shape.label]
        if mapping and mapping.label:
            attributes = ({"kind": mapping.kind} if mapping.kind else {}) | shape.attributes
            mapped_shapes.append(shape.model_copy(update={"label": mapping.label, "attributes": attributes}))
        else:
            excluded_objects.add(shape.object)
    excluded_objects -= {None, *(shape.object for shape in mapped_shapes if shape.label != "tip")}
    return [shape for shape in mapped_shapes if shape.object not in excluded_objects]


def _convert_shapes(shapes: list[Shape], protocol: ChestProtocol, size: Size) -> list[Shape]:
    """Convert `shapes` to types that their labels allow. Outlines of one object merge into a mask."""
    groups: dict[Any, list[Shape]] = {}
    for index, shape in enumerate(shapes):
        check_within_image(shape, size, protocol)
        is_multipart = shape.type == "outline" and shape.object is not None
        groups.setdefault((shape.label, shape.object) if is_multipart else index, []).append(shape)
    converted = []
    for first, *rest in groups.values():
        if rest:
            first = _replace_geometry(
                first,
                "mask",
                rle=rasterise_shape(first, size).union(
                    *(rasterise_shape(other_shape, size) for other_shape in rest)
                ),
            )
        if has_geometry(first) or first.type == "point":
            label = protocol.get_label(first.label)
            for part in _split_landmarks(first, label):
                converted += _split_devices(_convert_shape_type(part, label, size), protocol)
    # A tip without a device's object ID loses its own, so the protocol pairs it with the nearest device.
    devices = {shape.object for shape in converted if shape.label == protocol.device_label}
    paired_objects = devices & {shape.object for shape in converted if shape.label == "tip"}
    return [
        other_shape
        if other_shape.object in paired_objects
        else other_shape.model_copy(update={"object": None})
        for other_shape in converted
    ]


def _split_devices(shape: Shape, protocol: ChestProtocol) -> list[Shape]:
    """Split a mask into one shape per line, as a label map gives all catheters the same value."""
    may_be_several = shape.label == protocol.device_label and protocol.get_label(shape.label).many
    if not (may_be_several and shape.rle and shape.object is None and has_geometry(shape)):
        return [shape]
    return [shape.model_copy(update={"rle": line}) for line in separate_lines(shape.rle)]


def check_within_image(shape: Shape, size: Size, protocol: Protocol) -> None:
    """Raise `UserError` if a visible `shape` exceeds the image `size` by more than `OUTSIDE_MARGIN`."""
    if shape.points and shape.visibility == "seen":
        box, margin = Box.from_points(shape.points), OUTSIDE_MARGIN * max(size) + 1
        if min(box[:2]) < -margin or box.right > size[1] + margin or box.bottom > size[0] + margin:
            description = f"its {shape.label} lies off the {protocol.noun}"
            raise UserError(f"{description}, so it was drawn on an image of another size")


def _convert_shape_type(shape: Shape, label: Label, size: Size) -> Shape:
    if shape.type in label.tools:
        return shape
    box = compute_bounds(shape)
    corners: list[Point] = [(box.left, box.top), (box.right, box.bottom)]
    is_rectangle = set(shape.points) == set(build_rectangle(*corners))
    if shape.type == "outline" and is_rectangle and "box" in label.tools:
        return _replace_geometry(shape, "box", points=corners)
    if shape.type == "outline" and "mask" in label.tools:
        return _replace_geometry(shape, "mask", rle=rasterise_shape(shape, size))
    if shape.type == "line" and "ruler" in label.tools:
        return _replace_geometry(shape, "ruler", points=[shape.points[0], shape.points[-1]])
    if shape.type == "line" and shape.width and "mask" in label.tools:
        return _replace_geometry(shape, "mask", rle=rasterise_shape(shape, size))
    if shape.type != "line" and "point" in label.tools:
        return _replace_geometry(shape, "point", points=[box.centre])
    raise UserError(
        f"its {label.name} is a {shape.type}, and this project takes a {' or '.join(label.tools)}"
    )


def _replace_geometry(
    shape: Shape, shape_type: str, *, points: Sequence[Point] = (), rle: Rle | None = None
) -> Shape:
    return shape.model_copy(update={"type": shape_type, "points": list(points), "rle": rle, "width": None})


def _orient_line(line: Shape, tips: list[Point], metadata: ImageMetadata) -> Shape:
    """Return `line` ordered so that it ends at one of `tips` or, failing that, nearest the heart."""
    upright = metadata.to_upright()
    max_tip_distance = OUTSIDE_MARGIN * max(metadata.rows, metadata.columns)

    def compute_tip_cost(end: Point) -> tuple[float, float]:
        x, y = metadata.orientation.transform_point(end, metadata.rows, metadata.columns)
        offset_x, offset_y = x / upright.columns - HEART_POSITION[0], y / upright.rows - HEART_POSITION[1]
        return min([max_tip_distance, *(math.dist(end, tip) for tip in tips)]), math.hypot(
            HORIZONTAL_WEIGHT * offset_x, offset_y
        )

    if compute_tip_cost(line.points[0]) < compute_tip_cost(line.points[-1]):
        return line.model_copy(update={"points": line.points[::-1]})
    return line
