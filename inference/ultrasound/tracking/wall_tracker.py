"""Frame-to-frame tracking of a vein's walls, without a trained model.

Optical flow predicts the tissue's motion. Each wall is then located as the step from lumen to tissue, using
the keyframe's intensities so that errors do not accumulate.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.video.clips import FrameArray
from inference.shapes.geometry import Box
from inference.shapes.tracks import MIN_TRACKING_CONFIDENCE
from inference.ultrasound.measurement.calipers import Floats, compute_normals, normalize_vectors
from inference.ultrasound.tracking.contour_fitting import snap_to_walls
from inference.ultrasound.tracking.deformation import DeformationModel
from inference.ultrasound.tracking.ray_profiles import (
    CENTRE_INDEX,
    DISPLACEMENTS,
    EDGE_BLUR_STEPS,
    EDGE_WINDOW,
    OFFSETS,
    SEARCH_RADIUS,
    build_circular_blur,
    compute_edge_strength,
    compute_ray_step,
    compute_wall_contrast,
    crop_around_outline,
    sample_profiles,
)

FREE_SLIDE_FRACTION, RECENTRING_RATE = 0.15, 0.03
"""Position along a vessel is unobservable, so slide beyond this fraction of its length decays."""


class TrackingResult(NamedTuple):
    outline: NDArray[np.float32]
    confidence: float


class _Fit(NamedTuple):
    parameters: Floats
    support: float
    """Wall visibility relative to the keyframe's, from 0 to 1."""
    tissue_fraction: float
    """The fraction of the outline that contains tissue. It is high if the vein is closed or lost."""

    @property
    def is_closed(self) -> bool:
        return self.tissue_fraction > 0.65

    @property
    def score(self) -> float:
        """The fit's quality. Any tissue resembles a closed vein, so a closed fit scores lower."""
        return self.support - self.tissue_fraction


