/** The editor for clips, which acts on the displayed frame and the vein in the active view. */

import { type AnnotationSet, getLabel, type Shape } from "../../annotations/shapes";
import type { Label, Protocol } from "../../api/schema";
import { Editor, type ToolName } from "../../editor/editor";
import type { Point } from "../../geometry/points";
import { getBounds, getCorners } from "../../geometry/rectangles";
import type { Player } from "../../player/player";
import {
  doOutlinesOverlap,
  dropSupersededKeyframes,
  getVeins,
  isSuggested,
  supersedeVein,
  VEIN,
  type Vein,
  type VeinView,
  VIEWS,
  withKeyframe,
} from "./annotations";
import { type FrameState, getFrameShapes } from "./rendering";
import type { TrackingResult } from "./tracking-result";

const VIEW_NAMES = Object.keys(VIEWS) as VeinView[];
const PUSH_SIZE_FRACTION = 1 / 12;

export class ClipEditor extends Editor {
  tracking: TrackingResult | null = null;
  view: VeinView = "long";
  /** A hidden range whose second end has not been set yet. */
  pendingHiddenRange: Shape | null = null;

  /** The available labels are copies of the vein label, one per view. */
  constructor(
    protocol: Protocol,
    readonly player: Player,
  ) {
    super(
      protocol,
      VIEW_NAMES.map((view) => ({ ...getLabel(protocol, VEIN), ...VIEWS[view] })),
    );
  }

  get frameState(): FrameState {
    return {
      annotations: this.annotations,
      tracking: this.tracking,
      times: this.player.times,
      frame: this.frame,
    };
  }

  override get visibleShapes(): Shape[] {
    return getFrameShapes(this.frameState);
  }

  /** The vein in the active view, or undefined if it has no keyframe. */
  get vein(): Vein | undefined {
    return getVeins(this.annotations).find(({ view }) => view === this.view);
  }

  /** The maximum diameter of the push tool, in image pixels. */
  override get brushSize(): number {
    return (
      this.brushSizes[`brush ${VEIN}`] ??
      Math.round(Math.max(this.image.rows, this.image.columns) * PUSH_SIZE_FRACTION)
    );
  }

  /**
   * Set `points` as the active vein's keyframe on this frame, replacing any suggested vein that it overlaps.
   */
  addKeyframe(annotations: AnnotationSet, points: Point[]): [AnnotationSet, Shape] {
    const vein = getVeins(annotations).find(({ view }) => view === this.view);
    const [withNewKeyframe, keyframe] = withKeyframe(
      annotations,
      vein ?? { view: this.view },
      this.frame,
      points,
    );
    const visibleShapes = getFrameShapes({ ...this.frameState, annotations: withNewKeyframe });
    const coveredVeins = getVeins(withNewKeyframe).filter((other) => {
      const shape = visibleShapes.find(({ label, object }) => label === VEIN && object === other.object);
      const { type, points: suggestedPoints = [] } = shape ?? other.keyframes[0];
      const polygon = type === "box" ? getCorners(getBounds(suggestedPoints)) : suggestedPoints;
      return isSuggested(other) && doOutlinesOverlap(points, polygon);
    });
    return [
      coveredVeins.reduce(
        (remaining, { object }) => supersedeVein(remaining, object, keyframe.object),
        withNewKeyframe,
      ),
      keyframe,
    ];
  }

  /** Commit, and remove the other suggested keyframes of a vein whose keyframe the reader has edited. */
  override commit(annotations = this.annotations, selected = this.selectedShape, shouldAmend = false): void {
    super.commit(
      annotations === this.committedAnnotations ? annotations : dropSupersededKeyframes(annotations),
      selected,
      shouldAmend,
    );
  }

  setFrame(frame: number): void {
    this.frame = frame;
    if (this.selectedShape) this.selectShape(null);
  }

  selectView(view: VeinView): void {
    this.selectLabel(this.labels[VIEW_NAMES.indexOf(view)]);
  }

  override loadRead(image: Editor["image"], annotations: AnnotationSet): void {
    this.pendingHiddenRange = null;
    super.loadRead(image, annotations);
    this.selectView(getVeins(annotations)[0]?.view ?? "long");
  }

  override selectLabel(label: Label): void {
    this.view = VIEW_NAMES[this.labels.indexOf(label)] ?? this.view;
    this.label = label;
    this.tool = "outline";
    this.selectShape(null);
  }

  override getLabelForTool(tool: ToolName): Label | undefined {
    const shapeType = { point: "point", ruler: "ruler" }[tool as string];
    return shapeType
      ? this.protocol.labels.find((label) => !label.retired && label.tools[0] === shapeType)
      : this.labels[VIEW_NAMES.indexOf(this.view)];
  }

  /** Select `shape` without changing the label or tool, because only the move tool uses the selection. */
  override selectShape(shape: Shape | null): void {
    this.selectedShape = shape;
    this.update({});
  }
}
