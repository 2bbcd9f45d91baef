/**
 * PACS-style pointer input: the right button adjusts the window, the middle button pans, the wheel zooms and
 * two fingers pan and zoom. The left button, a pen or one finger uses the tool, or pans if there is none.
 */

import { clamp, computeDistance, type Point } from "../geometry/points";
import type { IntensityWindow } from "./pyramid";
import type { Viewer } from "./viewer";

/** Callbacks for one drag. Points are in image pixels and may be outside the image. */
export interface DragHandler {
  onMove?(points: Point[]): void;
  onEnd?(): void;
  /** Called instead of `onEnd` if the touch was the start of a pinch or a resting palm. */
  onCancel?(): void;
}

export interface PointerTool {
  /** Start a drag at `point`, or return null to pan the view instead. */
  handlePress(point: Point, event: PointerEvent): DragHandler | null;
  handleHover(point: Point | null): void;
}

const WINDOW_DRAG_CSS_PX = 400;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
const PIXELS_PER_WHEEL_LINE = 33;
/** The `PointerEvent.button` values of the left button and a pen's eraser. */
const TOOL_BUTTONS = [0, 5];
const RIGHT_BUTTON = 2;

/** Return the adjusted window. `widthChange` and `brightnessChange` are fractions of its width. */
export function adjustWindow(
  [low, high]: IntensityWindow,
  widthChange: number,
  brightnessChange: number,
): IntensityWindow {
  const centre = clamp((low + high) / 2 - brightnessChange * (high - low), -65535, 2 * 65535);
  const width = clamp((high - low) * Math.exp(widthChange), 2, 4 * 65535);
  return [centre - width / 2, centre + width / 2];
}

export class PointerController {
  /** Whether the left button pans, such as while the space bar is held. */
  isPanForced = false;
  private activeDrag: {
    pointerId: number;
    isTouch: boolean;
    drag: DragHandler;
    onMove(event: PointerEvent): void;
  } | null = null;
  private readonly touchPoints = new Map<number, Point>();
  private pinch: { separation: number; scale: number; anchor: Point } | null = null;
  /** After a pen has been used, touches only move the view, so that a resting palm draws nothing. */
  private hasUsedPen = false;

  constructor(
    private readonly viewer: Viewer,
    private readonly tool?: PointerTool,
  ) {
    const { host } = viewer;
    host.addEventListener("pointerdown", (event) => this.handlePointerDown(event));
    host.addEventListener("pointermove", (event) => this.handlePointerMove(event));
    host.addEventListener("pointerup", (event) => this.handlePointerUp(event));
    host.addEventListener("pointercancel", (event) => this.handlePointerUp(event));
    host.addEventListener("pointerleave", () => this.updatePointer(null));
    host.addEventListener("contextmenu", (event) => event.preventDefault());
    host.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
  }

  /** Register a drag that started outside the viewer, so that `endDrag` also ends it. */
  adoptDrag(pointerId: number, drag: DragHandler): void {
    this.activeDrag = { pointerId, isTouch: false, drag, onMove() {} };
  }

  /** End the active drag as if its button had been released. */
  endDrag(): void {
    const drag = this.activeDrag?.drag;
    this.activeDrag = null;
    drag?.onEnd?.();
  }

  private handlePointerDown(event: PointerEvent): void {
    const { viewer } = this;
    if (!(event.target instanceof HTMLCanvasElement) || !viewer.pyramid) return;
    const isTouch = event.pointerType === "touch";
    const position = viewer.getPointerPosition(event);
    this.hasUsedPen ||= event.pointerType === "pen";
    if (this.activeDrag && !this.activeDrag.isTouch) return;
    this.activeDrag?.drag.onCancel?.();
    this.activeDrag = null;
    viewer.host.setPointerCapture(event.pointerId);
    if (isTouch) this.touchPoints.set(event.pointerId, position);
    else this.touchPoints.clear();
    this.pinch = null;
    if (this.touchPoints.size > 1) {
      const [midpoint, separation] = this.measurePinch();
      this.pinch = { separation, scale: viewer.view.scale, anchor: viewer.view.toImage(midpoint) };
      return;
    }
    const usesTool =
      TOOL_BUTTONS.includes(event.button) && !this.isPanForced && !(isTouch && this.hasUsedPen);
    const drag = usesTool ? this.tool?.handlePress(viewer.view.toImage(position), event) : null;
    let onMove: (event: PointerEvent) => void;
    if (drag) onMove = this.makeToolHandler(drag);
    else if (event.button === RIGHT_BUTTON) onMove = this.makeWindowHandler(position);
    else onMove = this.makePanHandler(position);
    this.activeDrag = { pointerId: event.pointerId, isTouch, drag: drag ?? {}, onMove };
  }

  private makeToolHandler(drag: DragHandler): (event: PointerEvent) => void {
    return (event) => {
      // A pen reports several positions per animation frame.
      const coalescedEvents = event.getCoalescedEvents?.() ?? [];
      const events = coalescedEvents.length ? coalescedEvents : [event];
      drag.onMove?.(events.map((sample) => this.viewer.view.toImage(this.viewer.getPointerPosition(sample))));
    };
  }

  private makeWindowHandler(start: Point): (event: PointerEvent) => void {
    const { window } = this.viewer.display;
    return (event) => {
      const [x, y] = this.viewer.getPointerPosition(event);
      const dragRange = WINDOW_DRAG_CSS_PX * devicePixelRatio;
      this.viewer.setDisplay({
        window: adjustWindow(window, (x - start[0]) / dragRange, (start[1] - y) / dragRange),
      });
    };
  }

  private makePanHandler(start: Point): (event: PointerEvent) => void {
    const anchor = this.viewer.view.toImage(start);
    return (event) =>
      this.viewer.updateView((view) => view.panTo(anchor, this.viewer.getPointerPosition(event)));
  }

  private handlePointerMove(event: PointerEvent): void {
    const position = this.viewer.getPointerPosition(event);
    if (this.touchPoints.has(event.pointerId)) this.touchPoints.set(event.pointerId, position);
    const { pinch } = this;
    if (pinch) {
      const [midpoint, separation] = this.measurePinch();
      this.viewer.updateView((view) => {
        view.zoomTo((pinch.scale * separation) / pinch.separation);
        view.panTo(pinch.anchor, midpoint);
      });
    } else if (!this.activeDrag || this.activeDrag.pointerId === event.pointerId) {
      this.activeDrag?.onMove(event);
      this.updatePointer(position);
    }
  }

  private handlePointerUp(event: PointerEvent): void {
    if (this.touchPoints.delete(event.pointerId)) this.pinch = null;
    if (this.activeDrag?.pointerId === event.pointerId) this.endDrag();
  }

  private handleWheel(event: WheelEvent): void {
    event.preventDefault();
    const position = this.viewer.getPointerPosition(event);
    const deltaPixels = event.deltaY * (event.deltaMode ? PIXELS_PER_WHEEL_LINE : 1);
    this.viewer.updateView((view) =>
      view.zoomTo(view.scale * Math.exp(-deltaPixels * ZOOM_PER_WHEEL_PIXEL), position),
    );
    this.updatePointer(position);
  }

  private updatePointer(position: Point | null): void {
    this.viewer.pointer = position;
    this.tool?.handleHover(position && this.viewer.view.toImage(position));
    if (this.viewer.isMagnifying) this.viewer.requestRender();
  }

  private measurePinch(): [midpoint: Point, separation: number] {
    const [a, b] = this.touchPoints.values();
    return [[(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], Math.max(1, computeDistance(a, b))];
  }
}
