/** Connects an editor to a viewer: renders annotations and dispatches pointer input to handles and tools. */

import { drawHandle, drawPoint } from "../annotations/rendering";
import { hasSameIdentity } from "../annotations/shapes";
import { computeDistance, type Point } from "../geometry/points";
import { type DragHandler, PointerController, type PointerTool } from "../viewer/pointer-controller";
import type { ImageScreen } from "../viewer/screen";
import type { DrawContext } from "../viewer/viewer";
import type { Editor, ToolName } from "./editor";
import { getSelectionHandles, getUnselectedHandles, MoveTool, withDragThreshold } from "./handles";
import { TraceClient } from "./livewire/client";
import { attachRenderer } from "./rendering";
import { BrushTool, EraserTool } from "./tools/brush";
import { OutlineTool } from "./tools/outline";
import { PointTool, ScaleTool, TwoPointShapeTool } from "./tools/shape-tools";
import type { Handle, Tool } from "./tools/tool";
import { TraceTool } from "./tools/trace";

const HIT_TOLERANCE_CSS_PX = { mouse: 8, touch: 20 };
const PEN_ERASER_BUTTON = 32;
const PREPARE_DELAY_MS = 60;

export class Toolbox implements PointerTool {
  readonly pointerController: PointerController;
  readonly traceTool: TraceTool;
  /** Called on each press with a tool, which can be long before the annotations change. */
  onPress = () => {};
  private readonly tools: Record<ToolName, Tool>;
  private pointer: Point | null = null;
  /** Whether the keyboard crosshair is shown at the centre of the view. */
  private isCrosshairActive = false;

  /**
   * `onScaleDrawn` receives the two points drawn with the scale tool. Clips pass `toolOverrides` and
   * `attachPainters` to replace the default tools and rendering.
   */
  constructor(
    private readonly screen: ImageScreen,
    private readonly editor: Editor,
    onScaleDrawn: (points: [Point, Point]) => void,
    toolOverrides: Partial<Record<ToolName, Tool>> = {},
    attachPainters = attachRenderer,
  ) {
    const { viewer } = screen;
    const tracer = new TraceClient();
    const findPath = (from: Point, to: Point) =>
      screen.loader ? tracer.findPath(screen.loader, from, to) : [from, to];
    this.traceTool = new TraceTool(editor, findPath, () => viewer.requestRender());
    this.tools = {
      move: new MoveTool(editor),
      trace: this.traceTool,
      brush: new BrushTool(editor),
      eraser: new EraserTool(editor),
      outline: new OutlineTool(editor),
      box: new TwoPointShapeTool(editor, "box"),
      point: new PointTool(editor),
      ruler: new TwoPointShapeTool(editor, "ruler"),
      scale: new ScaleTool(editor, onScaleDrawn),
      ...toolOverrides,
    };
    this.pointerController = new PointerController(viewer, this);
    attachPainters(viewer, editor);
    viewer.painters.push((drawContext) => this.paintOverlay(drawContext));

    let previousToolKey = "";
    let timer = 0;
    const prepareTracer = () =>
      editor.tool === "trace" && screen.loader?.pyramid && tracer.prepareImage(screen.loader);
    const handleChange = () => {
      const toolKey = `${editor.tool} ${editor.label.name}`;
      if (toolKey !== previousToolKey) this.cancelPendingInput();
      previousToolKey = toolKey;
      viewer.host.dataset.tool = editor.tool;
      // Delayed, so that preparing the tracer does not postpone the first paint of the image.
      clearTimeout(timer);
      timer = setTimeout(prepareTracer, PREPARE_DELAY_MS);
    };
    editor.addEventListener("change", handleChange);
    screen.addEventListener("change", handleChange);
  }

  private get tool(): Tool {
    return this.tools[this.editor.tool];
  }

