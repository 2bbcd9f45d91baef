import { expect, test } from "vitest";
import { getPrefetchOrder } from "./frame-cache";

test("getPrefetchOrder starts at the playhead, wraps around and respects maxCount", () => {
  expect(getPrefetchOrder(98, [10, 99], false, 8)).toEqual([98, 99, 10, 11, 12, 13, 97, 96]);
  expect(getPrefetchOrder(1, [0, 2], true, 50)).toEqual([1, 0, 2]);
});
