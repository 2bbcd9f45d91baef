/** The outline tool, which fills a closed polygon drawn freehand or vertex by vertex. */

import { addShape, createShape, replaceShape, toMask } from "../../annotations/edits";
import { drawPath } from "../../annotations/rendering";
import { type AnnotationSet, rasterizeShape, type Shape } from "../../annotations/shapes";
import { simplifyPolyline } from "../../geometry/paths";
import { clampToImage, computeDistance, getLast, type Point } from "../../geometry/points";
import { rasterizePolygon, uniteRuns } from "../../geometry/runs";
import type { DragHandler } from "../../viewer/pointer-controller";
import type { DrawContext } from "../../viewer/viewer";
import type { Editor } from "../editor";
import type { Tool } from "./tool";

export class OutlineTool implements Tool {
  private vertices: Point[] = [];
  /** The annotations before this outline and after its last commit. Any other change ends the outline. */
  private initialAnnotations: AnnotationSet | null = null;
  private lastCommitted: AnnotationSet | null = null;

  constructor(protected readonly editor: Editor) {}

  get allowsHandleDrag(): boolean {
    return !this.hasPendingInput;
  }

  get hasPendingInput(): boolean {
    return this.pendingVertices.length > 0;
  }

  private get pendingVertices(): Point[] {
    return this.editor.committedAnnotations === this.lastCommitted ? this.vertices : [];
  }

  handlePress(point: Point, tolerance: number): DragHandler {
    const { editor } = this;
    const previousVertices = this.pendingVertices;
    if (previousVertices.length > 2 && computeDistance(point, previousVertices[0]) < tolerance) {
      return { onEnd: () => this.cancelPendingInput() };
    }
    if (!previousVertices.length) {
      this.lastCommitted = editor.committedAnnotations;
      this.initialAnnotations = editor.committedAnnotations;
    }
    const draggedPoints = [clampToImage(point, editor.image)];
    this.vertices = [...previousVertices, ...draggedPoints];
    const onMove = (points: Point[]) => {
      draggedPoints.push(...points.map((position) => clampToImage(position, editor.image)));
      this.vertices = [...previousVertices, ...draggedPoints];
    };
    const onEnd = () => {
      const isFreehand = draggedPoints.some(
        (position) => computeDistance(position, draggedPoints[0]) > tolerance,
      );
      this.vertices = [
        ...previousVertices,
        ...(isFreehand ? simplifyPolyline(draggedPoints, tolerance / 10) : [draggedPoints[0]]),
      ];
      if (this.vertices.length < 3) return;
      editor.commit(
        ...this.applyOutline(this.initialAnnotations ?? editor.committedAnnotations, this.vertices),
      );
      this.lastCommitted = editor.committedAnnotations;
      if (isFreehand && !previousVertices.length) this.cancelPendingInput();
    };
    return {
      onMove,
      onEnd,
      onCancel: () => {
        this.vertices = previousVertices;
      },
    };
  }

  paintOverlay(drawContext: DrawContext, pointer: Point | null): void {
    const { pendingVertices } = this;
    if (pendingVertices.length) {
      drawPath(drawContext, [...pendingVertices, pointer ?? getLast(pendingVertices)], {
        colour: this.editor.label.colour,
      });
    }
  }

  cancelPendingInput(): boolean {
    const wasPending = this.pendingVertices.length > 0;
    this.vertices = [];
    return wasPending;
  }

  /**
   * Return `annotations` with the outline applied, and its shape. It is united with the label's existing
   * region.
   */
  protected applyOutline(annotations: AnnotationSet, vertices: Point[]): [AnnotationSet, Shape] {
    const { protocol, label, image } = this.editor;
    const existingShape = annotations.shapes.find(
      (shape) => shape.label === label.name && shape.source !== "model",
    );
    if (existingShape && !label.many && label.tools.includes("mask")) {
      const mask = toMask(
        existingShape,
        uniteRuns(rasterizeShape(existingShape, image), rasterizePolygon(vertices, image)),
        image,
      );
      return [replaceShape(annotations, existingShape, mask), mask];
    }
    const outline = createShape(annotations, protocol, label, { type: "outline", points: vertices });
    return [addShape(annotations, protocol, label, outline), outline];
  }
}
