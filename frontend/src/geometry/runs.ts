/** Binary masks as column-major runs: set operations and rasterisation. Cost depends on the mask, not the image size. */

import { clamp, type Point, type Size } from "./points";

/** An immutable array of ascending offsets `x * rows + y`: each run's start, then its exclusive end. */
export type Runs = Int32Array;

export const EMPTY_RUNS: Runs = new Int32Array();

export function appendRun(offsets: number[], start: number, end: number): void {
  if (end <= start) return;
  if (offsets.at(-1) === start) offsets[offsets.length - 1] = end;
  else offsets.push(start, end);
}

/**
 * Apply a set operation. The bits of `truthTable` select pixels only in `a` (2), only in `b` (4) and in both
 * (8).
 */
function combineRuns(a: Runs, b: Runs, truthTable: number): Runs {
  const output = new Int32Array(a.length + b.length);
  let i = 0;
  let j = 0;
  let count = 0;
  while (i < a.length || j < b.length) {
    const offset = j === b.length || (i < a.length && a[i] < b[j]) ? a[i] : b[j];
    if (i < a.length && a[i] === offset) i++;
    if (j < b.length && b[j] === offset) j++;
    const isInside = (truthTable >> ((i & 1) | ((j & 1) << 1))) & 1;
    if (isInside !== (count & 1)) output[count++] = offset;
  }
  return output.subarray(0, count);
}

export const uniteRuns = (a: Runs, b: Runs) => combineRuns(a, b, 2 | 4 | 8);
export const subtractRuns = (a: Runs, b: Runs) => combineRuns(a, b, 2);

/** Count the entries of `runs` that are at most `offset`. The count is odd if `offset` is inside the mask. */
export function countOffsetsUpTo(runs: Runs, offset: number): number {
  let low = 0;
  let high = runs.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (runs[middle] <= offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function hasOverlap(a: Runs, b: Runs): boolean {
  return combineRuns(a, b, 8).length > 0;
}

/** Snap a point to a pixel centre if `diameter` is odd, and to a pixel corner if it is even. */
export function snapBrushCentre([x, y]: Point, diameter: number): Point {
  const snapCoordinate = (value: number) =>
    diameter % 2 ? Math.floor(value + 0.5) : Math.floor(value) + 0.5;
  return [snapCoordinate(x), snapCoordinate(y)];
}

/** Return the pixels whose centres a round brush of `diameter` covers between `from` and `to`. */
export function rasterizeStroke(from: Point, to: Point, diameter: number, { rows, columns }: Size): Runs {
  const ends = [snapBrushCentre(from, diameter), snapBrushCentre(to, diameter)].sort((a, b) => a[0] - b[0]);
  const [[x0, y0], [x1, y1]] = ends;
  const radius = diameter / 2;
  const length = Math.hypot(x1 - x0, y1 - y0) || 1;
  const normalX = ((y1 - y0) * radius) / length;
  const normalY = ((x0 - x1) * radius) / length;
  const offsets: number[] = [];
  const lastColumn = Math.min(columns - 1, x1 + radius);
  for (let x = Math.max(0, Math.ceil(x0 - radius)); x <= lastColumn; x++) {
    // The stroke is convex, so a column crosses its boundary on the end circles or the straight sides.
    const ys: number[] = [];
    for (const [centreX, centreY] of ends) {
      const halfChord = Math.sqrt(radius ** 2 - (x - centreX) ** 2);
      if (halfChord >= 0) ys.push(centreY - halfChord, centreY + halfChord);
    }
    for (const sign of [-1, 1]) {
      const fraction = (x - x0 - sign * normalX) / (x1 - x0);
      if (fraction >= 0 && fraction <= 1) ys.push(y0 + sign * normalY + fraction * (y1 - y0));
    }
    const top = Math.max(0, Math.ceil(Math.min(...ys) - 1e-9));
    const bottom = Math.min(rows, Math.floor(Math.max(...ys) + 1e-9) + 1);
    appendRun(offsets, x * rows + top, x * rows + bottom);
  }
  return Int32Array.from(offsets);
}

/** Return the pixels whose centres are inside `polygon`, by the even-odd rule. */
export function rasterizePolygon(polygon: Point[], { rows, columns }: Size): Runs {
  const crossings: number[][] = Array.from({ length: columns }, () => []);
  polygon.forEach((vertex, index) => {
    const [[x0, y0], [x1, y1]] = [vertex, polygon[(index + 1) % polygon.length]].sort((a, b) => a[0] - b[0]);
    for (let x = Math.max(0, Math.ceil(x0)); x < Math.min(columns, x1); x++) {
      crossings[x].push(clamp(Math.ceil(y0 + ((x - x0) * (y1 - y0)) / (x1 - x0)), 0, rows));
    }
  });
  const offsets: number[] = [];
  crossings.forEach((ys, x) => {
    ys.sort((a, b) => a - b);
    for (let index = 0; index < ys.length; index += 2) {
      appendRun(offsets, x * rows + ys[index], x * rows + ys[index + 1]);
    }
  });
  return Int32Array.from(offsets);
}
