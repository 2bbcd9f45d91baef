/** The point, box, ruler and scale tools. */

import { addShape, createShape, editShape, replaceShape, withValue } from "../../annotations/edits";
import { drawCaption, drawPath, formatLength } from "../../annotations/rendering";
import { getDeviceLabel, getEndPoint, hasNoPosition, type Shape, TIP } from "../../annotations/shapes";
import type { Label, ObjectId } from "../../api/schema";
import { clampToImage, computeDistance, type Point } from "../../geometry/points";
import { getBounds, getCorners } from "../../geometry/rectangles";
import type { DragHandler } from "../../viewer/pointer-controller";
import type { DrawContext } from "../../viewer/viewer";
import type { Editor } from "../editor";
import type { Tool } from "./tool";

/** Return a drag handler that calls `showPreview` at each pointer position and commits on release. */
export function createPreviewDrag(editor: Editor, showPreview: (to: Point) => void): DragHandler {
  return {
    onMove: (points) => showPreview(clampToImage(points[points.length - 1], editor.image)),
    onEnd: () => editor.commit(),
    onCancel: () => editor.cancelPreview(),
  };
}

/** Return the end point of `device`. For a mask, this is the tip that the server derived. */
export function getDeviceEnd({ landmarks }: Editor, device: Shape): Point | null {
  return (
    getEndPoint(device) ??
    landmarks.find(({ label, object }) => label === TIP && object === device.object)?.point ??
    null
  );
}

/** Return a function that previews the point of `label` at a position, replacing any existing one. */
export function makePointPlacer(editor: Editor, label: Label, object: ObjectId | null): (to: Point) => void {
  const { annotations, protocol } = editor;
  const existingPoint = annotations.shapes.find(
    (shape) => shape.label === label.name && (!label.many || shape.object === object),
  );
  const attributes =
    existingPoint && !hasNoPosition(existingPoint)
      ? existingPoint.attributes
      : withValue(existingPoint?.attributes ?? {}, "visibility", null);
  const line = annotations.shapes.find(
    (shape) => shape.type === "line" && label.name === TIP && shape.object === object,
  );
  return (to) => {
    const newPoint = createShape(annotations, protocol, label, { type: "point", points: [to] });
    const point = editShape(newPoint, { attributes, object: object ?? newPoint.object });
    // The tip is the end of its line, so both move together.
    const baseAnnotations = line?.points
      ? replaceShape(annotations, line, editShape(line, { points: movePathEnd(line.points, to) }))
      : annotations;
    editor.showPreview(addShape(baseAnnotations, protocol, label, point), point);
  };
}

/** Return `path` truncated or extended so that it ends at `end`. */
export function movePathEnd(path: Point[], end: Point): Point[] {
  const getEndDistance = (index: number) => computeDistance(path[index], end);
  const getSegmentLength = (index: number) => computeDistance(path[index], path[index + 1]);
  let lastIndex = path.length - 2;
  while (lastIndex > 0) {
    const previousDistance = getEndDistance(lastIndex - 1);
    const isPastEnd =
      previousDistance < getSegmentLength(lastIndex - 1) || previousDistance < getEndDistance(lastIndex);
    if (!isPastEnd) break;
    lastIndex--;
  }
  // The old end point is retained as a vertex if `end` is far beyond it.
  const isExtension =
    lastIndex === path.length - 2 && getEndDistance(lastIndex) > 2 * getSegmentLength(lastIndex);
  if (isExtension) lastIndex++;
  return [...path.slice(0, lastIndex + 1), end];
}

export class PointTool implements Tool {
  constructor(private readonly editor: Editor) {}

  handlePress(point: Point): DragHandler {
    const { editor } = this;
    const showPreview = makePointPlacer(
      editor,
      editor.label,
      editor.label.name === TIP ? this.findNearestDevice(point) : null,
    );
    showPreview(clampToImage(point, editor.image));
    return createPreviewDrag(editor, showPreview);
  }

