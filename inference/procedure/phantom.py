"""The training phantom's vessels, and the calibrations of its probe and needle. Lengths are millimetres."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from inference.common.errors import parse_model
from inference.imaging.limits import MAX_SIDE
from inference.shapes.shape import Name

MAX_VESSELS = 8
MAX_POINTS = 500

Millimetres = Annotated[float, Field(ge=-10_000, le=10_000)]
Point3D = tuple[Millimetres, Millimetres, Millimetres]
Row = tuple[Millimetres, Millimetres, Millimetres, Millimetres]
ImageDimension = Annotated[int, Field(ge=2, le=MAX_SIDE)]


def check_affine(rows: Sequence[Sequence[float]]) -> Sequence[Sequence[float]]:
    if len(rows) != 4:
        raise ValueError("it must have four rows")
    if tuple(rows[3]) != (0, 0, 0, 1):
        raise ValueError("the last row must be 0 0 0 1; give the matrix row by row")
    if np.linalg.matrix_rank(np.array(rows)[:3, :2]) < 2:
        raise ValueError("its first two columns must point in different directions")
    return rows


Matrix = Annotated[tuple[Row, Row, Row, Row], AfterValidator(check_affine)]


class Vessel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: Name
    kind: Literal["vein", "artery"]
    radius_mm: Annotated[float, Field(ge=0.5, le=50)]
    centre_line: Annotated[tuple[Point3D, ...], Field(min_length=2, max_length=MAX_POINTS)]
    """Points in the coordinate frame of the phantom's sensor, which PLUS calls Reference."""

    @model_validator(mode="after")
    def _validate_length(self) -> Self:
        if all(a == b for a, b in pairwise(self.centre_line)):
            raise ValueError("a centre line needs two different points")
        return self


class Phantom(BaseModel):
    """Vessel geometry and tool calibrations. A calibration in the tracking data takes precedence."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    vessels: Annotated[tuple[Vessel, ...], Field(min_length=1, max_length=MAX_VESSELS)]
    image_to_probe: Matrix | None = None
    """Transform from ultrasound pixels (x lateral, y depth) to the probe's sensor."""
    image_size: tuple[ImageDimension, ImageDimension] | None = None
    """The ultrasound's columns and rows."""
    needle_tip_to_needle: Matrix | None = None

    @model_validator(mode="after")
    def _validate_completeness(self) -> Self:
        if not any(vessel.kind == "vein" for vessel in self.vessels):
            raise ValueError("a phantom needs a vein")
        if self.image_to_probe and not self.image_size:
            raise ValueError("a probe calibration needs the size of the ultrasound image")
        return self

    @classmethod
    def parse(cls, data: object) -> Self:
        return parse_model(cls, data)


SIMULATED_PHANTOM = Phantom(
    vessels=(
        Vessel(
            name="Internal jugular vein", kind="vein", radius_mm=6, centre_line=((0, -60, -18), (0, 60, -18))
        ),
        Vessel(
            name="Carotid artery", kind="artery", radius_mm=4, centre_line=((14, -60, -24), (14, 60, -24))
        ),
    ),
    image_to_probe=((0.15, 0, 0, -24), (0, 0.15, 0, 0), (0, 0, 0.15, 0), (0, 0, 0, 1)),
    image_size=(320, 320),
    needle_tip_to_needle=((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 70), (0, 0, 0, 1)),
)
"""Its skin is the plane z = 0, with z up, and its vessels run along y.

The probe's sensor is at the middle of its face, with x along the face and y into the skin. The needle's
sensor is 70 mm behind its tip, with z along the needle.
"""
