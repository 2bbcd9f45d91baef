/**
 * Rules by which a user's edit replaces the suggestion that it covers and landmarks derived from old
 * geometry.
 */

import { editShape, findTip, removeShape } from "../annotations/edits";
import type { PixelSpacing } from "../annotations/rendering";
import {
  type AnnotationSet,
  CARINA,
  getLabel,
  getVisibility,
  hasSameIdentity,
  rasterizeShape,
  type Shape,
  TRACHEA,
} from "../annotations/shapes";
import type { Protocol } from "../api/schema";
import { resamplePath } from "../geometry/paths";
import { computeDistance, type Point, type Size } from "../geometry/points";
import { type Runs, subtractRuns } from "../geometry/runs";

type ImageGeometry = Size & { spacing_mm: PixelSpacing };
type GeometryKey = NonNullable<Shape["points"] | Shape["rle"]>;

const NOMINAL_IMAGE_MM = 400;
const SAMPLE_STEP_MM = 2;
/** Two paths within this distance are treated as the same catheter. */
const COINCIDENT_MM = 4;
/** A new catheter within this distance of a suggestion replaces it, unless it is known to be distinct. */
const REDRAW_MM = 15;

/** Return the `points` or `rle` object of `shape`, whose identity is unaffected by attribute changes. */
const getGeometryKey = (shape?: Shape): GeometryKey | undefined => shape?.rle ?? shape?.points;

/**
 * Return the pixel width and height in millimetres. With no spacing, the longer side is `NOMINAL_IMAGE_MM`.
 */
function getPixelSize({ rows, columns, spacing_mm }: ImageGeometry): Point {
  const nominalSpacing = NOMINAL_IMAGE_MM / Math.max(rows, columns);
  return spacing_mm ? [spacing_mm[1], spacing_mm[0]] : [nominalSpacing, nominalSpacing];
}

function toMillimetres([x, y]: Point, image: ImageGeometry): Point {
  const [width, height] = getPixelSize(image);
  return [x * width, y * height];
}

/** Return one pixel from each `SAMPLE_STEP_MM` grid cell that `runs` occupies. */
function sampleRuns(runs: Runs, image: ImageGeometry): Point[] {
  const cells = new Map<string, Point>();
  const step = Math.max(1, Math.floor(SAMPLE_STEP_MM / getPixelSize(image)[1]));
  for (let index = 0; index < runs.length; index += 2) {
    for (let offset = runs[index]; offset < runs[index + 1]; offset += step) {
      const pixel: Point = [Math.floor(offset / image.rows), offset % image.rows];
      cells.set(String(toMillimetres(pixel, image).map((mm) => Math.floor(mm / SAMPLE_STEP_MM))), pixel);
    }
  }
  return [...cells.values()];
}

/** Return evenly spaced points of a line or mask, in millimetres. */
function samplePath(shape: Shape, image: ImageGeometry): Point[] {
  const convertPoints = (points: Point[]) => points.map((point) => toMillimetres(point, image));
  if (shape.type === "line" && shape.points) return resamplePath(convertPoints(shape.points), SAMPLE_STEP_MM);
  return convertPoints(sampleRuns(rasterizeShape(shape, image), image));
}

function computeFractionNear(samples: Point[], referenceSamples: Point[], toleranceMm: number): number {
  const nearbySamples = samples.filter((point) =>
    referenceSamples.some((other) => computeDistance(point, other) <= toleranceMm),
  );
  return nearbySamples.length / Math.max(1, samples.length);
}

/**
 * Return whether `drawn` and `candidate` are the same catheter. Either may be shorter, and two lines with the
 * same entry may diverge towards the tip. Catheters that overlap only in the SVC do not match.
 */
function isRedrawing(drawn: Shape, candidate: Shape, image: ImageGeometry): boolean {
  const [drawnSamples, candidateSamples] = [drawn, candidate].map((shape) => samplePath(shape, image));
  const drawnFraction = computeFractionNear(drawnSamples, candidateSamples, REDRAW_MM);
  const candidateFraction = computeFractionNear(candidateSamples, drawnSamples, REDRAW_MM);
  const sharesEntry =
    drawn.type === "line" &&
    candidate.type === "line" &&
    computeDistance(drawnSamples[0], candidateSamples[0]) <= REDRAW_MM;
  const maxFraction = Math.max(drawnFraction, candidateFraction);
  return maxFraction >= (sharesEntry ? 0.5 : 0.8) && candidateFraction >= 0.3;
}

/** Return the fraction of `candidate` that is within `toleranceMm` of `drawn`. */
function computeCoverage(drawn: Shape, candidate: Shape, image: ImageGeometry, toleranceMm: number): number {
  return computeFractionNear(samplePath(candidate, image), samplePath(drawn, image), toleranceMm);
}

/**
 * Remove a tip that is no longer at the end of `mask`, so that it is derived again. An estimated tip is
 * moved.
 */