  private findNearestDevice(point: Point): ObjectId | null {
    const { editor } = this;
    const { shapes } = editor.annotations;
    const getEndDistance = (device: Shape) =>
      computeDistance(getDeviceEnd(editor, device) ?? [Number.MAX_SAFE_INTEGER, 0], point);
    const devices = shapes.filter((shape) => shape.label === getDeviceLabel(editor.protocol).name);
    const [nearestDevice] = devices.sort((a, b) => getEndDistance(a) - getEndDistance(b));
    const owner = nearestDevice ?? shapes.find((shape) => shape.label === TIP);
    return owner?.object ?? null;
  }
}

/** A tool that takes two points, from one drag or from two clicks. */
abstract class TwoPointTool implements Tool {
  private start: Point | null = null;

  constructor(protected readonly editor: Editor) {}

  get allowsHandleDrag(): boolean {
    return !this.start;
  }

  protected abstract showPreview(from: Point, to: Point): void;
  protected abstract getGuidePath(from: Point, to: Point): Point[];

  protected finishDrag(_from: Point, _to: Point): void {
    this.editor.commit();
  }

  handlePress(point: Point, tolerance: number): DragHandler {
    const { editor } = this;
    let to = clampToImage(point, editor.image);
    const from = this.start ?? to;
    this.start = null;
    const isLongEnough = () => computeDistance(from, to) > tolerance / 2;
    const onMove = (points: Point[]) => {
      to = clampToImage(points[points.length - 1], editor.image);
      if (isLongEnough()) this.showPreview(from, to);
    };
    onMove([point]);
    const onEnd = () => {
      if (isLongEnough()) return this.finishDrag(from, to);
      editor.cancelPreview();
      this.start = from;
    };
    return { onMove, onEnd, onCancel: () => editor.cancelPreview() };
  }

  paintOverlay(drawContext: DrawContext, pointer: Point | null): void {
    if (this.start && pointer) {
      drawPath(drawContext, this.getGuidePath(this.start, pointer), { colour: "#ffffff", isDashed: true });
    }
  }

  cancelPendingInput(): boolean {
    const wasPending = this.start !== null;
    this.start = null;
    return wasPending;
  }
}

export class TwoPointShapeTool extends TwoPointTool {
  constructor(
    editor: Editor,
    private readonly type: "box" | "ruler",
  ) {
    super(editor);
  }

  protected showPreview(from: Point, to: Point): void {
    const { committedAnnotations, protocol, label, frame } = this.editor;
    const shape = createShape(committedAnnotations, protocol, label, {
      type: this.type,
      frame,
      points: this.type === "box" ? getBoxPoints(from, to) : [from, to],
    });
    this.editor.showPreview(addShape(committedAnnotations, protocol, label, shape), shape);
  }

  protected getGuidePath(from: Point, to: Point): Point[] {
    const box = getCorners(getBounds([from, to]));
    return this.type === "box" ? [...box, box[0]] : [from, to];
  }
}

/** Return the top-left and bottom-right corners of the box with opposite corners `a` and `b`. */
export function getBoxPoints(a: Point, b: Point): Point[] {
  const [topLeft, , bottomRight] = getCorners(getBounds([a, b]));
  return [topLeft, bottomRight];
}

/** Selects a segment of known length to calibrate the pixel spacing. It creates no shape. */
export class ScaleTool extends TwoPointTool {
  private segment: [Point, Point] | null = null;

  constructor(
    editor: Editor,
    private readonly onScaleDrawn: (points: [Point, Point]) => void,
  ) {
    super(editor);
  }

  override get allowsHandleDrag(): boolean {
    return false;
  }

  protected showPreview(from: Point, to: Point): void {
    this.segment = [from, to];
  }

  protected getGuidePath(from: Point, to: Point): Point[] {
    return [from, to];
  }

  protected override finishDrag(from: Point, to: Point): void {
    this.onScaleDrawn([from, to]);
  }

  override paintOverlay(drawContext: DrawContext, pointer: Point | null): void {
    super.paintOverlay(drawContext, pointer);
    if (!this.segment) return;
    const style = { colour: "#ffffff", caption: formatLength(...this.segment, null) };
    drawPath(drawContext, this.segment, style);
    drawCaption(drawContext, this.segment[1], style);
  }

  override cancelPendingInput(): boolean {
    this.segment = null;
    return super.cancelPendingInput();
  }
}
