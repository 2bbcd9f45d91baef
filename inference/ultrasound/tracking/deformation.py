"""A linear deformation model for a keyframe's contour: translation, bending and change of width.

Each tracked outline is the keyframe's contour under a few parameters, so it cannot drift into an irregular or
self-intersecting shape.
"""

import numpy as np

from inference.shapes.tracks import compute_signed_areas
from inference.ultrasound.measurement.calipers import (
    Floats,
    compute_chords,
    compute_main_axis,
    compute_normals,
    compute_perpendiculars,
)
from inference.ultrasound.tracking.ray_profiles import SEARCH_RADIUS

MAX_KNOTS = 9
MIN_OPENING_FRACTION = 0.02
"""The fraction of the keyframe's width that remains when the walls touch."""
# Regularisation weights, relative to the weight of one clearly visible wall point.
PRIOR_WEIGHT, BENDING_WEIGHT, TAPERING_WEIGHT, LENGTH_WEIGHT, OPEN_END_WEIGHT = 0.03, 0.12, 0.25, 0.02, 5.0


class DeformableContour:
    """A contour with linear deformation modes of shape (points, 2, parameters).

    Each parameter has one mode for positive values and another for negative values.
    """

    def __init__(self, contour: Floats, positive_modes: Floats, negative_modes: Floats) -> None:
        self.contour, self.positive_modes, self.negative_modes = contour, positive_modes, negative_modes

    def select_modes(self, parameters: Floats) -> Floats:
        return np.where(parameters < 0, self.negative_modes, self.positive_modes)

    def to_outline(self, parameters: Floats) -> Floats:
        return np.asarray(self.contour + self.select_modes(parameters) @ parameters)

    def solve_parameters(self, outline: Floats) -> Floats:
        """Return the least-squares parameters of `outline`, iterating because modes depend on their signs."""
        parameters = np.full(self.positive_modes.shape[2], -1.0)
        for _ in range(4):
            signs, modes = parameters < 0, self.select_modes(parameters).reshape(outline.size, -1)
            normal_matrix = modes.T @ modes + 1e-9 * np.eye(len(parameters))
            parameters = np.linalg.solve(normal_matrix, modes.T @ (outline - self.contour).ravel())
            if np.array_equal(signs, parameters < 0):
                break
        return parameters


