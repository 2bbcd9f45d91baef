/** Selecting, dragging and nudging existing shapes. */

import { editShape, replaceShape } from "../annotations/edits";
import { getEndPoint, getLabel, hasNoPosition, rasterizeShape, type Shape, TIP } from "../annotations/shapes";
import type { DerivedPoint } from "../api/schema";
import { projectOntoPath } from "../geometry/paths";
import { clamp, clampToImage, computeDistance, type Point } from "../geometry/points";
import { getBounds, getCorners } from "../geometry/rectangles";
import { hasOverlap, rasterizeStroke } from "../geometry/runs";
import type { DragHandler } from "../viewer/pointer-controller";
import type { Editor } from "./editor";
import { createPreviewDrag, getBoxPoints, makePointPlacer } from "./tools/shape-tools";
import type { Handle, Tool } from "./tools/tool";

/** Return the server-derived landmarks, except those that the current shapes show or have invalidated. */
export function getDerivedLandmarks({ landmarks, annotations: { shapes } }: Editor): DerivedPoint[] {
  return landmarks.filter(({ label, object, frame }) => {
    if (frame !== undefined) return false;
    const relatedShapes = shapes.filter((shape) => label !== TIP || shape.object === object);
    const isPlaced = relatedShapes.some((shape) => shape.label === label && shape.source !== "model");
    return !isPlaced && relatedShapes.some((shape) => shape.type === "mask" || shape.type === "outline");
  });
}

function startReshapeDrag(editor: Editor, shape: Shape, getPoints: (to: Point) => Point[]): DragHandler {
  const { annotations } = editor;
  editor.selectShape(shape);
  return createPreviewDrag(editor, (to) => {
    const updatedShape = editShape(shape, { points: getPoints(to) });
    editor.showPreview(replaceShape(annotations, shape, updatedShape), updatedShape);
  });
}

function translatePoints(points: Point[], [dx, dy]: Point, { image }: Editor): Point[] {
  const { left, top, right, bottom } = getBounds(points);
  const offset = [clamp(dx, -left, image.columns - 1 - right), clamp(dy, -top, image.rows - 1 - bottom)];
  return points.map(([x, y]) => clampToImage([x + offset[0], y + offset[1]], image));
}

function getBoxHandles(editor: Editor, box: Shape, points: Point[]): Handle[] {
  const { left, top, right, bottom } = getBounds(points);
  const xs = [left, (left + right) / 2, right];
  const ys = [top, (top + bottom) / 2, bottom];
  const makeResizer =
    (column: number, row: number) =>
    ([x, y]: Point) =>
      getBoxPoints(
        [column === 0 ? x : left, row === 0 ? y : top],
        [column === 2 ? x : right, row === 2 ? y : bottom],
      );
  return xs.flatMap((x, column) =>
    ys.map((y, row): Handle => {
      const translateBox = (to: Point) => translatePoints(points, [to[0] - x, to[1] - y], editor);
      return {
        point: [x, y],
        startDrag: () =>
          startReshapeDrag(editor, box, column === 1 && row === 1 ? translateBox : makeResizer(column, row)),
      };
    }),
  );
}

function getShapeHandles(editor: Editor, shape: Shape): Handle[] {
  const { points } = shape;
  if (!points || hasNoPosition(shape)) return [];
  if (shape.type === "box") return getBoxHandles(editor, shape, points);
  if (shape.type === "point") {
    const startDrag = () => {
      editor.selectShape(shape);
      return createPreviewDrag(
        editor,
        makePointPlacer(editor, getLabel(editor.protocol, shape.label), shape.object),
      );
    };
    return [{ point: points[0], startDrag }];
  }
  return points.map((point, index) => ({
    point,
    startDrag: () => startReshapeDrag(editor, shape, (to) => points.with(index, to)),
  }));
}

/**
 * Return the handles of the selected shape. For a line, the trace tool supplies them unless the move tool is
 * active.
 */
export function getSelectionHandles(editor: Editor): Handle[] {
  const { selectedShape, tool } = editor;
  if (
    !selectedShape ||
    selectedShape.type === "point" ||
    (selectedShape.type === "line" && tool !== "move")
  ) {
    return [];
  }
  return getShapeHandles(editor, selectedShape);
}

/**
 * Return the handles that can be dragged without selecting their shape. Boxes and rulers are included only
 * for the move tool, so that a drawing tool can start on top of them.
 */
