/** A canvas viewer for one image with masks and overlays. It does not depend on reads or tools. */

import type { Point } from "../geometry/points";
import { type Rect, uniteRects } from "../geometry/rectangles";
import { Magnifier } from "./magnifier";
import type { ImagePyramid, IntensityWindow } from "./pyramid";
import { type DisplaySettings, type MaskLayer, Rasterizer } from "./rasterizer";
import { type ImageGeometry, Viewport } from "./viewport";
import "./viewer.css";

/**
 * The overlay's context, in CSS pixels. `toScreen` converts image points, and `zoom` is an image pixel's
 * size.
 */
export interface DrawContext {
  context: CanvasRenderingContext2D;
  toScreen: (point: Point) => Point;
  zoom: number;
  /** The factors by which an image pixel exceeds `zoom` along the screen's x and y. */
  stretch: Point;
}
export type Painter = (drawContext: DrawContext) => void;

const REFINE_DELAY_MS = 90;
const REFINED_PIXELS_PER_FRAME = 400_000;

/** Dispatches "change" when the viewport or the display settings change. */
export class Viewer extends EventTarget {
  readonly view = new Viewport();
  display: DisplaySettings = { window: [0, 255], inverted: false, maskOpacity: 0.45, masksOutlined: false };
  /** The window from the image's metadata. */
  defaultWindow: IntensityWindow = [0, 255];
  /** Called in order on every render. */
  readonly painters: Painter[] = [];
  /** The pointer position in device pixels, or null if it is outside the viewer. */
  pointer: Point | null = null;
  isMagnifying = false;
  areAnnotationsHidden = false;
  pyramid: ImagePyramid | null = null;

  private masks: MaskLayer[] = [];
  private readonly rasterizer = new Rasterizer(document.createElement("canvas"), this.view);
  private readonly overlay = document.createElement("canvas");
  private readonly magnifier = new Magnifier();
  private pendingQuality: "sharp" | "quick" | null = null;
  private dirtyMaskRect: Rect | null = null;
  private dirtyCanvasRect: Rect | null = null;
  /** Rows from this one down were sampled at low quality, and are resampled when the view stops moving. */
  private firstUnrefinedRow = Number.POSITIVE_INFINITY;
  private lastMoveTimeMs = 0;
  private animationFrameId = 0;
  private readonly resizeObserver = new ResizeObserver(() => this.handleResize());

  constructor(readonly host: HTMLElement) {
    super();
    host.classList.add("viewer");
    host.prepend(this.rasterizer.canvas, this.overlay, this.magnifier.element);
    this.handleResize();
    this.resizeObserver.observe(host);
    // Moving to a display with another pixel ratio resizes the window but not `host`.
    addEventListener("resize", this.handleResize);
  }

  dispose(): void {
    this.resizeObserver.disconnect();
    removeEventListener("resize", this.handleResize);
    cancelAnimationFrame(this.animationFrameId);
  }

  /** Clear the viewer, and set it upright and fitted for `image`. */
  reset(image: ImageGeometry, window: IntensityWindow): void {
    this.view.reset(image);
    this.defaultWindow = window;
    this.masks = [];
    this.setPyramid(null);
    this.setDisplay({ window });
  }

  /** Replace the pixels without changing the viewport, such as for a finer version or the next frame. */
  setPyramid(pyramid: ImagePyramid | null): void {
    this.pyramid = pyramid;
    this.invalidateImage("sharp");
  }

  setDisplay(change: Partial<DisplaySettings>): void {
    this.display = { ...this.display, ...change };
    if ("masksOutlined" in change) this.dirtyMaskRect = this.view.visibleImageRect;
    this.dirtyCanvasRect = this.view.visibleImageRect;
    this.emitChange();
  }

  /**
   * Set the masks, bottom first. If `dirtyRect` (image pixels) is given, nothing outside it may have changed.
   */
  setMasks(masks: MaskLayer[], dirtyRect?: Rect): void {
    const isUnchanged = (mask: MaskLayer, index: number) => {
      const previousMask = this.masks[index];
      return (
        mask.runs === previousMask.runs &&
        mask.colour === previousMask.colour &&
        mask.isStriped === previousMask.isStriped
      );
    };
    if (masks.length !== this.masks.length || !masks.every(isUnchanged)) {
      this.masks = masks;
      this.invalidateMasks(dirtyRect);
    }
    this.requestRender();
  }

  setAnnotationsHidden(isHidden: boolean): void {
    if (isHidden === this.areAnnotationsHidden) return;
    this.areAnnotationsHidden = isHidden;
    this.invalidateMasks();
    this.emitChange();
  }

  setMagnifying(isEnabled: boolean): void {
    this.isMagnifying = isEnabled;
    this.emitChange();
  }

  /** Apply `change` to the viewport, and render at low quality until movement stops. */
  updateView(change: (view: Viewport) => void): void {
    change(this.view);
    this.lastMoveTimeMs = performance.now();
    this.invalidateImage("quick");
    this.emitChange();
  }

