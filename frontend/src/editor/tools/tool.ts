/** The interfaces that editor tools implement. */

import type { Point } from "../../geometry/points";
import type { DragHandler } from "../../viewer/pointer-controller";
import type { DrawContext } from "../../viewer/viewer";

/** A draggable control point. */
export interface Handle {
  point: Point;
  startDrag(): DragHandler;
}

/** A handler for the primary button. `point` and the hit `tolerance` are in image pixels. */
export interface Tool {
  handlePress(point: Point, tolerance: number, shiftKey?: boolean): DragHandler | null;
  /** Whether a press on a handle drags the handle. Defaults to true. */
  readonly allowsHandleDrag?: boolean;
  /** Whether a press on a tip or carina drags it even though `allowsHandleDrag` is false. */
  readonly allowsLandmarkDrag?: boolean;
  /** Whether the tool has clicks that do not yet form a finished shape. */
  readonly hasPendingInput?: boolean;
  /** Return the tool's handles, which take priority over those of the shapes. */
  getHandles?(): Handle[];
  handleHover?(point: Point): void;
  paintOverlay?(drawContext: DrawContext, pointer: Point | null): void;
  /** Discard clicks that have not yet produced a shape, and return whether there were any. */
  cancelPendingInput?(): boolean;
}
