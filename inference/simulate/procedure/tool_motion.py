"""Simulated probe and needle motion over the phantom, with the resulting tracking and ultrasound data."""

import cv2
import numpy as np
from numpy.random import Generator

from inference.procedure.event_detector import REMOVED_MM
from inference.procedure.phantom import SIMULATED_PHANTOM, Vessel
from inference.procedure.recording import FrameArray
from inference.procedure.tracking import Floats, Tracking

Keyframes = list[tuple[float, ...]]

VEIN, ARTERY = SIMULATED_PHANTOM.vessels
IMAGE_TO_PROBE, TIP_TO_NEEDLE = (
    np.array(SIMULATED_PHANTOM.image_to_probe),
    np.array(SIMULATED_PHANTOM.needle_tip_to_needle),
)
COLUMNS, ROWS = SIMULATED_PHANTOM.image_size or (0, 0)
DEPTH_MM = ROWS * IMAGE_TO_PROBE[1, 1]
PROBE_REST_HEIGHT_MM, NEEDLE_REST_DISTANCE_MM = 65.0, 50.0
"""The rest positions: the probe's height above the skin, and the needle tip's distance from its target."""
NEEDLE_DIRECTION = np.array([0.0, 1.0, -1.0]) / np.sqrt(2)
JITTER_MM = 0.25
DROPOUT_RATE_HZ = 0.15
ECHO_STRIDE_PX = 4
"""Echoes are computed at this pixel stride and then interpolated."""


def _compute_vessel_centre(vessel: Vessel) -> Floats:
    return np.asarray(np.mean(vessel.centre_line, axis=0))


