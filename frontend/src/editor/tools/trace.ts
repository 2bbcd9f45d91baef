/** The trace tool: click the entry, then the tip. A further click extends the line; a drag or Shift+click reroutes it. */

import { addShape, createShape, editShape, replaceShape } from "../../annotations/edits";
import { drawHandle, drawPath } from "../../annotations/rendering";
import { hasSameIdentity, type Shape } from "../../annotations/shapes";
import { projectOntoPath } from "../../geometry/paths";
import { clampToImage, computeDistance, getLast, type Point } from "../../geometry/points";
import type { DragHandler } from "../../viewer/pointer-controller";
import type { DrawContext } from "../../viewer/viewer";
import type { Editor } from "../editor";
import { withDragThreshold } from "../handles";
import {
  addWaypoint,
  extendRoute,
  flattenRoute,
  getAnchors,
  moveAnchor,
  type PathFinder,
  type Route,
  splitSegment,
} from "../livewire/route";
import type { Handle, Tool } from "./tool";

export class TraceTool implements Tool {
  /** Resolves when all queued clicks have been applied. */
  idle: Promise<void> = Promise.resolve();
  private entry: Point | null = null;
  private previewPath: Point[] | null = null;
  private pendingPreview: (() => Promise<Point[]>) | null = null;
  private isPreviewRunning = false;
  private pendingTaskCount = 0;
  /** The route of each line, keyed by its `points` array so that undo restores the anchors too. */
  private readonly routes = new WeakMap<Point[], Route>();

  constructor(
    private readonly editor: Editor,
    private readonly findPath: PathFinder,
    private readonly requestRender: () => void,
  ) {}

  get allowsHandleDrag(): boolean {
    return !this.entry;
  }

  /** Whether the entry has been clicked and the tip has not. */
  get hasStarted(): boolean {
    return this.entry !== null;
  }

  private get line(): Shape | null {
    const { selectedShape, label } = this.editor;
    return selectedShape?.type === "line" && selectedShape.label === label.name ? selectedShape : null;
  }

  handlePress(point: Point, tolerance: number, shiftKey = false): DragHandler {
    const pressPoint = clampToImage(point, this.editor.image);
    const applyClick = (click: Point) =>
      this.updateRoute((route) => (shiftKey ? addWaypoint : extendRoute)(route, click, this.findPath));
    const segments = this.line && !this.entry && !this.pendingTaskCount ? this.getRoute(this.line) : [];
    const distances = segments.map((segment) => projectOntoPath(segment, pressPoint).distance);
    if (Math.min(...distances) <= tolerance) {
      const index = distances.indexOf(Math.min(...distances));
      const drag = this.dragRoute(
        (route, to) => splitSegment(route, index, to, this.findPath),
        () => applyClick(pressPoint),
      );
      return withDragThreshold(drag, point, 2 * tolerance);
    }
    const isFirstClick = !this.entry && !this.line && !this.pendingTaskCount;
    if (isFirstClick) this.entry = pressPoint;
    let endPoint = pressPoint;
    const onMove = (points: Point[]) => {
      endPoint = clampToImage(points[points.length - 1], this.editor.image);
    };
    const onEnd = () => {
      const { entry } = this;
      if (entry && computeDistance(entry, endPoint) < tolerance) return;
      this.entry = null;
      this.enqueueTask(() => (entry ? this.createLine(entry, endPoint) : applyClick(endPoint)));
    };
    return { onMove, onEnd, onCancel: () => isFirstClick && this.cancelPendingInput() };
  }

  getHandles(): Handle[] {
    if (!this.line) return [];
    const anchors = getAnchors(this.getRoute(this.line));
    return anchors.map((point, index) => ({
      point,
      startDrag: () =>
        this.dragRoute(
          (route, to) => moveAnchor(route, index, to, this.findPath),
          // A click on an earlier anchor extends the line, because a looped catheter can end near one.
          async () => {
            if (point !== getLast(anchors)) {
              await this.updateRoute((route) => extendRoute(route, point, this.findPath));
            }
          },
        ),
    }));
  }

  handleHover(point: Point): void {
    const { entry } = this;
    if (entry) this.requestPreview(async () => this.findPath(entry, clampToImage(point, this.editor.image)));
  }

  paintOverlay(drawContext: DrawContext): void {
    if (this.previewPath) drawPath(drawContext, this.previewPath, { colour: this.editor.label.colour });
    if (this.entry) drawHandle(drawContext, this.entry, this.editor.label.colour, 3);
  }

  cancelPendingInput(): boolean {
    const wasPending = this.hasStarted;
    this.pendingPreview = null;
    this.previewPath = null;
    this.entry = null;
    return wasPending;
  }

  private getRoute({ points = [] }: Shape): Route {
    return this.routes.get(points) ?? [points];
  }

  /** Preview `change` at each pointer position and apply it at the last. With no movement, call `onClick`. */
  private dragRoute(
    change: (route: Route, to: Point) => Promise<Route>,
    onClick: () => Promise<void>,
  ): DragHandler {
    const route = this.line && this.getRoute(this.line);
    let to: Point | null = null;
    const onMove = (points: Point[]) => {
      const position = clampToImage(getLast(points), this.editor.image);
      to = position;
      if (route) this.requestPreview(async () => flattenRoute(await change(route, position)));
    };
    const onEnd = () => {
      const position = to;
      this.enqueueTask(position ? () => this.updateRoute((current) => change(current, position)) : onClick);
    };
    return { onMove, onEnd, onCancel: () => this.cancelPendingInput() };
  }

  private async createLine(entry: Point, tip: Point): Promise<void> {
    const { editor } = this;
    const { label, protocol, brushSize } = editor;
    const points = await this.findPath(entry, tip);
    const line = createShape(editor.annotations, protocol, label, { type: "line", points, width: brushSize });
    editor.commit(addShape(editor.annotations, protocol, label, line), line);
  }

  private async updateRoute(change: (route: Route) => Promise<Route>): Promise<void> {
    const { editor, line } = this;
    if (!line) return;
    const route = await change(this.getRoute(line));
    const currentLine = editor.annotations.shapes.find(
      (shape) => hasSameIdentity(shape, line) && shape.points === line.points,
    );
    if (!currentLine) return;
    const points = flattenRoute(route);
    this.routes.set(points, route);
    const updatedLine = editShape(currentLine, { points });
    editor.commit(replaceShape(editor.annotations, currentLine, updatedLine), updatedLine);
  }

  private enqueueTask(task: () => Promise<void>): void {
    this.pendingPreview = null;
    this.pendingTaskCount++;
    this.idle = this.idle
      .then(task)
      .catch(reportError)
      .finally(() => {
        this.pendingTaskCount--;
        this.previewPath = null;
        this.requestRender();
      });
  }

  /** Schedule `task` to compute the preview path. Only the most recent pending task runs. */
  private async requestPreview(task: () => Promise<Point[]>): Promise<void> {
    this.pendingPreview = task;
    if (this.isPreviewRunning) return;
    this.isPreviewRunning = true;
    try {
      while (this.pendingPreview) {
        const current: () => Promise<Point[]> = this.pendingPreview;
        const path = await current();
        if (this.pendingPreview !== null) this.previewPath = path;
        if (this.pendingPreview === current) this.pendingPreview = null;
        this.requestRender();
      }
    } finally {
      this.isPreviewRunning = false;
    }
  }
}
