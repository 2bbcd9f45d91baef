import { expect, test } from "vitest";
import { mergeAnnotations } from "./merge";
import { decodeRle, encodeRle } from "./rle";
import type { AnnotationSet, Shape } from "./shapes";

const SHAPE_DEFAULTS = { frame: 0, source: "drawn", attributes: {}, object: 1, label: "catheter" } as const;
const makeMask = (...runs: number[]): Shape => ({
  ...SHAPE_DEFAULTS,
  type: "mask",
  rle: encodeRle(Int32Array.from(runs), { rows: 9, columns: 9 }),
});
const makeLine = (x: number): Shape => ({
  ...SHAPE_DEFAULTS,
  type: "line",
  points: [
    [x, 0],
    [x, 8],
  ],
});
const makeTip = (x: number): Shape => ({ ...SHAPE_DEFAULTS, label: "tip", type: "point", points: [[x, 8]] });
const makeAnnotations = (...shapes: Shape[]): AnnotationSet => ({ shapes, answers: {} });

test("mergeAnnotations applies the painting and erasing of both sides to one mask", () => {
  const [{ rle }, ...otherShapes] = mergeAnnotations(
    makeAnnotations(makeMask(10, 20)),
    makeAnnotations(makeMask(12, 25)),
    makeAnnotations(makeMask(10, 20, 40, 50)),
  ).shapes;
  expect(rle && [...decodeRle(rle)]).toEqual([12, 25, 40, 50]);
  expect(otherShapes).toEqual([]);
});

test("mergeAnnotations gives two new lines distinct IDs, each with its tip", () => {
  const { shapes } = mergeAnnotations(
    makeAnnotations(),
    makeAnnotations(makeLine(1), makeTip(1)),
    makeAnnotations(makeLine(5), makeTip(5)),
  );
  expect(shapes.map(({ object, points }) => [object, points?.[0][0]])).toEqual([
    [1, 5],
    [1, 5],
    [2, 1],
    [2, 1],
  ]);
});

test("mergeAnnotations applies one-sided changes and prefers a change to a deletion", () => {
  expect(
    mergeAnnotations(
      makeAnnotations(makeLine(1)),
      makeAnnotations(makeLine(1)),
      makeAnnotations(makeLine(2)),
    ),
  ).toEqual(makeAnnotations(makeLine(2)));
  expect(
    mergeAnnotations(makeAnnotations(makeLine(1)), makeAnnotations(), makeAnnotations(makeLine(1))),
  ).toEqual(makeAnnotations());
  expect(
    mergeAnnotations(makeAnnotations(makeLine(1)), makeAnnotations(makeLine(3)), makeAnnotations()),
  ).toEqual(makeAnnotations(makeLine(3)));
});

test("mergeAnnotations retains the answers of both sides", () => {
  const makeAnswers = (answers: AnnotationSet["answers"]) => ({ shapes: [], answers });
  const merged = mergeAnnotations(
    makeAnswers({ a: "old", gone: "x" }),
    makeAnswers({ a: "old", b: "mine" }),
    makeAnswers({ a: "new", gone: "x" }),
  );
  expect(merged.answers).toEqual({ a: "new", b: "mine" });
});
