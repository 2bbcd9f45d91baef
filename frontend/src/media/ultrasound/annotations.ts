/** Queries and immutable edits of a clip's keyframes, measurement sites, measured range and hidden ranges. */

import { editShape, withValue } from "../../annotations/edits";
import { type AnnotationSet, getNextObjectId, type Shape, SITE } from "../../annotations/shapes";
import type { ObjectId } from "../../api/schema";
import type { Point } from "../../geometry/points";
import type { FrameRange } from "../../player/frame-cache";
import { findNearestFrame } from "../../player/times";

export const VEIN = "ivc";
export const SPAN = "span";
export const HIDDEN = "not_visible";

export type VeinView = "long" | "short";
export const VIEWS: Record<VeinView, { title: string; colour: string }> = {
  long: { title: "Long axis", colour: "#4dd4ac" },
  short: { title: "Short axis", colour: "#f783ac" },
};

/** The vein in one ultrasound view. An X-plane clip has two. */
export interface Vein {
  object: ObjectId;
  view: VeinView;
  /** Sorted by frame index. */
  keyframes: Shape[];
}

export function getVeins({ shapes }: AnnotationSet): Vein[] {
  const veinShapes = shapes.filter((shape) => shape.label === VEIN);
  return [...new Set(veinShapes.map((shape) => shape.object))].map((object) => {
    const keyframes = veinShapes.filter((shape) => shape.object === object).sort((a, b) => a.frame - b.frame);
    const isShortAxis = keyframes.some((shape) => shape.attributes.view === "short");
    return { object, view: isShortAxis ? "short" : "long", keyframes };
  });
}

export const removeShapes = (
  annotations: AnnotationSet,
  predicate: (shape: Shape) => boolean,
): AnnotationSet => ({
  ...annotations,
  shapes: annotations.shapes.filter((shape) => !predicate(shape)),
});

function replaceShapes(
  annotations: AnnotationSet,
  predicate: (shape: Shape) => boolean,
  shape: Shape,
): AnnotationSet {
  return { ...annotations, shapes: [...removeShapes(annotations, predicate).shapes, shape] };
}

export const isSuggested = ({ keyframes }: Vein) => keyframes.every(({ source }) => source === "model");

/** Convert the suggested keyframes of the vein `object` to drawn ones, so that the vein is measured. */
export function confirmVein(annotations: AnnotationSet, object: ObjectId): AnnotationSet {
  const shapes = annotations.shapes.map((shape) =>
    shape.label === VEIN && shape.object === object ? editShape(shape) : shape,
  );
  return { ...annotations, shapes };
}

/** Remove the suggested keyframes of each vein that has a drawn keyframe. */
export function dropSupersededKeyframes(annotations: AnnotationSet): AnnotationSet {
  const confirmedIds = getVeins(annotations).flatMap((vein) => (isSuggested(vein) ? [] : [vein.object]));
  const isSuperseded = ({ label, source, object }: Shape) =>
    label === VEIN && source === "model" && confirmedIds.includes(object);
  return annotations.shapes.some(isSuperseded) ? removeShapes(annotations, isSuperseded) : annotations;
}

/** Remove the keyframes of the vein `object`, and reassign its site and ranges to `replacementId`. */
export function supersedeVein(
  annotations: AnnotationSet,
  object: ObjectId,
  replacementId: ObjectId,
): AnnotationSet {
  const { shapes } = removeShapes(annotations, (shape) => shape.label === VEIN && shape.object === object);
  return {
    ...annotations,
    shapes: shapes.map((shape) => (shape.object === object ? { ...shape, object: replacementId } : shape)),
  };
}

function containsPoint(polygon: Point[], [x, y]: Point): boolean {
  const crossings = polygon.filter(([x0, y0], index) => {
    const [x1, y1] = polygon[(index + 1) % polygon.length];
    return y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
  });
  return crossings.length % 2 === 1;
}

/** Return whether either polygon contains the centroid or a vertex of the other. */
export function doOutlinesOverlap(first: Point[], second: Point[]): boolean {
  const containsPart = (polygon: Point[], other: Point[]) => {
    const centre = [0, 1].map((axis) => other.reduce((sum, point) => sum + point[axis], 0) / other.length);
    return [centre as Point, ...other].some((point) => containsPoint(polygon, point));
  };
  return containsPart(first, second) || containsPart(second, first);
}