  /** Return the position of a pointer event in the viewport's device pixels. */
  getPointerPosition({ clientX, clientY }: MouseEvent): Point {
    const clientRect = this.overlay.getBoundingClientRect();
    return [(clientX - clientRect.left) * devicePixelRatio, (clientY - clientRect.top) * devicePixelRatio];
  }

  /** Schedule a render for the next animation frame. */
  requestRender(): void {
    this.animationFrameId ||= requestAnimationFrame(() => this.render());
  }

  /** Render synchronously. */
  render(): void {
    cancelAnimationFrame(this.animationFrameId);
    this.animationFrameId = 0;
    const masks = this.areAnnotationsHidden ? [] : this.masks;
    if (this.pendingQuality) this.rasterizer.clear();
    if (this.pyramid) this.renderImage(this.pyramid, masks);
    this.dirtyCanvasRect = null;
    this.dirtyMaskRect = null;
    this.pendingQuality = null;
    this.paintOverlay(this.overlay, this.view);
    const magnifierCentre = this.isMagnifying && this.pyramid ? this.pointer : null;
    this.magnifier.render(magnifierCentre, this, masks, (canvas, view) => this.paintOverlay(canvas, view));
  }

  private renderImage(pyramid: ImagePyramid, masks: MaskLayer[]): void {
    const imageRect = this.view.visibleImageRect;
    if (this.pendingQuality) {
      this.rasterizer.sampleImage(pyramid, imageRect, this.pendingQuality === "sharp");
      this.firstUnrefinedRow = this.pendingQuality === "sharp" ? Number.POSITIVE_INFINITY : imageRect.top;
      this.dirtyCanvasRect = imageRect;
      this.dirtyMaskRect = imageRect;
      // `data-view` lets scripts and tests convert image coordinates to page coordinates.
      const { origin, xAxis, yAxis, scale, stretch } = this.view;
      this.host.dataset.view = JSON.stringify({ origin, across: xAxis, down: yAxis, scale, stretch });
    } else if (
      this.firstUnrefinedRow < imageRect.bottom &&
      performance.now() - this.lastMoveTimeMs > REFINE_DELAY_MS
    ) {
      const rowCount = Math.ceil(REFINED_PIXELS_PER_FRAME / this.view.width);
      const band = {
        ...imageRect,
        top: this.firstUnrefinedRow,
        bottom: Math.min(imageRect.bottom, this.firstUnrefinedRow + rowCount),
      };
      this.rasterizer.sampleImage(pyramid, band, true);
      this.rasterizer.composite(this.display, band);
      this.firstUnrefinedRow = band.bottom;
    }
    if (this.dirtyMaskRect) this.rasterizer.drawMasks(masks, this.dirtyMaskRect, this.display.masksOutlined);
    if (this.dirtyCanvasRect) this.rasterizer.composite(this.display, this.dirtyCanvasRect);
    if (this.firstUnrefinedRow < imageRect.bottom) this.requestRender();
  }

  private paintOverlay(canvas: HTMLCanvasElement, view: Viewport): void {
    const context = canvas.getContext("2d") as CanvasRenderingContext2D;
    context.reset();
    if (this.areAnnotationsHidden || !this.pyramid) return;
    const pixelRatio = devicePixelRatio;
    context.scale(pixelRatio, pixelRatio);
    const toScreen = (point: Point) => view.toScreen(point).map((value) => value / pixelRatio) as Point;
    const stretch = view.getExtent({ rows: 1, columns: 1 });
    for (const painter of this.painters) {
      painter({ context, toScreen, zoom: view.scale / pixelRatio, stretch });
    }
  }

  private invalidateMasks(dirtyRect?: Rect): void {
    const { view } = this;
    const margin = 1 + 3 / view.scale;
    const rect = dirtyRect
      ? view.toScreenRect({
          left: Math.max(-0.5, dirtyRect.left - margin),
          top: Math.max(-0.5, dirtyRect.top - margin),
          right: Math.min(view.image.columns - 0.5, dirtyRect.right + margin),
          bottom: Math.min(view.image.rows - 0.5, dirtyRect.bottom + margin),
        })
      : view.visibleImageRect;
    this.dirtyMaskRect = uniteRects(this.dirtyMaskRect, rect);
    this.dirtyCanvasRect = uniteRects(this.dirtyCanvasRect, rect);
  }

  private invalidateImage(quality: "sharp" | "quick"): void {
    if (this.pendingQuality !== "sharp") this.pendingQuality = quality;
    this.requestRender();
  }

  private emitChange(): void {
    this.requestRender();
    this.dispatchEvent(new Event("change"));
  }

  private readonly handleResize = (): void => {
    const clientRect = this.host.getBoundingClientRect();
    const [width, height] = [clientRect.width, clientRect.height].map((length) =>
      Math.max(1, Math.floor(length * devicePixelRatio)),
    );
    if (width === this.view.width && height === this.view.height) return;
    this.view.resize(width, height);
    this.rasterizer.resize();
    Object.assign(this.overlay, { width, height });
    for (const { style } of [this.rasterizer.canvas, this.overlay]) {
      style.width = `${width / devicePixelRatio}px`;
    }
    this.invalidateImage("sharp");
    this.emitChange();
    this.render();
  };
}