  handlePress(point: Point, event?: Partial<PointerEvent>): DragHandler | null {
    const { editor } = this;
    if (editor.isLocked || this.screen.viewer.areAnnotationsHidden) return null;
    this.onPress();
    const tolerance = this.getHitTolerance(event?.pointerType === "touch" ? "touch" : "mouse");
    if ((event?.buttons ?? 0) & PEN_ERASER_BUTTON) return this.tools.eraser.handlePress(point, tolerance);
    const shiftKey = Boolean(event?.shiftKey);
    const handle = shiftKey ? undefined : this.findHandle(point, tolerance);
    const restoreSelection = handle && this.tool.allowsLandmarkDrag ? this.saveSelection() : undefined;
    const drag = handle
      ? withDragThreshold(handle.startDrag(), point, tolerance, [
          handle.point[0] - point[0],
          handle.point[1] - point[1],
        ])
      : this.tool.handlePress(point, tolerance, shiftKey);
    const onEnd = () => {
      drag?.onEnd?.();
      restoreSelection?.();
      editor.update({});
    };
    return drag && { ...drag, onEnd };
  }

  handleHover(point: Point | null): void {
    const { viewer } = this.screen;
    if (this.isCrosshairActive) viewer.requestRender();
    this.isCrosshairActive = false;
    this.pointer = point;
    if (point) this.tool.handleHover?.(point);
    viewer.host.classList.toggle(
      "over-handle",
      Boolean(point && this.findHandle(point, this.getHitTolerance("mouse"))),
    );
    if (this.tool.allowsHandleDrag === false) viewer.requestRender();
  }

  /** Show the crosshair for keyboard drawing at the centre of the view, and return its image position. */
  showCrosshair(): Point {
    const { view } = this.screen.viewer;
    const centre = view.toImage(view.centre);
    this.handleHover(centre);
    this.isCrosshairActive = true;
    return centre;
  }

  /** Simulate a click at the crosshair. If the crosshair is hidden, only show it. */
  clickAtCrosshair(shiftKey = false): void {
    if (this.isCrosshairActive) this.handlePress(this.showCrosshair(), { shiftKey })?.onEnd?.();
    this.showCrosshair();
    this.screen.viewer.requestRender();
  }

  /** Discard clicks that have not yet produced a shape, and return whether there were any. */
  cancelPendingInput(): boolean {
    this.screen.viewer.requestRender();
    return Object.values(this.tools).filter((tool) => tool.cancelPendingInput?.()).length > 0;
  }

  /** End any drag, and resolve when all pending input has been applied to the editor. */
  async waitUntilIdle(): Promise<void> {
    this.pointerController.endDrag();
    await this.traceTool.idle;
  }

  /** Return a function that restores the label, tool and selection, so the next stroke extends the same mask. */
  private saveSelection(): () => void {
    const { editor } = this;
    const { label, tool, selectedShape } = editor;
    return () => {
      if (editor.label !== label) editor.selectLabel(label);
      editor.selectTool(tool);
      const { shapes } = editor.annotations;
      editor.selectShape(
        shapes.find((shape) => selectedShape && hasSameIdentity(shape, selectedShape)) ?? null,
      );
    };
  }

  private getHitTolerance(pointerType: keyof typeof HIT_TOLERANCE_CSS_PX): number {
    return (HIT_TOLERANCE_CSS_PX[pointerType] * devicePixelRatio) / this.screen.viewer.view.scale;
  }

  private get visibleHandles(): Handle[] {
    return this.tool.allowsHandleDrag === false
      ? []
      : [...(this.tool.getHandles?.() ?? []), ...getSelectionHandles(this.editor)];
  }

  private findHandle(point: Point, tolerance: number): Handle | undefined {
    if (this.tool.allowsHandleDrag === false && !this.tool.allowsLandmarkDrag) return undefined;
    const getDistance = (handle: Handle) => computeDistance(handle.point, point);
    const findNearest = (handles: Handle[]) =>
      handles
        .filter((handle) => getDistance(handle) <= tolerance)
        .sort((a, b) => getDistance(a) - getDistance(b))[0];
    return findNearest(this.visibleHandles) ?? findNearest(getUnselectedHandles(this.editor));
  }

  private paintOverlay(drawContext: DrawContext): void {
    if (this.editor.isLocked) return;
    const { selectedShape } = this.editor;
    // The tip gets no handle, because it is drawn as an open crosshair that does not cover it.
    const tip = selectedShape?.type === "line" && selectedShape.points?.at(-1);
    for (const { point } of this.visibleHandles) {
      if (point !== tip) drawHandle(drawContext, point, "#ffffff", 2);
    }
    if (this.isCrosshairActive && this.pointer) drawPoint(drawContext, this.pointer, { colour: "#ffffff" });
    this.tool.paintOverlay?.(drawContext, this.pointer);
  }
}
