/** The worker that decodes clip frames, so that decoding does not block rendering. */

import { expose, transfer } from "comlink";
import type { Size } from "../geometry/points";
import { buildPyramid, decodeLevel, getBuffers } from "../viewer/pyramid";

const workerApi = {
  async decodeFrame(png: Uint8Array<ArrayBuffer>, size: Size) {
    const pyramid = buildPyramid(await decodeLevel(new Blob([png]), size, [0, 255]));
    return transfer(pyramid, getBuffers(pyramid));
  },
};

export type FrameWorkerApi = typeof workerApi;
expose(workerApi);
