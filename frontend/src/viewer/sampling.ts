/**
 * Resamples an image to screen pixels. The window is applied afterwards, so changing it needs no resampling.
 */

import { clamp } from "../geometry/points";
import type { Rect } from "../geometry/rectangles";
import { type ImagePyramid, type PyramidLevel, selectLevel } from "./pyramid";
import type { Viewport } from "./viewport";

/** At this scale and above, pixels are displayed as squares that match what the brush paints. */
const NEAREST_NEIGHBOUR_MIN_SCALE = 8;
const TAP_COUNT = 3;
const WEIGHT_BITS = 12;

/** The source offsets and weights of each screen pixel along one axis, `TAP_COUNT` entries per pixel. */
interface FilterTaps {
  offsets: Int32Array;
  weights: Int32Array;
}

function computeTaps(
  axis: 0 | 1,
  from: number,
  to: number,
  view: Viewport,
  level: PyramidLevel,
  isHighQuality: boolean,
): FilterTaps {
  const imageAxis = view.isTransposed ? 1 - axis : axis;
  const sign = (imageAxis ? view.yAxis : view.xAxis)[axis];
  const [count, stride] = imageAxis ? [level.rows, level.columns] : [level.columns, 1];
  const footprint = 1 / (view.pixelSize[imageAxis] * level.step[imageAxis]);
  // A box width of 1 gives linear interpolation. A wider box averages the screen pixel's footprint.
  const boxWidth =
    isHighQuality && view.scale < NEAREST_NEIGHBOUR_MIN_SCALE ? clamp(footprint, 1, TAP_COUNT - 1) : 0;
  const taps = {
    offsets: new Int32Array((to - from) * TAP_COUNT),
    weights: new Int32Array((to - from) * TAP_COUNT),
  };
  for (let screenCoordinate = from, tapIndex = 0; screenCoordinate < to; screenCoordinate++) {
    const start = (screenCoordinate + 0.5 - view.origin[axis]) * sign * footprint - boxWidth / 2;
    let previousWeight = 0;
    for (let tap = 0; tap < TAP_COUNT; tap++, tapIndex++) {
      const sourceIndex = Math.floor(start) + tap;
      const cumulativeWeight = Math.round(
        (boxWidth ? Math.min(1, (sourceIndex + 1 - start) / boxWidth) : 1) * 2 ** WEIGHT_BITS,
      );
      taps.offsets[tapIndex] = clamp(sourceIndex, 0, count - 1) * stride;
      taps.weights[tapIndex] = cumulativeWeight - previousWeight;
      previousWeight = cumulativeWeight;
    }
  }
  return taps;
}

/**
 * Fill `rect` of the view-sized `output`. If `isHighQuality` is false, use fast nearest-neighbour sampling.
 */
export function samplePyramid(
  pyramid: ImagePyramid,
  view: Viewport,
  rect: Rect,
  isHighQuality: boolean,
  output: Uint16Array,
): void {
  if (rect.right <= rect.left || rect.bottom <= rect.top) return;
  const level = selectLevel(pyramid, (isHighQuality ? 1 : Math.SQRT2) / view.scale);
  const xTaps = computeTaps(0, rect.left, rect.right, view, level, isHighQuality);
  const yTaps = computeTaps(1, rect.top, rect.bottom, view, level, isHighQuality);
  const width = rect.right - rect.left;
  // Adjacent screen rows use the same source rows, so recently filtered rows are cached.
  const rowCache = new Map<number, Int32Array>();
  const freeRows = Array.from({ length: TAP_COUNT + 1 }, () => new Int32Array(width));
  const getFilteredRow = (offset: number) => {
    let row = rowCache.get(offset);
    if (!row) {
      row = freeRows.pop();
      if (!row) {
        const [[oldestOffset, recycledRow]] = rowCache;
        rowCache.delete(oldestOffset);
        row = recycledRow;
      }
      filterHorizontally(level.pixels, offset, xTaps, row);
    }
    rowCache.delete(offset);
    rowCache.set(offset, row);
    return row;
  };
  for (let y = rect.top, tapIndex = 0; y < rect.bottom; y++, tapIndex += TAP_COUNT) {
    const target = output.subarray(y * view.width + rect.left, y * view.width + rect.right);
    if (!isHighQuality) {
      sampleNearestRow(level.pixels, yTaps.offsets[tapIndex], xTaps.offsets, target);
      continue;
    }
    const rows = [0, 1, 2].map((tap) =>
      getFilteredRow(yTaps.offsets[yTaps.weights[tapIndex + tap] ? tapIndex + tap : tapIndex]),
    );
    filterVertically(rows, yTaps.weights.subarray(tapIndex, tapIndex + TAP_COUNT), target);
  }
}

function sampleNearestRow(
  pixels: Uint16Array,
  rowOffset: number,
  offsets: Int32Array,
  output: Uint16Array,
): void {
  for (let x = 0, tapIndex = 0; x < output.length; x++, tapIndex += TAP_COUNT) {
    output[x] = pixels[rowOffset + offsets[tapIndex]];
  }
}

const ROUNDING_OFFSET = 1 << (WEIGHT_BITS - 1);

function filterHorizontally(
  pixels: Uint16Array,
  rowOffset: number,
  { offsets, weights }: FilterTaps,
  output: Int32Array,
): void {
  for (let x = 0, tapIndex = 0; x < output.length; x++, tapIndex += TAP_COUNT) {
    const sum =
      Math.imul(pixels[rowOffset + offsets[tapIndex]], weights[tapIndex]) +
      Math.imul(pixels[rowOffset + offsets[tapIndex + 1]], weights[tapIndex + 1]) +
      Math.imul(pixels[rowOffset + offsets[tapIndex + 2]], weights[tapIndex + 2]);
    output[x] = (sum + ROUNDING_OFFSET) >> WEIGHT_BITS;
  }
}

function filterVertically([a, b, c]: Int32Array[], weights: Int32Array, output: Uint16Array): void {
  const [weightA, weightB, weightC] = weights;
  for (let x = 0; x < output.length; x++) {
    output[x] =
      (Math.imul(a[x], weightA) + Math.imul(b[x], weightB) + Math.imul(c[x], weightC) + ROUNDING_OFFSET) >>
      WEIGHT_BITS;
  }
}
