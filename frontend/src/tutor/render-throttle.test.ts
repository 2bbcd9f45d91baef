import { expect, test } from "vitest";
import { RenderThrottle } from "./render-throttle";

test("RenderThrottle lowers the render rate while frames are dropped, then recovers", () => {
  let nowMs = 0;
  const throttle = new RenderThrottle(() => nowMs);
  const view = {};
  const countRenders = (seconds: number, isLosingFrames = false) => {
    let renderCount = 0;
    for (let frame = 0; frame < 30 * seconds; frame++, nowMs += 1000 / 30) {
      if (isLosingFrames) throttle.backOff();
      renderCount += Number(throttle.tryAcquire(view));
    }
    return renderCount;
  };
  expect(countRenders(1)).toBe(30);
  countRenders(2, true);
  expect(countRenders(1, true)).toBeOneOf([3, 4]);
  countRenders(20);
  expect(countRenders(1)).toBe(30);
});
