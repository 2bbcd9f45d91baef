"""Positions of the ultrasound image and the needle in phantom coordinates."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inference.procedure.phantom import Phantom
from inference.procedure.tracking import Floats, Tracking, chain_transforms

NEEDLE_MM = 70.0
"""The displayed length of the needle."""


class Poses(NamedTuple):
    """Tool positions in millimetres, one row per sample. NaN if a tool is untracked or uncalibrated."""

    image: Floats
    """Shape (samples, 4, 3): the top-left, top-right, bottom-right and bottom-left corners."""
    needle: Floats
    """Shape (samples, 2, 3): the tip and the hub."""

    def to_json(self, index: int = 0) -> dict[str, list[list[float]] | None]:
        """Return sample `index` in the format of the 3D view."""
        parts = {"image": self.image[index], "needle": self.needle[index]}
        return {
            name: points.round(2).tolist() if np.isfinite(points).all() else None
            for name, points in parts.items()
        }


def compute_sample_poses(phantom: Phantom, transforms: Mapping[str, ArrayLike]) -> Poses:
    """Return the poses of one sample, given its valid `transforms`."""
    return _transform_tools(phantom, transforms, 1)


def compute_poses(phantom: Phantom, tracking: Tracking) -> Poses:
    return _transform_tools(phantom, tracking.transforms, len(tracking))


def find_uncalibrated_tools(phantom: Phantom, names: Iterable[str]) -> list[str]:
    """Return the tools that the transforms in `names` track but that lack a calibration."""
    transforms = dict.fromkeys(names, np.eye(4))
    return [
        tool.lower()
        for tool, placement in zip(
            ("Probe", "Needle"), compute_sample_poses(phantom, transforms), strict=True
        )
        if chain_transforms(transforms, tool) is not None and np.isnan(placement).any()
    ]


def _transform_tools(phantom: Phantom, recorded_transforms: Mapping[str, ArrayLike], count: int) -> Poses:
    transforms = dict(recorded_transforms)
    for name, calibration in (
        ("ImageToProbe", phantom.image_to_probe),
        ("NeedleTipToNeedle", phantom.needle_tip_to_needle),
    ):
        if calibration:
            recorded = np.asarray(recorded_transforms.get(name, calibration), np.float64)
            transforms[name] = np.where(np.isnan(recorded), calibration, recorded)
    image, needle = np.full((count, 4, 3), np.nan), np.full((count, 2, 3), np.nan)
    if phantom.image_size and (placement := chain_transforms(transforms, "Image")) is not None:
        right, bottom = phantom.image_size
        corners = np.array([(0, 0, 0, 1), (right, 0, 0, 1), (right, bottom, 0, 1), (0, bottom, 0, 1)])
        image[:] = (corners @ placement.swapaxes(-1, -2))[..., :3]
    if (placement := chain_transforms(transforms, "NeedleTip")) is not None:
        ends = np.array([(0, 0, 0, 1), (*(-NEEDLE_MM * _get_needle_direction(phantom)), 1)])
        needle[:] = (ends @ placement.swapaxes(-1, -2))[..., :3]
    return Poses(image, needle)


def _get_needle_direction(phantom: Phantom) -> Floats:
    """Return the tip's z axis, as in 3D Slicer, or the offset of a translation-only pivot calibration."""
    matrix = np.array(phantom.needle_tip_to_needle or np.eye(4))
    offset = matrix[:3, 3]
    if np.allclose(matrix[:3, :3], np.eye(3)) and offset.any():
        return np.asarray(offset / np.linalg.norm(offset))
    return np.array([0.0, 0.0, 1.0])
