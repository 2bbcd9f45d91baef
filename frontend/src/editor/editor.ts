/** Editor state: the annotations, their undo history, and the active label, tool and selection. */

import type { PixelSpacing } from "../annotations/rendering";
import { type AnnotationSet, getLabel, hasSameIdentity, type Shape } from "../annotations/shapes";
import type { DerivedPoint, Label, Protocol, ShapeType } from "../api/schema";
import { clamp, type Size } from "../geometry/points";
import type { Rect } from "../geometry/rectangles";
import { PrecedenceRules } from "./precedence";

export type ToolName =
  "move" | "trace" | "brush" | "eraser" | "outline" | "box" | "point" | "ruler" | "scale";

export const TOOL_BY_SHAPE_TYPE: Partial<Record<ShapeType, ToolName>> = {
  line: "trace",
  mask: "brush",
  outline: "outline",
  box: "box",
  point: "point",
  ruler: "ruler",
};

export const MAX_BRUSH_PX = 400;
/** Default brush diameters, as fractions of the image's longer side. */
const DEFAULT_BRUSH_FRACTIONS = { eraser: 1 / 60, line: 1 / 400, region: 1 / 40 };

/**
 * Dispatches "preview" while a drag changes the annotations, "commit" when a change is final, and "change"
 * after a commit or when the tool, label or selection changes. It makes no requests.
 */
export class Editor extends EventTarget {
  annotations: AnnotationSet = { shapes: [], answers: {} };
  image: Size & { spacing_mm: PixelSpacing } = { rows: 1, columns: 1, spacing_mm: null };
  /** The index of the displayed frame of a clip. */
  frame = 0;
  landmarks: DerivedPoint[] = [];
  /** The labels available for new shapes. */
  readonly labels: Label[];
  readonly precedence: PrecedenceRules;
  label: Label;
  tool: ToolName;
  selectedShape: Shape | null = null;
  /** Whether editing is disabled, such as between two cases. */
  isLocked = true;
  /** The image region that the latest preview changed, if it is known. */
  dirtyRect: Rect | undefined;
  /** The brush diameter of each label and the eraser diameter, in image pixels. */
  brushSizes: Record<string, number> = {};
  /** The tool last used with each label. */
  lastToolByLabel: Record<string, ToolName> = {};

  /** The annotations as of the last commit, without any preview. */
  committedAnnotations = this.annotations;
  private undoStack: AnnotationSet[] = [];
  private redoStack: AnnotationSet[] = [];

  constructor(
    readonly protocol: Protocol,
    labels = protocol.labels,
  ) {
    super();
    this.precedence = new PrecedenceRules(protocol);
    this.labels = labels.filter((label) => !label.retired);
    this.label = this.labels[0] ?? protocol.labels[0];
    this.tool = this.getDefaultTool(this.label);
  }

  /** The shapes that can be selected with the pointer. */
  get visibleShapes(): Shape[] {
    return this.annotations.shapes;
  }

  get canUndo(): boolean {
    return this.undoStack.length > 0;
  }

  get canRedo(): boolean {
    return this.redoStack.length > 0;
  }

  get hasSuggestions(): boolean {
    return this.annotations.shapes.some((shape) => shape.source === "model");
  }

  /** The diameter of the active brush or eraser, in image pixels. */
  get brushSize(): number {
    let fraction = DEFAULT_BRUSH_FRACTIONS.region;
    if (this.tool === "eraser") fraction = DEFAULT_BRUSH_FRACTIONS.eraser;
    else if (this.label.tools.includes("line")) fraction = DEFAULT_BRUSH_FRACTIONS.line;
    const defaultSize = Math.max(1, Math.round(Math.max(this.image.rows, this.image.columns) * fraction));
    return this.brushSizes[this.brushSizeKey] ?? defaultSize;
  }

  setBrushSize(pixels: number): void {
    this.brushSizes = { ...this.brushSizes, [this.brushSizeKey]: clamp(Math.round(pixels), 1, MAX_BRUSH_PX) };
    this.emitEvent("change");
  }

  /** Load the annotations of another read and clear the undo history. */
  loadRead(image: Editor["image"], annotations: AnnotationSet, landmarks: DerivedPoint[] = []): void {
    this.image = image;
    this.committedAnnotations = annotations;
    this.annotations = annotations;
    this.undoStack = [];
    this.redoStack = [];
    this.landmarks = landmarks;
    this.dirtyRect = undefined;
    this.selectedShape = null;
    this.selectLabel(this.labels[0] ?? this.label);
  }

  showPreview(annotations: AnnotationSet, selectedShape = this.selectedShape, dirtyRect?: Rect): void {
    this.setAnnotations(annotations, selectedShape);
    this.dirtyRect = dirtyRect;
    this.emitEvent("preview");
  }

