/** The editor's shapes and answers, and functions that query shapes, labels and protocols. */

import type { AttributeValues, Label, ObjectId, Protocol, StoredShape } from "../api/schema";
import { getLast, type Point, type Size } from "../geometry/points";
import { EMPTY_RUNS, type Runs, rasterizePolygon, rasterizeStroke, uniteRuns } from "../geometry/runs";
import { decodeRle } from "./rle";

/**
 * A shape in the editor, which gives each one an object ID. It is immutable, because the undo history and the
 * renderer compare by identity.
 */
export interface Shape extends StoredShape {
  object: ObjectId;
}

export interface AnnotationSet {
  shapes: Shape[];
  answers: AttributeValues;
}

/** An API read whose shapes are typed as the editor's. */
export type WithAnnotations<ApiRead> = Omit<ApiRead, keyof AnnotationSet> & AnnotationSet;

export const TIP = "tip";
export const CARINA = "carina";
export const TRACHEA = "trachea";
export const SITE = "site";
export const DEFAULT_LINE_WIDTH = 4;

/** Return the label of the device, which every protocol lists first. */
export const getDeviceLabel = (protocol: Protocol) => protocol.labels[0];

/**
 * Return the label `name`, or a placeholder with no tools if `protocol` lacks it (the tip in a ruler study).
 */
export function getLabel(protocol: Protocol, name: string): Label {
  const protocolLabel = protocol.labels.find((label) => label.name === name);
  return (
    protocolLabel ?? {
      name,
      title: name,
      tools: [],
      colour: "#adb5bd",
      many: true,
      retired: true,
      attributes: [],
    }
  );
}

export const getVisibility = (shape: Shape) => String(shape.attributes.visibility ?? "seen");
export const hasNoPosition = (shape: Shape) => ["not_visible", "off_film"].includes(getVisibility(shape));
export const hasSameIdentity = (a: Shape, b: Shape) =>
  a.label === b.label && a.object === b.object && a.frame === b.frame;

export function getNextObjectId(shapes: Shape[]): number {
  return 1 + Math.max(0, ...shapes.map(({ object }) => (typeof object === "number" ? object : 0)));
}

/** Return the end point of a device, or null for a mask, whose end the server computes. */
export function getEndPoint({ type, points }: Shape): Point | null {
  if (!points) return null;
  if (type === "box") return [(points[0][0] + points[1][0]) / 2, Math.max(points[0][1], points[1][1])];
  return getLast(points);
}

/** Return the pixels of a mask, line or outline. Other shape types have no pixels. */
export function rasterizeShape({ type, rle, points = [], width }: Shape, size: Size): Runs {
  if (rle) return decodeRle(rle);
  if (type === "outline") return rasterizePolygon(points, size);
  if (type !== "line") return EMPTY_RUNS;
  const diameter = Math.max(1, Math.round(width ?? DEFAULT_LINE_WIDTH));
  return points
    .slice(1)
    .reduce(
      (runs, to, index) => uniteRuns(runs, rasterizeStroke(points[index], to, diameter, size)),
      EMPTY_RUNS,
    );
}

/** Serialise `value` with sorted keys, so that equal values give equal strings. */
export function toCanonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, member) =>
    member?.constructor === Object
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : member,
  );
}