class DeformationModel(DeformableContour):
    """Parameters in pixels: slide, stretch and shear, then a bend and an opening for each knot."""

    def __init__(self, contour: Floats, max_width: float = 0) -> None:
        self.axis, elongation = compute_main_axis(contour)
        self.cross_axis, axial_positions = compute_perpendiculars(self.axis), contour @ self.axis
        self.length = length = max(float(np.ptp(axial_positions)), 1.0)
        relative_positions = (axial_positions - axial_positions.min()) / length
        self.width = max(abs(float(compute_signed_areas(contour))) / length, 1.0)
        self.half_width = self.width / 2
        self.midline_offsets, self.constriction = _compute_midline_offsets(
            contour, self.axis, curved=elongation > 3
        )
        knot_count = int(np.clip(round(length / self.width) + 1, 3, MAX_KNOTS))
        knot_weights = np.exp(
            -0.5 * ((relative_positions[:, None] * (knot_count - 1) - np.arange(knot_count)) / 0.65) ** 2
        )
        self.knot_weights = knot_weights / knot_weights.sum(axis=1, keepdims=True)
        self.bend_slice, self.opening_slice = slice(3, 3 + knot_count), slice(3 + knot_count, None)
        self.axial_modes = np.column_stack(
            [np.ones(len(contour)), 2 * relative_positions - 1, self.midline_offsets / self.half_width]
        )
        # Walls that touch on the keyframe must still be able to separate.
        self.opening_offsets = (
            self.midline_offsets + np.sign(compute_normals(contour) @ self.cross_axis) * self.constriction
        )
        super().__init__(
            contour, self._build_modes(self.opening_offsets), self._build_modes(self.midline_offsets)
        )
        self.lower_bounds, self.upper_bounds = np.full((2, 3 + 2 * knot_count), np.inf) * [[-1], [1]]
        self.lower_bounds[1:3], self.upper_bounds[1:3] = (
            (-0.25 * length, -self.half_width),
            (0.25 * length, self.half_width),
        )
        self.lower_bounds[self.opening_slice] = (MIN_OPENING_FRACTION - 1) * self.half_width
        self.upper_bounds[self.opening_slice] = max(2 * self.half_width, max_width / 2)
        self.prior_weights = np.full(3 + 2 * knot_count, PRIOR_WEIGHT)
        self.stiffness = np.zeros((3 + 2 * knot_count,) * 2)
        second_differences, first_differences = (
            np.diff(np.eye(knot_count), 2, axis=0),
            np.diff(np.eye(knot_count), axis=0),
        )
        self.stiffness[self.bend_slice, self.bend_slice] = (
            BENDING_WEIGHT * second_differences.T @ second_differences
        )
        self.stiffness[self.opening_slice, self.opening_slice] = (
            TAPERING_WEIGHT * first_differences.T @ first_differences
        )
        self.stiffness[1, 1], self.stiffness[2, 2] = LENGTH_WEIGHT * elongation**2, 0.5

    def _build_modes(self, offsets: Floats) -> Floats:
        """Return the modes in which an opening displaces each point in proportion to `offsets`."""
        cross_modes = np.hstack([self.knot_weights, self.knot_weights * (offsets / self.half_width)[:, None]])
        return np.concatenate(
            [self.axis[:, None] * self.axial_modes[:, None], self.cross_axis[:, None] * cross_modes[:, None]],
            axis=2,
        )

    def transfer_to_contour(self, drawn_contour: Floats) -> DeformableContour:
        """Return `drawn_contour` with modes that move it together with the fitted walls.

        Its offset from the walls shrinks as the vein closes; otherwise a tight outline would exaggerate
        collapse and a loose one hide it. The offset is drawing error, so it does not grow as the vein opens.
        """
        midline_offsets = _compute_midline_offsets(
            drawn_contour, self.axis, curved=compute_main_axis(self.contour)[1] > 3
        )[0]
        return DeformableContour(drawn_contour, self.positive_modes, self._build_modes(midline_offsets))

    def constrain_open_ends(self) -> None:
        """Constrain slide and length, which the walls of an open-ended vessel do not determine."""
        self.prior_weights[0] = self.stiffness[1, 1] = OPEN_END_WEIGHT

    def translate_parameters(self, parameters: Floats, translation: Floats) -> Floats:
        translated = parameters.copy()
        translated[0] += translation @ self.axis
        translated[self.bend_slice] += translation @ self.cross_axis
        return translated

    def compute_relative_widths(self, parameters: Floats) -> Floats:
        """Return the width at each point as a fraction of the keyframe's."""
        return np.asarray(1 + self.knot_weights @ parameters[self.opening_slice] / self.half_width)

    def compute_midline_distances(
        self, normals: Floats, step: float, relative_widths: Floats | float = 1
    ) -> Floats:
        """Return each point's distance to the midline in ray steps, or `SEARCH_RADIUS` for an end point."""
        alignment = np.abs(normals @ self.cross_axis)
        depth = (
            np.abs(self.midline_offsets) * relative_widths
            + self.constriction * np.maximum(relative_widths - 1, 0)
            + 1e-3
        )
        return np.asarray(np.where(alignment > 0.5, depth / step / np.maximum(alignment, 0.5), SEARCH_RADIUS))

    def fit_parameters(
        self,
        start: Floats,
        expected: Floats,
        normals: Floats,
        displacements: Floats,
        weights: Floats,
        scale: float,
    ) -> Floats:
        """Return the parameters that move each point by `displacements` along `normals`.

        Iteratively reweighted least squares down-weights residuals above `scale`.
        """
        design = np.einsum("pc,pcn->pn", normals, self.select_modes(start))
        targets, robust_weights, parameters = design @ start + displacements, weights, start
        prior = self.stiffness + np.diag(self.prior_weights)
        for _ in range(3):
            weighted = design.T * robust_weights
            parameters = np.linalg.solve(
                weighted @ design + prior, weighted @ targets + self.prior_weights * expected
            )
            robust_weights = weights / (1 + ((design @ parameters - targets) / scale) ** 2)
        return np.asarray(np.clip(parameters, self.lower_bounds, self.upper_bounds))


def _compute_midline_offsets(contour: Floats, axis: Floats, *, curved: bool) -> tuple[Floats, Floats]:
    """Return each point's signed offset from the vessel's midline, and the constriction of its wall."""
    offsets, cross_axis = contour - contour.mean(axis=0), compute_perpendiculars(axis)
    axial_positions, sample_positions = offsets @ axis, np.linspace(0.08, 0.92, 15)
    relative_positions = (axial_positions - axial_positions.min()) / max(float(np.ptp(axial_positions)), 1.0)
    origins = (axial_positions.min() + sample_positions * np.ptp(axial_positions))[:, None] * axis
    contours = np.broadcast_to(offsets, (len(sample_positions), *contour.shape))
    ends = np.nan_to_num(compute_chords(contours, origins, np.broadcast_to(axis, origins.shape)) @ cross_axis)
    midpoints, half_widths = ends.mean(axis=1), np.ptp(ends, axis=1) / 2
    trend = np.polyfit(sample_positions, midpoints, 3 if curved else 1, w=half_widths + 1e-3)
    midline = np.polyval(trend, relative_positions) + curved * np.interp(
        relative_positions, sample_positions, midpoints - np.polyval(trend, sample_positions)
    )
    envelope = np.minimum(np.maximum.accumulate(half_widths), np.maximum.accumulate(half_widths[::-1])[::-1])
    return offsets @ cross_axis - midline, np.interp(
        relative_positions, sample_positions, envelope - half_widths
    )
