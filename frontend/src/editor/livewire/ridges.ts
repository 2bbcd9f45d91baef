/** An oriented ridge filter that scores each grid cell as a thin bright line in eight directions. */

import type { Point, Size } from "../../geometry/points";
import { computeLocalContrast } from "../../viewer/filters";

/** An image resampled to `WORKING_SIZE_PX` on its longer side: about 0.4 mm per pixel for a chest. */
export interface TraceInput extends Size {
  pixels: Uint16Array;
  /** A model's device probability for each pixel, from 0 to 255. */
  probabilityMap: Uint16Array | null;
}

export const WORKING_SIZE_PX = 1024;
/** The cell size of the search grid. */
export const CELL_SIZE_PX = 4;

const ORIENTATIONS: Point[] = [
  [1, 0],
  [2, 1],
  [1, 1],
  [1, 2],
  [0, 1],
  [-1, 2],
  [-1, 1],
  [-2, 1],
];
export const HEADINGS: Point[] = [...ORIENTATIONS, ...ORIENTATIONS.map(([x, y]): Point => [-x, -y])];

/** The distances from a line's centre at which the background is sampled, for thin and thick lines. */
export const FLANK_OFFSETS_PX = [2.8, 6.5];
const CONTRAST_RADIUS_PX = 10;
const SMOOTHING_LENGTH_PX = 6;
/** The limit on normalised detail, so that a bright lead or wire scores no higher than a catheter. */
const MAX_DETAIL = 3;
const EDGE_PENALTY = 0.4;
/** The ridge strength at which the cost is halfway between 1 and `MIN_COST`. */
const HALF_COST_STRENGTH = 0.5;
const MIN_COST = 0.1;
const PROBABILITY_DISCOUNT = 0.8;

export interface RidgeMap extends Size {
  /** The high-pass image, divided by the local mean deviation. */
  detail: Float32Array;
  grid: Size;
  /** The cost per cell length, from 0 to 1, indexed by `cell * 8 + direction`. */
  costs: Float32Array;
  /** The cost multiplier of each cell, which is lower where the model's device probability is higher. */
  costFactors: Float32Array;
}

export function computeRidgeMap({ pixels, probabilityMap, rows, columns }: TraceInput): RidgeMap {
  const size = { rows, columns };
  const detail = normalizeDetail(new Float32Array(pixels), size);
  const grid = { rows: Math.ceil(rows / CELL_SIZE_PX), columns: Math.ceil(columns / CELL_SIZE_PX) };
  const costs = new Float32Array(grid.rows * grid.columns * ORIENTATIONS.length);
  const smoothed = new Float32Array(detail.length);
  ORIENTATIONS.forEach((heading, direction) => {
    smoothAlongHeading(detail, size, heading, smoothed);
    maxPoolRidgeStrength(smoothed, size, heading, costs.subarray(direction), grid.columns);
  });
  for (let index = 0; index < costs.length; index++) {
    const strength = costs[index] / HALF_COST_STRENGTH;
    costs[index] = MIN_COST + (1 - MIN_COST) / (1 + strength * strength * strength);
  }
  return { ...size, detail, grid, costs, costFactors: computeCostFactors(probabilityMap, size, grid) };
}

function normalizeDetail(pixels: Float32Array, size: Size): Float32Array {
  const { mean, meanDeviation } = computeLocalContrast(pixels, size, CONTRAST_RADIUS_PX);
  // The floor prevents noise in flat regions, such as air, from being amplified into lines.
  let total = 0;
  for (let index = 0; index < meanDeviation.length; index++) total += meanDeviation[index];
  const noiseFloor = total / meanDeviation.length / 2 + 1e-3;
  for (let index = 0; index < pixels.length; index++) {
    pixels[index] = Math.max(
      -MAX_DETAIL,
      Math.min(MAX_DETAIL, (pixels[index] - mean[index]) / (meanDeviation[index] + noiseFloor)),
    );
  }
  return pixels;
}

/** Apply a forward and backward exponential filter along one heading, to reduce noise on faint lines. */
function smoothAlongHeading(
  values: Float32Array,
  { columns }: Size,
  [dx, dy]: Point,
  output: Float32Array,
): void {
  const step = dy * columns + dx;
  const alpha = 1 - Math.exp(-Math.hypot(dx, dy) / SMOOTHING_LENGTH_PX);
  output.set(values);
  for (let index = step; index < output.length; index++) {
    output[index] = output[index - step] + alpha * (output[index] - output[index - step]);
  }
  for (let index = output.length - step - 1; index >= 0; index--) {
    output[index] = output[index + step] + alpha * (output[index] - output[index + step]);
  }
}

function maxPoolRidgeStrength(
  smoothed: Float32Array,
  size: Size,
  [dx, dy]: Point,
  output: Float32Array,
  gridColumns: number,
): void {
  const { rows, columns } = size;
  const getFlankOffset = (distancePx: number) => {
    const normalScale = distancePx / Math.hypot(dx, dy);
    return Math.round(dx * normalScale) * columns - Math.round(dy * normalScale);
  };
  const [narrowOffset, wideOffset] = FLANK_OFFSETS_PX.map(getFlankOffset);
  const margin = Math.ceil(FLANK_OFFSETS_PX[1]);
  for (let y = margin; y < rows - margin; y++) {
    const cellRow = Math.floor(y / CELL_SIZE_PX) * gridColumns;
    for (let x = margin, index = y * columns + margin; x < columns - margin; x++, index++) {
      const strength = Math.max(
        computeRidgeStrength(
          smoothed[index - narrowOffset],
          smoothed[index],
          smoothed[index + narrowOffset],
          EDGE_PENALTY,
        ),
        computeRidgeStrength(
          smoothed[index - wideOffset],
          smoothed[index],
          smoothed[index + wideOffset],
          EDGE_PENALTY,
        ),
      );
      const cell = (cellRow + ((x / CELL_SIZE_PX) | 0)) * 8;
      if (strength > output[cell]) output[cell] = strength;
    }
  }
}

/** Return how much `centre` exceeds both flanks. `edgePenalty` suppresses one-sided edges, such as ribs. */
export function computeRidgeStrength(
  left: number,
  centre: number,
  right: number,
  edgePenalty: number,
): number {
  return centre - (left + right + edgePenalty * Math.abs(left - right)) / 2;
}

function computeCostFactors(
  probabilityMap: Uint16Array | null,
  { rows, columns }: Size,
  grid: Size,
): Float32Array {
  const cellMaxima = new Float32Array(grid.rows * grid.columns);
  if (!probabilityMap) return cellMaxima.fill(1);
  for (let y = 0, index = 0; y < rows; y++) {
    for (let x = 0; x < columns; x++, index++) {
      const cell = ((y / CELL_SIZE_PX) | 0) * grid.columns + ((x / CELL_SIZE_PX) | 0);
      cellMaxima[cell] = Math.max(cellMaxima[cell], probabilityMap[index]);
    }
  }
  return cellMaxima.map((probability) => 1 - PROBABILITY_DISCOUNT * Math.sqrt(probability / 255));
}
