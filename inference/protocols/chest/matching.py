"""Matches the devices of two reads of a radiograph, and computes the errors between matched ones."""

import math
from itertools import product

from inference.imaging.types import ImageMetadata
from inference.protocols.chest.anatomy import Device, Landmark
from inference.protocols.comparison import DevicePair
from inference.shapes.geometry import (
    compute_bounds,
    compute_centreline_distance,
    compute_dice,
    compute_distance,
    count_components,
    rasterise_shape,
)
from inference.shapes.shape import Shape


def match_devices(first: list[Device], second: list[Device]) -> list[tuple[Device, Device]]:
    """Match the devices of two reads greedily, nearest pair first."""
    candidates = list(product(range(len(first)), range(len(second))))
    if len(candidates) > 1:
        candidates.sort(key=lambda pair: _compute_device_distance(first[pair[0]], second[pair[1]]))
    matches: dict[int, int] = {}
    for first_index, second_index in candidates:
        if first_index not in matches and second_index not in matches.values():
            matches[first_index] = second_index
    return [(first[first_index], second[matches[first_index]]) for first_index in sorted(matches)]


def _compute_device_distance(first: Device, second: Device) -> float:
    """Return the centreline distance in pixels, or the tip distance if either device has no path."""
    if first.path is not None and second.path is not None:
        return compute_centreline_distance(first.path, second.path, None)
    if first.tip.point and second.tip.point:
        return compute_distance(first.tip.point, second.tip.point, None)
    return math.inf


def compare_devices(first: Device, second: Device, metadata: ImageMetadata) -> DevicePair:
    tip_error = compute_landmark_error(first.tip, second.tip, metadata)
    pair = DevicePair(tip_error=tip_error, first_tip_seen=first.tip.is_seen)
    if second.shape and second.shape.rle:
        pair.second_unbroken = count_components(second.shape.rle) == 1
    if first.shape and second.shape:
        pair.box_iou = compute_bounds(first.shape).compute_iou(compute_bounds(second.shape))
        if first.path is not None and second.path is not None:
            pair.centreline_distance = compute_centreline_distance(first.path, second.path, metadata.spacing)
            pair.dice = compute_shape_dice(first.shape, second.shape, metadata)
    return pair


def compute_shape_dice(first: Shape, second: Shape, metadata: ImageMetadata) -> float:
    size = (metadata.rows, metadata.columns)
    return compute_dice(rasterise_shape(first, size), rasterise_shape(second, size))


def compute_landmark_error(
    first: Landmark | None, second: Landmark | None, metadata: ImageMetadata
) -> float | None:
    """Return the distance between two landmarks, or None unless both are marked as seen."""
    if first and second and first.is_seen and second.is_seen and first.point and second.point:
        return compute_distance(first.point, second.point, metadata.spacing)
    return None
