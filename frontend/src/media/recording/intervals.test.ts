import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { AnnotationSet } from "../../annotations/shapes";
import {
  assignFrom,
  assignRange,
  findIntervalAt,
  getIntervalName,
  getIntervals,
  moveEdge,
  setTransition,
  snapEdge,
  TASK,
  TOOL,
  updateDerivedPoints,
} from "./intervals";

const EMPTY: AnnotationSet = { shapes: [], answers: {} };
const formatIntervals = (annotations: AnnotationSet) =>
  getIntervals(annotations).map(
    (interval) => `${getIntervalName(interval)} ${interval.start_s}-${interval.end_s}`,
  );

test("assignRange applies the last assignment at each time and merges adjacent intervals", () => {
  const assignment = fc.tuple(fc.constantFrom("a", "b", null), fc.nat(12), fc.nat(12));
  const property = fc.property(fc.array(assignment), (assignments) => {
    const expected: (string | null)[] = Array(12).fill(null);
    let annotations = EMPTY;
    for (const [name, from, to] of assignments) {
      expected.fill(name, from, to);
      annotations = assignRange(annotations, TOOL, name, from, to);
    }
    const actual = expected.map(
      (_, time) => findIntervalAt(annotations, TOOL, time)?.attributes.name ?? null,
    );
    expect(actual).toEqual(expected);
    expect(annotations.shapes.length).toBe(
      expected.filter((name, time) => name && name !== expected[time - 1]).length,
    );
  });
  fc.assert(property, { seed: 1 });
});

test("assignFrom applies until the next change and preserves other labels", () => {
  let annotations = assignFrom(EMPTY, TASK, "t", 0, 10);
  annotations = assignFrom(assignFrom(annotations, TOOL, "a", 2, 10), TOOL, null, 6, 10);
  annotations = assignFrom(assignFrom(annotations, TOOL, "b", 4, 10), TOOL, "c", 1, 10);
  expect(formatIntervals(annotations)).toEqual(["t 0-10", "c 1-2", "a 2-4", "b 4-6"]);
});

test("moveEdge moves the adjacent interval and cannot cross the opposite edge", () => {
  const annotations = assignRange(assignRange(EMPTY, TOOL, "a", 0, 4), TOOL, "b", 4, 8);
  const [, second] = getIntervals(annotations);
  expect(formatIntervals(moveEdge(annotations, second, "start_s", 6))).toEqual(["a 0-6", "b 6-8"]);
  expect(formatIntervals(moveEdge(annotations, second, "start_s", 2))).toEqual(["a 0-2", "b 2-8"]);
  expect(formatIntervals(moveEdge(annotations, second, "end_s", 5))).toEqual(["a 0-4", "b 4-5"]);
  expect(moveEdge(annotations, second, "start_s", 9)).toBe(annotations);
});

test("snapEdge snaps to a frame or the recording's end and retains at least one frame", () => {
  const times = [0, 1.0004, 2, 4, 6];
  const [interval] = getIntervals(assignRange(EMPTY, TOOL, "a", 1, 4));
  const requestedTimes = [-9, 1.4, 3.1, 99];
  expect(requestedTimes.map((time) => snapEdge(times, interval, "start_s", time))).toEqual([0, 1, 2, 2]);
  expect(requestedTimes.map((time) => snapEdge(times, interval, "end_s", time))).toEqual([2, 2, 4, 7.5]);
  const [point] = getIntervals(setTransition(EMPTY, "p", 2));
  expect(requestedTimes.map((time) => snapEdge(times, point, "start_s", time))).toEqual([0, 1, 4, 6]);
});

test("setTransition replaces the previous point and clears the absent answer", () => {
  const annotations = setTransition(
    setTransition({ shapes: [], answers: { device: "absent" } }, "p", 1),
    "p",
    3,
  );
  expect([formatIntervals(annotations), annotations.answers]).toEqual([["p 3-3"], {}]);
});

test("updateDerivedPoints moves or removes suggested points and preserves drawn ones", () => {
  const edges = { start_s: { dilator: "dilator_found" }, end_s: { dilator: "dilator_removed" } };
  const drawn = setTransition(
    setTransition(assignRange(EMPTY, TASK, "dilator", 4, 8), "dilator_found", 4),
    "dilator_removed",
    8,
  );
  const suggested: AnnotationSet = {
    ...drawn,
    shapes: drawn.shapes.map((shape) => ({ ...shape, source: "model" })),
  };
  const eraseTask = (annotations: AnnotationSet, end: number) =>
    formatIntervals(
      updateDerivedPoints(annotations, assignRange(annotations, TASK, null, 0, end), edges),
    ).sort();
  expect(eraseTask(suggested, 6)).toEqual(["dilator 6-8", "dilator_found 6-6", "dilator_removed 8-8"]);
  expect(eraseTask(suggested, 9)).toEqual([]);
  expect(eraseTask(drawn, 9)).toEqual(["dilator_found 4-4", "dilator_removed 8-8"]);
});