function updateMaskTip(
  annotations: AnnotationSet,
  previous: Shape,
  mask: Shape,
  image: ImageGeometry,
): AnnotationSet {
  const tip = findTip(annotations, mask);
  if (!tip?.points || !mask.rle) return annotations;
  const tipMm = toMillimetres(tip.points[0], image);
  const getTipDistance = (pixel: Point) => computeDistance(toMillimetres(pixel, image), tipMm);
  const sortByTipDistance = (runs: Runs) =>
    sampleRuns(runs, image).sort((a, b) => getTipDistance(a) - getTipDistance(b));
  const reachesTip = ([nearest]: Point[]) =>
    nearest !== undefined && getTipDistance(nearest) <= COINCIDENT_MM;
  const [before, after] = [previous, mask].map((shape) => rasterizeShape(shape, image));
  if (!reachesTip(sortByTipDistance(before))) return annotations;
  const [remainingPixels, addedPixels] = [after, subtractRuns(after, before)].map(sortByTipDistance);
  const end = reachesTip(addedPixels) ? addedPixels.at(-1) : remainingPixels[0];
  if (!end || getTipDistance(end) <= COINCIDENT_MM) return annotations;
  if (getVisibility(tip) === "seen") return removeShape(annotations, tip);
  return {
    ...annotations,
    shapes: annotations.shapes.with(annotations.shapes.indexOf(tip), editShape(tip, { points: [end] })),
  };
}

/** Applies the precedence rules to each edit of one read, whichever tool made it. */
export class PrecedenceRules {
  /** Whether the next new catheter is an additional device and not a replacement. */
  isAddingDevice = false;
  /**
   * Geometry that the user did not draw: current or former suggestions, and the shapes of a corrected read.
   */
  private readonly inheritedKeys = new WeakSet<GeometryKey>();
  /** Catheters that are known to be distinct from nearby suggestions. */
  private readonly distinctKeys = new WeakSet<GeometryKey>();

  constructor(private readonly protocol: Protocol) {}

  /** Allow a new drawing to replace `shapes` as if they were suggestions. */
  markInherited(shapes: Shape[]): void {
    for (const key of shapes.map(getGeometryKey)) if (key) this.inheritedKeys.add(key);
  }

  /** Return `after` without the shapes that the edit from `before` has superseded. */
  applyRules(before: AnnotationSet, after: AnnotationSet, image: ImageGeometry): AnnotationSet {
    this.markInherited(before.shapes.filter((shape) => shape.source === "model"));
    const existingKeys = new Set(before.shapes.map(getGeometryKey));
    let annotations = after;
    for (const shape of after.shapes) {
      if (shape.source === "model" || existingKeys.has(getGeometryKey(shape))) continue;
      if (shape.label === TRACHEA) {
        const carina = annotations.shapes.find(({ label, source }) => label === CARINA && source === "model");
        if (carina) annotations = removeShape(annotations, carina);
      } else if (getLabel(this.protocol, shape.label).tools.includes("line")) {
        const previous = before.shapes.find((other) => hasSameIdentity(other, shape));
        if (previous) annotations = updateMaskTip(annotations, previous, shape, image);
        annotations = this.replaceCovered(annotations, previous, shape, image);
      }
    }
    return annotations;
  }

  private replaceCovered(
    annotations: AnnotationSet,
    previous: Shape | undefined,
    drawn: Shape,
    image: ImageGeometry,
  ): AnnotationSet {
    const candidates = annotations.shapes.filter(
      (shape) =>
        shape.label === drawn.label &&
        shape.object !== drawn.object &&
        this.hasGeometry(this.inheritedKeys, shape),
    );
    const isCoincident = (shape: Shape | undefined, candidate: Shape) =>
      shape !== undefined && computeCoverage(shape, candidate, image, COINCIDENT_MM) > 0.7;
    const replacedShapes = candidates.filter(
      (shape) => isCoincident(drawn, shape) && !isCoincident(previous, shape),
    );
    const isDistinct = previous
      ? this.hasGeometry(this.inheritedKeys, previous) || this.hasGeometry(this.distinctKeys, previous)
      : this.isAddingDevice;
    this.isAddingDevice = false;
    if (!isDistinct && !replacedShapes.length) {
      const computeScore = (shape: Shape) =>
        [1, 2, 3].reduce((sum, step) => sum + computeCoverage(drawn, shape, image, step * COINCIDENT_MM), 0);
      const matches = candidates.filter((shape) => isRedrawing(drawn, shape, image));
      replacedShapes.push(...matches.sort((a, b) => computeScore(b) - computeScore(a)).slice(0, 1));
    }
    const key = getGeometryKey(drawn);
    if (key && (isDistinct || replacedShapes.length)) this.distinctKeys.add(key);
    if (!replacedShapes.length) return annotations;
    // Attributes that the user set, such as kind or side, carry over to the replacement.
    const editedShape = replacedShapes.find((shape) => shape.source !== "model");
    const replacement = editShape(drawn, { attributes: { ...editedShape?.attributes, ...drawn.attributes } });
    const remaining = replacedShapes.reduce(removeShape, annotations);
    return { ...remaining, shapes: remaining.shapes.map((shape) => (shape === drawn ? replacement : shape)) };
  }

  private hasGeometry(keys: WeakSet<GeometryKey>, shape: Shape): boolean {
    const key = getGeometryKey(shape);
    return key !== undefined && keys.has(key);
  }
}
