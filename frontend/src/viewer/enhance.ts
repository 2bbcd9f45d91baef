/** A local-contrast filter for lines: it attenuates low frequencies and amplifies low-contrast detail. */

import { clamp } from "../geometry/points";
import { boxBlur, computeLocalContrast } from "./filters";
import { buildPyramid, type ImagePyramid, type IntensityWindow, selectLevel } from "./pyramid";

/** The image size at which detail is amplified. Finer detail is mostly noise. */
const DETAIL_SIZE_PX = 600;
const SHADING_GAIN = 0.55;
/** The target amplitude of typical detail, as a fraction of the window width. */
const TARGET_CONTRAST = 0.045;
const MAX_GAIN = 5;

export function enhanceContrast(pyramid: ImagePyramid, [low, high]: IntensityWindow): ImagePyramid {
  const [fineLevel] = pyramid;
  const coarseLevel = selectLevel(pyramid, Math.max(fineLevel.rows, fineLevel.columns) / DETAIL_SIZE_PX);
  const radius = Math.max(2, Math.round(Math.max(coarseLevel.rows, coarseLevel.columns) / 90));
  const denoised = boxBlur(new Float32Array(coarseLevel.pixels), coarseLevel, 1);
  const { mean, meanDeviation } = computeLocalContrast(denoised, coarseLevel, radius);
  const corrections = denoised.map((intensity, index) => {
    const gain = clamp((TARGET_CONTRAST * (high - low)) / (meanDeviation[index] + 1e-6), 1, MAX_GAIN);
    return (gain - 1) * (intensity - mean[index]) + (SHADING_GAIN - 1) * (mean[index] - (low + high) / 2);
  });

  const levelRatio = fineLevel.step[0] / coarseLevel.step[0];
  const toCoarseCoordinate = (index: number, count: number) =>
    clamp((index + 0.5) * levelRatio - 0.5, 0, count - 1);
  const xs = Float32Array.from({ length: fineLevel.columns }, (_, x) =>
    toCoarseCoordinate(x, coarseLevel.columns),
  );
  const rowCorrections = new Float32Array(coarseLevel.columns + 1);
  const pixels = new Uint16Array(fineLevel.pixels.length);
  for (let y = 0, index = 0; y < fineLevel.rows; y++) {
    const row = toCoarseCoordinate(y, coarseLevel.rows);
    const upperOffset = Math.floor(row) * coarseLevel.columns;
    const lowerOffset = Math.ceil(row) * coarseLevel.columns;
    const lowerWeight = row % 1;
    for (let x = 0; x < coarseLevel.columns; x++) {
      rowCorrections[x] =
        corrections[upperOffset + x] * (1 - lowerWeight) + corrections[lowerOffset + x] * lowerWeight;
    }
    for (let x = 0; x < fineLevel.columns; x++, index++) {
      const left = xs[x] | 0;
      const corrected =
        fineLevel.pixels[index] +
        rowCorrections[left] +
        (xs[x] - left) * (rowCorrections[left + 1] - rowCorrections[left]);
      pixels[index] = clamp(corrected + 0.5, 0, 65535);
    }
  }
  return buildPyramid({ ...fineLevel, pixels });
}
