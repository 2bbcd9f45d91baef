/** Axis-aligned rectangles. */

import type { Point } from "./points";

/** A rectangle whose `right` and `bottom` are exclusive. */
export interface Rect {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export function getBounds(points: Point[], margin = 0): Rect {
  const xs = points.map(([x]) => x);
  const ys = points.map(([, y]) => y);
  return {
    left: Math.min(...xs) - margin,
    top: Math.min(...ys) - margin,
    right: Math.max(...xs) + margin,
    bottom: Math.max(...ys) + margin,
  };
}

export function uniteRects(a: Rect | null, b: Rect): Rect {
  if (!a) return b;
  return getBounds([a, b].flatMap(getCorners));
}

export function getCorners({ left, top, right, bottom }: Rect): Point[] {
  return [
    [left, top],
    [right, top],
    [right, bottom],
    [left, bottom],
  ];
}
