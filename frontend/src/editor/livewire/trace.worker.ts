import { expose } from "comlink";
import type { Point, Size } from "../../geometry/points";
import type { TraceInput } from "./ridges";
import { Tracer } from "./tracer";

let tracer: Tracer | null = null;

const workerApi = {
  initialize(imageSize: Size, input: TraceInput): void {
    tracer = new Tracer(imageSize, input);
  },
  findPath: (from: Point, to: Point): Point[] => tracer?.findPath(from, to) ?? [from, to],
};

export type TraceWorkerApi = typeof workerApi;
expose(workerApi);
