"""Linking of traced fragments into catheters, assuming low curvature. Lengths are in millimetres."""

from dataclasses import dataclass, replace
from itertools import combinations, permutations

import numpy as np
from scipy.spatial.distance import cdist

from inference.shapes.geometry import Polyline, compute_arc_lengths

MAX_BRIDGE_MM = 75.0
DIRECTION_LENGTH_MM = 16.0
MAX_CROSSING_DISTANCE_MM = 10.0
MAX_HOOK_LENGTH_MM = 45.0
MIN_ENTRY_DISTANCE_MM = 70.0
"""Measured from the carina. A line that starts nearer is often the edge of the vena cava."""


@dataclass(frozen=True)
class Fragment:
    path: Polyline
    """Ordered towards the tip, relative to the carina."""
    visible_length_mm: float
    """The length that no other fragment covers, weighted by probability."""
    mean_probability: float
    tip_score: float


def link_fragments(fragments: list[Fragment]) -> list[Fragment]:
    """Return `fragments` with hooks trimmed, gaps bridged and crossings resolved."""
    fragments = [replace(fragment, path=_trim_hook(fragment.path)) for fragment in fragments]
    while True:
        costs = [
            (_compute_bridge_cost(fragments[first_index], fragments[second_index]), first_index, second_index)
            for first_index, second_index in permutations(range(len(fragments)), 2)
        ]
        bridges = [(cost, first_index, second_index) for cost, first_index, second_index in costs if cost < 1]
        if not bridges:
            break
        _, first_index, second_index = min(bridges)
        fragments[min(first_index, second_index)] = _bridge_fragments(
            fragments[first_index], fragments[second_index]
        )
        del fragments[max(first_index, second_index)]
    for first_index, second_index in combinations(range(len(fragments)), 2):
        fragments[first_index], fragments[second_index] = _resolve_crossing(
            fragments[first_index], fragments[second_index]
        )
    return fragments


def _compute_start_direction(path: Polyline) -> Polyline:
    """Return the vector from the first point of `path` to the point up to `DIRECTION_LENGTH_MM` along it."""
    return np.asarray(path[np.searchsorted(compute_arc_lengths(path)[:-1], DIRECTION_LENGTH_MM)] - path[0])


def _compute_end_direction(path: Polyline) -> Polyline:
    return -_compute_start_direction(path[::-1])


def _compute_angle(first: Polyline, second: Polyline) -> float:
    """Return the unsigned angle between two vectors, in degrees."""
    return abs(float(np.angle(complex(*second) * complex(*first).conjugate(), deg=True)))


def _trim_hook(path: Polyline) -> Polyline:
    """Return `path` without an initial section that turns sharply along a cable or the image's edge."""
    lengths = compute_arc_lengths(path)
    corner_indices = np.flatnonzero((lengths > 6) & (lengths < min(MAX_HOOK_LENGTH_MM, lengths[-1] - 40)))[
        ::2
    ]
    angles = [
        _compute_angle(_compute_end_direction(path[: index + 1]), _compute_start_direction(path[index:]))
        for index in corner_indices
    ]
    return path[corner_indices[np.argmax(angles)] :] if angles and max(angles) > 80 else path


def _compute_bridge_cost(upper: Fragment, lower: Fragment) -> float:
    """Return the cost of linking the end of `upper` to the start of `lower`. A cost below 1 is a match."""
    gap = lower.path[0] - upper.path[-1]
    length = float(np.hypot(*gap))
    if length > MAX_BRIDGE_MM or upper.tip_score > max(lower.tip_score, 0.15):
        return np.inf
    end_direction, start_direction = _compute_end_direction(upper.path), _compute_start_direction(lower.path)
    # Across a short gap the ends can lie side by side, so only their headings count.
    misalignment = max(_compute_angle(end_direction, gap), _compute_angle(gap, start_direction)) * min(
        length / 20, 1
    )
    # A fragment that starts beside the carina has no entry, and a left-sided line turns sharply there.
    max_angle = 135 if np.hypot(*lower.path[0]) < MIN_ENTRY_DISTANCE_MM else 65
    return (
        max(misalignment / max_angle, _compute_angle(end_direction, start_direction) / 100)
        + 0.2 * length / MAX_BRIDGE_MM
    )


def _bridge_fragments(upper: Fragment, lower: Fragment) -> Fragment:
    """Return `upper` and `lower` joined by a cubic Bézier curve."""
    start, end = upper.path[-1], lower.path[0]
    handle_length = np.hypot(*(end - start)) / 3
    end_direction, start_direction = (
        vector / (np.hypot(*vector) + 1e-6)
        for vector in (_compute_end_direction(upper.path), _compute_start_direction(lower.path))
    )
    t = np.linspace(0, 1, int(3 * handle_length) + 2)[1:-1, None]
    bezier = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    bridge = bezier @ np.array(
        [start, start + handle_length * end_direction, end - handle_length * start_direction, end]
    )
    visible_length_mm = upper.visible_length_mm + lower.visible_length_mm
    mean_probability = (
        upper.mean_probability * upper.visible_length_mm + lower.mean_probability * lower.visible_length_mm
    ) / visible_length_mm
    return Fragment(
        np.vstack([upper.path, bridge, lower.path]), visible_length_mm, mean_probability, lower.tip_score
    )


def _resolve_crossing(first: Fragment, second: Fragment) -> tuple[Fragment, Fragment]:
    """Return two touching fragments with their entry sections swapped if that reduces their curvature."""
    distances = cdist(first.path, second.path)
    first_index, second_index = np.argwhere(distances <= distances.min() + 1)[0]
    if distances[first_index, second_index] > MAX_CROSSING_DISTANCE_MM or not (first_index and second_index):
        return first, second
    heads, tails = (
        (first.path[: first_index + 1], second.path[: second_index + 1]),
        (first.path[first_index:], second.path[second_index:]),
    )
    head_directions, tail_directions = (
        [_compute_end_direction(head) for head in heads],
        [_compute_start_direction(tail) for tail in tails],
    )
    bending_costs = np.array(
        [
            [_compute_angle(incoming, outgoing) ** 2 * np.hypot(*outgoing) for outgoing in tail_directions]
            for incoming in head_directions
        ]
    )
    if np.trace(bending_costs) - np.trace(bending_costs[::-1]) < 35**2 * DIRECTION_LENGTH_MM:
        return first, second
    return (
        replace(first, path=np.vstack([heads[1][:-1], tails[0]])),
        replace(second, path=np.vstack([heads[0][:-1], tails[1]])),
    )
