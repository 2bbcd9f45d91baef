/** Rendering of a read on one clip frame: each vein's drawn or tracked outline, and its caliper. */

import { drawCaption, drawPath, drawPoint, drawShape, type ShapeStyle } from "../../annotations/rendering";
import type { AnnotationSet, Shape } from "../../annotations/shapes";
import type { Point } from "../../geometry/points";
import { getBounds } from "../../geometry/rectangles";
import type { DrawContext } from "../../viewer/viewer";
import { findSite, getVeins, isFrameMeasured, VEIN, VIEWS } from "./annotations";
import { formatSize, type TrackingResult } from "./tracking-result";

export const CALIPER_COLOUR = "#ffd43b";
export const RULER_COLOUR = "#e9ecef";
const UNCERTAIN_COLOUR = "#ff922b";
const SOURCE_LABELS = { drawn: "Drawn", followed: "Followed", model: "Suggested" };
/** Outlines are not filled, so that the vein walls stay visible. */
const UNFILLED = { maskOpacity: 0, masksOutlined: true };

export interface FrameState {
  annotations: AnnotationSet;
  tracking: TrackingResult | null;
  times: number[];
  frame: number;
}

/** Return the frame's rulers and keyframes, plus a tracked outline for each vein without a keyframe there. */
export function getFrameShapes({ annotations, tracking, times, frame }: FrameState): Shape[] {
  const frameShapes = annotations.shapes.filter(
    (shape) => shape.frame === frame && (shape.label === VEIN || shape.type === "ruler"),
  );
  const trackedShapes = getVeins(annotations).flatMap(({ object, view }): Shape[] => {
    const hasKeyframe = frameShapes.some((shape) => shape.object === object && shape.type === "outline");
    const points =
      !hasKeyframe &&
      isFrameMeasured(annotations, times, object, frame) &&
      tracking?.getOutline(object, frame);
    if (!points) return [];
    return [
      { label: VEIN, type: "outline", frame, points, object, source: "followed", attributes: { view } },
    ];
  });
  return [...frameShapes, ...trackedShapes];
}

/** Draw the shapes of one frame. The review screen passes `styleOverride` to distinguish reads. */
export function paintFrame(
  drawContext: DrawContext,
  frameState: FrameState,
  styleOverride?: ShapeStyle,
): void {
  for (const shape of getFrameShapes(frameState)) {
    if (shape.label === VEIN) paintVein(drawContext, frameState, shape, styleOverride);
    else drawShape(drawContext, shape, styleOverride ?? { colour: RULER_COLOUR }, UNFILLED);
  }
}

function paintVein(
  drawContext: DrawContext,
  { annotations, tracking, times, frame }: FrameState,
  shape: Shape,
  styleOverride?: ShapeStyle,
): void {
  const { object, source, points = [] } = shape;
  const trackedFrame = tracking?.getFrame(object, frame);
  const isMeasured = isFrameMeasured(annotations, times, object, frame);
  let warning = "";
  if (trackedFrame?.unsure && source !== "drawn") warning = "Unsure";
  else if (trackedFrame?.jump) warning = "Jump";
  const viewColour = VIEWS[shape.attributes.view === "short" ? "short" : "long"].colour;
  const style = styleOverride ?? {
    colour: warning ? UNCERTAIN_COLOUR : viewColour,
    isDashed: source !== "drawn",
  };
  drawShape(drawContext, shape, style, UNFILLED);
  if (styleOverride?.isDashed) return;

  const captionParts = [SOURCE_LABELS[source], warning];
  const curve = tracking?.getCurve(object);
  if (!isMeasured) {
    captionParts.push("Not counted");
  } else if (curve?.unconfirmed) {
    captionParts.push("Not confirmed");
  } else if (curve && trackedFrame) {
    captionParts.push(
      trackedFrame.size === null ? "The site is off it" : formatSize(trackedFrame.size, curve),
    );
  }
  const { left, top } = getBounds(points);
  const caption = captionParts.filter(Boolean).join(" · ");
  drawCaption(drawContext, [left, top - 16 / drawContext.zoom], { colour: style.colour, caption });

  if (!isMeasured || curve?.kind === "area") return;
  const site = findSite(annotations, object);
  if (site?.points && (site.frame === frame || !trackedFrame?.caliper)) {
    drawPoint(drawContext, site.points[0], { colour: CALIPER_COLOUR });
  }
  if (trackedFrame?.caliper) {
    drawPath(drawContext, [trackedFrame.caliper.slice(0, 2), trackedFrame.caliper.slice(2)] as Point[], {
      colour: CALIPER_COLOUR,
    });
  }
}
