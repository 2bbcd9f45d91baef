"""Extracts centrelines and bifurcation points from masks."""

from functools import lru_cache, reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.shapes.geometry import Polyline
from inference.shapes.masks import Rle
from inference.shapes.shape import Point

# Thinning costs area times thickness, so larger masks are thinned at a coarser scale.
MAX_SKELETON_SIZE = 400
MAX_GAP_FRACTION = 0.1
"""Components closer than this fraction of the image's long side belong to one line."""
MAX_COMPONENTS = 30
# In cells of the skeleton. Smaller holes are gaps between brush strokes.
MIN_LOOP_AREA = 40
MAX_CROSSING_LENGTH = 12


@lru_cache(maxsize=256)
def extract_centreline(mask: Rle) -> Polyline:
    """Return the longest path through a non-empty `mask`, from boundary to boundary, in either direction."""
    from skimage.morphology import skeletonize

    patch, left, top = mask.crop_to_bounds()
    x, y = mask.get_pixel_coordinates()
    x, y = x - left, y - top
    cell_size = -(-max(patch.shape) // MAX_SKELETON_SIZE)
    cells = (y // cell_size + 1, x // cell_size + 1)
    shape = (patch.shape[0] // cell_size + 3, patch.shape[1] // cell_size + 3)
    cell_indices = np.ravel_multi_index(cells, shape)
    counts, sum_x, sum_y = (
        np.bincount(cell_indices, weights, shape[0] * shape[1]).reshape(shape) for weights in (None, x, y)
    )
    skeleton = _keep_largest_components(skeletonize(counts > 0))
    skeleton_cells, loops = (
        np.column_stack(np.divmod(np.flatnonzero(skeleton), shape[1])),
        _find_loops(skeleton),
    )
    # The far side of a loop may be more distant than the tip, but is not an endpoint.
    on_loop = cv2.polylines(
        np.zeros(shape, np.uint8), [loop[:, ::-1].astype(np.int32) for loop in loops], True, 1, 3
    )
    longest_route = _find_longest_route(
        skeleton_cells,
        MAX_GAP_FRACTION * max(mask.size) / cell_size,
        is_endpoint=on_loop[tuple(skeleton_cells.T)] == 0,
    )
    route = tuple(reduce(_insert_loop, loops, longest_route).T)
    path = np.column_stack([sum_x[route], sum_y[route]]) / counts[route][:, None]
    path = np.vstack([_extend_to_boundary(path[::-1], patch), path, _extend_to_boundary(path, patch)])
    simplified_path = cv2.approxPolyDP(path.astype(np.float32), 0.7, closed=False)[:, 0]
    return np.asarray(
        (simplified_path if len(simplified_path) > 1 else path[[0, -1]]) + np.array([left, top]), float
    )


def _keep_largest_components(skeleton: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if cv2.connectedComponents(skeleton.astype(np.uint8))[0] <= MAX_COMPONENTS:
        return skeleton
    _, components, stats, _ = cv2.connectedComponentsWithStats(skeleton.astype(np.uint8))
    return np.isin(components, 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:MAX_COMPONENTS])


def _find_loops(skeleton: NDArray[np.bool_]) -> list[NDArray[np.intp]]:
    """Return the (row, column) cells around each hole in `skeleton`, in contour order."""
    contours, hierarchy = cv2.findContours(skeleton.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    holes = [contour for contour, (*_, parent) in zip(contours, hierarchy[0], strict=True) if parent >= 0]
    large_holes = [hole for hole in holes if cv2.contourArea(hole) >= MIN_LOOP_AREA]
    return [np.asarray(hole[:, 0, ::-1], np.intp) for hole in large_holes[:MAX_COMPONENTS]]


def _insert_loop(route: NDArray[np.intp], loop: NDArray[np.intp]) -> NDArray[np.intp]:
    """Insert `loop` into `route` at their crossing, in the direction that continues straight on."""
    from scipy.spatial import KDTree

    distances, nearest = KDTree(route).query(loop)
    # A hole that the route runs along lies between two lines, and is not a loop.
    if distances.min() > MAX_CROSSING_LENGTH or np.mean(distances < 1) > 0.25:
        return route
    start = int(distances.argmin())
    crossing_index, loop = int(nearest[start]), np.roll(loop, -start, axis=0)
    radius = min(MAX_CROSSING_LENGTH, len(loop) // 4)
    direction = route[min(crossing_index + radius, len(route) - 1)] - route[max(crossing_index - radius, 0)]
    if direction @ (loop[radius] - loop[-radius]) < 0:
        loop = np.roll(loop[::-1], 1, axis=0)
    return np.vstack([route[: crossing_index + 1], loop, route[crossing_index:]])


def _find_longest_route(
    cells: NDArray[np.intp], max_gap: float, is_endpoint: NDArray[np.bool_]
) -> NDArray[np.intp]:
    """Return the longest shortest path through `cells`, bridging gaps of up to `max_gap`.

    It starts and ends at cells where `is_endpoint` is true, if there are any.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components, dijkstra
    from scipy.spatial import KDTree

    def build_graph(edges: NDArray[np.intp]) -> csr_array:
        lengths = np.hypot(*(cells[edges[:, 0]] - cells[edges[:, 1]]).T)
        return csr_array((lengths, tuple(edges.T.astype(np.int32))), shape=(len(cells), len(cells)))

    edges = KDTree(cells).query_pairs(1.5, output_type="ndarray")
    _, components = connected_components(graph := build_graph(edges), directed=False)
    is_connected = components == np.bincount(components).argmax()
    while not is_connected.all():
        inside, outside = np.flatnonzero(is_connected), np.flatnonzero(~is_connected)
        distances, nearest = KDTree(cells[inside]).query(cells[outside])
        if distances[closest := distances.argmin()] > max_gap:
            break
        edges = np.vstack([edges, [outside[closest], inside[nearest[closest]]]])
        is_connected |= components == components[outside[closest]]
        graph = build_graph(edges)

    end = int(is_connected.argmax())
    if (is_connected & is_endpoint).any():
        is_connected &= is_endpoint
    for _ in range(2):
        path_lengths, predecessors = dijkstra(graph, directed=False, indices=end, return_predecessors=True)
        end = int(np.where(is_connected, path_lengths, -1).argmax())
    route = [end]
    while predecessors[route[-1]] >= 0:
        route.append(predecessors[route[-1]])
    return cells[route]


def _extend_to_boundary(path: Polyline, patch: NDArray[np.uint8]) -> Polyline:
    """Return the end of `path` extended to the boundary, as thinning shortens a stroke by half its width."""
    direction = path[-1] - path[max(len(path) - 12, 0)]
    direction /= max(float(np.hypot(*direction)), 1e-9)
    ray = path[-1] + np.arange(0, max(patch.shape), 0.5)[:, None] * direction
    x, y = np.round(ray).astype(int).T
    inside = (x >= 0) & (y >= 0) & (x < patch.shape[1]) & (y < patch.shape[0])
    inside[inside] = patch[y[inside], x[inside]] > 0
    return np.asarray(ray[max(int(inside.argmin()) - 1, 0)])


@lru_cache(maxsize=256)
def find_bifurcation(mask: Rle) -> Point:
    """Return the apex of the notch of an inverted Y shape, or the bottom of `mask` if it has no notch."""
    patch, left, top = mask.crop_to_bounds()
    contours, _ = cv2.findContours(patch, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    contour = max(contours, key=cv2.contourArea)[:, 0]
    hull_indices = np.sort(cv2.convexHull(contour, returnPoints=False).ravel())
    # To ignore edge noise, both branches must extend below the notch by a twentieth of the height.
    max_depth, bifurcation = (
        max(patch.shape[0] / 20, 2),
        contour[contour[:, 1] == contour[:, 1].max()].mean(axis=0),
    )
    for start, end in zip(
        hull_indices, np.append(hull_indices[1:], hull_indices[0] + len(contour)), strict=True
    ):
        concavity = contour[np.arange(start, end + 1) % len(contour)]
        top_y = concavity[:, 1].min()
        depth = min(concavity[0, 1], concavity[-1, 1]) - top_y
        if depth > max_depth:
            max_depth, bifurcation = depth, concavity[concavity[:, 1] == top_y].mean(axis=0)
    return float(bifurcation[0]) + left, float(bifurcation[1]) + top
