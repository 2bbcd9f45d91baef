/** Conversion between frame indices and seconds. Frame times can be unevenly spaced. */

import { getLast } from "../geometry/points";

/** Return the last frame that starts at or before `seconds`. */
export function findFrameAt(times: number[], seconds: number): number {
  let low = 0;
  let high = times.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (times[middle] <= seconds) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** Return the end time of `frame`. The last frame is given the mean frame duration. */
export function getFrameEnd(times: number[], frame: number): number {
  const meanDuration = (getLast(times) - times[0]) / (times.length - 1) || 1;
  return times[frame + 1] ?? getLast(times) + meanDuration;
}

/** Format `seconds` as "m:ss.ss". */
export function formatTime(seconds: number): string {
  const hundredths = Math.round(seconds * 100);
  return `${Math.floor(hundredths / 6000)}:${((hundredths % 6000) / 100).toFixed(2).padStart(5, "0")}`;
}

export function findNearestFrame(times: number[], seconds: number): number {
  const frame = findFrameAt(times, seconds);
  return times[frame + 1] - seconds < seconds - times[frame] ? frame + 1 : frame;
}