  /** Record `annotations` as one undo step. If `shouldAmend` is true, merge it into the previous step. */
  commit(annotations = this.annotations, selectedShape = this.selectedShape, shouldAmend = false): void {
    if (this.isLocked) return;
    const resolved = this.precedence.applyRules(this.committedAnnotations, annotations, this.image);
    this.recordChange(resolved, selectedShape, shouldAmend);
  }

  /** Record annotations merged from another tab as an undo step, even while `isLocked` is true. */
  applyRemoteChange(annotations: AnnotationSet): void {
    this.recordChange(annotations, this.selectedShape, false);
  }

  private recordChange(annotations: AnnotationSet, selectedShape: Shape | null, shouldAmend: boolean): void {
    if (annotations !== this.committedAnnotations) {
      if (!shouldAmend || !this.canUndo) this.undoStack.push(this.committedAnnotations);
      this.redoStack = [];
    }
    this.setCommitted(annotations, selectedShape);
  }

  /** Discard any preview since the last commit. */
  cancelPreview(): void {
    this.setCommitted(this.committedAnnotations);
  }

  undo(): void {
    this.moveInHistory(this.undoStack, this.redoStack);
  }

  redo(): void {
    this.moveInHistory(this.redoStack, this.undoStack);
  }

  /** Activate `label` and its default tool, and select its most recent shape. */
  selectLabel(label: Label): void {
    this.precedence.isAddingDevice = false;
    this.label = label;
    this.tool = this.getDefaultTool(label);
    // Suggested lines are not selected automatically, because the next click would modify them.
    const candidates = this.annotations.shapes.filter(
      (shape) => shape.label === label.name && !(shape.source === "model" && shape.type === "line"),
    );
    this.selectedShape =
      candidates.find((shape) => shape.object === this.selectedShape?.object) ?? candidates.at(-1) ?? null;
    this.emitEvent("change");
  }

  /** Return the active label if it supports `tool`, and otherwise the first label that does. */
  getLabelForTool(tool: ToolName): Label | undefined {
    if (tool === "move" || tool === "scale") return this.label;
    return [this.label, ...this.labels].find((label) =>
      label.tools.some((type) => TOOL_BY_SHAPE_TYPE[type] === (tool === "eraser" ? "brush" : tool)),
    );
  }

  selectTool(tool: ToolName): void {
    const label = this.getLabelForTool(tool);
    if (!label) return;
    if (label !== this.label) this.selectLabel(label);
    this.tool = tool;
    if (Object.values(TOOL_BY_SHAPE_TYPE).includes(tool)) {
      this.lastToolByLabel = { ...this.lastToolByLabel, [label.name]: tool };
    }
    this.emitEvent("change");
  }

  selectShape(shape: Shape | null): void {
    const label = shape && getLabel(this.protocol, shape.label);
    if (label && label !== this.label) {
      this.label = label;
      if (this.tool !== "move" && this.tool !== "eraser") this.tool = this.getDefaultTool(label);
    }
    this.selectedShape = shape;
    this.emitEvent("change");
  }

  update(change: Partial<Pick<Editor, "landmarks" | "image" | "isLocked">>): void {
    Object.assign(this, change);
    this.emitEvent("change");
  }

  private get brushSizeKey(): string {
    return this.tool === "eraser" ? "eraser" : `brush ${this.label.name}`;
  }

  private getDefaultTool(label: Label): ToolName {
    const tools = label.tools.flatMap((type) => TOOL_BY_SHAPE_TYPE[type] ?? []);
    return tools.find((tool) => tool === this.lastToolByLabel[label.name]) ?? tools[0];
  }

  private moveInHistory(from: AnnotationSet[], to: AnnotationSet[]): void {
    const annotations = this.isLocked ? undefined : from.pop();
    if (!annotations) return;
    to.push(this.committedAnnotations);
    const restoredShape = annotations.shapes.findLast(
      (shape) => !this.annotations.shapes.includes(shape) && shape.label === this.label.name,
    );
    this.setCommitted(annotations, restoredShape ?? this.selectedShape);
  }

  private setCommitted(annotations: AnnotationSet, selectedShape = this.selectedShape): void {
    this.committedAnnotations = annotations;
    this.setAnnotations(annotations, selectedShape);
    this.dirtyRect = undefined;
    this.emitEvent("commit");
    this.emitEvent("change");
  }

  private setAnnotations(annotations: AnnotationSet, selectedShape: Shape | null): void {
    this.annotations = annotations;
    const { shapes } = annotations;
    if (!selectedShape || shapes.includes(selectedShape)) this.selectedShape = selectedShape;
    else this.selectedShape = shapes.find((shape) => hasSameIdentity(shape, selectedShape)) ?? null;
  }

  private emitEvent(type: "preview" | "commit" | "change"): void {
    this.dispatchEvent(new Event(type));
  }
}
