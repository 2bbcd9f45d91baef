/** The transform between image and screen coordinates. */

import type { Orientation } from "../api/schema";
import { clamp, type Point, type Size } from "../geometry/points";
import { getBounds, getCorners, type Rect } from "../geometry/rectangles";
import { getAxes, UPRIGHT } from "./orientation";

export interface ImageGeometry extends Size {
  orientation?: Orientation;
  /** The height of a stored pixel divided by its width. */
  pixel_aspect?: number;
}

const MAX_SCALE = 64;

/** Screen positions are in device pixels, with (0, 0) at the top-left corner of the canvas. */
export class Viewport {
  width = 1;
  height = 1;
  image: ImageGeometry = { rows: 1, columns: 1 };
  /** The number of device pixels along the shorter side of an image pixel. */
  scale = 1;
  /** Whether the image is refitted when the viewport is resized. */
  isFitted = true;
  /** The screen position of the stored image's top-left corner. Integers keep 1:1 display exact. */
  origin: Point = [0, 0];
  /** `xAxis` and `yAxis` are the screen directions of the image's axes. */
  xAxis: Point = [1, 0];
  yAxis: Point = [0, 1];

  toScreen([x, y]: Point): Point {
    const [width, height] = this.pixelSize;
    const getCoordinate = (axis: 0 | 1) =>
      this.origin[axis] + width * (x + 0.5) * this.xAxis[axis] + height * (y + 0.5) * this.yAxis[axis];
    return [getCoordinate(0), getCoordinate(1)];
  }

  toImage([x, y]: Point): Point {
    const [alongX, alongY] = this.toImageDirection([x - this.origin[0], y - this.origin[1]]);
    const [width, height] = this.pixelSize;
    return [alongX / width - 0.5, alongY / height - 0.5];
  }

  toImageDirection([x, y]: Point): Point {
    return [x * this.xAxis[0] + y * this.xAxis[1], x * this.yAxis[0] + y * this.yAxis[1]];
  }

  /** Return the screen pixels that `imageRect` covers, rounded outwards and clipped to the canvas. */
  toScreenRect(imageRect: Rect): Rect {
    const { left, top, right, bottom } = getBounds(
      getCorners(imageRect).map((corner) => this.toScreen(corner)),
    );
    return {
      left: clamp(Math.floor(left), 0, this.width),
      top: clamp(Math.floor(top), 0, this.height),
      right: clamp(Math.ceil(right), 0, this.width),
      bottom: clamp(Math.ceil(bottom), 0, this.height),
    };
  }

  get visibleImageRect(): Rect {
    const { rows, columns } = this.image;
    return this.toScreenRect({ left: -0.5, top: -0.5, right: columns - 0.5, bottom: rows - 0.5 });
  }

  /** The width and height of an image pixel, relative to its shorter side. */
  get stretch(): Point {
    const aspect = this.image.pixel_aspect ?? 1;
    return aspect >= 1 ? [1, aspect] : [1 / aspect, 1];
  }

  /** The width and height of an image pixel in device pixels, along the image's axes. */
  get pixelSize(): Point {
    const [width, height] = this.stretch;
    return [this.scale * width, this.scale * height];
  }

  /** Return the screen width and height of `columns` by `rows` image pixels at a `scale` of 1. */
  getExtent({ rows, columns }: Size): Point {
    const [width, height] = this.stretch;
    return this.isTransposed ? [rows * height, columns * width] : [columns * width, rows * height];
  }

  get isTransposed(): boolean {
    return this.xAxis[0] === 0;
  }

  /** Whether the patient's left and right are exchanged, compared with the upright view. */
  get isMirrored(): boolean {
    const getDeterminant = ({ xAxis, yAxis }: { xAxis: Point; yAxis: Point }) =>
      xAxis[0] * yAxis[1] - xAxis[1] * yAxis[0];
    return getDeterminant(this) !== getDeterminant(this.uprightAxes);
  }

  /** Whether the patient's head is not at the top. */
  get isRotated(): boolean {
    const { xAxis, yAxis } = this.uprightAxes;
    return xAxis[1] !== this.xAxis[1] || yAxis[1] !== this.yAxis[1];
  }

  private get uprightAxes(): { xAxis: Point; yAxis: Point } {
    return getAxes(this.image.orientation ?? UPRIGHT);
  }

  get centre(): Point {
    return [this.width / 2, this.height / 2];
  }

  /** Show `image` upright and fitted. */
  reset(image: ImageGeometry): void {
    this.image = image;
    Object.assign(this, this.uprightAxes);
    this.fit();
  }

  fit(): void {
    this.scale = this.getFitScale();
    this.panTo([(this.image.columns - 1) / 2, (this.image.rows - 1) / 2], this.centre);
    this.isFitted = true;
  }

  resize(width: number, height: number): void {
    this.preserveCentre(() => Object.assign(this, { width, height }));
  }

  zoomTo(scale: number, screenAnchor: Point = this.centre): void {
    const imageAnchor = this.toImage(screenAnchor);
    this.scale = clamp(scale, Math.min(1, this.getFitScale() / 2), Math.max(MAX_SCALE, this.getFitScale()));
    this.panTo(imageAnchor, screenAnchor);
  }

  /** Pan so that the image point `point` is at `screenPoint`, limited so that the image stays in view. */
  panTo(point: Point, screenPoint: Point): void {
    this.alignPoint(point, screenPoint);
    const [x, y] = this.toImage(this.centre);
    const [marginX, marginY] = this.pixelSize.map((size) => (0.4 * Math.min(this.width, this.height)) / size);
    const { rows, columns } = this.image;
    this.alignPoint([clamp(x, -marginX, columns + marginX), clamp(y, -marginY, rows + marginY)], this.centre);
    this.isFitted = false;
  }

  rotate(): void {
    this.transformAxes(([x, y]) => [0 - y, x]);
  }

  flip(): void {
    this.transformAxes(([x, y]) => [0 - x, y]);
  }

  private transformAxes(change: (direction: Point) => Point): void {
    this.preserveCentre(() => Object.assign(this, { xAxis: change(this.xAxis), yAxis: change(this.yAxis) }));
  }

  private preserveCentre(change: () => void): void {
    const imageAnchor = this.toImage(this.centre);
    change();
    if (this.isFitted) this.fit();
    else this.panTo(imageAnchor, this.centre);
  }

  private alignPoint(point: Point, screenPoint: Point): void {
    const [x, y] = this.toScreen(point);
    this.origin = [
      Math.round(this.origin[0] + screenPoint[0] - x),
      Math.round(this.origin[1] + screenPoint[1] - y),
    ];
  }

  private getFitScale(): number {
    const [extentX, extentY] = this.getExtent(this.image);
    return Math.min(this.width / extentX, this.height / extentY);
  }
}
