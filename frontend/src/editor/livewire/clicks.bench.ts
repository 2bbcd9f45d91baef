/** Benchmark of the clicks needed to trace a reference path. Run by tests/benchmarks/trace_clicks.py. */

import { projectOntoPath, resamplePath } from "../../geometry/paths";
import { getLast, type Point, type Size } from "../../geometry/points";
import { buildPyramid } from "../../viewer/pyramid";
import { addWaypoint, flattenRoute, type PathFinder } from "./route";
import { createTraceInput, Tracer } from "./tracer";

const TOLERANCE_MM = 2;
const MAX_CLICKS = 15;

interface LabelledImage extends Size {
  /** The pixel spacing along x and y, in millimetres. */
  mm: Point;
  paths: Point[][];
}

/**
 * Count the clicks of a simulated reader who clicks both ends, then the reference point with the largest
 * error.
 */
async function countClicks(
  path: Point[],
  spacingMm: Point,
  findPath: PathFinder,
  clickMs: number[] = [],
): Promise<number> {
  const timeClick = async <T>(click: () => T) => {
    const startMs = performance.now();
    const result = await click();
    clickMs.push(performance.now() - startMs);
    return result;
  };
  const toMillimetres = (points: Point[]) =>
    points.map(([x, y]): Point => [x * spacingMm[0], y * spacingMm[1]]);
  const referencePath = toMillimetres(path);
  const referenceSamples = resamplePath(referencePath, 1);
  let route = [await timeClick(() => findPath(path[0], getLast(path)))];
  for (let clickCount = 2; clickCount < MAX_CLICKS; clickCount++) {
    const tracedPath = toMillimetres(flattenRoute(route));
    const referenceErrors = referenceSamples.map((point) => projectOntoPath(tracedPath, point).distance);
    const traceErrors = resamplePath(tracedPath, 1).map((point) => ({
      point,
      ...projectOntoPath(referencePath, point),
    }));
    const worstTraceError = traceErrors.reduce((a, b) => (b.distance > a.distance ? b : a));
    const maxReferenceError = Math.max(...referenceErrors);
    if (Math.max(maxReferenceError, worstTraceError.distance) <= TOLERANCE_MM) return clickCount;
    const [x, y] =
      referenceSamples[
        maxReferenceError > TOLERANCE_MM
          ? referenceErrors.indexOf(maxReferenceError)
          : Math.round(projectOntoPath(referenceSamples, worstTraceError.point).position)
      ];
    route = await timeClick(() => addWaypoint(route, [x / spacingMm[0], y / spacingMm[1]], findPath));
  }
  return MAX_CLICKS;
}

export async function measureClicks(
  image: LabelledImage,
  pixels: Uint8Array,
  probabilityMap: (Size & { pixels: Uint8Array }) | null,
) {
  const toPyramid = (level: Size & { pixels: Uint8Array }) =>
    buildPyramid({
      ...level,
      pixels: new Uint16Array(level.pixels),
      step: [image.columns / level.columns, image.rows / level.rows],
    });
  const tracer = new Tracer(
    image,
    createTraceInput(image, toPyramid({ ...image, pixels }), probabilityMap && toPyramid(probabilityMap)),
  );
  const results = [];
  for (const path of image.paths) {
    const clickMs: number[] = [];
    const clickCount = await countClicks(path, image.mm, (from, to) => tracer.findPath(from, to), clickMs);
    results.push({
      clicks: clickCount,
      clickMs,
      straight: await countClicks(path, image.mm, (from, to) => [from, to]),
    });
  }
  return results;
}
