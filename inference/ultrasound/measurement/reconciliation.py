"""Removing the steps that differently drawn keyframes put in a vein's size curve.

A segment is the run of frames tracked from one keyframe. Its sizes carry that keyframe's drawing offset, so
the curve steps where two segments meet. The step is measured against the tracked motion on both sides of the
boundary, and each segment is shifted to the level of one reference keyframe.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.shapes.tracks import Track
from inference.ultrasound.keyframes import SHORT, Vein
from inference.ultrasound.measurement.calipers import Floats

MAX_SIZE_RATIO = 2.0
"""A larger ratio across a boundary is not explained by a tight or a loose outline."""
CLOSED_FRACTION = 0.2
"""Below this fraction of a keyframe's size, the ratio of two sizes is mostly noise."""
CENTRE_TOLERANCE_PX = 3.0


@dataclass(frozen=True)
class Reconciliation:
    sizes: Floats
    groups: NDArray[np.int64]
    """For each row, its group of linked segments. Sizes are comparable only within a group."""
    unlinked_keyframes: tuple[int, int] | None = None
    """The first pair of neighbouring keyframes with unsure or uncounted frames at their boundary."""
    conflicting_keyframes: tuple[int, int] | None = None
    """The first pair of neighbouring keyframes whose outlines cannot be the same vessel."""


@dataclass(frozen=True)
class _Segment:
    rows: slice
    keyframe: int
    keyframe_size: float

    def shift_sizes(self, sizes: Floats, level: float) -> Floats:
        """Return `sizes` as if the keyframe had been drawn `level` times as large.

        In the tracker, a drawing offset is constant as the vein opens. As it closes, the part within the
        walls' blur stays constant and the rest shrinks in proportion. The square root approximates both.
        """
        return sizes + (level - 1) * np.sqrt(np.minimum(sizes, self.keyframe_size) * self.keyframe_size)

    def solve_level(self, size: float, target_size: float) -> float:
        """Return the `level` at which `shift_sizes` maps `size` to `target_size`."""
        unit_shift = float(self.shift_sizes(np.array(size), 2)) - size
        return 1 + (target_size - size) / max(unit_shift, 1e-6)


def reconcile_keyframes(vein: Vein, track: Track, sizes: Floats, centres: Floats) -> Reconciliation:
    """Reconcile `sizes`, which has one value for each row of `track`, measured around `centres`."""
    # A drawing offset is a length, so areas are reconciled as their square roots.
    exponent = 2 if vein.view == SHORT else 1
    sizes = sizes ** (1 / exponent)
    usable = ~track.is_low_confidence & np.isfinite(sizes)
    segments = _split_segments(vein, track, sizes, usable)
    chains, boundaries = [segments[:1]], {}
    unlinked_keyframes = conflicting_keyframes = None
    for left, right in pairwise(segments):
        row, keyframes = right.rows.start, (left.keyframe, right.keyframe)
        if track.frames[row] - track.frames[left.rows.stop - 1] > 1 or not usable[row - 1 : row + 1].all():
            unlinked_keyframes = unlinked_keyframes or keyframes
            chains.append([right])
            continue
        chains[-1].append(right)
        left_size, right_size = _estimate_boundary_sizes(left, right, sizes, usable)
        if max(left_size, right_size) < CLOSED_FRACTION * min(left.keyframe_size, right.keyframe_size):
            continue
        if max(left_size, right_size) > MAX_SIZE_RATIO * min(left_size, right_size) or not _is_same_vessel(
            track.outlines[row - 1 : row + 1], centres[row - 1 : row + 1]
        ):
            conflicting_keyframes = conflicting_keyframes or keyframes
        else:
            boundaries[row] = (left_size, right_size)
    reconciled, groups = sizes.copy(), np.zeros(len(sizes), np.int64)
    for group, chain in enumerate(chains):
        levels = _propagate_levels(chain, boundaries, _select_reference(vein, chain, boundaries))
        for segment, level in zip(chain, levels, strict=True):
            reconciled[segment.rows] = np.maximum(segment.shift_sizes(sizes[segment.rows], level), 0)
            groups[segment.rows] = group
    return Reconciliation(reconciled**exponent, groups, unlinked_keyframes, conflicting_keyframes)


def _split_segments(vein: Vein, track: Track, sizes: Floats, usable: NDArray[np.bool_]) -> list[_Segment]:
    """Consecutive keyframes with no tracked frames form one segment, which is measured as drawn."""
    owners = vein.nearest_keyframes[track.frames]
    has_tracked_frames = np.isin(owners, vein.nearest_keyframes[vein.track.frames])
    labels = np.where(has_tracked_frames, owners, -1)
    segments = []
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(labels)) + 1).tolist(), len(track)]):
        rows = start + np.flatnonzero(usable[start:stop])
        if len(rows):
            row = rows[np.abs(track.frames[rows] - owners[start]).argmin()]
            segments.append(_Segment(slice(start, stop), int(owners[start]), float(sizes[row])))
    return segments


def _estimate_boundary_sizes(
    left: _Segment, right: _Segment, sizes: Floats, usable: NDArray[np.bool_]
) -> tuple[float, float]:
    """Return the size that each segment gives at the instant between its end frame and the other's.

    Any change across the boundary that lies between the slopes on its two sides counts as true motion.
    """
    row = right.rows.start
    slopes = []
    if row - 2 >= left.rows.start and usable[row - 2]:
        slopes.append(sizes[row - 1] - sizes[row - 2])
    if row + 1 < right.rows.stop and usable[row + 1]:
        slopes.append(sizes[row + 1] - sizes[row])
    step = sizes[row] - sizes[row - 1]
    motion = np.clip(step, min(slopes, default=step), max(slopes, default=step))
    return max(float(sizes[row - 1] + motion / 2), 0), max(float(sizes[row] - motion / 2), 0)


def _is_same_vessel(outlines: NDArray[np.float32], centres: Floats) -> bool:
    """Return whether either of two outlines contains the other's centre."""
    return any(
        cv2.pointPolygonTest(outline, centre.tolist(), True) >= -CENTRE_TOLERANCE_PX
        for outline, centre in zip(outlines, centres[::-1], strict=True)
    )


def _select_reference(
    vein: Vein, chain: Sequence[_Segment], boundaries: dict[int, tuple[float, float]]
) -> int:
    """Return the index in `chain` of the keyframe of median tightness; of two, the one drawn first."""
    if len(chain) < 2:
        return 0
    order = np.argsort(_propagate_levels(chain, boundaries, 0), kind="stable").tolist()
    medians = order[(len(order) - 1) // 2 : len(order) // 2 + 1]
    return int(min(medians, key=lambda index: vein.drawing_order.index(chain[index].keyframe)))


def _propagate_levels(
    chain: Sequence[_Segment], boundaries: dict[int, tuple[float, float]], reference: int
) -> list[float]:
    """Return each segment's level, outwards from `chain[reference]`, whose level is 1."""
    levels = [1.0] * len(chain)
    for direction, indices in ((1, range(reference + 1, len(chain))), (-1, range(reference - 1, -1, -1))):
        for index in indices:
            previous = index - direction
            if boundary := boundaries.get(chain[max(index, previous)].rows.start):
                previous_size, size = boundary[::direction]
                target_size = chain[previous].shift_sizes(np.array(previous_size), levels[previous])
                levels[index] = chain[index].solve_level(size, float(target_size))
    return levels
