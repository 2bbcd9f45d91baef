/** Image pyramids. Levels are averaged, not subsampled, so that thin lines never disappear. */

import type { Size } from "../geometry/points";

export interface PyramidLevel extends Size {
  pixels: Uint16Array;
  /** The width and height of this level's pixels, in image pixels. */
  step: [x: number, y: number];
}

/** Levels ordered from finest to coarsest. */
export type ImagePyramid = PyramidLevel[];

export type IntensityWindow = [low: number, high: number];

const MIN_LEVEL_SIZE_PX = 64;

export function buildPyramid(finestLevel: PyramidLevel): ImagePyramid {
  const levels = [finestLevel];
  let level = finestLevel;
  while (Math.max(level.rows, level.columns) > MIN_LEVEL_SIZE_PX) {
    level = downsampleLevel(level);
    levels.push(level);
  }
  return levels;
}

function downsampleLevel({ pixels, rows, columns, step }: PyramidLevel): PyramidLevel {
  const halfSize = { rows: (rows + 1) >> 1, columns: (columns + 1) >> 1 };
  const output = new Uint16Array(halfSize.rows * halfSize.columns);
  for (let y = 0, index = 0; y < rows; y += 2) {
    const upperOffset = y * columns;
    const lowerOffset = y + 1 < rows ? upperOffset + columns : upperOffset;
    for (let x = 0; x < columns; x += 2) {
      const nextX = x + 1 < columns ? x + 1 : x;
      output[index++] =
        (pixels[upperOffset + x] +
          pixels[upperOffset + nextX] +
          pixels[lowerOffset + x] +
          pixels[lowerOffset + nextX] +
          2) >>
        2;
    }
  }
  return { ...halfSize, pixels: output, step: [step[0] * 2, step[1] * 2] };
}

/** Return the coarsest level whose step is at most `maxStep`, or the finest level if there is none. */
export function selectLevel(pyramid: ImagePyramid, maxStep: number): PyramidLevel {
  return pyramid.findLast((level) => level.step[0] <= maxStep) ?? pyramid[0];
}

/** Decode a grayscale PNG or JPEG that covers `imageSize`, mapping 0 to `low` and 255 to `high`. */
export async function decodeLevel(
  file: Blob,
  imageSize: Size,
  [low, high]: IntensityWindow,
): Promise<PyramidLevel> {
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" });
  const { width: columns, height: rows } = bitmap;
  const context = new OffscreenCanvas(columns, rows).getContext("2d", { willReadFrequently: true });
  if (!context) throw new Error(`OffscreenCanvas gave no 2D context for ${columns}x${rows} pixels.`);
  context.drawImage(bitmap, 0, 0);
  bitmap.close();
  const { data } = context.getImageData(0, 0, columns, rows);
  // Free the canvas memory now, because playback allocates canvases faster than they are garbage-collected.
  context.canvas.width = 0;
  const lookupTable = Uint16Array.from({ length: 256 }, (_, intensity) =>
    Math.round(Math.min(65535, Math.max(0, low + (intensity * (high - low)) / 255))),
  );
  const pixels = new Uint16Array(rows * columns);
  for (let index = 0; index < pixels.length; index++) pixels[index] = lookupTable[data[index * 4]];
  return { pixels, rows, columns, step: [imageSize.columns / columns, imageSize.rows / rows] };
}

export const getBuffers = (pyramid: ImagePyramid) =>
  pyramid.map((level) => level.pixels.buffer as ArrayBuffer);
