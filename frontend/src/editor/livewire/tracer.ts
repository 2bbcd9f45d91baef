/** Livewire tracing of a catheter between two image points. */

import { simplifyPolyline } from "../../geometry/paths";
import type { Point, Size } from "../../geometry/points";
import type { ImagePyramid } from "../../viewer/pyramid";
import { samplePyramid } from "../../viewer/sampling";
import { Viewport } from "../../viewer/viewport";
import { refineCentreline } from "./centreline";
import { computeRidgeMap, type RidgeMap, type TraceInput, WORKING_SIZE_PX } from "./ridges";
import { ShortestPathSearch } from "./shortest-path";

const TOLERANCE_PX = 0.4;

const getWorkingScale = (imageSize: Size) => WORKING_SIZE_PX / Math.max(imageSize.rows, imageSize.columns);

export function createTraceInput(
  imageSize: Size,
  pyramid: ImagePyramid,
  probabilityMap: ImagePyramid | null,
): TraceInput {
  const scale = getWorkingScale(imageSize);
  const [rows, columns] = [imageSize.rows, imageSize.columns].map((length) =>
    Math.max(1, Math.round(length * scale)),
  );
  const view = Object.assign(new Viewport(), { image: imageSize, scale, width: columns, height: rows });
  const resamplePyramid = (source: ImagePyramid) => {
    const output = new Uint16Array(rows * columns);
    samplePyramid(source, view, { left: 0, top: 0, right: columns, bottom: rows }, true, output);
    return output;
  };
  return {
    rows,
    columns,
    pixels: resamplePyramid(pyramid),
    probabilityMap: probabilityMap && resamplePyramid(probabilityMap),
  };
}

export class Tracer {
  private readonly ridges: RidgeMap;
  private readonly scale: number;
  private search: ShortestPathSearch | null = null;

  constructor(imageSize: Size, input: TraceInput) {
    this.scale = getWorkingScale(imageSize);
    this.ridges = computeRidgeMap(input);
  }

  /**
   * Return the path in image pixels. The search is reused while `from` is unchanged, so previews are fast.
   */
  findPath(from: Point, to: Point): Point[] {
    const scalePoint = (point: Point, factor: number) =>
      point.map((value) => (value + 0.5) * factor - 0.5) as Point;
    const start = scalePoint(from, this.scale);
    if (String(this.search?.from) !== String(start)) this.search = null;
    this.search ??= new ShortestPathSearch(this.ridges, start);
    const path = simplifyPolyline(
      refineCentreline(this.search.findPathTo(scalePoint(to, this.scale)), this.ridges),
      TOLERANCE_PX,
    );
    return [from, ...path.slice(1, -1).map((point) => scalePoint(point, 1 / this.scale)), to];
  }
}
