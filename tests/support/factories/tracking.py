"""Tracking of a probe and a needle over the simulated phantom."""

import numpy as np

from inference.procedure.io.directories import iterate_recording_files
from inference.procedure.tracking import Tracking

VEIN, ARTERY, OUTSIDE = (0, 0, -18), (14, 0, -24), (0, -40, 30)


def build_probe_pose(turn_degrees=0, at=(0, 0, 0)):
    """Return an upright probe pose: across the vessels at 0 degrees, and along them at 90."""
    angle_rad = np.radians(turn_degrees)
    across, down = np.array([np.cos(angle_rad), np.sin(angle_rad), 0]), np.array([0, 0, -1])
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([across, down, np.cross(across, down), at])
    return matrix


def build_needle_pose(tip):
    """Return a needle pose inclined at 45 degrees along the vessels."""
    along = np.array([0, 1, -1]) / np.sqrt(2)
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([(1, 0, 0), np.cross(along, (1, 0, 0)), along, tip - 70 * along])
    return matrix


SHORT_AXIS_POSE, LONG_AXIS_POSE, LIFTED_POSE = (
    build_probe_pose(),
    build_probe_pose(90),
    build_probe_pose(at=(0, 0, 120)),
)
ATTEMPT = (
    (1, LIFTED_POSE, OUTSIDE),
    (2, SHORT_AXIS_POSE, OUTSIDE),
    (2, SHORT_AXIS_POSE, VEIN),
    (1, LIFTED_POSE, VEIN),
    (1, LIFTED_POSE, OUTSIDE),
    (1, SHORT_AXIS_POSE, OUTSIDE),
    (2, LONG_AXIS_POSE, OUTSIDE),
)
ATTEMPT_POINTS = {
    "cross_section_1": 1,
    "needle_in_vessel": 3,
    "needle_removed": 6,
    "cross_section_2": 7,
    "long_axis": 8,
}


def build_tracking(stages=ATTEMPT, *, rate=20, jitter_mm=0.0, lost=0.0, seed=0):
    """Build tracking from (seconds, probe pose, tip position) stages. None is an untracked tool."""
    random, samples = np.random.default_rng(seed), []
    for seconds, pose, tip in stages:
        for _ in range(round(seconds * rate)):
            valid = {}
            for name, matrix in (("Probe", pose), ("Needle", tip and build_needle_pose(tip))):
                if matrix is not None and random.random() >= lost:
                    valid[f"{name}ToReference"] = moved = matrix.copy()
                    moved[:3, 3] += random.normal(0, jitter_mm, 3)
            samples.append((len(samples) / rate, valid))
    return Tracking.from_samples(samples)


def write_recording(recording, directory):
    directory.mkdir(parents=True, exist_ok=True)
    for name, chunks in iterate_recording_files(recording, directory.resolve().name):
        with (directory / name).open("wb") as stream:
            stream.writelines(chunks)
