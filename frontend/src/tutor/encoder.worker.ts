/** The worker that encodes camera frames as JPEG. */

import { expose, transfer } from "comlink";

const MAX_SIZE_PX = 640;
const JPEG_QUALITY = 0.75;
const canvas = new OffscreenCanvas(1, 1);
const context = canvas.getContext("2d", { alpha: false, willReadFrequently: true });

async function encodeFrame(frame: VideoFrame): Promise<ArrayBuffer> {
  const scale = Math.min(1, MAX_SIZE_PX / Math.max(frame.displayWidth, frame.displayHeight));
  const [width, height] = [frame.displayWidth, frame.displayHeight].map((length) =>
    Math.round(length * scale),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  context?.drawImage(frame, 0, 0, width, height);
  frame.close();
  const bytes = await (
    await canvas.convertToBlob({ type: "image/jpeg", quality: JPEG_QUALITY })
  ).arrayBuffer();
  return transfer(bytes, [bytes]);
}

export type FrameEncoder = typeof encodeFrame;
expose(encodeFrame);
