"""Bounds, rasterisation, overlap and distances of shapes and paths."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pycocotools import mask as coco

from inference.common.errors import UserError
from inference.imaging.types import Spacing
from inference.shapes.masks import Rle
from inference.shapes.shape import Point, Shape

Polyline = NDArray[np.float64]
"""An array of (x, y) points, with shape (count, 2)."""

DEFAULT_LINE_WIDTH = 4.0
MIN_STROKE_WIDTH = 1.5
"""A narrower stroke can pass between pixel centres and leave gaps."""
STROKE_CAP_VERTICES = 7
MAX_OUTLINE_PIXELS = 1_000_000


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def from_points(cls, points: ArrayLike, margin: float = 0) -> Box:
        array = np.asarray(points, float)
        return cls(*(array.min(axis=0) - margin).tolist(), *(array.max(axis=0) + margin).tolist())

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @property
    def area(self) -> float:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)

    def compute_iou(self, other: Box) -> float:
        left, top = max(self.left, other.left), max(self.top, other.top)
        intersection = Box(left, top, min(self.right, other.right), min(self.bottom, other.bottom)).area
        return intersection / (self.area + other.area - intersection) if intersection else 0.0


def has_geometry(shape: Shape) -> bool:
    """Return whether `shape` has a location. An empty mask and a point that is not visible have none."""
    return shape.rle.compute_area() > 0 if shape.rle else bool(shape.points)


def compute_bounds(shape: Shape) -> Box:
    """Return the bounding box of `shape`, which must have geometry. A mask's is at its outer pixel edges."""
    if shape.rle:
        return Box.from_points(np.column_stack(shape.rle.get_pixel_coordinates()), margin=0.5)
    return Box.from_points(shape.points)


def rasterise_shape(shape: Shape, size: tuple[int, int]) -> Rle:
    """Return the pixels whose centres `shape` covers in an image of `size` (rows, columns).

    Every import, export and overlap metric uses this function, so an outline has the same pixels in a label
    map as pycocotools gives its COCO polygon.
    """
    if shape.rle:
        return shape.rle
    points = np.asarray(shape.points, np.float64)
    if shape.type == "outline":
        polygons = points[None]
    elif shape.type == "box":
        left, top, right, bottom = Box.from_points(points)
        polygons = np.array([[(left, top), (right, top), (right, bottom), (left, bottom)]])
    else:
        width = (shape.width or DEFAULT_LINE_WIDTH) if shape.type == "line" else MIN_STROKE_WIDTH
        polygons = _build_stroke_polygons(points, max(width, MIN_STROKE_WIDTH))
    # pycocotools allocates memory in proportion to the perimeter.
    if np.abs(np.diff(polygons, axis=1)).sum(axis=(1, 2)).max() > MAX_OUTLINE_PIXELS:
        raise UserError(f"an outline is longer than the limit of {MAX_OUTLINE_PIXELS:,} pixels")
    # COCO's origin is the outer corner of the first pixel.
    masks = coco.frPyObjects((polygons + 0.5).reshape(len(polygons), -1).tolist(), *size)
    return Rle(size=size, counts=coco.merge(masks)["counts"].decode())


def _build_stroke_polygons(points: Polyline, width: float) -> NDArray[np.float64]:
    """Return one round-ended polygon for each segment of `points`, with shape (segments, vertices, 2)."""
    vertices = points @ (1, 1j)
    starts, ends = (vertices[:-1], vertices[1:]) if len(vertices) > 1 else (vertices, vertices)
    cap_angles = np.angle(ends - starts)[:, None] + np.linspace(-np.pi / 2, np.pi / 2, STROKE_CAP_VERTICES)
    caps = width / 2 * np.exp(1j * cap_angles)
    polygons = np.hstack([ends[:, None] + caps, starts[:, None] - caps])
    return np.stack([polygons.real, polygons.imag], axis=-1)


def compute_dice(first: Rle, second: Rle) -> float:
    intersection = coco.area(coco.merge([first.model_dump(), second.model_dump()], intersect=True))
    total = first.compute_area() + second.compute_area()
    return 2 * int(intersection) / total if total else 1.0


def count_components(mask: Rle) -> int:
    """Return the number of connected components of `mask`, which must not be empty."""
    return int(cv2.connectedComponents(mask.crop_to_bounds()[0])[0]) - 1


def scale_points(points: ArrayLike, spacing: Spacing | None) -> Polyline:
    """Convert `points` or offsets from pixels to millimetres. They are unchanged if `spacing` is None."""
    scale = (spacing.column_mm, spacing.row_mm) if spacing else (1.0, 1.0)
    return np.asarray(np.asarray(points, float) * scale, np.float64)


def compute_distance(first: ArrayLike, second: ArrayLike, spacing: Spacing | None) -> float:
    return float(np.hypot(*scale_points(first, spacing) - scale_points(second, spacing)))


def compute_arc_lengths(path: Polyline) -> NDArray[np.float64]:
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(path, axis=0).T))])


def resample_path(path: ArrayLike, count: int) -> Polyline:
    """Return `count` points at equal arc length intervals along `path`, including both ends."""
    points = np.asarray(path, float)
    arc_lengths = compute_arc_lengths(points)
    steps = np.linspace(0, arc_lengths[-1], count)
    return np.column_stack([np.interp(steps, arc_lengths, axis) for axis in points.T])


def compute_distances_to_path(points: Polyline, path: Polyline) -> NDArray[np.float64]:
    """Return the distance from each of `points` to `path`, which has at least two points."""
    segments = np.diff(path, axis=0)
    offsets = points[:, None] - path[:-1]
    fractions = np.clip((offsets * segments).sum(-1) / np.maximum((segments**2).sum(-1), 1e-12), 0, 1)
    return np.asarray(np.sqrt(((offsets - fractions[..., None] * segments) ** 2).sum(-1).min(axis=1)))


def compute_centreline_distance(first: ArrayLike, second: ArrayLike, spacing: Spacing | None) -> float:
    """Return the symmetric mean distance between two paths: in mm, or in pixels if `spacing` is None."""
    first_path, second_path = (scale_points(path, spacing) for path in (first, second))
    pairs = ((first_path, second_path), (second_path, first_path))
    return float(
        np.mean([compute_distances_to_path(resample_path(source, 100), target) for source, target in pairs])
    )


def compute_normals(path: Polyline) -> Polyline:
    tangents = np.gradient(path, axis=0)
    return np.asarray(tangents[:, ::-1] * (1, -1) / (np.hypot(*tangents.T)[:, None] + 1e-9))


def smooth_path(points: ArrayLike, step: float = 1.5) -> Polyline:
    """Return a cubic spline through `points`, sampled at intervals of about `step`."""
    from scipy.interpolate import CubicSpline

    knots = np.asarray(points, float)
    knots = knots[np.diff(compute_arc_lengths(knots), prepend=-1) > 1e-6]
    if len(knots) < 2:
        return np.repeat(knots, 2, axis=0)
    # Centripetal spacing keeps the spline from looping where knots are uneven.
    parameters = np.concatenate([[0.0], np.cumsum(np.diff(compute_arc_lengths(knots)) ** 0.5)])
    count = int(compute_arc_lengths(knots)[-1] / step) + 2
    return np.asarray(
        CubicSpline(parameters, knots, bc_type="natural")(np.linspace(0, parameters[-1], count))
    )


def transform_points(points: ArrayLike, matrix: NDArray[Any]) -> Polyline:
    """Apply the 2 x 3 affine `matrix` to `points`."""
    return np.asarray(np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2])
