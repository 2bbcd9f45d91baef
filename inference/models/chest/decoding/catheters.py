"""Decoding of catheters from probability maps, by shortest paths from each tip to its entry."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from inference.common.arrays import FloatImage
from inference.models.chest.decoding.fragment_linking import MIN_ENTRY_DISTANCE_MM, Fragment, link_fragments
from inference.models.chest.preprocessing import build_scale_matrix, find_peaks
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.shapes.geometry import Polyline, compute_normals, transform_points

MIN_PROBABILITY = 0.1
TRACING_THRESHOLD = 0.25
MAX_GAP_MM = 16.0
MAX_LINES = 4
MAX_PIXELS = 12_000
"""An untrained network can segment the whole image, so only this many of the most probable pixels are used.
"""
LOWER_SVC_MM = (-22.0, 60.0)


@dataclass(frozen=True)
class LineMaps:
    """The probability maps of catheters and of their tips."""

    line: FloatImage
    tips: FloatImage
    high_resolution_line: FloatImage | None = None
    """The catheter map of stage 2, at that stage's resolution."""


@dataclass(frozen=True)
class DeviceCandidate:
    path: Polyline
    """From entry to tip, in the maps' pixels."""
    confidence: float
    tip_confidence: float


def trace_lines(maps: LineMaps, carina: Polyline) -> list[DeviceCandidate]:
    """Return the catheter candidates in `maps`, in descending order of confidence.

    Lengths assume that the image's longer side is 400 mm, and are never reported.
    """
    px_per_mm = max(maps.line.shape) / NOMINAL_IMAGE_SIZE_MM
    line = np.asarray(cv2.GaussianBlur(maps.line, (0, 0), 0.7), np.float32)
    if line.max() < TRACING_THRESHOLD:
        return []
    threshold = max(MIN_PROBABILITY, float(np.quantile(line, max(1 - MAX_PIXELS / line.size, 0))))
    mask = (line > threshold).astype(np.uint8)
    if not mask.any():
        return []
    mask_distances = cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3)
    y, x = np.nonzero(mask_distances <= MAX_GAP_MM / 2 * px_per_mm)
    points, probabilities = np.column_stack([x, y]).astype(float), line[y, x]
    graph = _build_pixel_graph(x, y, 1 / (probabilities + 0.08), line.shape)
    tips = [
        (point, tip_score)
        for point, tip_score in find_peaks(maps.tips * (mask_distances < 3 * px_per_mm), 8 * px_per_mm, 6)
        if tip_score > 0.04
    ]
    trees = [_ShortestPathTree(graph, points, point) for point, _ in tips]
    heart_distances = np.hypot(*((points - carina - np.multiply(LOWER_SVC_MM, px_per_mm)) * (2.5, 1)).T)
    component_labels = connected_components(graph, directed=False)[1]
    unassigned_mask = np.ones(line.shape, np.uint8)
    fragments: list[Fragment] = []
    for _ in range(MAX_LINES + 1):
        is_unassigned = unassigned_mask[y, x] > 0
        rewards = np.where(is_unassigned, probabilities - TRACING_THRESHOLD, -0.03) / px_per_mm
        endpoints = [(tip, tip_score, tree) for (tip, tip_score), tree in zip(tips, trees, strict=True)]
        is_confident = is_unassigned & (probabilities > 0.45)
        component_sizes = np.bincount(component_labels[is_confident], minlength=1)
        for component_label in np.argsort(-component_sizes)[: min(np.count_nonzero(component_sizes), 2)]:
            # A line with no detected tip is assumed to end at its nearest point to the heart.
            end = points[
                np.where(
                    is_confident & (component_labels == component_label), heart_distances, np.inf
                ).argmin()
            ]
            endpoints.append((end, 0.0, _ShortestPathTree(graph, points, end)))
        if not endpoints:
            break
        routes = [tree.find_best_route(rewards) for _, _, tree in endpoints]
        scores = [
            (0.15 + tip_score) * np.sqrt(total_reward)
            for (_, tip_score, _), (_, total_reward) in zip(endpoints, routes, strict=True)
        ]
        # Few lines point away from the heart, so that direction needs a much higher tip score.
        is_reversed = [
            heart_distances[route[0]] + 40 * px_per_mm < heart_distances[route[-1]] for route, _ in routes
        ]
        best_index = int(np.argmax(np.where(is_reversed, 0.3, 1) * scores))
        (tip, tip_score, tree), (route, total_reward) = endpoints[best_index], routes[best_index]
        if total_reward < 4:
            break
        if best_index < len(tips):
            del tips[best_index], trees[best_index]
        route_probabilities = probabilities[route][is_unassigned[route]]
        # Low-probability pixels are no evidence of a line, but they do locate a detected line's entry.
        route, _ = tree.find_best_route(np.where(is_unassigned, probabilities - 1.2 * MIN_PROBABILITY, -0.03))
        cv2.polylines(unassigned_mask, [points[route].astype(np.int32)], False, 0, round(6 * px_per_mm) + 1)
        path = _centre_path(np.vstack([points[route[:-1]], tip]), maps, px_per_mm)
        fragments.append(
            Fragment((path - carina) / px_per_mm, total_reward, float(route_probabilities.mean()), tip_score)
        )
    return _rank_candidates(link_fragments(fragments), carina, px_per_mm)


