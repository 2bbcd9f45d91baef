/** Immutable edits of an `AnnotationSet` that keep a device, its tip and the answers consistent. */

import type { AttributeValues, Label, ObjectId, Protocol } from "../api/schema";
import type { Size } from "../geometry/points";
import type { Runs } from "../geometry/runs";
import { encodeRle } from "./rle";
import {
  type AnnotationSet,
  getDeviceLabel,
  getEndPoint,
  getNextObjectId,
  hasNoPosition,
  type Shape,
  TIP,
} from "./shapes";

type ShapeGeometry = Pick<Shape, "type" | "points" | "width" | "rle"> & { frame?: number };

const isTipOf = (device: Shape, shape: Shape) =>
  shape.label === TIP && device.label !== TIP && shape.object === device.object;

export const findTip = (annotations: AnnotationSet, device: Shape) =>
  annotations.shapes.find((shape) => isTipOf(device, shape));

/** Return `shape` with `change` applied, its source set to "drawn" and its model attributes removed. */
export function editShape(shape: Shape, change: Partial<Shape> = {}): Shape {
  const { confidence: _, unsure: __, ...attributes } = change.attributes ?? shape.attributes;
  return { ...shape, ...change, attributes, source: "drawn" };
}

export function toMask({ points: _, width: __, ...shape }: Shape, runs: Runs, size: Size): Shape {
  return editShape(shape, { type: "mask", rle: encodeRle(runs, size) });
}

/** Return a copy of `values` with `name` set to `value`, or removed if `value` is null. */
export function withValue(values: AttributeValues, name: string, value: string | null): AttributeValues {
  const { [name]: _, ...otherValues } = values;
  return value === null ? otherValues : { ...otherValues, [name]: value };
}

/** Create a shape without adding it. It reuses the object ID of the shape that `addShape` will replace. */
export function createShape(
  annotations: AnnotationSet,
  protocol: Protocol,
  label: Label,
  geometry: ShapeGeometry,
): Shape {
  const { shapes } = annotations;
  const replacedShape = label.many ? undefined : shapes.find((shape) => shape.label === label.name);
  const isOrphanTip = (tip: Shape) => tip.label === TIP && !shapes.some((shape) => isTipOf(shape, tip));
  const owner = replacedShape ?? (label === getDeviceLabel(protocol) ? shapes.find(isOrphanTip) : undefined);
  const object: ObjectId = owner?.object ?? getNextObjectId(shapes);
  return { label: label.name, frame: 0, object, source: "drawn", attributes: {}, ...geometry };
}

/** Add `shape`, replacing the existing shape of `label` if the label allows only one. */
export function addShape(
  annotations: AnnotationSet,
  protocol: Protocol,
  label: Label,
  shape: Shape,
): AnnotationSet {
  const isReplaced = (other: Shape) =>
    (other.label === label.name && (!label.many || other.object === shape.object)) ||
    (isTipOf(shape, other) && other.source === "model");
  const indicatesDevice = [getDeviceLabel(protocol).name, TIP].includes(label.name) && !hasNoPosition(shape);
  return {
    shapes: [...annotations.shapes.filter((other) => !isReplaced(other)), shape],
    answers:
      indicatesDevice && annotations.answers.device === "absent"
        ? withValue(annotations.answers, "device", null)
        : annotations.answers,
  };
}

/**
 * Replace `oldShape` with `updatedShape`. A drawn tip moves with the end of its line or box, and a suggested
 * tip is removed.
 */
export function replaceShape(
  annotations: AnnotationSet,
  oldShape: Shape,
  updatedShape: Shape,
): AnnotationSet {
  const end = (updatedShape.type === "line" || updatedShape.type === "box") && getEndPoint(updatedShape);
  const oldEnd = getEndPoint(oldShape);
  const hasEndMoved =
    end && (updatedShape.type === "box" ? end[1] !== oldEnd?.[1] : String(end) !== String(oldEnd));
  const shapes = annotations.shapes.flatMap((shape) => {
    if (shape === oldShape) return [updatedShape];
    if (isTipOf(oldShape, shape) && shape.source === "model") return [];
    if (isTipOf(oldShape, shape) && hasEndMoved && shape.points) return [editShape(shape, { points: [end] })];
    return [shape];
  });
  // A tracked outline is not in `annotations` until it is edited, so it has to be appended.
  return {
    ...annotations,
    shapes: annotations.shapes.includes(oldShape) ? shapes : [...shapes, updatedShape],
  };
}

/** Set an attribute of `target`. If `target` is a suggestion, this accepts it and its tip. */
export function setAttribute(
  annotations: AnnotationSet,
  target: Shape,
  name: string,
  value: string | null,
): AnnotationSet {
  const updatedShape = editShape(target, { attributes: withValue(target.attributes, name, value) });
  const isEmptyPoint = updatedShape.type === "point" && !updatedShape.points && !hasNoPosition(updatedShape);
  const shapes = annotations.shapes.flatMap((shape) => {
    if (shape === target) return isEmptyPoint ? [] : [updatedShape];
    return [isTipOf(target, shape) && shape.source === "model" ? editShape(shape) : shape];
  });
  return { ...annotations, shapes };
}

/** Remove `target`, and also its tip if no other shape of the same device remains. */
export function removeShape(annotations: AnnotationSet, target: Shape): AnnotationSet {
  const remainingShapes = annotations.shapes.filter((shape) => shape !== target);
  const hasOtherParts = remainingShapes.some(
    (shape) => shape.label === target.label && shape.object === target.object,
  );
  return {
    ...annotations,
    shapes: hasOtherParts ? remainingShapes : remainingShapes.filter((shape) => !isTipOf(target, shape)),
  };
}

export function clearSuggestions(annotations: AnnotationSet): AnnotationSet {
  return { ...annotations, shapes: annotations.shapes.filter((shape) => shape.source !== "model") };
}

/** Set the answer to the question `name`. Answering that the device is absent removes its shapes. */
export function setAnswer(
  annotations: AnnotationSet,
  protocol: Protocol,
  name: string,
  value: string | null,
): AnnotationSet {
  const removedLabels = name === "device" && value === "absent" ? [getDeviceLabel(protocol).name, TIP] : [];
  return {
    shapes: annotations.shapes.filter((shape) => !removedLabels.includes(shape.label)),
    answers: withValue(annotations.answers, name, value),
  };
}
