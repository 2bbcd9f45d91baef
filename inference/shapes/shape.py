"""Shapes and answers: the content of a read.

Coordinates are the stored image's pixels: x right, y down, (0, 0) at the centre of the top-left pixel.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    model_validator,
)

from inference.common.errors import parse_model
from inference.shapes.masks import Rle

MAX_SHAPES = 500
MAX_POINTS = 20_000
MAX_COORDINATE = 100_000

ShapeType = Literal["mask", "line", "point", "box", "ruler", "outline", "interval"]
Visibility = Literal["seen", "estimated", "not_visible", "off_film"]
VISIBILITIES_WITHOUT_POINT = ("not_visible", "off_film")

Coordinate = Annotated[float, Field(strict=True, ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
Point = tuple[Coordinate, Coordinate]
# PostgreSQL cannot store a NUL in JSON.
Text = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
Name = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^\x00]*$")]
Values = Annotated[dict[Name, Text | StrictBool | StrictInt | StrictFloat | None], Field(max_length=100)]
ObjectId = Annotated[StrictInt, Field(ge=0, le=2**31)] | Name

POINT_COUNTS: dict[ShapeType, tuple[int, int]] = {
    "mask": (0, 0),
    "line": (2, MAX_POINTS),
    "point": (1, 1),
    "box": (2, 2),
    "ruler": (2, 2),
    "outline": (3, MAX_POINTS),
    "interval": (0, 0),
}


class Shape(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    label: Name
    type: ShapeType
    frame: Annotated[int, Field(ge=0)] = 0
    points: list[Point] = []
    """A line runs from entry to tip. A box has two opposite corners."""
    width: Annotated[float, Field(gt=0, le=1000)] | None = None
    """The width of a line, in pixels."""
    rle: Rle | None = None
    start_s: float | None = None
    end_s: float | None = None
    object: ObjectId | None = None
    """The object ID, which a device and its tip share."""
    source: Literal["drawn", "followed", "model"] = "drawn"
    attributes: Values = {}

    @property
    def visibility(self) -> str:
        return str(self.attributes.get("visibility") or "seen")

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        min_points, max_points = POINT_COUNTS[self.type]
        if self.type == "point" and self.visibility in VISIBILITIES_WITHOUT_POINT:
            min_points = 0
        if not min_points <= len(self.points) <= max_points:
            expected_count = max_points if min_points == max_points else f"{min_points} to {max_points}"
            raise ValueError(f"a {self.type} takes {expected_count} points, not {len(self.points)}")
        if (self.type == "mask") != (self.rle is not None):
            raise ValueError('a mask, and only a mask, has "rle": {"size": [rows, columns], "counts": …}')
        if self.type == "interval" and (
            self.start_s is None or self.end_s is None or self.end_s < self.start_s
        ):
            raise ValueError("an interval needs start_s, and an end_s that is not earlier")
        return self

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True, exclude=None if self.points else {"points"})


class AnnotationSet(BaseModel):
    """The shapes and answers of one author for one image."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    shapes: Annotated[list[Shape], Field(max_length=MAX_SHAPES)] = []
    answers: Values = {}

    @classmethod
    def parse(cls, data: object) -> Self:
        return parse_model(cls, data)

    def to_json(self) -> dict[str, Any]:
        return {"shapes": [shape.to_json() for shape in self.shapes], "answers": self.answers}

    def get_shapes_by_label(self, label: str) -> list[Shape]:
        return [shape for shape in self.shapes if shape.label == label]
