import * as fc from "fast-check";
import { expect, test } from "vitest";
import { projectOntoPath } from "../geometry/paths";
import type { Point } from "../geometry/points";
import {
  type Runs,
  rasterizePolygon,
  rasterizeStroke,
  snapBrushCentre,
  subtractRuns,
  uniteRuns,
} from "../geometry/runs";
import { decodeRle, encodeRle } from "./rle";

const IMAGE_SIZE = { rows: 37, columns: 53 };
const FIXED_SEED = { seed: 1 };
const pointArbitrary = fc
  .tuple(fc.integer({ min: -90, max: 600 }), fc.integer({ min: -90, max: 450 }))
  .map(([x, y]): Point => [x / 10, y / 10]);
const strokeArbitrary = fc.tuple(pointArbitrary, pointArbitrary, fc.integer({ min: 1, max: 60 }));
const maskArbitrary = strokeArbitrary.map(([from, to, diameter]) =>
  rasterizeStroke(from, to, diameter, IMAGE_SIZE),
);

function toBitmap(runs: Runs): boolean[] {
  const bitmap = new Array(IMAGE_SIZE.rows * IMAGE_SIZE.columns).fill(false);
  for (let index = 0; index < runs.length; index += 2) bitmap.fill(true, runs[index], runs[index + 1]);
  return bitmap;
}

const makeBitmap = (predicate: (x: number, y: number) => boolean) =>
  Array.from({ length: IMAGE_SIZE.rows * IMAGE_SIZE.columns }, (_, index) =>
    predicate(Math.floor(index / IMAGE_SIZE.rows), index % IMAGE_SIZE.rows),
  );

test("decodeRle and encodeRle match pycocotools on a letter F", () => {
  const counts = "01k5j0_J000000YONO>1BO>1BO>1BO>1BO>1BO>1BO>1BO>1BO>1BO>1BO>1BO>1BO>1;0000000000000^j0N";
  const runs = decodeRle({ size: [37, 53], counts });
  const isInLetter = (x: number, y: number) =>
    x >= 5 && y >= 3 && ((x < 9 && y < 30) || (x < 30 && y < 7) || (x < 22 && y >= 15 && y < 18));
  expect(toBitmap(runs)).toEqual(
    makeBitmap((x, y) => isInLetter(x, y) || x + y === 0 || (x === 52 && y >= 35)),
  );
  expect(encodeRle(runs, IMAGE_SIZE).counts).toBe(counts);
});

test("decodeRle inverts encodeRle for any mask", () => {
  fc.assert(
    fc.property(maskArbitrary, maskArbitrary, (a, b) => {
      const runs = subtractRuns(a, b);
      expect([...decodeRle({ ...encodeRle(runs, IMAGE_SIZE) })]).toEqual([...runs]);
    }),
    FIXED_SEED,
  );
});

test("rasterizeStroke covers exactly the pixels within the radius", () => {
  fc.assert(
    fc.property(strokeArbitrary, ([from, to, diameter]) => {
      const path = [from, to].map((end) => snapBrushCentre(end, diameter));
      const expected = makeBitmap((x, y) => projectOntoPath(path, [x, y]).distance <= diameter / 2 + 1e-9);
      expect(toBitmap(rasterizeStroke(from, to, diameter, IMAGE_SIZE))).toEqual(expected);
    }),
    FIXED_SEED,
  );
});

test("uniteRuns and subtractRuns match per-pixel operations", () => {
  fc.assert(
    fc.property(maskArbitrary, maskArbitrary, (a, b) => {
      const secondBitmap = toBitmap(b);
      expect(toBitmap(uniteRuns(a, b))).toEqual(
        toBitmap(a).map((isInside, index) => isInside || secondBitmap[index]),
      );
      expect(toBitmap(subtractRuns(a, b))).toEqual(
        toBitmap(a).map((isInside, index) => isInside && !secondBitmap[index]),
      );
    }),
    FIXED_SEED,
  );
});

test("rasterizePolygon fills the interior of a polygon that extends outside the image", () => {
  const triangle: Point[] = [
    [-5, 2.5],
    [40.2, 2.5],
    [-5, 47.7],
  ];
  expect(toBitmap(rasterizePolygon(triangle, IMAGE_SIZE))).toEqual(
    makeBitmap((x, y) => y > 2.5 && x + y < 42.7),
  );
});
