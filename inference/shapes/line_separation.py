"""Separates the lines in one mask, and detects branches."""

from itertools import combinations, product

import cv2
import numpy as np

from inference.shapes.geometry import Polyline
from inference.shapes.masks import Rle
from inference.shapes.skeleton import MAX_COMPONENTS, MAX_GAP_FRACTION, extract_centreline

MIN_LINE_FRACTION = 0.12
"""The minimum span of a line, as a fraction of the image's long side."""
MIN_LINE_PX = 32
MIN_BRANCH_FRACTION = 0.03
"""A fraction of the image's long side. A shorter branch is edge noise, a hub or a stray brush stroke."""
MIN_BRANCH_PX = 16
MIN_EDGE_MARGIN_PX = 3


def separate_lines(mask: Rle) -> list[Rle]:
    """Partition `mask` into one mask for each line. Lines that touch are not separated."""
    patch, left, top = mask.crop_to_bounds()
    component_count, components, stats, centres = cv2.connectedComponentsWithStats(patch)
    min_span = max(MIN_LINE_FRACTION * max(mask.size), MIN_LINE_PX)
    spans = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    long_components = [component for component in range(1, component_count) if spans[component] >= min_span]
    if not 2 <= len(long_components) <= MAX_COMPONENTS:
        return [mask]

    def extract_mask(selected_components: list[int]) -> Rle:
        return Rle.from_patch(np.isin(components, selected_components), left=left, top=top, size=mask.size)

    paths = {component: extract_centreline(extract_mask([component])) for component in long_components}
    line_ids = np.arange(component_count)
    for first, second in combinations(long_components, 2):
        if _is_continuation(paths[first], paths[second], MAX_GAP_FRACTION * max(mask.size)):
            line_ids[line_ids == line_ids[second]] = line_ids[first]
    # A small component is assigned to the nearest line.
    _, nearest = cv2.distanceTransformWithLabels(
        (~np.isin(components, long_components)).astype(np.uint8),
        cv2.DIST_L2,
        3,
        labelType=cv2.DIST_LABEL_CCOMP,
    )
    line_by_label = {
        int(nearest[components == component][0]): line_ids[component] for component in long_components
    }
    for component in set(range(1, component_count)).difference(long_components):
        x, y = np.rint(centres[component]).astype(int)
        line_ids[component] = line_by_label.get(int(nearest[y, x]), line_ids[long_components[0]])
    return [extract_mask(np.flatnonzero(line_ids == line_id).tolist()) for line_id in np.unique(line_ids[1:])]


def has_branches(mask: Rle) -> bool:
    """Return whether part of `mask` leaves the one centreline that measures it, as where two lines touch."""
    from scipy.spatial import KDTree

    patch, left, top = mask.crop_to_bounds()
    path = np.rint(extract_centreline(mask) - (left, top)).astype(np.int32)
    path_pixels = np.argwhere(cv2.polylines(np.zeros_like(patch), [path], isClosed=False, color=1))
    half_widths = cv2.distanceTransform(np.pad(patch, 1), cv2.DIST_L2, 3)[1:-1, 1:-1][tuple(path_pixels.T)]
    pixels = np.argwhere(patch)
    distances, nearest = KDTree(path_pixels).query(pixels)
    # A thinned path can run along the mask's edge, where the local half-width is too small.
    typical_half_width = float(np.median(half_widths))
    half_widths = np.maximum(half_widths, typical_half_width)
    margin = max(typical_half_width, MIN_EDGE_MARGIN_PX)
    off_path = np.zeros_like(patch)
    off_path[tuple(pixels[distances > half_widths[nearest] + margin].T)] = 1
    stats = cv2.connectedComponentsWithStats(off_path)[2][1:]
    spans = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    return bool((spans >= max(MIN_BRANCH_FRACTION * max(mask.size), MIN_BRANCH_PX)).any())


def _is_continuation(first: Polyline, second: Polyline, max_gap: float) -> bool:
    """Return whether two path ends within `max_gap` face each other, as on both sides of an occlusion.

    The tips of two lines in one vein point in the same direction, so they are not joined.
    """
    return any(
        np.hypot(*(first_path[-1] - second_path[-1])) <= max_gap
        and _compute_end_direction(first_path, max_gap) @ _compute_end_direction(second_path, max_gap) < 0
        for first_path, second_path in product((first, first[::-1]), (second, second[::-1]))
    )


def _compute_end_direction(path: Polyline, max_gap: float) -> Polyline:
    """Return the direction of the last `max_gap` / 4 pixels of `path`."""
    offsets = path[-1] - path[::-1]
    is_distant = np.hypot(*offsets.T) >= max_gap / 4
    return np.asarray(offsets[is_distant.argmax() if is_distant.any() else -1])
