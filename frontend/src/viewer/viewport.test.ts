import * as fc from "fast-check";
import { expect, test } from "vitest";
import type { Orientation } from "../api/schema";
import { computeDistance, type Point } from "../geometry/points";
import { getOrientation } from "./orientation";
import { buildPyramid } from "./pyramid";
import { samplePyramid } from "./sampling";
import { Viewport } from "./viewport";

const transformsArbitrary = fc.array(fc.constantFrom("rotate", "flip"), { maxLength: 5 });

function makeViewport(rows: number, columns: number, transforms: ("rotate" | "flip")[] = []): Viewport {
  const view = new Viewport();
  view.resize(120, 90);
  view.reset({ rows, columns });
  for (const transform of transforms) view[transform]();
  return view;
}

function sampleView(view: Viewport, pixels: Uint16Array): Uint16Array {
  const output = new Uint16Array(view.width * view.height);
  samplePyramid(
    buildPyramid({ ...view.image, pixels, step: [1, 1] }),
    view,
    view.visibleImageRect,
    true,
    output,
  );
  return output;
}

test("toImage inverts toScreen for any rotation, flip and zoom", () => {
  fc.assert(
    fc.property(
      transformsArbitrary,
      fc.integer({ min: 1, max: 400 }),
      fc.nat(52),
      fc.nat(36),
      (transforms, zoom, x, y) => {
        const view = makeViewport(37, 53, transforms);
        view.zoomTo(zoom / 10, [17, 60]);
        expect(computeDistance(view.toImage(view.toScreen([x, y])), [x, y])).toBeLessThan(1e-9);
      },
    ),
    { seed: 1 },
  );
});

test("samplePyramid shows each pixel at its toScreen position at scales 1 and 16", () => {
  const pixels = Uint16Array.from({ length: 37 * 53 }, (_, index) => index * 33);
  fc.assert(
    fc.property(
      transformsArbitrary,
      fc.constantFrom(1, 16),
      fc.nat(52),
      fc.nat(36),
      (transforms, zoom, x, y) => {
        const view = makeViewport(37, 53, transforms);
        view.zoomTo(zoom);
        view.panTo([x, y], view.centre);
        const [left, top] = view.toScreen([x - 0.4, y + 0.4]).map(Math.floor) as Point;
        expect(sampleView(view, pixels)[top * view.width + left]).toBe(pixels[y * 53 + x]);
      },
    ),
    { seed: 1 },
  );
});

test("samplePyramid preserves the total intensity of a one-pixel line when zoomed out", () => {
  fc.assert(
    fc.property(fc.integer({ min: 121, max: 900 }), fc.integer({ min: 10, max: 110 }), (columns, x) => {
      const view = makeViewport(64, columns);
      const pixels = Uint16Array.from({ length: 64 * columns }, (_, index) =>
        index % columns === x ? 60_000 : 0,
      );
      const row = sampleView(view, pixels).subarray(45 * view.width, 46 * view.width);
      expect(row.reduce((sum, intensity) => sum + intensity) / (60_000 * view.scale)).toBeCloseTo(1, 1);
    }),
    { seed: 1 },
  );
});

test("reset applies the orientation and pixel aspect, and sampling matches the coordinates", () => {
  const pixels = Uint16Array.from({ length: 37 * 53 }, (_, index) => index * 33);
  const orientations = fc.constantFrom<Orientation>("LF", "RF", "RH", "LH", "HL", "FR", "FL", "HR");
  const aspects = fc.constantFrom(0.5, 0.82, 1, 1.22, 2);
  fc.assert(
    fc.property(orientations, aspects, fc.nat(52), fc.nat(36), (orientation, pixel_aspect, x, y) => {
      const view = makeViewport(37, 53);
      view.reset({ rows: 37, columns: 53, orientation, pixel_aspect });
      expect([getOrientation(view), view.isMirrored, view.isRotated]).toEqual([orientation, false, false]);
      const [corner, right, bottom] = (
        [
          [0, 0],
          [10, 0],
          [0, 10],
        ] as Point[]
      ).map((point) => view.toScreen(point));
      expect(computeDistance(corner, bottom) / computeDistance(corner, right)).toBeCloseTo(pixel_aspect);
      view.zoomTo(16);
      view.panTo([x, y], view.centre);
      expect(computeDistance(view.toImage(view.toScreen([x, y])), [x, y])).toBeLessThan(1e-9);
      const [left, top] = view.toScreen([x - 0.4, y + 0.4]).map(Math.floor) as Point;
      expect(sampleView(view, pixels)[top * view.width + left]).toBe(pixels[y * 53 + x]);
    }),
    { seed: 1 },
  );
});
