"""Conversions between Tipline's pixel coordinates and those of exchange formats.

Tipline's origin is the centre of the top-left pixel. COCO, CVAT, Label Studio, labelme, YOLO and DICOM use
that pixel's outer corner. COCO keypoints, and paths in CLiP and landmark files, use Tipline's origin.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from inference.shapes.shape import Point

Size = tuple[int, int]
"""Rows and columns."""

DECIMALS = 6
ELLIPSE_POINTS = 48


def to_points(coordinates: Sequence[Any]) -> list[Point]:
    """Return the flat sequence x, y, x, y, … in `coordinates` as points."""
    return [(float(x), float(y)) for x, y in zip(coordinates[::2], coordinates[1::2], strict=True)]


def from_corner(points: Iterable[Point]) -> list[Point]:
    """Convert `points` from the corner origin to the pixel-centre origin."""
    return [(round(x - 0.5, DECIMALS), round(y - 0.5, DECIMALS)) for x, y in points]


def to_corner(points: Iterable[Point]) -> list[Point]:
    """Convert `points` from the pixel-centre origin to the corner origin."""
    return [(x + 0.5, y + 0.5) for x, y in points]


def from_fractions(points: Iterable[Point], size: Size) -> list[Point]:
    """Convert normalised `points` (0 to 1) to pixel coordinates in an image of `size`."""
    return from_corner((x * size[1], y * size[0]) for x, y in points)


def to_fractions(points: Iterable[Point], size: Size) -> list[Point]:
    """Convert pixel `points` to normalised coordinates (0 to 1) in an image of `size`."""
    return [(x / size[1], y / size[0]) for x, y in to_corner(points)]


def build_rectangle(first: Point, opposite: Point) -> list[Point]:
    return [first, (opposite[0], first[1]), opposite, (first[0], opposite[1])]


def build_ellipse(centre: Point, radius_x: float, radius_y: float) -> list[Point]:
    angles = (math.tau * index / ELLIPSE_POINTS for index in range(ELLIPSE_POINTS))
    return [
        (centre[0] + radius_x * math.cos(angle), centre[1] + radius_y * math.sin(angle)) for angle in angles
    ]


def rotate_points(points: Iterable[Point], *, degrees: float, origin: Point) -> list[Point]:
    """Rotate `points` about `origin` by `degrees`, clockwise on screen."""
    rotation, pivot = (
        complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees))),
        complex(*origin),
    )
    return [(z.real, z.imag) for z in ((complex(*point) - pivot) * rotation + pivot for point in points)]
