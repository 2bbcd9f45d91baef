/** The push tool, which deforms an outline with a disc from the inside or the outside. */

import { drawCircle } from "../../annotations/rendering";
import type { Tool } from "../../editor/tools/tool";
import { projectOntoPath, resamplePath, simplifyPolyline } from "../../geometry/paths";
import { clamp, clampToImage, computeDistance, getLast, type Point } from "../../geometry/points";
import type { DragHandler } from "../../viewer/pointer-controller";
import type { DrawContext } from "../../viewer/viewer";
import { getVeins, withKeyframe } from "./annotations";
import type { ClipEditor } from "./editor";

const MIN_RADIUS_PX = 2;

const closePolygon = (outline: Point[]) => [...outline, outline[0]];

/** Return `outline` after a disc of `radius` moves from `from` to `to`. Untouched points are unchanged. */
export function pushOutline(outline: Point[], from: Point, to: Point, radius: number): Point[] {
  const step = radius / 3;
  let points = outline;
  for (const centre of resamplePath([from, to], step)) {
    if (projectOntoPath(closePolygon(points), centre).distance >= radius) continue;
    const subdivided = points.flatMap((point, index) =>
      resamplePath([point, points[(index + 1) % points.length]], step).slice(0, -1),
    );
    points = subdivided.map((point) => {
      const scaleFactor = Math.max(1, radius / (computeDistance(point, centre) || radius));
      return [0, 1].map((axis) => centre[axis] + scaleFactor * (point[axis] - centre[axis])) as Point;
    });
  }
  return points;
}

export class PushTool implements Tool {
  readonly allowsHandleDrag = false;
  private radius: number | null = null;

  /** `outlineTool` handles the press if the frame has no outline to push. */
  constructor(
    private readonly editor: ClipEditor,
    private readonly outlineTool: Tool,
  ) {}

  handlePress(point: Point, tolerance: number): DragHandler | null {
    const { editor } = this;
    const { annotations, frame, image } = editor;
    const nearest = this.findNearestOutline(point);
    const vein = getVeins(annotations).find(({ object }) => object === nearest?.shape.object);
    if (!nearest || !vein || this.outlineTool.hasPendingInput) {
      return this.outlineTool.handlePress(point, tolerance);
    }
    const radius = nearest.radius;
    let outline = nearest.shape.points as Point[];
    let previousPoint = point;
    this.radius = radius;
    const onMove = (path: Point[]) => {
      const previousOutline = outline;
      outline = pushOutline(outline, previousPoint, getLast(path), radius);
      previousPoint = getLast(path);
      if (outline === previousOutline) return;
      const points = simplifyPolyline(outline, 0.15).map((vertex) => clampToImage(vertex, image));
      if (points.length > 2) editor.showPreview(withKeyframe(annotations, vein, frame, points)[0], null);
    };
    const makeFinisher = (action: () => void) => () => {
      this.radius = null;
      action();
    };
    return {
      onMove,
      onEnd: makeFinisher(() => editor.commit()),
      onCancel: makeFinisher(() => editor.cancelPreview()),
    };
  }

  paintOverlay(drawContext: DrawContext, pointer: Point | null): void {
    this.outlineTool.paintOverlay?.(drawContext, pointer);
    const radius = pointer && (this.radius ?? this.findNearestOutline(pointer)?.radius);
    if (pointer && radius) drawCircle(drawContext, pointer, radius, { colour: "#ffffff" });
  }

  /**
   * Return the nearest outline and the radius at which the disc touches it. A press alone therefore changes
   * nothing, and a press near the outline gives a small disc for fine edits.
   */
  private findNearestOutline(point: Point) {
    const outlines = this.editor.visibleShapes.filter(({ type }) => type === "outline");
    const distances = outlines.map(
      ({ points = [] }) => projectOntoPath(closePolygon(points), point).distance,
    );
    const minDistance = Math.min(...distances);
    const shape = outlines[distances.indexOf(minDistance)];
    return (
      shape && {
        shape,
        radius: clamp(minDistance, MIN_RADIUS_PX, Math.max(MIN_RADIUS_PX, this.editor.brushSize / 2)),
      }
    );
  }
}
