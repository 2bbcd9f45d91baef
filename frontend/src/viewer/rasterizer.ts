/** Composites image pixels and masks into rectangles of a canvas. */

import { clamp } from "../geometry/points";
import { getBounds, getCorners, type Rect } from "../geometry/rectangles";
import { countOffsetsUpTo, type Runs } from "../geometry/runs";
import type { ImagePyramid, IntensityWindow } from "./pyramid";
import { samplePyramid } from "./sampling";
import type { Viewport } from "./viewport";

export interface MaskLayer {
  runs: Runs;
  /** A colour in the form "#rrggbb". */
  colour: string;
  /** Whether to draw stripes, which distinguish a suggestion from a drawn mask. */
  isStriped: boolean;
}

export interface DisplaySettings {
  window: IntensityWindow;
  inverted: boolean;
  maskOpacity: number;
  masksOutlined: boolean;
}

const EDGE_FLAG = 128;
const OPAQUE_ALPHA = 0xff000000;

export class Rasterizer {
  private readonly context: CanvasRenderingContext2D;
  private imageData = new ImageData(1, 1);
  private pixels = new Uint16Array(1);
  /**
   * Per screen pixel: 0 for no mask, or the top mask's 1-based colour index, with `EDGE_FLAG` on its outline.
   */
  private colourIndices = new Uint8Array(1);
  private readonly windowLut = new Uint8Array(65536);
  private readonly palette = new Uint32Array(256 * 256);
  private colours: string[] = [];
  private windowLutKey = "";
  private paletteKey = "";

  constructor(
    readonly canvas: HTMLCanvasElement,
    private readonly view: Viewport,
  ) {
    this.context = canvas.getContext("2d", { alpha: false }) as CanvasRenderingContext2D;
  }

  resize(): void {
    const { width, height } = this.view;
    Object.assign(this.canvas, { width, height });
    this.imageData = new ImageData(width, height);
    this.pixels = new Uint16Array(width * height);
    this.colourIndices = new Uint8Array(width * height);
  }

  clear(): void {
    this.context.fillRect(0, 0, this.view.width, this.view.height);
  }

  sampleImage(pyramid: ImagePyramid, rect: Rect, isHighQuality: boolean): void {
    samplePyramid(pyramid, this.view, rect, isHighQuality, this.pixels);
  }

  drawMasks(masks: MaskLayer[], rect: Rect, isOutlined: boolean): void {
    const { width, height } = this.view;
    // One pixel of padding lets `markEdges` read each pixel's neighbours.
    const paddedRect = {
      left: Math.max(0, rect.left - 1),
      top: Math.max(0, rect.top - 1),
      right: Math.min(width, rect.right + 1),
      bottom: Math.min(height, rect.bottom + 1),
    };
    for (let y = paddedRect.top; y < paddedRect.bottom; y++) {
      this.colourIndices.fill(0, y * width + paddedRect.left, y * width + paddedRect.right);
    }
    for (const { runs, colour, isStriped } of masks) {
      if (!this.colours.includes(colour)) this.colours = [...this.colours, colour];
      this.drawRuns(runs, this.colours.indexOf(colour) + 1, isStriped && !isOutlined, paddedRect);
    }
    if (isOutlined && masks.length) this.markEdges(paddedRect);
  }

  composite(display: DisplaySettings, rect: Rect): void {
    if (rect.right <= rect.left || rect.bottom <= rect.top) return;
    this.updateLookupTables(display);
    const { pixels, colourIndices, windowLut, palette } = this;
    const rgba = new Uint32Array(this.imageData.data.buffer);
    for (let y = rect.top; y < rect.bottom; y++) {
      const end = y * this.view.width + rect.right;
      for (let index = end - rect.right + rect.left; index < end; index++) {
        rgba[index] = palette[(colourIndices[index] << 8) | windowLut[pixels[index]]];
      }
    }
    const { left, top, right, bottom } = rect;
    this.context.putImageData(this.imageData, 0, 0, left, top, right - left, bottom - top);
  }

