"""Label Studio's vector regions, whose vertices are linked by `prevPointId` and may be Bézier points."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from inference.common.errors import UserError
from inference.shapes.shape import Point

Vertex = Mapping[str, Any]

BEZIER_SEGMENT_COUNT = 16
IMPLICIT_CONTROL_FRACTION = 0.3
"""Position along a curved segment of the control point of an endpoint that has none."""


def trace_vector(vertices: Sequence[Vertex], *, closed: bool) -> list[Point]:
    """Return the polyline through `vertices` in linked order, in their own units."""
    order = _sort_by_links(vertices, closed=closed)
    points = [_get_point(vertices[order[0]])]
    for start, end in pairwise([*order, order[0]] if closed else order):
        previous_id = vertices[start].get("prevPointId")
        if previous_id is not None and previous_id == vertices[end].get("id"):
            points += _sample_segment(vertices[end], vertices[start])[-2::-1]
        else:
            points += _sample_segment(vertices[start], vertices[end])[1:]
    return points[:-1] if closed else points


def _sort_by_links(vertices: Sequence[Vertex], *, closed: bool) -> list[int]:
    """Return vertex indices from one end to the other. Links are undirected: a path grows at both ends."""
    if all(vertex.get("prevPointId") is None for vertex in vertices):
        return list(range(len(vertices)))
    index_by_id = {vertex["id"]: index for index, vertex in enumerate(vertices)}
    neighbours: list[set[int]] = [set() for _ in vertices]
    for index, vertex in enumerate(vertices):
        if (previous := index_by_id.get(vertex.get("prevPointId"))) is not None:
            neighbours[index].add(previous)
            neighbours[previous].add(index)
    if any(len(linked) > 2 for linked in neighbours):
        raise UserError("a vector branches, so it has no single tip; draw each line as its own vector")
    endpoints = [index for index, linked in enumerate(neighbours) if len(linked) < 2]
    if not endpoints and not closed:
        raise UserError("a vector's prevPointId links form a cycle, but it is not closed")
    order = [endpoints[0] if endpoints else 0]
    visited = set(order)
    while unvisited := neighbours[order[-1]] - visited:
        order.append(min(unvisited))
        visited.add(order[-1])
    if len(order) != len(vertices):
        raise UserError(f"prevPointId links only {len(order)} of a vector's {len(vertices)} vertices")
    return order


def _sample_segment(start: Vertex, end: Vertex) -> list[Point]:
    """Return points from `start` to `end`, both included."""
    first, last = _get_point(start), _get_point(end)
    if not (start.get("isBezier") or end.get("isBezier")):
        return [first, last]
    offset = IMPLICIT_CONTROL_FRACTION * np.subtract(last, first)
    outgoing = _get_point(start["controlPoint2"]) if start.get("isBezier") else first + offset
    incoming = _get_point(end["controlPoint1"]) if end.get("isBezier") else last - offset
    t = np.linspace(0, 1, BEZIER_SEGMENT_COUNT + 1)
    weights = np.column_stack([(1 - t) ** 3, 3 * (1 - t) ** 2 * t, 3 * (1 - t) * t**2, t**3])
    return [(x, y) for x, y in (weights @ np.array([first, outgoing, incoming, last])).tolist()]


def _get_point(vertex: Vertex) -> Point:
    return float(vertex["x"]), float(vertex["y"])
