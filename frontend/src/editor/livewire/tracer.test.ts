import * as fc from "fast-check";
import { expect, test } from "vitest";
import { projectOntoPath } from "../../geometry/paths";
import { getLast, type Point } from "../../geometry/points";
import { buildPyramid } from "../../viewer/pyramid";
import { addWaypoint, extendRoute, flattenRoute, getAnchors, type PathFinder, type Route } from "./route";
import { createTraceInput, Tracer } from "./tracer";

const IMAGE_SIZE = { rows: 256, columns: 256 };
const makeArc = (amplitude: number) =>
  Array.from({ length: 21 }, (_, i): Point => [128 + amplitude * Math.sin((i * Math.PI) / 20), 28 + 10 * i]);

function renderPaths(paths: Point[][], brightness: number) {
  const pixels = Uint16Array.from({ length: 256 * 256 }, (_, index) => {
    const distance = Math.min(
      ...paths.map((path) => projectOntoPath(path, [index % 256, index >> 8]).distance),
    );
    return brightness * Math.exp(-2 * distance ** 2);
  });
  return buildPyramid({ ...IMAGE_SIZE, pixels, step: [1, 1] });
}

test("Tracer takes the shorter line unless the probability map favours the longer", {
  timeout: 120_000,
}, () => {
  const shortPath = makeArc(-15);
  const longPath = makeArc(90);
  const pyramid = renderPaths([shortPath, longPath], 1000);
  const computeMaxError = (probabilityMap: Point[] | null, path: Point[]) => {
    const tracer = new Tracer(
      IMAGE_SIZE,
      createTraceInput(IMAGE_SIZE, pyramid, probabilityMap && renderPaths([probabilityMap], 255)),
    );
    return Math.max(
      ...tracer.findPath(path[0], getLast(path)).map((point) => projectOntoPath(path, point).distance),
    );
  };
  expect(computeMaxError(null, shortPath)).toBeLessThan(1);
  expect(computeMaxError(longPath, longPath)).toBeLessThan(1);
});

const findStraightPath: PathFinder = (from, to) => [from, to];

test("addWaypoint reroutes or extends the entry, and never moves the tip", async () => {
  const route: Route = [findStraightPath([0, 0], [0, 100]) as Point[]];
  const getWaypointAnchors = async (click: Point) =>
    getAnchors(await addWaypoint(route, click, findStraightPath)).join(" ");
  expect(await getWaypointAnchors([40, 50])).toBe("0,0 40,50 0,100");
  expect(await getWaypointAnchors([30, 120])).toBe("0,0 30,120 0,100");
  expect(await getWaypointAnchors([5, -30])).toBe("5,-30 0,0 0,100");
});

/** Trace `path` from its entry to `stopIndex`, then click each later point, which must become the tip. */
async function replayClicks(path: Point[], stopIndex: number): Promise<void> {
  let route = [await findStraightPath(path[0], path[stopIndex])];
  for (const click of path.slice(stopIndex + 1)) {
    route = await extendRoute(route, click, findStraightPath);
    expect(getLast(flattenRoute(route))).toEqual(click);
  }
  expect(getAnchors(route)).toEqual([path[0], ...path.slice(stopIndex)]);
}

test("extendRoute makes the last click the tip of any path", async () => {
  const point = fc.tuple(fc.nat(1023), fc.nat(1023));
  const property = fc.asyncProperty(fc.array(point, { minLength: 3 }), (path) => replayClicks(path, 1));
  await fc.assert(property, { seed: 0 });
});

const SAMPLES_DIRECTORY: string | undefined = import.meta.env.TIPLINE_SAMPLES;

test.skipIf(!SAMPLES_DIRECTORY)(
  "extendRoute ends every sample path at the last click, from any stopping point",
  async () => {
    const labels: { default: string } = await import(`${SAMPLES_DIRECTORY}/chest/labels.jsonl?raw`);
    const lines: { path: Point[] }[] = labels.default
      .trim()
      .split("\n")
      .flatMap((row) => JSON.parse(row).lines);
    expect(lines.length).toBeGreaterThan(0);
    for (const { path } of lines) {
      for (let stopIndex = 1; stopIndex < path.length; stopIndex++) await replayClicks(path, stopIndex);
    }
  },
);
