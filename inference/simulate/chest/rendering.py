"""Rendering of the X-ray attenuation of a tube along a path, the primitive of every simulated object."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.common.arrays import FloatImage
from inference.shapes.geometry import Polyline, compute_arc_lengths, compute_normals, transform_points

STEP_PX = 0.6


@dataclass(frozen=True)
class Stroke:
    path: Polyline
    """In millimetres."""
    width_mm: float
    contrast: float
    """The contrast at the wall's densest part, as a fraction of the image's intensity range."""
    lumen: float = 0.0
    """The inner diameter, as a fraction of the width."""
    stripe: float = 0.0
    """The contrast of the radiopaque marker line."""
    stripe_positions: tuple[float, float] = (0.0, 0.0)
    """The stripe's position at the start and at the end, from -1 to 1 across the width."""
    stripe_mm: float = 1.0
    end_contrast: float = 1.0
    """The fraction of the wall's contrast at the end, for a line that fades over the mediastinum."""
    bevel_mm: float = 0.0


def render_strokes(strokes: Iterable[Stroke], to_pixels: NDArray[Any], size: tuple[int, int]) -> FloatImage:
    """Return the summed contrast of `strokes`. `to_pixels` is the affine matrix from mm to pixels."""
    layer = np.zeros((size[0] + 1, size[1] + 1), np.float32)
    for stroke in strokes:
        _add_stroke(layer, stroke, to_pixels)
    return layer[:-1, :-1]


def apply_attenuation(image: FloatImage, layer: FloatImage, blur_px: float) -> FloatImage:
    """Return `image` (0 to 1) with `layer` added. As on a radiograph, contrast is lower in bright regions."""
    blurred = cv2.GaussianBlur(layer, (0, 0), blur_px)
    return np.asarray(image + blurred * (1.2 - 0.85 * np.clip(image, 0, 1)), np.float32)


def _add_stroke(layer: FloatImage, stroke: Stroke, to_pixels: NDArray[Any]) -> None:
    px_per_mm = np.linalg.norm(to_pixels[:2, :2], 2)
    lengths = compute_arc_lengths(stroke.path)
    if lengths[-1] < 0.5:
        return
    arc_positions = np.linspace(0, lengths[-1], int(lengths[-1] * px_per_mm / STEP_PX) + 2)
    centres = np.column_stack([np.interp(arc_positions, lengths, axis) for axis in stroke.path.T])
    normals = compute_normals(centres)
    sample_count = int(stroke.width_mm * px_per_mm / STEP_PX) + 3
    cross_positions = (np.arange(sample_count) + 0.5) * 2 / sample_count - 1

    length_fractions = (arc_positions / lengths[-1])[:, None]
    wall = np.sqrt(1 - cross_positions**2) - np.sqrt(np.maximum(stroke.lumen**2 - cross_positions**2, 0))
    values = (
        stroke.contrast
        * wall
        / np.sqrt(1 - stroke.lumen**2)
        * (1 + (stroke.end_contrast - 1) * length_fractions)
    )
    if stroke.stripe:
        stripe_centre = stroke.stripe_positions[0] + length_fractions * (
            stroke.stripe_positions[1] - stroke.stripe_positions[0]
        )
        values += stroke.stripe * np.exp(
            -(((cross_positions - stripe_centre) * stroke.width_mm / stroke.stripe_mm) ** 2)
        )
    if stroke.bevel_mm:
        bevel_sign = np.copysign(1, stroke.stripe_positions[1])
        values *= (
            lengths[-1] - arc_positions[:, None] >= stroke.bevel_mm * (1 - cross_positions * bevel_sign) / 2
        )
    values *= arc_positions[1] * stroke.width_mm / sample_count * abs(np.linalg.det(to_pixels[:2, :2]))

    centres_px, half_widths_px = (
        transform_points(centres, to_pixels),
        normals @ to_pixels[:2, :2].T * stroke.width_mm / 2,
    )
    x, y = (centres_px[:, axis, None] + half_widths_px[:, axis, None] * cross_positions for axis in (0, 1))
    inside = (x >= 0) & (y >= 0) & (x < layer.shape[1] - 1) & (y < layer.shape[0] - 1)
    x, y, values = x[inside], y[inside], values[inside]
    left, top = x.astype(int), y.astype(int)
    flat_indices, flat_layer = top * layer.shape[1] + left, layer.reshape(-1)
    for dy, row_weight in enumerate((1 - (y - top), y - top)):
        for dx, column_weight in enumerate((1 - (x - left), x - left)):
            contributions = (values * row_weight * column_weight).astype(np.float32)
            np.add.at(flat_layer, flat_indices + dy * layer.shape[1] + dx, contributions)
