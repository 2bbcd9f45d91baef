/**
 * Points and sizes. In image coordinates x runs right, y runs down, and (0, 0) is the top-left pixel's
 * centre.
 */

export type Point = [x: number, y: number];

export interface Size {
  rows: number;
  columns: number;
}

export const clamp = (value: number, low: number, high: number) => Math.min(high, Math.max(low, value));
export const computeDistance = (a: Point, b: Point) => Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2);
export const getLast = <T>(items: readonly T[]) => items[items.length - 1];

/** Return the nearest point inside an image of `size`, rounded to 0.01 pixels. */
export function clampToImage([x, y]: Point, size: Size): Point {
  const clampCoordinate = (value: number, count: number) =>
    Math.round(clamp(value, 0, count - 1) * 100) / 100;
  return [clampCoordinate(x, size.columns), clampCoordinate(y, size.rows)];
}
