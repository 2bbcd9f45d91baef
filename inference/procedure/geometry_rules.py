"""Per-sample geometric tests of the probe and needle against the phantom's vessels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from inference.procedure.phantom import Phantom, Vessel
from inference.procedure.poses import Poses
from inference.procedure.tracking import Floats

MAX_PAIRS_PER_BATCH = 200_000
"""Bounds memory: the number of (sample, centre line segment) pairs evaluated together."""
_EPSILON = 1e-12


class TrackingObservation(NamedTuple):
    """The rule results for one sample. A field is None if its tool was not tracked."""

    cross_section: bool | None
    """The image cuts the centre lines of a vein and, if the phantom has one, an artery."""
    long_axis: bool | None
    """Both sides of the image are within one radius of one vein's centre line."""
    in_vein: bool | None
    """The tip is within half a radius of a vein's centre line."""
    in_artery: bool | None
    """The tip is within an artery's full radius."""
    vein_mm: float | None
    """Signed distance from the tip to the nearest vein's wall, negative inside the vein."""
    artery_mm: float | None
    tip: tuple[float, float, float] | None


def compute_observations(phantom: Phantom, poses: Poses) -> list[TrackingObservation]:
    """Return one observation for each sample of `poses`."""
    batch_size = max(MAX_PAIRS_PER_BATCH // max(len(vessel.centre_line) for vessel in phantom.vessels), 1)
    starts = range(0, len(poses.image), batch_size)
    return [
        observation
        for start in starts
        for observation in _compute_observation_batch(
            phantom, poses.image[start : start + batch_size], poses.needle[start : start + batch_size, 0]
        )
    ]


def _compute_observation_batch(phantom: Phantom, image: Floats, tip: Floats) -> list[TrackingObservation]:
    veins, arteries = (
        [vessel for vessel in phantom.vessels if vessel.kind == kind] for kind in ("vein", "artery")
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        is_long_axis = np.any([_is_long_axis_view(image, vein) for vein in veins], axis=0)
        intersections = [
            np.any([_intersects_vessel(image, vessel) for vessel in kind], axis=0)
            for kind in (veins, arteries)
            if kind
        ]
        # An image that lies along the vein can graze its centre line and cut an artery that passes under it.
        is_cross_section = np.all(intersections, axis=0) & ~is_long_axis
        vein_distances = [(_compute_point_distances(tip, vein), vein.radius_mm) for vein in veins]
        centred = np.any([distance_mm < radius / 2 for distance_mm, radius in vein_distances], axis=0)
        vein_mm = np.min([distance_mm - radius for distance_mm, radius in vein_distances], axis=0)
        artery_distances = [_compute_point_distances(tip, artery) - artery.radius_mm for artery in arteries]
        artery_mm = np.min([np.full(len(tip), np.inf), *artery_distances], axis=0)
    has_image, has_tip = np.isfinite(image.sum(axis=(1, 2))), np.isfinite(tip.sum(axis=1))
    probe = zip(has_image.tolist(), is_cross_section.tolist(), is_long_axis.tolist(), strict=True)
    needle = zip(
        has_tip.tolist(), centred.tolist(), vein_mm.tolist(), artery_mm.tolist(), tip.tolist(), strict=True
    )
    observations = []
    for (is_probe_tracked, *views), (is_tip_tracked, in_vein, vein, artery, (x, y, z)) in zip(
        probe, needle, strict=True
    ):
        cross_section, long_axis = views if is_probe_tracked else (None, None)
        if is_tip_tracked:
            observation = TrackingObservation(
                cross_section, long_axis, in_vein, artery < 0, vein, artery, (x, y, z)
            )
        else:
            observation = TrackingObservation(cross_section, long_axis, None, None, None, None, None)
        observations.append(observation)
    return observations


def _compute_dot_product(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i", a, b))


def _get_segments(vessel: Vessel) -> tuple[Floats, Floats]:
    """Return the start point and direction vector of each segment of `vessel`'s centre line."""
    line = np.array(vessel.centre_line, np.float64)
    return line[:-1], np.diff(line, axis=0)


def _project_onto_segments(offsets: Floats, directions: Floats) -> Floats:
    return np.clip(
        _compute_dot_product(offsets, directions)
        / np.maximum(_compute_dot_product(directions, directions), _EPSILON),
        0,
        1,
    )


def _compute_point_distances(points: Floats, vessel: Vessel) -> Floats:
    starts, directions = _get_segments(vessel)
    offsets = points[:, None] - starts
    residuals = offsets - _project_onto_segments(offsets, directions)[..., None] * directions
    return np.asarray(np.sqrt(_compute_dot_product(residuals, residuals).min(axis=1)))


def _compute_edge_distances(top: Floats, bottom: Floats, vessel: Vessel) -> Floats:
    starts, directions = _get_segments(vessel)
    edge, offsets = (bottom - top)[:, None], top[:, None] - starts
    # Find the closest points of the infinite lines, then clamp each parameter to its segment in turn.
    edge_dot_direction, squared_lengths = (
        _compute_dot_product(edge, directions),
        _compute_dot_product(directions, directions),
    )
    determinant = _compute_dot_product(edge, edge) * squared_lengths - edge_dot_direction**2
    edge_fraction = np.clip(
        (
            edge_dot_direction * _compute_dot_product(offsets, directions)
            - squared_lengths * _compute_dot_product(offsets, edge)
        )
        / np.maximum(determinant, _EPSILON),
        0,
        1,
    )
    on_line = (
        _project_onto_segments(offsets + edge_fraction[..., None] * edge, directions)[..., None] * directions
        - offsets
    )
    residuals = on_line - _project_onto_segments(on_line, edge)[..., None] * edge
    return np.asarray(np.sqrt(_compute_dot_product(residuals, residuals).min(axis=1)))


def _is_long_axis_view(image: Floats, vessel: Vessel) -> NDArray[np.bool_]:
    left, right = (
        _compute_edge_distances(image[:, 0], image[:, 3], vessel),
        _compute_edge_distances(image[:, 1], image[:, 2], vessel),
    )
    return np.asarray(np.maximum(left, right) < vessel.radius_mm)


def _intersects_vessel(image: Floats, vessel: Vessel) -> NDArray[np.bool_]:
    """Return whether the centre line crosses the image rectangle; its infinite plane would match anywhere."""
    origin, x_axis, y_axis = image[:, :1], image[:, 1:2] - image[:, :1], image[:, 3:] - image[:, :1]
    normal = np.cross(x_axis, y_axis)
    line = np.array(vessel.centre_line, np.float64) - origin
    heights = _compute_dot_product(line, normal)
    before, after = heights[:, :-1], heights[:, 1:]
    crossings = line[:, :-1] + (before / (before - after))[..., None] * np.diff(line, axis=1)
    area = _compute_dot_product(normal, normal)
    x, y = (
        _compute_dot_product(crossings, np.cross(y_axis, normal)) / area,
        _compute_dot_product(crossings, np.cross(normal, x_axis)) / area,
    )
    return np.asarray(((before * after <= 0) & (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)).any(axis=1))