def _rank_candidates(fragments: list[Fragment], carina: Polyline, px_per_mm: float) -> list[DeviceCandidate]:
    """Return up to `MAX_LINES` of `fragments` in map pixels, in descending order of confidence."""
    ranked_fragments = sorted(
        fragments, key=lambda fragment: -_compute_confidence(fragment, is_secondary=False)
    )[:MAX_LINES]
    candidates = [
        DeviceCandidate(
            fragment.path * px_per_mm + carina,
            _compute_confidence(fragment, is_secondary=rank > 0),
            fragment.tip_score,
        )
        for rank, fragment in enumerate(ranked_fragments)
    ]
    return sorted(candidates, key=lambda candidate: -candidate.confidence)


def _compute_confidence(fragment: Fragment, *, is_secondary: bool) -> float:
    evidence = (
        2.0 * np.log(fragment.visible_length_mm / 30)
        + 5 * (fragment.mean_probability - 0.65)
        + 3 * (fragment.tip_score - 0.2)
    )
    # A catheter enters far from its tip, so a short segment is penalised whatever its tip score.
    evidence -= max(20 - fragment.visible_length_mm, 0) / 5
    evidence -= 2.5 * np.clip((MIN_ENTRY_DISTANCE_MM - np.hypot(*fragment.path[0])) / 30, 0, 1)
    # A cable that touches a line, or a fragment of that line, resembles a second line without a tip.
    if is_secondary:
        evidence -= 0.3 + 4 * max(0.25 - fragment.tip_score, 0)
    return float(1 / (1 + np.exp(-evidence)))


def _build_pixel_graph(
    x: NDArray[np.intp], y: NDArray[np.intp], cost: FloatImage, size: tuple[int, ...]
) -> coo_array:
    """Return the 8-connected graph of the pixels at `x` and `y`, with edge weights from `cost`."""
    node_indices = np.full((size[0] + 1, size[1] + 1), -1, np.int32)
    node_indices[y, x] = np.arange(len(x))
    starts, ends, costs = [], [], []
    for dx, dy in ((1, 0), (0, 1), (1, 1), (-1, 1)):
        neighbours = node_indices[y + dy, x + dx]
        starts.append(np.flatnonzero(neighbours >= 0).astype(np.int32))
        ends.append(neighbours[neighbours >= 0])
        costs.append((cost[starts[-1]] + cost[ends[-1]]) * np.hypot(dx, dy))
    edges = (np.concatenate(starts), np.concatenate(ends))
    return coo_array((np.concatenate(costs), edges), shape=(len(x), len(x))).tocsr()


class _ShortestPathTree:
    """The lowest-cost paths from one tip to every reachable pixel."""

    def __init__(self, graph: coo_array, points: Polyline, tip: Polyline) -> None:
        self.root = int(np.hypot(*(points - tip).T).argmin())
        _, predecessors = dijkstra(graph, directed=False, indices=self.root, return_predecessors=True)
        self.predecessors = np.where(predecessors < 0, np.arange(len(points)), predecessors)
        self.step_lengths = np.hypot(*(points - points[self.predecessors]).T)

    def find_best_route(self, rewards: NDArray[np.floating]) -> tuple[list[int], float]:
        """Return the node indices of the path to the tip with the highest sum of `rewards`, and that sum."""
        cumulative_rewards, ancestor = rewards * self.step_lengths, self.predecessors
        while ((next_ancestor := ancestor[ancestor]) != ancestor).any():
            cumulative_rewards, ancestor = cumulative_rewards + cumulative_rewards[ancestor], next_ancestor
        route = [int(cumulative_rewards.argmax())]
        while self.predecessors[route[-1]] != route[-1]:
            route.append(int(self.predecessors[route[-1]]))
        return route, float(cumulative_rewards[route[0]])


def _centre_path(path: Polyline, maps: LineMaps, px_per_mm: float) -> Polyline:
    """Return `path` moved to the line's subpixel centre, using the highest-resolution map available."""
    line_map = maps.line if maps.high_resolution_line is None else maps.high_resolution_line
    to_line_map = build_scale_matrix(
        line_map.shape[1] / maps.line.shape[1], line_map.shape[0] / maps.line.shape[0]
    )
    path = _smooth_path(path)
    normals = compute_normals(path)
    offsets = np.linspace(-2.2, 2.2, 17) * px_per_mm
    sample_points = transform_points(path[:, None] + normals[:, None] * offsets[:, None], to_line_map).astype(
        np.float32
    )
    profiles = cv2.remap(line_map, sample_points[..., 0], sample_points[..., 1], cv2.INTER_LINEAR) ** 2
    return _smooth_path(path + normals * (profiles @ offsets / (profiles.sum(axis=1) + 0.2))[:, None])


def _smooth_path(path: Polyline) -> Polyline:
    """Return `path` smoothed, with its endpoints unchanged."""
    padded = np.pad(path, ((3, 3), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack(
        [np.convolve(axis, np.array([1, 2, 3, 4, 3, 2, 1]) / 16, "valid") for axis in padded.T]
    )
