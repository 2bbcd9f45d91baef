"""Diameters perpendicular to a vessel's axis, vectorised over a clip's outlines."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
MIN_ELONGATION = 1.25
"""Below this ratio of length to width an outline has no reliable axis, and is assumed to be horizontal."""
MAX_TAPER = 0.7
"""The change in width for each unit of length above which a chord crosses an outline's end, not its walls."""


def compute_main_axis(contours: NDArray[Any]) -> tuple[Floats, float]:
    """Return the principal axis of `contours`, pointing right, and their ratio of length to width."""
    offsets = (contours - contours.mean(axis=-2, keepdims=True)).reshape(-1, 2)
    eigenvalues, vectors = np.linalg.eigh(offsets.T @ offsets)
    elongation = float(np.sqrt(max(eigenvalues[1], 1e-9) / max(eigenvalues[0], 1e-9)))
    axis = vectors[:, 1] if elongation >= MIN_ELONGATION else np.array([1.0, 0.0])
    return (axis if axis[0] >= 0 else -axis), elongation


def compute_perpendiculars(vectors: Floats) -> Floats:
    return np.stack([-vectors[..., 1], vectors[..., 0]], axis=-1)


def compute_chords(contours: Floats, origins: Floats, axes: Floats) -> Floats:
    """Return each contour's chord through `origins` perpendicular to `axes`, with shape (frames, 2, 2).

    A chord is NaN if its line misses the contour.
    """
    offsets, normals = contours - origins[:, None], compute_perpendiculars(axes)
    axial_offsets, normal_offsets = (
        np.einsum("fpc,fc->fp", offsets, axes),
        np.einsum("fpc,fc->fp", offsets, normals),
    )
    next_axial_offsets, next_normal_offsets = np.roll(axial_offsets, -1, 1), np.roll(normal_offsets, -1, 1)
    crosses = (axial_offsets <= 0) != (next_axial_offsets <= 0)
    intersections = normal_offsets + (next_normal_offsets - normal_offsets) * axial_offsets / np.where(
        crosses, axial_offsets - next_axial_offsets, 1
    )
    intersections = np.where(crosses, intersections, np.nan)
    ends = np.column_stack([np.fmin.reduce(intersections, axis=1), np.fmax.reduce(intersections, axis=1)])
    return np.asarray(origins[:, None] + ends[..., None] * normals[:, None])


def compute_diameters(contours: Floats, sites: Floats) -> Floats:
    """Return the endpoints of each contour's diameter at `sites`, using the local axis of a curved vessel."""
    axes = np.broadcast_to(compute_main_axis(contours)[0], sites.shape)
    axial_offsets = np.einsum("fpc,fc->fp", contours - sites[:, None], axes)
    # Sample at most half-way to the nearer end, where the contour still follows the walls.
    end_distances = np.minimum(axial_offsets.max(axis=1), -axial_offsets.min(axis=1))
    step = np.minimum(0.5 * end_distances, 0.12 * np.ptp(axial_offsets, axis=1))[:, None] * axes
    midpoints = compute_chords(contours, sites, axes).mean(axis=1)
    local_axes = compute_chords(contours, sites + step, axes).mean(axis=1) - compute_chords(
        contours, sites - step, axes
    ).mean(axis=1)
    length = np.linalg.norm(local_axes, axis=1, keepdims=True)
    return compute_chords(
        contours, midpoints, np.where(length > 1e-6, local_axes / np.maximum(length, 1e-6), axes)
    )


def find_end_crossings(contours: Floats, calipers: Floats) -> NDArray[np.bool_]:
    """Return, for each outline, whether its caliper meets an end of the outline in place of a wall."""
    spans, midpoints = calipers[:, 1] - calipers[:, 0], calipers.mean(axis=1)
    widths = np.maximum(np.linalg.norm(spans, axis=1), 1e-6)
    axes = compute_perpendiculars(spans) / widths[:, None]
    axial_offsets = np.einsum("fpc,fc->fp", contours - midpoints[:, None], axes)
    end_distances, lengths = (
        np.minimum(axial_offsets.max(axis=1), -axial_offsets.min(axis=1)),
        np.ptp(axial_offsets, axis=1),
    )
    steps = np.maximum(0.03 * lengths, 1)
    widths_ahead, widths_behind = (
        np.linalg.norm(
            np.diff(compute_chords(contours, midpoints + step[:, None] * axes, axes), axis=1)[:, 0], axis=1
        )
        for step in (steps, -steps)
    )
    is_parallel = np.abs(widths_ahead - widths_behind) <= MAX_TAPER * 2 * steps
    return np.asarray((end_distances < 0.2 * lengths) & ~is_parallel)


def normalize_vectors(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))


def compute_normals(contour: Floats) -> Floats:
    """Return the unit normals of `contour`, which point outwards if it is clockwise."""
    return normalize_vectors(
        -compute_perpendiculars(np.roll(contour, -1, axis=0) - np.roll(contour, 1, axis=0))
    )
