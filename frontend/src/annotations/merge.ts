/** Three-way merge of annotations that were edited concurrently, such as in two tabs. */

import type { Protocol } from "../api/schema";
import { EMPTY_RUNS, subtractRuns, uniteRuns } from "../geometry/runs";
import { decodeRle, encodeRle } from "./rle";
import {
  type AnnotationSet,
  getNextObjectId,
  hasSameIdentity,
  type Shape,
  SITE,
  TIP,
  toCanonicalJson,
} from "./shapes";

/**
 * Merge `local` and `remote`, both derived from `base`. Masks are merged per pixel. If both sides changed any
 * other shape, both versions are retained.
 */
export function mergeAnnotations(
  base: AnnotationSet,
  local: AnnotationSet,
  remote: AnnotationSet,
): AnnotationSet {
  const [baseKeys, localKeys, remoteKeys] = [base, local, remote].map(
    ({ shapes }) => new Set(shapes.map(toCanonicalJson)),
  );
  const shapes = remote.shapes.filter(
    (shape) => localKeys.has(toCanonicalJson(shape)) || !baseKeys.has(toCanonicalJson(shape)),
  );
  const addedShapes = local.shapes.filter(
    (shape) => !baseKeys.has(toCanonicalJson(shape)) && !remoteKeys.has(toCanonicalJson(shape)),
  );

  const matchMask = (shape: Shape) => (other: Shape) =>
    Boolean(shape.rle && other.rle) && hasSameIdentity(shape, other);
  // Both sides allocate object IDs in the same sequence, so two different lines can have the same ID.
  const hasIdConflict = (shape: Shape) =>
    ownsObjectId(shape) &&
    shapes.some(
      (other) =>
        ownsObjectId(other) &&
        other.object === shape.object &&
        other.frame === shape.frame &&
        !matchMask(shape)(other),
    );
  const firstFreeId = getNextObjectId([...shapes, ...local.shapes]);
  const reassignedIds = new Map(
    addedShapes.filter(hasIdConflict).map((shape, index) => [shape.object, firstFreeId + index]),
  );

  for (const shape of addedShapes) {
    const object = reassignedIds.get(shape.object);
    const matchIndex = object === undefined ? shapes.findIndex(matchMask(shape)) : -1;
    if (matchIndex < 0) shapes.push({ ...shape, object: object ?? shape.object });
    else shapes[matchIndex] = mergeMasks(base.shapes.find(matchMask(shape)), shape, shapes[matchIndex]);
  }
  return { shapes, answers: mergeValues(base.answers, local.answers, remote.answers) };
}

/** Return false for a tip, site or interval, whose `object` refers to another shape. */
const ownsObjectId = ({ label, type }: Shape) => label !== TIP && label !== SITE && type !== "interval";

function mergeMasks(base: Shape | undefined, local: Shape, remote: Shape): Shape {
  const [baseRuns, localRuns, remoteRuns] = [base, local, remote].map((shape) =>
    shape?.rle ? decodeRle(shape.rle) : EMPTY_RUNS,
  );
  const runs = uniteRuns(
    subtractRuns(remoteRuns, subtractRuns(baseRuns, localRuns)),
    subtractRuns(localRuns, baseRuns),
  );
  const [rows, columns] = local.rle?.size ?? [0, 0];
  const attributes = mergeValues(base?.attributes ?? {}, local.attributes, remote.attributes);
  return { ...local, attributes, rle: encodeRle(runs, { rows, columns }) };
}

function mergeValues(
  base: AnnotationSet["answers"],
  local: AnnotationSet["answers"],
  remote: AnnotationSet["answers"],
): AnnotationSet["answers"] {
  const names = Object.keys({ ...local, ...remote });
  const entries = names.map((name) => [name, local[name] === base[name] ? remote[name] : local[name]]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/**
 * Return an error message for each label that is duplicated, as happens when both sides of a merge moved it.
 */
export function getDuplicateErrors({ shapes }: AnnotationSet, { labels }: Protocol): string[] {
  const duplicateLabels = labels.filter(({ name, many: isMultiple }) => {
    const drawnShapes = shapes.filter((shape) => shape.label === name && shape.source !== "model");
    const objectCount = new Set(drawnShapes.map((shape) => shape.object)).size;
    return (
      (!isMultiple && objectCount > 1) ||
      drawnShapes.filter((shape) => shape.type === "point").length > objectCount
    );
  });
  return duplicateLabels.map(({ title }) => `“${title}” is marked twice. Delete the wrong one.`);
}