class ToolMotion:
    """Keyframed poses of the probe and needle.

    Call the `add_` methods in time order. Each returns the exact time at which its tracking rule is met.
    """

    def __init__(self, rng: Generator) -> None:
        self._probe: Keyframes = [(0.0, PROBE_REST_HEIGHT_MM, 0.0)]
        """Keyframes of time, the height of the probe's face, and its rotation from the short axis."""
        self._tip: Keyframes = [
            (0.0, *(_compute_vessel_centre(VEIN) - NEEDLE_REST_DISTANCE_MM * NEEDLE_DIRECTION))
        ]
        self._speckles = rng.rayleigh(0.8, (3, ROWS // 2, COLUMNS // 4)).astype(np.float32)
        self.is_needle_inserted = False

    def add_scan(self, start_s: float, end_s: float, *, is_long_axis: bool) -> float:
        rotation = np.pi / 2 if is_long_axis else 0.0
        travel_s = min(0.15 * (end_s - start_s), 0.8)
        heights = (
            (start_s, PROBE_REST_HEIGHT_MM),
            (start_s + travel_s, 0),
            (end_s - travel_s, 0),
            (end_s, PROBE_REST_HEIGHT_MM),
        )
        self._probe += [(time_s, height, rotation) for time_s, height in heights]
        target_z = (
            _compute_vessel_centre(VEIN)[2] + VEIN.radius_mm
            if is_long_axis
            else _compute_vessel_centre(ARTERY)[2]
        )
        return float(start_s + travel_s * (1 - (DEPTH_MM + target_z) / PROBE_REST_HEIGHT_MM))

    def add_puncture(self, start_s: float, end_s: float, vessel: Vessel) -> float:
        """Advance the needle into `vessel`. It stays in the vein, and is withdrawn from the artery."""
        aligned_s, inserted_s, withdrawal_s = (
            start_s + fraction * (end_s - start_s) for fraction in (0.15, 0.55, 0.85)
        )
        target, rest_position = (
            _compute_vessel_centre(vessel),
            _compute_vessel_centre(vessel) - NEEDLE_REST_DISTANCE_MM * NEEDLE_DIRECTION,
        )
        self._tip += [(start_s, *self._tip[-1][1:]), (aligned_s, *rest_position), (inserted_s, *target)]
        self.is_needle_inserted = vessel is VEIN
        if not self.is_needle_inserted:
            self._tip += [(withdrawal_s, *target), (end_s, *rest_position)]
        threshold_mm = vessel.radius_mm / (2 if self.is_needle_inserted else 1)
        return float(
            inserted_s
            - (inserted_s - aligned_s) * threshold_mm / abs(NEEDLE_DIRECTION[2]) / NEEDLE_REST_DISTANCE_MM
        )

    def add_withdrawal(self, start_s: float, end_s: float) -> float:
        self._tip += [
            (start_s, *self._tip[-1][1:]),
            (end_s, *(_compute_vessel_centre(VEIN) - NEEDLE_REST_DISTANCE_MM * NEEDLE_DIRECTION)),
        ]
        self.is_needle_inserted = False
        return float(
            start_s
            + (end_s - start_s)
            * (VEIN.radius_mm + REMOVED_MM)
            / abs(NEEDLE_DIRECTION[2])
            / NEEDLE_REST_DISTANCE_MM
        )

    def compute_transforms(self, times_s: Floats) -> dict[str, Floats]:
        """Return the noise-free transforms at `times_s` by name, each with shape (times, 4, 4)."""
        height, rotation = _interpolate_keyframes(self._probe, times_s)
        probe, tip = np.zeros((2, len(times_s), 4, 4))
        probe[:, 0, 0], probe[:, 1, 0], probe[:, 2, 1] = np.cos(rotation), np.sin(rotation), -1
        probe[:, :3, 2] = np.cross(probe[:, :3, 0], probe[:, :3, 1])
        probe[:, 2, 3] = height
        tip[:, :3, :3] = np.column_stack([(1, 0, 0), np.cross(NEEDLE_DIRECTION, (1, 0, 0)), NEEDLE_DIRECTION])
        tip[:, :3, 3] = _interpolate_keyframes(self._tip, times_s).T
        probe[:, 3, 3] = tip[:, 3, 3] = 1
        return {"ProbeToReference": probe, "NeedleToReference": tip @ np.linalg.inv(TIP_TO_NEEDLE)}

    def simulate_tracking(self, times_s: Floats, rng: Generator) -> Tracking:
        """Return the transforms at `times_s`, with jitter and with brief dropouts as NaN."""
        transforms = self.compute_transforms(times_s)
        for matrices in transforms.values():
            matrices[:, :3, 3] += rng.normal(0, JITTER_MM, (len(times_s), 3))
            # Dropouts are evenly spaced, so that two never merge and hide a whole step.
            for dropout_s in np.arange(rng.uniform(0.5, 4), times_s[-1], 1 / DROPOUT_RATE_HZ):
                matrices[(times_s >= dropout_s) & (times_s < dropout_s + rng.uniform(0.06, 0.2))] = np.nan
        return Tracking(times_s, transforms)

    def render_ultrasound(self, time_s: float) -> FrameArray:
        image = self.compute_transforms(np.array([time_s]))["ProbeToReference"][0] @ IMAGE_TO_PROBE
        rows, columns = np.ogrid[
            ECHO_STRIDE_PX // 2 : ROWS : ECHO_STRIDE_PX, ECHO_STRIDE_PX // 2 : COLUMNS : ECHO_STRIDE_PX
        ]
        x, z = (axis[0] * columns + axis[1] * rows + axis[3] for axis in image[[0, 2]])
        echo = 120 * np.exp(z / 90)
        for vessel in (VEIN, ARTERY):
            wall_distance = (
                np.hypot(x - _compute_vessel_centre(vessel)[0], z - _compute_vessel_centre(vessel)[2])
                - vessel.radius_mm
            )
            echo = np.where(wall_distance < 0, 10, echo + 70 * (wall_distance < 1))
        if image[2, 3] > 1:
            # Off the skin, only the probe's own face echoes.
            echo = 6 + 150 * np.exp((z - image[2, 3]) / 1.5)
        layers = (echo.astype(np.float32), self._speckles[int(time_s * 997) % len(self._speckles)])
        smooth, speckle = (cv2.resize(layer, (COLUMNS, ROWS)) for layer in layers)
        return np.asarray(cv2.multiply(smooth, speckle, dtype=cv2.CV_8U), np.uint8)


def _interpolate_keyframes(keyframes: Keyframes, times_s: Floats) -> Floats:
    keyframe_times, *values = np.array(keyframes).T
    return np.array([np.interp(times_s, keyframe_times, series) for series in values])
