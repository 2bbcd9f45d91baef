/** The brush and eraser tools, which change whole image pixels at any zoom. */

import { addShape, createShape, removeShape, replaceShape, toMask } from "../../annotations/edits";
import { drawCircle } from "../../annotations/rendering";
import { getLabel, rasterizeShape, type Shape } from "../../annotations/shapes";
import type { Point } from "../../geometry/points";
import { getBounds } from "../../geometry/rectangles";
import {
  EMPTY_RUNS,
  hasOverlap,
  type Runs,
  rasterizeStroke,
  snapBrushCentre,
  subtractRuns,
  uniteRuns,
} from "../../geometry/runs";
import type { DragHandler } from "../../viewer/pointer-controller";
import type { DrawContext } from "../../viewer/viewer";
import type { Editor } from "../editor";
import type { Tool } from "./tool";

/** Start a stroke that calls `onSegment` with the pixels and the path of each pointer movement. */
function startStroke(
  editor: Editor,
  start: Point,
  diameter: number,
  onSegment: (runs: Runs, path: Point[]) => void,
): DragHandler {
  let from = start;
  const onMove = (points: Point[]) => {
    const path = [from, ...points];
    const segments = points.map((to, index) => rasterizeStroke(path[index], to, diameter, editor.image));
    from = path[points.length];
    onSegment(segments.reduce(uniteRuns), path);
  };
  onMove([start]);
  return { onMove, onEnd: () => editor.commit(), onCancel: () => editor.cancelPreview() };
}

function isUnderBrush(editor: Editor, shape: Shape, point: Point, diameter: number): boolean {
  return hasOverlap(
    rasterizeShape(shape, editor.image),
    rasterizeStroke(point, point, Math.ceil(diameter), editor.image),
  );
}

export class BrushTool implements Tool {
  readonly allowsHandleDrag = false;
  readonly allowsLandmarkDrag = true;

  constructor(private readonly editor: Editor) {}

  handlePress(point: Point, tolerance: number): DragHandler {
    const { editor } = this;
    const { annotations, label, image, brushSize, protocol } = editor;
    const existingShape = this.findShapeToExtend(point, brushSize + 2 * tolerance);
    const baseShape = existingShape ?? createShape(annotations, protocol, label, { type: "mask" });
    let runs = existingShape ? rasterizeShape(existingShape, image) : EMPTY_RUNS;
    let hasStarted = false;
    return startStroke(editor, point, brushSize, (segment, path) => {
      if (!segment.length) return;
      runs = uniteRuns(runs, segment);
      const mask = toMask(baseShape, runs, image);
      const updatedAnnotations = existingShape
        ? replaceShape(annotations, existingShape, mask)
        : addShape(annotations, protocol, label, mask);
      editor.showPreview(
        updatedAnnotations,
        mask,
        hasStarted ? getBounds(path, brushSize / 2 + 1) : undefined,
      );
      hasStarted = true;
    });
  }

  paintOverlay(drawContext: DrawContext, pointer: Point | null): void {
    const { brushSize, label } = this.editor;
    if (pointer) {
      drawCircle(drawContext, snapBrushCentre(pointer, brushSize), brushSize / 2, { colour: label.colour });
    }
  }

  /** Return the shape that a stroke extends: the reader's mask, or a line or suggestion that it starts on. */
  private findShapeToExtend(point: Point, diameter: number): Shape | undefined {
    const { label, annotations, selectedShape } = this.editor;
    const isActive = (shape: Shape) => !label.many || shape === selectedShape;
    const isArea = (shape: Shape) => shape.type === "mask" || shape.type === "outline";
    const isTouched = (shape: Shape) => isUnderBrush(this.editor, shape, point, diameter);
    const shapes = annotations.shapes.filter((shape) => shape.label === label.name);
    return (
      shapes.findLast(
        (shape) => shape.source !== "model" && isActive(shape) && (isArea(shape) || isTouched(shape)),
      ) ?? shapes.findLast((shape) => shape.source === "model" && isTouched(shape))
    );
  }
}

export class EraserTool implements Tool {
  readonly allowsHandleDrag = false;

  constructor(private readonly editor: Editor) {}

  /** Erase only from the first shape touched, so that erasing a catheter preserves the trachea below it. */
  handlePress(point: Point): DragHandler {
    const { editor } = this;
    const { annotations, image, brushSize, selectedShape, protocol } = editor;
    const candidates = [...(selectedShape ? [selectedShape] : []), ...annotations.shapes.toReversed()]
      .filter((shape) => getLabel(protocol, shape.label).tools.includes("mask"))
      .map((shape) => ({ shape, runs: rasterizeShape(shape, image) }));
    let target: (typeof candidates)[number] | undefined;
    return startStroke(editor, point, brushSize, (segment, path) => {
      const dirtyRect = target && getBounds(path, brushSize / 2 + 1);
      target ??= candidates.find(({ runs }) => hasOverlap(runs, segment));
      if (!target) return;
      target.runs = subtractRuns(target.runs, segment);
      const mask = toMask(target.shape, target.runs, image);
      if (target.runs.length) {
        editor.showPreview(replaceShape(annotations, target.shape, mask), mask, dirtyRect);
      } else {
        editor.showPreview(removeShape(annotations, target.shape), null);
      }
    });
  }

  paintOverlay(drawContext: DrawContext, pointer: Point | null): void {
    const { brushSize } = this.editor;
    if (pointer) {
      drawCircle(drawContext, snapBrushCentre(pointer, brushSize), brushSize / 2, {
        colour: "#ffffff",
        isDashed: true,
      });
    }
  }
}
