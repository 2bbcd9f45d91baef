/** Image orientations in DICOM notation: the patient directions of the stored x and y axes, such as "LF". */

import type { Orientation, OrientationSource } from "../api/schema";
import type { Point } from "../geometry/points";

export const UPRIGHT: Orientation = "LF";

/** The screen direction of each patient direction in an upright frontal view. */
const SCREEN_DIRECTIONS: Record<string, Point> = { L: [1, 0], R: [-1, 0], F: [0, 1], H: [0, -1] };

/** Descriptions of the transform that displays each orientation upright. */
const CORRECTION_LABELS: Record<Orientation, string> = {
  LF: "Shown as stored",
  RF: "Flipped left to right",
  RH: "Rotated 180°",
  LH: "Flipped top to bottom",
  HL: "Rotated 90° anticlockwise",
  FR: "Rotated 90° clockwise",
  FL: "Rotated 90° clockwise and flipped",
  HR: "Rotated 90° anticlockwise and flipped",
};
const SOURCE_LABELS = { header: "as its header says", model: "by the model", reader: "by a reader" };

/** Return the screen directions of the stored x and y axes that display `orientation` upright. */
export function getAxes(orientation: Orientation): { xAxis: Point; yAxis: Point } {
  return { xAxis: SCREEN_DIRECTIONS[orientation[0]], yAxis: SCREEN_DIRECTIONS[orientation[1]] };
}

/** Return the orientation of an image that is upright when its axes point along `xAxis` and `yAxis`. */
export function getOrientation({ xAxis, yAxis }: { xAxis: Point; yAxis: Point }): Orientation {
  const findLetter = ([x, y]: Point) =>
    Object.entries(SCREEN_DIRECTIONS).find(([, direction]) => direction[0] === x && direction[1] === y)?.[0];
  return `${findLetter(xAxis)}${findLetter(yAxis)}` as Orientation;
}

/** Describe the applied correction and its `source`, or return "" if there was none. */
export function formatOrientation(orientation: Orientation, source: OrientationSource): string {
  if (source === "assumed" || (orientation === UPRIGHT && source === "header")) return "";
  return `${CORRECTION_LABELS[orientation]}, ${SOURCE_LABELS[source]}`;
}