/** Set the outline of the vein `object` on `frame`. If `object` is omitted, create a new vein. */
export function withKeyframe(
  annotations: AnnotationSet,
  { object = getNextObjectId(annotations.shapes), view }: { object?: ObjectId; view: VeinView },
  frame: number,
  points: Point[],
): [AnnotationSet, Shape] {
  const keyframe: Shape = {
    label: VEIN,
    type: "outline",
    frame,
    points,
    object,
    source: "drawn",
    attributes: { view },
  };
  const isPreviousKeyframe = (shape: Shape) =>
    shape.label === VEIN && shape.object === object && shape.frame === frame;
  const answers =
    annotations.answers.device === "absent"
      ? withValue(annotations.answers, "device", null)
      : annotations.answers;
  return [{ ...replaceShapes(annotations, isPreviousKeyframe, keyframe), answers }, keyframe];
}

/** Remove `target`. Removing a vein's last keyframe also removes its site and ranges. */
export function withoutShape(annotations: AnnotationSet, target: Shape): AnnotationSet {
  const remaining = removeShapes(annotations, (shape) => shape === target);
  const isVeinRemoved =
    target.label === VEIN && !getVeins(remaining).some(({ object }) => object === target.object);
  return isVeinRemoved ? removeShapes(remaining, (shape) => shape.object === target.object) : remaining;
}

export function withView(annotations: AnnotationSet, object: ObjectId, view: VeinView): AnnotationSet {
  const isKeyframe = (shape: Shape) => shape.label === VEIN && shape.object === object;
  const shapes = annotations.shapes.map((shape) =>
    isKeyframe(shape) ? { ...shape, attributes: { ...shape.attributes, view } } : shape,
  );
  return { ...annotations, shapes };
}

export const findSite = ({ shapes }: AnnotationSet, object: ObjectId) =>
  shapes.findLast((shape) => shape.label === SITE && shape.object === object);

export function withSite(
  annotations: AnnotationSet,
  object: ObjectId,
  frame: number,
  point: Point,
): AnnotationSet {
  return replaceShapes(annotations, (shape) => shape.label === SITE && shape.object === object, {
    label: SITE,
    type: "point",
    frame,
    points: [point],
    object,
    source: "drawn",
    attributes: {},
  });
}

/** Create an interval shape. If `object` is omitted, the interval applies to every vein. */
export function createInterval(
  label: string,
  [first, last]: FrameRange,
  times: number[],
  object?: ObjectId,
): Shape {
  const seconds = { start_s: times[Math.min(first, last)], end_s: times[Math.max(first, last)] };
  const owner = object === undefined ? {} : { object };
  return {
    label,
    type: "interval",
    frame: 0,
    source: "drawn",
    attributes: {},
    ...seconds,
    ...owner,
  } as Shape;
}

export const getFrameRange = ({ start_s = 0, end_s = 0 }: Shape, times: number[]): FrameRange => [
  findNearestFrame(times, start_s),
  findNearestFrame(times, end_s),
];

/** Return the annotated start and end frames, or the whole clip if there are none. */
export function getMeasuredRange({ shapes }: AnnotationSet, times: number[]): FrameRange {
  const ends = shapes.filter((shape) => shape.label === SPAN).flatMap((shape) => getFrameRange(shape, times));
  return ends.length ? [Math.min(...ends), Math.max(...ends)] : [0, times.length - 1];
}

/** Set one edge of the measured range. If it crosses the other edge, that is reset to the clip's limit. */
export function withRangeEdge(
  annotations: AnnotationSet,
  times: number[],
  edge: "start" | "end",
  frame: number,
): AnnotationSet {
  const [first, last] = getMeasuredRange(annotations, times);
  const range: FrameRange =
    edge === "start" ? [frame, frame > last ? times.length - 1 : last] : [frame < first ? 0 : first, frame];
  return replaceShapes(annotations, (shape) => shape.label === SPAN, createInterval(SPAN, range, times));
}

export const getHiddenRanges = ({ shapes }: AnnotationSet, object?: ObjectId) =>
  shapes.filter((shape) => shape.label === HIDDEN && (shape.object ?? object) === object);

export const containsFrame = ([first, last]: FrameRange, frame: number) => first <= frame && frame <= last;

/** Return whether `frame` is inside the measured range and outside the hidden ranges of `object`. */
export function isFrameMeasured(
  annotations: AnnotationSet,
  times: number[],
  object: ObjectId | undefined,
  frame: number,
): boolean {
  const hidesFrame = (shape: Shape) => containsFrame(getFrameRange(shape, times), frame);
  return (
    containsFrame(getMeasuredRange(annotations, times), frame) &&
    !getHiddenRanges(annotations, object).some(hidesFrame)
  );
}