  private drawRuns(runs: Runs, colourIndex: number, isStriped: boolean, rect: Rect): void {
    const { view, colourIndices } = this;
    const { rows, columns } = view.image;
    const visibleRect = getBounds(getCorners(rect).map((corner) => view.toImage(corner)));
    // `u` is the screen axis of the image's x, and `v` that of its y.
    const [u, v] = view.isTransposed ? [1, 0] : [0, 1];
    const uStep = view.pixelSize[0] * view.xAxis[u];
    const vStep = view.pixelSize[1] * view.yAxis[v];
    const minima = [rect.left, rect.top];
    const maxima = [rect.right, rect.bottom];
    const strides = [1, view.width];
    const uLow = minima[u];
    const uHigh = maxima[u];
    const uStride = strides[u];
    const uOrigin = view.origin[u];
    const vLow = minima[v];
    const vHigh = maxima[v];
    const vStride = strides[v];
    const vOrigin = view.origin[v];
    const lastColumn = Math.min(columns - 1, Math.ceil(visibleRect.right + 1 / view.scale));
    let x = Math.max(0, Math.floor(visibleRect.left - 1 / view.scale));
    for (let index = countOffsetsUpTo(runs, x * rows) & ~1; index < runs.length; index += 2) {
      x = Math.max(x, Math.floor(runs[index] / rows));
      if (x > lastColumn) return;
      const top = Math.max(0, runs[index] - x * rows);
      const bottom = Math.min(rows, runs[index + 1] - x * rows);
      // A run covers at least one screen pixel at any zoom.
      const u0 = Math.ceil(uOrigin + uStep * (uStep > 0 ? x : x + 1) - 0.5);
      const u1 = Math.max(u0 + 1, Math.ceil(uOrigin + uStep * (uStep > 0 ? x + 1 : x) - 0.5));
      const v0 = Math.ceil(vOrigin + vStep * (vStep > 0 ? top : bottom) - 0.5);
      const v1 = Math.max(v0 + 1, Math.ceil(vOrigin + vStep * (vStep > 0 ? bottom : top) - 0.5));
      for (let i = Math.max(u0, uLow); i < u1 && i < uHigh; i++) {
        for (let j = Math.max(v0, vLow); j < v1 && j < vHigh; j++) {
          if (!isStriped || (i + 2 * j) % 12 < 8) colourIndices[i * uStride + j * vStride] = colourIndex;
        }
      }
      if (runs[index + 1] > (x + 1) * rows) {
        // The run continues at the top of the next column.
        x++;
        index -= 2;
      }
    }
  }

  private markEdges({ left, top, right, bottom }: Rect): void {
    const { colourIndices } = this;
    const { width } = this.view;
    for (let y = top + 1; y < bottom - 1; y++) {
      for (let index = y * width + left + 1; index < y * width + right - 1; index++) {
        const colourIndex = colourIndices[index];
        if (!colourIndex) continue;
        const differingBits =
          (colourIndex ^ colourIndices[index - 1]) |
          (colourIndex ^ colourIndices[index + 1]) |
          (colourIndex ^ colourIndices[index - width]) |
          (colourIndex ^ colourIndices[index + width]);
        if (differingBits & ~EDGE_FLAG) colourIndices[index] = colourIndex | EDGE_FLAG;
      }
    }
  }

  private updateLookupTables({
    window: [low, high],
    inverted,
    maskOpacity,
    masksOutlined,
  }: DisplaySettings): void {
    const windowLutKey = `${low} ${high} ${inverted}`;
    if (windowLutKey !== this.windowLutKey) {
      this.windowLutKey = windowLutKey;
      const slope = 255 / Math.max(high - low, 1e-6);
      for (let intensity = 0; intensity < 65536; intensity++) {
        this.windowLut[intensity] = (clamp((intensity - low) * slope, 0, 255) + 0.5) ^ (inverted ? 255 : 0);
      }
    }
    const paletteKey = `${this.colours.length} ${maskOpacity} ${masksOutlined}`;
    if (paletteKey === this.paletteKey) return;
    this.paletteKey = paletteKey;
    this.fillPalette(0, "#000000", 0);
    this.colours.forEach((colour, index) => {
      this.fillPalette(index + 1, colour, masksOutlined ? 0 : maskOpacity);
      this.fillPalette((index + 1) | EDGE_FLAG, colour, 1);
    });
  }

  private fillPalette(colourIndex: number, colour: string, opacity: number): void {
    const channels = [1, 3, 5].map((index) => Number.parseInt(colour.slice(index, index + 2), 16));
    for (let intensity = 0; intensity < 256; intensity++) {
      const [red, green, blue] = channels.map((channel) =>
        Math.round(intensity + (channel - intensity) * opacity),
      );
      this.palette[(colourIndex << 8) | intensity] = OPAQUE_ALPHA | (blue << 16) | (green << 8) | red;
    }
  }
}