export function getUnselectedHandles(editor: Editor): Handle[] {
  const { annotations, protocol, tool } = editor;
  if (tool === "ruler") return [];
  const draggableShapes = editor.visibleShapes.filter(
    ({ type }) => type === "point" || (tool === "move" && ["box", "ruler"].includes(type)),
  );
  const lines = annotations.shapes.filter(
    ({ type, source }) => type === "line" && (tool === "move" || source === "model"),
  );
  const derivedLandmarks = [
    ...getDerivedLandmarks(editor),
    ...lines.map((line) => ({ label: TIP, object: line.object, point: getEndPoint(line) as Point })),
  ];
  return [
    ...draggableShapes.flatMap((shape) => getShapeHandles(editor, shape)),
    ...derivedLandmarks.map(({ label, object, point }) => ({
      point,
      startDrag: () => createPreviewDrag(editor, makePointPlacer(editor, getLabel(protocol, label), object)),
    })),
  ];
}

/**
 * Move the selected shape by `offset` image pixels, and return whether there was one to move.
 *
 * For a line or ruler only the end moves, as does the lower right corner of a box if `movesEndOnly` is true.
 */
export function nudgeSelection(
  editor: Editor,
  offset: Point,
  movesEndOnly: boolean,
  shouldAmend: boolean,
): boolean {
  const { selectedShape: shape, annotations, protocol } = editor;
  if (!shape?.points || hasNoPosition(shape)) return false;
  const { points } = shape;
  const [end] = translatePoints(points.slice(-1), offset, editor);
  if (shape.type === "point") {
    makePointPlacer(editor, getLabel(protocol, shape.label), shape.object)(end);
  } else {
    const movesAllPoints = shape.type === "outline" || (shape.type === "box" && !movesEndOnly);
    const movedPoints = movesAllPoints ? translatePoints(points, offset, editor) : points.with(-1, end);
    const updatedShape = editShape(shape, {
      points: shape.type === "box" ? getBoxPoints(movedPoints[0], movedPoints[1]) : movedPoints,
    });
    editor.showPreview(replaceShape(annotations, shape, updatedShape), updatedShape);
  }
  editor.commit(editor.annotations, editor.selectedShape, shouldAmend);
  return true;
}

/** Selects and moves the shape under the pointer. A press on empty space pans the view. */
export class MoveTool implements Tool {
  constructor(private readonly editor: Editor) {}

  handlePress(point: Point, tolerance: number): DragHandler | null {
    const { editor } = this;
    const shapes = editor.visibleShapes.toReversed();
    const hitArea = rasterizeStroke(point, point, Math.ceil(tolerance), editor.image);
    const shape =
      shapes.find((candidate) => computeEdgeDistance(candidate, point) < tolerance) ??
      shapes.find((candidate) => hasOverlap(rasterizeShape(candidate, editor.image), hitArea));
    editor.selectShape(shape ?? null);
    const points = shape?.points;
    if (!shape || !points) return null;
    const index = Math.ceil(projectOntoPath(points, point).position);
    const drag = startReshapeDrag(editor, shape, (to) =>
      shape.type === "line"
        ? points.toSpliced(Math.max(1, index), 0, to)
        : translatePoints(points, [to[0] - point[0], to[1] - point[1]], editor),
    );
    return withDragThreshold(drag, point, tolerance);
  }
}

/**
 * Wrap `drag` to ignore movement until the pointer is `tolerance / 4` from `start`, so that a click moves
 * nothing.
 */
export function withDragThreshold(
  drag: DragHandler,
  start: Point,
  tolerance: number,
  offset: Point = [0, 0],
): DragHandler {
  let hasMoved = false;
  const onMove = (points: Point[]) => {
    hasMoved ||= points.some((point) => computeDistance(point, start) > tolerance / 4);
    if (hasMoved) drag.onMove?.(points.map(([x, y]) => [x + offset[0], y + offset[1]]));
  };
  return { ...drag, onMove };
}

function computeEdgeDistance(shape: Shape, point: Point): number {
  if (!shape.points || hasNoPosition(shape)) return Number.POSITIVE_INFINITY;
  const path = shape.type === "box" ? getCorners(getBounds(shape.points)) : shape.points;
  const isClosed = shape.type === "box" || shape.type === "outline";
  return projectOntoPath(isClosed ? [...path, path[0]] : path, point).distance;
}
