import { expect, test } from "vitest";
import { mergeAnnotations } from "../../annotations/merge";
import type { AnnotationSet } from "../../annotations/shapes";
import { computeDistance, type Point } from "../../geometry/points";
import {
  createInterval,
  getMeasuredRange,
  getVeins,
  HIDDEN,
  withKeyframe,
  withoutShape,
  withRangeEdge,
  withSite,
} from "./annotations";
import { pushOutline } from "./push-tool";

const SQUARE: Point[] = [
  [0, 0],
  [100, 0],
  [100, 40],
  [0, 40],
];
const TIMES = [0, 0.1, 0.15, 0.6, 0.7];
const EMPTY: AnnotationSet = { shapes: [], answers: {} };
const addKeyframe = (annotations: AnnotationSet, frame: number) =>
  withKeyframe(annotations, { object: 1, view: "long" }, frame, SQUARE)[0];

test("pushOutline moves only the points that the disc touches", () => {
  const points = pushOutline(SQUARE, [50, 20], [50, 45], 8);
  expect(Math.max(...points.map(([, y]) => y))).toBeGreaterThan(52);
  for (const point of points) expect(computeDistance(point, [50, 45])).toBeGreaterThan(7.99);
  for (const corner of SQUARE) expect(points).toContainEqual(corner);
});

test("mergeAnnotations of edits to different frames retains one vein with its site and ranges", () => {
  const base = addKeyframe(EMPTY, 0);
  const addHiddenRange = (annotations: AnnotationSet, frame: number) => ({
    ...annotations,
    shapes: [...annotations.shapes, createInterval(HIDDEN, [frame, frame], TIMES)],
  });
  const merged = mergeAnnotations(
    base,
    addHiddenRange(withSite(addKeyframe(base, 2), 1, 0, [5, 5]), 1),
    addHiddenRange(addKeyframe(base, 4), 3),
  );
  expect(getVeins(merged).map(({ keyframes }) => keyframes.length)).toEqual([3]);
  expect(new Set(merged.shapes.map(({ object }) => object))).toEqual(new Set([1, undefined]));
});

test("withoutShape removes the site with a vein's last keyframe", () => {
  const annotations = withSite(addKeyframe(EMPTY, 0), 1, 0, [5, 5]);
  expect(withoutShape(annotations, annotations.shapes[0]).shapes).toEqual([]);
});

test("withRangeEdge resets the end if the start is set after it", () => {
  expect(
    getMeasuredRange(withRangeEdge(withRangeEdge(EMPTY, TIMES, "end", 1), TIMES, "start", 3), TIMES),
  ).toEqual([3, 4]);
});
