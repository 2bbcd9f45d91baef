/**
 * Window presets. Radiograph intensities have no fixed unit, so each is computed from a region of the image.
 */

import { type ImagePyramid, type IntensityWindow, selectLevel } from "./pyramid";
import type { Viewer } from "./viewer";

type FractionRange = [from: number, to: number];

const DEFAULT_PRESET = "As taken";
/**
 * Each preset's region, as fractions of the image size, and the intensity quantiles that bound its window.
 */
const PRESETS: Record<string, { xRange: FractionRange; yRange: FractionRange; quantiles: FractionRange }> = {
  Mediastinum: { xRange: [0.35, 0.65], yRange: [0.15, 0.65], quantiles: [0.1, 1] },
  Lungs: { xRange: [0.15, 0.85], yRange: [0.15, 0.65], quantiles: [0, 0.75] },
  "Whole chest": { xRange: [0.1, 0.9], yRange: [0.05, 0.9], quantiles: [0.01, 0.99] },
};
const SAMPLE_SIZE_PX = 100;
const MARGIN_FRACTION = 0.15;

const presetNames = new WeakMap<IntensityWindow, string>();

/** Return the name of the active preset, or undefined if the window was adjusted manually. */
export function getPresetName({ display, defaultWindow }: Viewer): string | undefined {
  return display.window === defaultWindow ? DEFAULT_PRESET : presetNames.get(display.window);
}

export function applyNextPreset(viewer: Viewer): void {
  const names = [DEFAULT_PRESET, ...Object.keys(PRESETS)];
  const name = names[(names.indexOf(getPresetName(viewer) ?? "") + 1) % names.length];
  const window =
    name in PRESETS && viewer.pyramid ? computePresetWindow(viewer.pyramid, name) : viewer.defaultWindow;
  presetNames.set(window, name);
  viewer.setDisplay({ window });
}

function computePresetWindow(pyramid: ImagePyramid, name: string): IntensityWindow {
  const { xRange, yRange, quantiles } = PRESETS[name];
  const { pixels, rows, columns } = selectLevel(
    pyramid,
    (pyramid[0].columns * pyramid[0].step[0]) / SAMPLE_SIZE_PX,
  );
  const isInRange = (index: number, count: number, [from, to]: FractionRange) =>
    index + 1 >= from * count && index <= to * count;
  const regionPixels = pixels
    .filter(
      (_, index) =>
        isInRange(index % columns, columns, xRange) && isInRange(Math.floor(index / columns), rows, yRange),
    )
    .sort();
  const [low, high] = quantiles.map(
    (quantile) => regionPixels[Math.round(quantile * (regionPixels.length - 1))],
  );
  const margin = Math.max(1, MARGIN_FRACTION * (high - low));
  return [low - margin, high + margin];
}
