/** Blur and local-contrast filters for floating-point images. */

import type { Size } from "../geometry/points";

/** Apply two passes of a separable box filter of width `2 * radius + 1`, in time independent of `radius`. */
export function boxBlur(values: Float32Array, { rows, columns }: Size, radius: number): Float32Array {
  const blurOnce = (input: Float32Array) =>
    filterAndTranspose(filterAndTranspose(input, rows, columns, radius), columns, rows, radius);
  return blurOnce(blurOnce(values));
}

function filterAndTranspose(
  values: Float32Array,
  rows: number,
  columns: number,
  radius: number,
): Float32Array {
  const output = new Float32Array(values.length);
  const weight = 1 / (2 * radius + 1);
  for (let y = 0; y < rows; y++) {
    const rowOffset = y * columns;
    let sum = 0;
    for (let x = -radius; x <= radius; x++) sum += values[rowOffset + Math.min(columns - 1, Math.max(0, x))];
    for (let x = 0; x < columns; x++) {
      output[x * rows + y] = sum * weight;
      sum +=
        values[rowOffset + Math.min(columns - 1, x + radius + 1)] -
        values[rowOffset + Math.max(0, x - radius)];
    }
  }
  return output;
}

/** Return the local mean of `values`, and the local mean absolute deviation from it. */
export function computeLocalContrast(values: Float32Array, size: Size, radius: number) {
  const mean = boxBlur(values, size, radius);
  const deviations = new Float32Array(values.length);
  for (let index = 0; index < deviations.length; index++) {
    deviations[index] = Math.abs(values[index] - mean[index]);
  }
  return { mean, meanDeviation: boxBlur(deviations, size, 2 * radius) };
}
