"""Intensity profiles along a contour's normals, in which a wall is a step from lumen to tissue."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.video.clips import FrameArray
from inference.shapes.geometry import Box
from inference.ultrasound.measurement.calipers import Floats

# Distances along a ray are in steps, whose size follows the vein's width.
SEARCH_RADIUS = 18
EDGE_WINDOW = 5
EDGE_BLUR_STEPS = 1.6
RAYS_PER_POINT = 3
OFFSETS = np.arange(-SEARCH_RADIUS - EDGE_WINDOW, SEARCH_RADIUS + EDGE_WINDOW + 1, dtype=np.float32)
"""Sample positions along a ray, from inside to outside."""
CENTRE_INDEX = SEARCH_RADIUS + EDGE_WINDOW
DISPLACEMENTS = np.arange(-SEARCH_RADIUS, SEARCH_RADIUS + 2) - 0.5
"""Candidate edge positions along a ray."""


def compute_ray_step(width: float, pixels: FrameArray) -> float:
    return max(width / 30, min(pixels.shape) / 700, 0.5)


def sample_profiles(pixels: FrameArray, outline: Floats, normals: Floats, step: float) -> Floats:
    """Return the intensity profiles across `outline`, with shape (points, len(OFFSETS))."""
    tangents = (np.roll(outline, -1, axis=0) - np.roll(outline, 1, axis=0)) / 2
    lateral_offsets = (np.arange(RAYS_PER_POINT) - RAYS_PER_POINT // 2) / RAYS_PER_POINT
    starts = outline[:, None] + lateral_offsets[:, None] * tangents[:, None]
    rays = starts[:, :, None] + (step * OFFSETS)[:, None] * normals[:, None, None]
    crop, corner = crop_around_outline(pixels, outline, (len(OFFSETS) / 2 + 4) * step)
    sample_points = (rays - corner).reshape(-1, len(OFFSETS), 2).astype(np.float32)
    blurred = cv2.GaussianBlur(crop, (0, 0), 0.8 * step)
    intensities = cv2.remap(blurred, sample_points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(intensities.reshape(len(outline), RAYS_PER_POINT, -1).mean(axis=1))


def compute_edge_strength(normalized_profiles: Floats, midline_distances: Floats) -> Floats:
    """Return the lumen-to-tissue edge strength, with shape (points, len(DISPLACEMENTS)).

    `normalized_profiles` has lumen at 0 and tissue at 1. `midline_distances` is in ray steps.
    """
    near_side_weights = np.clip(OFFSETS + midline_distances[:, None] + 0.5, 0, 1)
    sums = np.zeros((3, len(normalized_profiles), len(OFFSETS) + 1))
    sums[:, :, 1:] = (
        normalized_profiles,
        normalized_profiles * near_side_weights,
        np.maximum(normalized_profiles - 0.6, 0) * near_side_weights,
    )
    outer, inner, enclosed = sums.cumsum(axis=2)
    outside_mean = (outer[:, 2 * EDGE_WINDOW :] - outer[:, EDGE_WINDOW:-EDGE_WINDOW]) / EDGE_WINDOW
    inside_mean = (inner[:, EDGE_WINDOW:-EDGE_WINDOW] - inner[:, : -2 * EDGE_WINDOW]) / EDGE_WINDOW
    # Penalise enclosed tissue, so that the contour does not jump to a neighbouring vessel's wall.
    enclosed_tissue = (
        enclosed[:, EDGE_WINDOW:-EDGE_WINDOW] - enclosed[:, EDGE_WINDOW + SEARCH_RADIUS // 2, None]
    )
    midline_overshoot = np.maximum(-midline_distances[:, None] - DISPLACEMENTS, 0)
    return np.asarray(
        outside_mean - inside_mean - 0.1 * np.maximum(enclosed_tissue, 0) - 0.3 * midline_overshoot
    )


def compute_wall_contrast(contrast: Floats, midline_offsets: Floats) -> Floats:
    """Return, for each point, the typical contrast of its wall. The near wall is often much fainter."""
    min_contrast, is_near_wall = max(0.3 * float(np.percentile(contrast, 60)), 4.0), midline_offsets < 0
    wall_contrasts = [
        np.percentile(contrast[is_on_wall], 60) if is_on_wall.any() else 0
        for is_on_wall in (is_near_wall, ~is_near_wall)
    ]
    return np.maximum(np.where(is_near_wall, *wall_contrasts), min_contrast)


def build_circular_blur(count: int, sigma: float) -> Floats:
    circular_distances = np.abs(
        (np.arange(count)[:, None] - np.arange(count) + count // 2) % count - count // 2
    )
    weights = np.exp(-0.5 * (circular_distances / np.clip(sigma, 0.5, 2)) ** 2)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def crop_around_outline(
    pixels: FrameArray, outline: Floats, margin: float
) -> tuple[FrameArray, NDArray[Any]]:
    """Return a non-empty crop of `pixels` around `outline`, and its top-left corner."""
    box, size = Box.from_points(outline, margin), np.array(pixels.shape[::-1])
    corner = np.clip(box[:2], 0, size - 1).astype(int)
    right, bottom = np.clip(box[2:], corner + 1, size).astype(int)
    return pixels[corner[1] : bottom, corner[0] : right], corner
