/** Refinement of a coarse grid path onto the centreline of the underlying ridge. */

import { resamplePath } from "../../geometry/paths";
import { clamp, type Point } from "../../geometry/points";
import { computeRidgeStrength, FLANK_OFFSETS_PX, type RidgeMap } from "./ridges";

const STEP_PX = 3;
const SHIFT_PX = 0.5;
const MAX_SHIFT_STEPS = 8;
const OFFSET_PENALTY = 0.025;
const SHIFT_CHANGE_PENALTY = 0.15;
/** Removes oscillations shorter than about 2 cm, which are noise because catheters are stiff. */
const SMOOTHING_PASSES = 120;

export function refineCentreline(coarsePath: Point[], ridges: RidgeMap): Point[] {
  const path = smoothPath(resamplePath(coarsePath, STEP_PX), 8);
  if (path.length < 4) return [coarsePath[0], coarsePath[coarsePath.length - 1]];
  const offsetAlongNormal = (index: number, pixels: number): Point => {
    const before = path[Math.max(0, index - 1)];
    const after = path[Math.min(path.length - 1, index + 1)];
    const dx = after[0] - before[0];
    const dy = after[1] - before[1];
    const normalScale = pixels / (Math.hypot(dx, dy) || 1);
    return [path[index][0] - dy * normalScale, path[index][1] + dx * normalScale];
  };
  const scoreOffset = (index: number, pixels: number) => {
    const sampleAt = (offset: number) => interpolateDetail(ridges, offsetAlongNormal(index, pixels + offset));
    const scoreWidth = (offset: number) =>
      computeRidgeStrength(sampleAt(-offset), sampleAt(0), sampleAt(offset), 0);
    return (
      (scoreWidth(FLANK_OFFSETS_PX[0]) + scoreWidth(FLANK_OFFSETS_PX[1])) / 2 - OFFSET_PENALTY * pixels ** 2
    );
  };
  const shifts = findBestShifts(path.length, (index, shift) => scoreOffset(index, shift * SHIFT_PX));
  return smoothWithoutShrinking(shifts.map((shift, index) => offsetAlongNormal(index, shift * SHIFT_PX)));
}

/** Smooth `path` and add back the smoothed residual, because plain smoothing shrinks every bend. */
function smoothWithoutShrinking(path: Point[]): Point[] {
  const smoothedOnce = smoothPath(path, SMOOTHING_PASSES);
  const smoothedTwice = smoothPath(smoothedOnce, SMOOTHING_PASSES);
  return smoothedOnce.map(([x, y], index) => [
    2 * x - smoothedTwice[index][0],
    2 * y - smoothedTwice[index][1],
  ]);
}

/** Return the lateral shifts, zero at both ends, that maximise the total score minus a change penalty. */
function findBestShifts(count: number, scoreShift: (index: number, shift: number) => number): number[] {
  const candidateShifts = Array.from(
    { length: 2 * MAX_SHIFT_STEPS + 1 },
    (_, shiftIndex) => shiftIndex - MAX_SHIFT_STEPS,
  );
  let totals = candidateShifts.map((shift) => (shift ? Number.NEGATIVE_INFINITY : 0));
  const backpointers: number[][] = [];
  for (let index = 1; index < count; index++) {
    const stepBackpointers: number[] = [];
    const previousTotals = totals;
    totals = candidateShifts.map((shift, shiftIndex) => {
      let bestTotal = Number.NEGATIVE_INFINITY;
      for (
        let previousIndex = Math.max(0, shiftIndex - 2);
        previousIndex <= Math.min(candidateShifts.length - 1, shiftIndex + 2);
        previousIndex++
      ) {
        const total =
          previousTotals[previousIndex] - SHIFT_CHANGE_PENALTY * (previousIndex - shiftIndex) ** 2;
        if (total >= bestTotal) {
          bestTotal = total;
          stepBackpointers[shiftIndex] = previousIndex;
        }
      }
      return bestTotal + scoreShift(index, shift);
    });
    backpointers.push(stepBackpointers);
  }
  const shiftIndices = [MAX_SHIFT_STEPS];
  for (const stepBackpointers of backpointers.reverse()) {
    shiftIndices.push(stepBackpointers[shiftIndices[shiftIndices.length - 1]]);
  }
  return shiftIndices.reverse().map((shiftIndex) => candidateShifts[shiftIndex]);
}

/** Apply a [1, 2, 1] kernel to `path` `passes` times, with both end points fixed. */
function smoothPath(path: Point[], passes: number): Point[] {
  const [xs, ys] = [0, 1].map((axis) => {
    const values = Float64Array.from(path, (point) => point[axis]);
    for (let pass = 0; pass < passes; pass++) {
      for (let index = 1, previous = values[0]; index < values.length - 1; index++) {
        const current = values[index];
        values[index] = (previous + 2 * current + values[index + 1]) / 4;
        previous = current;
      }
    }
    return values;
  });
  return path.map((_, index) => [xs[index], ys[index]]);
}

function interpolateDetail({ detail, rows, columns }: RidgeMap, point: Point): number {
  const x = clamp(point[0], 0, columns - 1);
  const y = clamp(point[1], 0, rows - 1);
  const interpolateRow = (rowOffset: number) =>
    detail[rowOffset + Math.floor(x)] * (1 - (x % 1)) + detail[rowOffset + Math.ceil(x)] * (x % 1);
  return (
    interpolateRow(Math.floor(y) * columns) * (1 - (y % 1)) + interpolateRow(Math.ceil(y) * columns) * (y % 1)
  );
}
