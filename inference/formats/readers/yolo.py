"""The YOLO reader: one text file per image, with normalised boxes, outlines or poses."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import yaml

from inference.common.errors import UserError
from inference.formats.coordinates import to_points
from inference.formats.readers.annotation import ImportedAnnotation, normalize_label
from inference.formats.readers.label_mapping import normalize_label_key
from inference.shapes.geometry import Box
from inference.shapes.shape import Point, Shape

TITLE = "YOLO"
VISIBLE, OCCLUDED = 2, 1
MIN_KEYPOINT_CONFIDENCE = 0.5
POSE_BOX_TOLERANCE = 0.05
"""In normalised image coordinates."""

Keypoint = tuple[float, float, float]
"""x, y and visibility."""

_ROW = re.compile(r"\s*\d+(\.0+)?([ \t]+[-+.,\deE]+){4}")


def matches_format(text: str) -> bool:
    return bool(_ROW.match(text))


@dataclass(frozen=True)
class DatasetConfig:
    class_names: Mapping[int, str] = field(default_factory=dict)
    keypoint_shape: tuple[int, int] | None = None
    """(keypoints per row, values per keypoint). The values are x, y and optionally visibility."""
    keypoint_names: Mapping[int, Sequence[str]] = field(default_factory=dict)
    """Keypoint names by class index."""


def parse_config(file_name: str, text: str) -> DatasetConfig | None:
    """Parse data.yaml, or a list of one class name a line. Return None if it names no class."""
    if file_name.lower().endswith("ml"):
        # Other YAML files, such as a training run's arguments, need not be valid.
        content = yaml.safe_load(text) if re.search(r"\bnames\W?\s*:", text) else None
    else:
        content = {"names": text.strip().splitlines()}
    if not (isinstance(content, dict) and content.get("names")):
        return None
    names = content["names"]
    indexed_names = names.items() if isinstance(names, dict) else enumerate(names)
    class_names = {
        int(number): normalize_label(name) for number, name in indexed_names if isinstance(name, str | int)
    }
    if not content.get("kpt_shape"):
        return DatasetConfig(class_names)
    keypoint_count, dimension = map(int, content["kpt_shape"])
    if keypoint_count < 1 or dimension not in (2, 3):
        raise UserError(f"kpt_shape=[{keypoint_count}, {dimension}] is not a count followed by 2 or 3")
    provided = content.get("kpt_names") or {}
    keypoint_names = {
        index: provided if isinstance(provided, list) else provided.get(index) or provided.get(name) or []
        for index, name in class_names.items()
    }
    return DatasetConfig(class_names, (keypoint_count, dimension), keypoint_names)


def read_annotation(path: str, text: str, config: DatasetConfig) -> ImportedAnnotation:
    shapes: list[Shape] = []
    predicted = False
    for line_number, line in enumerate(text.replace(",", ".").splitlines(), 1):
        if not line.strip():
            continue
        class_index, *numbers = map(float, line.split())
        label = config.class_names.get(int(class_index), str(int(class_index)))
        keypoints, has_confidence = _split_keypoints(numbers, config, line_number)
        if keypoints:
            numbers = numbers[:4]
        elif has_confidence:
            numbers = numbers[:-1]
        predicted |= has_confidence or any(visibility % 1 for *_, visibility in keypoints)
        coordinates = numbers + [value for *point, visibility in keypoints if visibility for value in point]
        if len(numbers) < 4 or not all(-0.05 <= value <= 1.05 for value in coordinates):
            raise UserError(f"line {line_number} is not a class and four or more fractions of the film")
        if keypoints:
            keypoint_names = config.keypoint_names.get(int(class_index), [])
            shapes += _build_pose(label, numbers, keypoints, keypoint_names, line_number)
        elif len(numbers) == 4:
            shapes.append(Shape(label=label, type="box", points=_get_corners(numbers)))
        else:
            shapes.append(Shape(label=label, type="outline", points=to_points(numbers)))
    return ImportedAnnotation(
        (path[: -len(".txt")],), shapes, in_fractions=True, predicted=predicted, origin=path
    )


def _get_corners(box: Sequence[float]) -> list[Point]:
    x, y, width, height = box
    return [(x - width / 2, y - height / 2), (x + width / 2, y + height / 2)]


def _split_keypoints(
    numbers: list[float], config: DatasetConfig, line_number: int
) -> tuple[list[Keypoint], bool]:
    """Return the keypoints after a row's box, and whether the row ends with a detector's confidence."""
    values = numbers[4:]
    if config.keypoint_shape and len(values) > 1:
        keypoint_count, dimension = config.keypoint_shape
        if (extra_count := len(values) - keypoint_count * dimension) not in (0, 1):
            raise UserError(
                f"line {line_number} has {len(values)} numbers after its box, and "
                f"kpt_shape=[{keypoint_count}, {dimension}] needs {keypoint_count * dimension}"
            )
        values = values[: keypoint_count * dimension]
        if dimension == 2:
            return [(x, y, VISIBLE if x or y else 0) for x, y in to_points(values)], bool(extra_count)
        return list(zip(values[::3], values[1::3], values[2::3], strict=True)), bool(extra_count)
    if values and len(values) % 3 == 0 and set(values[2::3]) <= {0, OCCLUDED, VISIBLE} and any(values[2::3]):
        return list(zip(values[::3], values[1::3], values[2::3], strict=True)), False
    if _is_box_around_points(numbers):
        raise UserError(
            f"line {line_number} looks like a box with keypoints, not an outline; add the data.yaml that "
            "gives kpt_shape"
        )
    return [], bool(len(numbers) % 2)


def _is_box_around_points(numbers: list[float]) -> bool:
    """Return whether the first four numbers are a box that fits closely around the points that follow."""
    if len(numbers) < 8 or len(numbers) % 2:
        return False
    points = [point for point in to_points(numbers[4:]) if any(point)] or [(0.0, 0.0)]
    box = Box.from_points(_get_corners(numbers[:4]))
    return all(abs(a - b) <= POSE_BOX_TOLERANCE for a, b in zip(box, Box.from_points(points), strict=True))


def _build_pose(
    label: str, box: list[float], keypoints: list[Keypoint], names: Sequence[str], object_id: int
) -> list[Shape]:
    """Return an object's box and its labelled keypoints, which share `object_id`."""
    if len(names) != len(keypoints):
        is_landmark = len(keypoints) == 1 and normalize_label_key(label) in ("tip", "carina")
        names = [label] if is_landmark else [f"{label} {number}" for number in range(1, len(keypoints) + 1)]
    # A detector gives a confidence from 0 to 1 in place of the visibility flag.
    is_scored = any(visibility % 1 for *_, visibility in keypoints)
    points = [
        Shape(
            label=normalize_label(name),
            type="point",
            points=[(x, y)],
            object=object_id,
            attributes={"visibility": "estimated"} if visibility == OCCLUDED and not is_scored else {},
        )
        for name, (x, y, visibility) in zip(names, keypoints, strict=True)
        if visibility >= MIN_KEYPOINT_CONFIDENCE
    ]
    if any(point.label == label for point in points):
        return points
    return [Shape(label=label, type="box", points=_get_corners(box), object=object_id), *points]
