import { Sphere, Vector3 } from "three";
import { expect, test } from "vitest";
import { CameraFraming } from "./framing";

test("updateRadius includes a distant tool until a tool has reached the vessels", () => {
  const framing = new CameraFraming(new Sphere(new Vector3(10, 0, 0), 60));
  const radii = [400, null, 30, 400].map((z) => {
    framing.updateRadius({
      image: null,
      needle: z
        ? [
            [10, 0, z],
            [10, 0, z + 70],
          ]
        : null,
    });
    return framing.radius;
  });
  expect(radii).toEqual([470, 470, 60, 60]);
});
