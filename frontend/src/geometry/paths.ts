/** Polyline projection, resampling and simplification. */

import simplifyPath from "simplify-js";
import { clamp, computeDistance, getLast, type Point } from "./points";

/**
 * Return the `distance` from `point` to `path`, and the `position` of the nearest point on `path` as the
 * segment index plus the fraction of that segment.
 */
export function projectOntoPath(path: Point[], point: Point): { distance: number; position: number } {
  let nearest = { distance: computeDistance(path[0], point), position: 0 };
  for (let index = 0; index + 1 < path.length; index++) {
    const [x, y] = path[index];
    const dx = path[index + 1][0] - x;
    const dy = path[index + 1][1] - y;
    const fraction = clamp(((point[0] - x) * dx + (point[1] - y) * dy) / (dx * dx + dy * dy || 1), 0, 1);
    const segmentDistance = computeDistance([x + fraction * dx, y + fraction * dy], point);
    if (segmentDistance < nearest.distance) {
      nearest = { distance: segmentDistance, position: index + fraction };
    }
  }
  return nearest;
}

/** Return evenly spaced points along `path`, about `step` apart, including both end points. */
export function resamplePath(path: Point[], step: number): Point[] {
  const cumulativeLengths = [0];
  for (let i = 1; i < path.length; i++) {
    cumulativeLengths.push(cumulativeLengths[i - 1] + computeDistance(path[i - 1], path[i]));
  }
  const segmentCount = Math.max(1, Math.round(getLast(cumulativeLengths) / step));
  const points: Point[] = [path[0]];
  for (let index = 1, endIndex = 1; index < segmentCount; index++) {
    const targetLength = (getLast(cumulativeLengths) * index) / segmentCount;
    while (cumulativeLengths[endIndex] < targetLength) endIndex++;
    const fraction =
      (targetLength - cumulativeLengths[endIndex - 1]) /
      (cumulativeLengths[endIndex] - cumulativeLengths[endIndex - 1]);
    const from = path[endIndex - 1];
    const to = path[endIndex];
    points.push([from[0] + fraction * (to[0] - from[0]), from[1] + fraction * (to[1] - from[1])]);
  }
  return [...points, getLast(path)];
}

export function simplifyPolyline(path: Point[], tolerance: number): Point[] {
  const points = path.map(([x, y]) => ({ x, y }));
  return simplifyPath(points, tolerance, true).map(({ x, y }) => [x, y]);
}
