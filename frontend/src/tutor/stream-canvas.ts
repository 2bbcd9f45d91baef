/** A canvas that displays a stream of frames. Frames that arrive during drawing or throttling are dropped. */

import type { RenderThrottle } from "./render-throttle";

export class StreamCanvas {
  readonly canvas = document.createElement("canvas");
  private readonly context = this.canvas.getContext("bitmaprenderer", { alpha: false });
  private isDrawing = false;

  constructor(
    label: string,
    private readonly throttle: RenderThrottle,
  ) {
    Object.assign(this.canvas, { role: "img", ariaLabel: label });
  }

  /** Draw a JPEG or a `VideoFrame`. The caller may close a `VideoFrame` as soon as this call returns. */
  async drawFrame(frame: Uint8Array<ArrayBuffer> | VideoFrame): Promise<void> {
    if (this.isDrawing || !this.canvas.isConnected || !this.throttle.tryAcquire(this)) return;
    this.isDrawing = true;
    try {
      const bitmap = await createImageBitmap(frame instanceof Uint8Array ? new Blob([frame]) : frame);
      if (this.canvas.width !== bitmap.width) this.canvas.width = bitmap.width;
      if (this.canvas.height !== bitmap.height) this.canvas.height = bitmap.height;
      this.context?.transferFromImageBitmap(bitmap);
    } finally {
      this.isDrawing = false;
    }
  }
}
