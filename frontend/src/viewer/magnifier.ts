/** A magnifier at the pointer, sampled from the image's pixels instead of the screen's. */

import type { Point } from "../geometry/points";
import type { ImagePyramid } from "./pyramid";
import { type DisplaySettings, type MaskLayer, Rasterizer } from "./rasterizer";
import { Viewport } from "./viewport";

const SIZE_CSS_PX = 260;
const MAGNIFICATION = 3;

interface MagnifierSource {
  view: Viewport;
  pyramid: ImagePyramid | null;
  display: DisplaySettings;
}

export class Magnifier {
  readonly element = Object.assign(document.createElement("div"), { className: "magnifier", hidden: true });
  private readonly view = new Viewport();
  private readonly rasterizer = new Rasterizer(document.createElement("canvas"), this.view);
  private readonly overlay = document.createElement("canvas");

  constructor() {
    this.element.append(this.rasterizer.canvas, this.overlay);
    this.element.style.height = `${SIZE_CSS_PX}px`;
    this.element.style.width = `${SIZE_CSS_PX}px`;
  }

  render(
    centre: Point | null,
    { view: parentView, pyramid, display }: MagnifierSource,
    masks: MaskLayer[],
    paintOverlay: (canvas: HTMLCanvasElement, view: Viewport) => void,
  ): void {
    this.element.hidden = !centre;
    if (!centre || !pyramid) return;
    const { view, rasterizer } = this;
    const size = Math.round(SIZE_CSS_PX * devicePixelRatio);
    if (size !== view.width) {
      view.resize(size, size);
      rasterizer.resize();
      Object.assign(this.overlay, { width: size, height: size });
    }
    const origin = centre.map((coordinate, axis) =>
      Math.round(size / 2 + (parentView.origin[axis] - coordinate) * MAGNIFICATION),
    );
    const { image, xAxis, yAxis } = parentView;
    Object.assign(view, { image, xAxis, yAxis, origin, scale: parentView.scale * MAGNIFICATION });
    const rect = view.visibleImageRect;
    rasterizer.clear();
    rasterizer.sampleImage(pyramid, rect, true);
    rasterizer.drawMasks(masks, rect, display.masksOutlined);
    rasterizer.composite(display, rect);
    paintOverlay(this.overlay, view);
    this.element.style.translate = centre
      .map((coordinate) => `${(coordinate - size / 2) / devicePixelRatio}px`)
      .join(" ");
  }
}
