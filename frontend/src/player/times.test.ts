import { expect, test } from "vitest";
import { findFrameAt, findNearestFrame, formatTime } from "./times";

const TIMES = [0, 0.1, 0.15, 0.6, 0.7];

test("findFrameAt and findNearestFrame support unevenly spaced times", () => {
  expect([0, 0.149, 0.15, 0.59, 9].map((seconds) => findFrameAt(TIMES, seconds))).toEqual([0, 1, 2, 2, 4]);
  expect(findNearestFrame(TIMES, 0.59)).toBe(3);
});

test("formatTime carries rounding into the minutes", () => {
  expect([59.996, 61.5, 0].map(formatTime)).toEqual(["1:00.00", "1:01.50", "0:00.00"]);
});