class WallTracker:
    """Tracks a vein with the appearance model of one keyframe."""

    def __init__(self, pixels: FrameArray, drawn: Floats) -> None:
        contour = snap_to_walls(pixels, drawn)
        self.model = DeformationModel(contour, max_width=0.2 * min(pixels.shape))
        self.drawn_contour = self.model.transfer_to_contour(drawn)
        self.step = compute_ray_step(self.model.width, pixels)
        spacing = np.linalg.norm(contour - np.roll(contour, 1, axis=0), axis=1).mean()
        self.wall_blur = build_circular_blur(len(contour), 4 * self.step / max(spacing, 1e-3))
        self.normals = compute_normals(contour)
        self.rest_parameters = np.zeros(len(self.model.prior_weights))
        profiles, midline_distances = self._sample_profiles(pixels, self.rest_parameters)[:2]
        wide_blur = build_circular_blur(len(contour), 1.5)
        inside = (np.maximum(-0.9 * midline_distances, -12)[:, None] <= OFFSETS) & (
            np.maximum(-0.3 * midline_distances, -3)[:, None] >= OFFSETS
        )
        inside[:, CENTRE_INDEX - 1] |= ~inside.any(axis=1)
        lumen = (profiles * inside).sum(axis=1) / inside.sum(axis=1)
        # Where the walls touch there is no lumen to sample.
        is_constricted = self.model.constriction > np.abs(self.model.midline_offsets)
        self.lumen = wide_blur @ np.where(is_constricted, np.percentile(lumen, 30), lumen)
        wall_intensity = np.maximum(
            *(
                profiles[:, start : start + EDGE_WINDOW].mean(axis=1)
                for start in (CENTRE_INDEX + 1, CENTRE_INDEX + 4)
            )
        )
        contrast = self.wall_blur @ wall_intensity - self.lumen
        typical_contrast = compute_wall_contrast(contrast, self.model.midline_offsets)
        # Clip a bright wall to typical tissue contrast, or its far side would dominate its edge.
        tissue = np.median(profiles[:, CENTRE_INDEX + 8 :], axis=1) - self.lumen
        max_contrast = np.minimum(
            0.9 * typical_contrast, compute_wall_contrast(tissue, self.model.midline_offsets)
        )
        self.contrast = np.clip(
            wide_blur @ contrast, 0.4 * typical_contrast, np.maximum(max_contrast, 0.5 * typical_contrast)
        )
        self.brightness = self._measure_brightness(pixels, contour)
        displacements, edge_strengths = _find_edge_peaks(
            self._compute_edges(profiles, midline_distances, np.zeros(len(contour))), 0.012
        )
        # The open ends of a long-axis view have no wall, so the other points determine their motion.
        self.weights = (
            np.clip(2 * contrast / typical_contrast - 0.4, 0, 1) * np.clip(2 * edge_strengths - 0.3, 0, 1)
            + 1e-3
        )
        alignment = self.normals @ self.model.axis
        for is_on_end in (alignment > 0.75, alignment < -0.75):
            if (
                is_on_end.any()
                and self.weights[is_on_end].mean() < 0.45
                and self.model.length > 2.5 * self.model.width
            ):
                self.weights[is_on_end] = 1e-3
                self.model.constrain_open_ends()
        self.edge_strengths = np.maximum(edge_strengths, 0.3)
        self.edge_offsets = (wide_blur @ (self.weights * displacements)) / (wide_blur @ self.weights)
        """The keyframe contour's offset from the detected edge, which tracking preserves."""
        # Two bright lines with tissue intensity between them are a closed vein, which has no lumen to track.
        tissue_contrast = np.percentile(tissue, 70)
        evidence = [
            self.weights.mean() / 0.15,
            np.percentile(contrast, 60) / 4 - 1,
            tissue_contrast / (0.1 * np.median(self.lumen) + 2) - 0.5,
        ]
        self.wall_confidence = float(np.clip(evidence, 0, 1).prod())
        self.search_scale = min(1.0, 1 / (2.5 * self.step))
        downscaled, box = (
            self._downscale_frame(pixels),
            Box.from_points(contour * self.search_scale, margin=14),
        )
        self.corner = np.clip([box.left, box.top], 0, np.array(downscaled.shape[::-1]) - 1).astype(int)
        self.template = downscaled[
            self.corner[1] : max(int(box.bottom), 1), self.corner[0] : max(int(box.right), 1)
        ]

    def track_frame(
        self, previous_pixels: FrameArray, previous_result: TrackingResult, pixels: FrameArray
    ) -> TrackingResult:
        """Return the outline on `pixels`, given `previous_result` on `previous_pixels`."""
        model = self.model
        previous_parameters = self.drawn_contour.solve_parameters(previous_result.outline.astype(float))
        outline = model.to_outline(previous_parameters)
        expected = model.translate_parameters(
            previous_parameters, self._estimate_translation(previous_pixels, pixels, outline)
        )
        free_slide = FREE_SLIDE_FRACTION * model.length
        expected[0] = (1 - RECENTRING_RATE / 10) * expected[0] - RECENTRING_RATE * (
            expected[0] - np.clip(expected[0], -free_slide, free_slide)
        )
        fit = self._fit_walls(pixels, expected)
        confidence = fit.support
        if fit.is_closed:
            # Closed walls resemble any tissue, so their confidence decays and requires a gradual closure.
            width_change = np.abs(
                model.compute_relative_widths(fit.parameters)
                - model.compute_relative_widths(previous_parameters)
            ).mean()
            continuity = np.clip(
                2
                - max(
                    width_change / 0.3, self._measure_frame_change(previous_pixels, pixels, outline) / 0.15
                ),
                0,
                1,
            )
            confidence = min(confidence, 0.985 * previous_result.confidence, float(continuity))
        if fit.score < 0.75 and (refit := self._refit_from_keyframe(pixels, fit)).score > max(
            fit.score + 0.1, 0.3
        ):
            fit, confidence = refit, refit.support
        if (
            confidence < 0.7
            and (match := self._search_template(pixels))
            and match.support > max(confidence + 0.1, 0.6)
        ):
            fit, confidence = match, match.support
        elif confidence < 0.25:
            fit = fit._replace(
                parameters=np.where(np.arange(len(previous_parameters)) < 3, previous_parameters, expected)
            )
        new_outline = self.drawn_contour.to_outline(fit.parameters)
        centre = new_outline.mean(axis=0)
        if not (0 <= centre[0] < pixels.shape[1] and 0 <= centre[1] < pixels.shape[0]):
            return TrackingResult(previous_result.outline, 0.0)
        if previous_result.confidence < MIN_TRACKING_CONFIDENCE:
            confidence *= 0.85
        return TrackingResult(
            new_outline.astype(np.float32), float(np.float32(confidence * self.wall_confidence))
        )

    def _fit_walls(self, pixels: FrameArray, expected: Floats) -> _Fit:
        parameters = expected
        level, deviation = self._measure_brightness(pixels, self.model.to_outline(expected))
        # An intensity offset preserves the deviation, whereas a gain scales it together with the mean.
        gain = sorted((1, deviation / self.brightness[1], level / self.brightness[0]))[1]
        for displacement_penalty in (0.0012, 0.004):
            profiles, midline_distances, normals = self._sample_profiles(pixels, parameters)
            profiles = (profiles - level) / max(gain, 0.4) + self.brightness[0]
            # Blur displaces an edge by a constant. The rest of the offset shrinks with the vein.
            blur = np.clip(self.edge_offsets, -EDGE_BLUR_STEPS, EDGE_BLUR_STEPS)
            edge_offsets = blur + (self.edge_offsets - blur) * np.minimum(
                self.model.compute_relative_widths(parameters), 1
            )
            displacements, edge_strengths = _find_edge_peaks(
                self._compute_edges(profiles, midline_distances, edge_offsets), displacement_penalty
            )
            visibility = np.clip(edge_strengths / self.edge_strengths, 0, 1)
            # An end point inside tissue detects no edge, so move it inwards.
            inside = profiles[:, SEARCH_RADIUS - 3 : CENTRE_INDEX].mean(axis=1) - self.lumen
            is_in_tissue = (
                (visibility < 0.4) & (inside > 0.7 * self.contrast) & (midline_distances == SEARCH_RADIUS)
            )
            displacements, weights = (
                np.where(is_in_tissue, -4, displacements) * self.step,
                self.weights * np.where(is_in_tissue, 1, visibility**2),
            )
            start = parameters
            parameters = self.model.fit_parameters(
                start, expected, normals, displacements, weights, 2 * self.step
            )
        applied_shift = self.model.to_outline(parameters) - self.model.to_outline(start)
        residuals = (np.einsum("pc,pc->p", normals, applied_shift) - displacements) / self.step
        support = np.average(visibility / (1 + (residuals / 3) ** 4), weights=self.weights)
        lumen_indices = np.clip(
            CENTRE_INDEX - np.where(midline_distances < SEARCH_RADIUS, midline_distances / 2, 4), 0, None
        ).astype(int)
        lumen = np.minimum(
            *(profiles[np.arange(len(lumen_indices)), (lumen_indices - offset).clip(0)] for offset in (0, 2))
        )
        tissue_fraction = np.average(
            np.clip((lumen - self.lumen) / self.contrast, 0, 1), weights=self.weights
        )
        return _Fit(parameters, float(np.clip((support - 0.3) / 0.5, 0, 1)), float(tissue_fraction))

    def _refit_from_keyframe(self, pixels: FrameArray, fit: _Fit) -> _Fit:
        """Fit again from the keyframe's shape, placed where the vein is widest, to recover a drifted part."""
        model = self.model
        knot_weights = (1 + fit.parameters[model.opening_slice] / model.half_width) ** 2
        start = self.rest_parameters.copy()
        start[0], start[model.bend_slice] = (
            fit.parameters[0],
            np.average(fit.parameters[model.bend_slice], weights=knot_weights),
        )
        return self._fit_walls(pixels, start)

    def _sample_profiles(self, pixels: FrameArray, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the intensity profiles, midline distances and normals of the outline at `parameters`."""
        outline = self.model.to_outline(parameters)
        normals = normalize_vectors(compute_normals(outline) + 0.2 * self.normals)
        midline_distances = self.model.compute_midline_distances(
            normals, self.step, self.model.compute_relative_widths(parameters)
        )
        return sample_profiles(pixels, outline, normals, self.step), midline_distances, normals

    def _compute_edges(self, profiles: Floats, midline_distances: Floats, edge_offsets: Floats) -> Floats:
        normalized_profiles = np.clip((profiles - self.lumen[:, None]) / self.contrast[:, None], -0.1, 1.1)
        return np.asarray(
            self.wall_blur
            @ compute_edge_strength(
                _shift_profiles(normalized_profiles, edge_offsets), midline_distances + edge_offsets
            )
        )

    def _measure_brightness(self, pixels: FrameArray, outline: Floats) -> tuple[float, float]:
        """Return the mean and standard deviation around `outline`, which depend on the scanner gain."""
        mean, deviation = cv2.meanStdDev(crop_around_outline(pixels, outline, 60 * self.step)[0])
        return mean.item() + 1, deviation.item() + 1

    def _measure_frame_change(
        self, previous_pixels: FrameArray, pixels: FrameArray, outline: Floats
    ) -> float:
        """Return the mean absolute change around `outline` between two frames, relative to its brightness."""
        crops = (
            crop_around_outline(frame, outline, 60 * self.step)[0] for frame in (previous_pixels, pixels)
        )
        old, new = (cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA).astype(float) for crop in crops)
        return float(np.abs(new - old).mean() / (old.mean() + 1))

    def _estimate_translation(
        self, previous_pixels: FrameArray, pixels: FrameArray, outline: Floats
    ) -> Floats:
        """Return the optical flow of the tissue around `outline` as an (x, y) translation."""
        scale = min(1.0, 1 / (1.3 * self.step))
        (old, corner), (new, _) = (
            crop_around_outline(frame, outline, 70 * self.step) for frame in (previous_pixels, pixels)
        )
        if min(old.shape) * scale < 8:
            return np.zeros(2)
        old, new = (np.asarray(cv2.resize(frame, None, fx=scale, fy=scale), np.uint8) for frame in (old, new))
        point_indices = np.argsort(-self.weights, kind="stable")[:40:2]
        points = (((outline + 9 * self.step * self.normals)[point_indices] - corner) * scale).astype(
            np.float32
        )
        tracked_points, status, _ = cv2.calcOpticalFlowPyrLK(
            old, new, points, points.copy(), winSize=(21, 21), maxLevel=2
        )
        shifts = (tracked_points - points)[status.ravel() > 0] / scale
        if len(shifts) < 5:
            return np.zeros(2)
        # If speckle decorrelates between frames, the points disagree and their axial motion is noise.
        shift, axis = np.median(shifts, axis=0), self.model.axis
        scatter = np.median(np.abs((shifts - shift) @ axis)) / (0.5 * self.step + 0.3 * abs(shift @ axis))
        return np.asarray(shift - axis * (shift @ axis) * (1 - 1 / (1 + scatter**4)), float)

    def _downscale_frame(self, pixels: FrameArray) -> FrameArray:
        size = [max(round(side * self.search_scale), 1) for side in pixels.shape[::-1]]
        return np.asarray(
            cv2.resize(cv2.blur(pixels, (round(1 / self.search_scale) | 1,) * 2), size), np.uint8
        )

    def _search_template(self, pixels: FrameArray) -> _Fit | None:
        """Find a lost vein by template matching with the keyframe. Return None if there is no good match."""
        if not self.template.size:
            return None
        correlation = cv2.matchTemplate(self._downscale_frame(pixels), self.template, cv2.TM_CCOEFF_NORMED)
        # Other vessels look similar, so distant matches need a higher correlation.
        rows, columns = np.ogrid[: correlation.shape[0], : correlation.shape[1]]
        relative_distances = np.hypot(columns - self.corner[0], rows - self.corner[1]) / (
            self.search_scale * min(pixels.shape)
        )
        _, match_score, _, corner = cv2.minMaxLoc(correlation - 0.4 * relative_distances)
        if match_score < 0.5:
            return None
        fit = self._fit_walls(
            pixels,
            self.model.translate_parameters(self.rest_parameters, (corner - self.corner) / self.search_scale),
        )
        return None if fit.is_closed else fit


def _find_edge_peaks(edges: Floats, displacement_penalty: float) -> tuple[Floats, Floats]:
    """Return each point's best displacement, with sub-step precision, and the edge strength there."""
    rows, best = (
        np.arange(len(edges)),
        (edges - displacement_penalty * DISPLACEMENTS**2)[:, 1:-1].argmax(axis=1) + 1,
    )
    left, peak, right = edges[rows, best - 1], edges[rows, best], edges[rows, best + 1]
    return DISPLACEMENTS[best] + np.clip(
        (right - left) / (2 * np.maximum(2 * peak - left - right, 1e-3)), -0.5, 0.5
    ), peak


def _shift_profiles(rows: Floats, offsets: Floats) -> Floats:
    positions = np.clip(np.arange(rows.shape[1]) + offsets[:, None], 0, rows.shape[1] - 1.001)
    indices, row = positions.astype(int), np.arange(len(rows))[:, None]
    return np.asarray(
        rows[row, indices] + (positions - indices) * (rows[row, indices + 1] - rows[row, indices])
    )
