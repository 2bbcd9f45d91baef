"""The reader of landmark paths: JSON Lines with the carina, airway tube and lines of one image per line."""

from typing import Any, Literal

from pydantic import BaseModel, StrictBool, ValidationError

from inference.common.errors import UserError
from inference.formats.readers.annotation import ImportedAnnotation
from inference.shapes.shape import Point, Shape

TITLE = "landmark paths"


class _Line(BaseModel):
    path: list[Point]
    kind: str | None = None
    side: str | None = None
    tip_seen: StrictBool = False


class _LandmarkRecord(BaseModel):
    file: str
    carina: Point | None = None
    carina_seen: StrictBool = False
    airway: Literal["ett", "tracheostomy", "none", "unsure"] = "unsure"
    airway_path: list[Point] | None = None
    airway_tip_seen: StrictBool = False
    lines: list[_Line] | None = None
    lines_complete: StrictBool = False
    labelled_by: str = ""


def matches_format(record: dict[str, Any]) -> bool:
    return "file" in record and any(key in record for key in ("airway", "lines", "carina"))


def read_annotations(record: Any) -> ImportedAnnotation:
    try:
        landmarks = _LandmarkRecord.model_validate(record)
    except ValidationError as error:
        detail = error.errors()[0]
        raise UserError(f"“{detail['loc'][0]}” is wrong: {detail['msg'].lower()}") from None
    shapes: list[Shape] = []
    absent, unsure = set(), set()
    if landmarks.airway in ("none", "tracheostomy"):
        absent.add("tube")
    elif landmarks.airway == "ett" and landmarks.airway_path:
        shapes += _build_device_shapes("tube", landmarks.airway_path, landmarks.airway_tip_seen, 1, {})
    else:
        unsure.add("tube")
    for object_id, line in enumerate(landmarks.lines or [], 2):
        attributes = line.model_dump(include={"kind", "side"}, exclude_none=True)
        shapes += _build_device_shapes("catheter", line.path, line.tip_seen, object_id, attributes)
    if landmarks.lines is None or not landmarks.lines_complete:
        unsure.add("catheter")
    elif not landmarks.lines:
        absent.add("catheter")
    if landmarks.carina:
        shapes.append(_build_point("carina", landmarks.carina, landmarks.carina_seen, None))
    return ImportedAnnotation(
        (landmarks.file,),
        shapes,
        directed=True,
        absent=frozenset(absent),
        unsure=frozenset(unsure),
        provenance=landmarks.labelled_by,
    )


def _build_device_shapes(
    label: str, path: list[Point], is_visible: bool, object_id: int, attributes: dict[str, Any]
) -> list[Shape]:
    line = Shape(label=label, type="line", points=path, object=object_id, attributes=attributes)
    return [line, _build_point("tip", path[-1], is_visible, object_id)]


def _build_point(label: str, point: Point, is_visible: bool, object_id: int | None) -> Shape:
    visibility = "seen" if is_visible else "estimated"
    return Shape(
        label=label, type="point", points=[point], object=object_id, attributes={"visibility": visibility}
    )
