/** A traced line as one segment per pair of consecutive clicks, and the edits that a click makes. */

import { projectOntoPath } from "../../geometry/paths";
import { computeDistance, getLast, type Point } from "../../geometry/points";

/** Polyline segments, each of which starts at the end of the previous one. */
export type Route = Point[][];
export type PathFinder = (from: Point, to: Point) => Point[] | Promise<Point[]>;

export const flattenRoute = (route: Route): Point[] => [
  route[0][0],
  ...route.flatMap((segment) => segment.slice(1)),
];
export const getAnchors = (route: Route): Point[] => [route[0][0], ...route.map(getLast)];

/**
 * Append a segment to `route`, so that `click` becomes its tip.
 *
 * Catheters loop and reverse, so the position of a click cannot distinguish an extension from a correction.
 */
export async function extendRoute(route: Route, click: Point, findPath: PathFinder): Promise<Route> {
  return [...route, await findPath(getLast(getLast(route)), click)];
}

/** Reroute `route` through `click`, or prepend `click` if it lies before the entry. The tip is unchanged. */
export async function addWaypoint(route: Route, click: Point, findPath: PathFinder): Promise<Route> {
  const path = flattenRoute(route);
  const entry = path[0];
  const detours = route.map(
    (segment) =>
      computeDistance(segment[0], click) +
      computeDistance(click, getLast(segment)) -
      computeDistance(segment[0], getLast(segment)),
  );
  if (projectOntoPath(path, click).position === 0 && computeDistance(entry, click) < Math.min(...detours)) {
    return [await findPath(click, entry), ...route];
  }
  const costs = route.map((segment, index) => projectOntoPath(segment, click).distance + detours[index]);
  return splitSegment(route, costs.indexOf(Math.min(...costs)), click, findPath);
}

/** Replace the segment at `index` with two segments that meet at `waypoint`. */
export async function splitSegment(
  route: Route,
  index: number,
  waypoint: Point,
  findPath: PathFinder,
): Promise<Route> {
  const firstPart = (await findPath(waypoint, route[index][0])).toReversed();
  return route.toSpliced(index, 1, firstPart, await findPath(waypoint, getLast(route[index])));
}

/** Move the anchor at `index` to `to`, and retrace the adjacent segments. */
export async function moveAnchor(
  route: Route,
  index: number,
  to: Point,
  findPath: PathFinder,
): Promise<Route> {
  const segments = [...route];
  if (index > 0) segments[index - 1] = await findPath(route[index - 1][0], to);
  if (index < route.length) segments[index] = (await findPath(getLast(route[index]), to)).toReversed();
  return segments;
}
