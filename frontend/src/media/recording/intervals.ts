/**
 * Immutable edits of a recording's intervals. Assignments overwrite, so intervals of one label never overlap.
 */

import { withValue } from "../../annotations/edits";
import { type AnnotationSet, getLabel, type Shape } from "../../annotations/shapes";
import type { Protocol, TaskEdges } from "../../api/schema";
import { findNearestFrame, getFrameEnd } from "../../player/times";

export const TOOL = "tool";
export const TASK = "task";
export const TRANSITION = "transition";

export type Interval = Shape & { start_s: number; end_s: number };
export type Edge = "start_s" | "end_s";

/** Round `seconds` to the millisecond precision with which intervals are stored. */
export const roundTime = (seconds: number) => Math.round(seconds * 1000) / 1000;
export const getIntervalName = (shape: Shape) => String(shape.attributes.name);
export const getChoices = (protocol: Protocol, label: string) =>
  getLabel(protocol, label).attributes[0].choices;

export const getIntervalTitle = (protocol: Protocol, shape: Shape) =>
  getChoices(protocol, shape.label).find(({ value }) => value === getIntervalName(shape))?.title ??
  getIntervalName(shape);

/** Return the intervals of `label`, or of all labels if it is omitted, sorted by start time. */
export function getIntervals({ shapes }: AnnotationSet, label?: string): Interval[] {
  const intervals = shapes.filter((shape) => !label || shape.label === label) as Interval[];
  return intervals.sort((a, b) => a.start_s - b.start_s);
}

export const findIntervalAt = (annotations: AnnotationSet, label: string, timeS: number) =>
  getIntervals(annotations, label).find(({ start_s, end_s }) => start_s <= timeS && timeS < end_s);

export const findTransition = (annotations: AnnotationSet, name: string) =>
  getIntervals(annotations, TRANSITION).find((interval) => getIntervalName(interval) === name);

function createNamedInterval(label: string, name: string, start_s: number, end_s: number): Interval {
  return {
    label,
    type: "interval",
    frame: 0,
    object: name,
    source: "drawn",
    attributes: { name },
    start_s,
    end_s,
  };
}

function withShapes({ answers }: AnnotationSet, shapes: Shape[]): AnnotationSet {
  return {
    shapes,
    answers: shapes.length && answers.device === "absent" ? withValue(answers, "device", null) : answers,
  };
}

/**
 * Assign `name` (null clears) to `label` between `from` and `to`, merging adjacent intervals of that name.
 */
export function assignRange(
  annotations: AnnotationSet,
  label: string,
  name: string | null,
  from: number,
  to: number,
): AnnotationSet {
  if (from >= to) return annotations;
  let start = from;
  let end = to;
  const shapes = (annotations.shapes as Interval[]).flatMap((interval) => {
    if (interval.label !== label || interval.end_s < from || interval.start_s > to) return [interval];
    if (getIntervalName(interval) === name) {
      start = Math.min(start, interval.start_s);
      end = Math.max(end, interval.end_s);
      return [];
    }
    if (interval.end_s === from || interval.start_s === to) return [interval];
    const remainders = [
      createNamedInterval(label, getIntervalName(interval), interval.start_s, from),
      createNamedInterval(label, getIntervalName(interval), to, interval.end_s),
    ];
    return remainders.filter(({ start_s, end_s }) => start_s < end_s);
  });
  return withShapes(annotations, name ? [...shapes, createNamedInterval(label, name, start, end)] : shapes);
}

/** Assign `name` to `label` from `timeS` until the label's next change, or until `end` if there is none. */
export function assignFrom(
  annotations: AnnotationSet,
  label: string,
  name: string | null,
  timeS: number,
  end: number,
): AnnotationSet {
  const current = findIntervalAt(annotations, label, timeS);
  if ((current ? getIntervalName(current) : null) === name) return annotations;
  const nextChangeS =
    current?.end_s ?? getIntervals(annotations, label).find(({ start_s }) => start_s > timeS)?.start_s;
  return assignRange(annotations, label, name, timeS, nextChangeS ?? end);
}

export function setTransition(annotations: AnnotationSet, name: string, timeS: number): AnnotationSet {
  const otherShapes = annotations.shapes.filter(
    (shape) => shape.label !== TRANSITION || getIntervalName(shape) !== name,
  );
  return withShapes(annotations, [...otherShapes, createNamedInterval(TRANSITION, name, timeS, timeS)]);
}

/** Move or remove each suggested point that was on a task's edge in `before` and is not in `after`. */
export function updateDerivedPoints(
  before: AnnotationSet,
  after: AnnotationSet,
  taskEdges: TaskEdges,
): AnnotationSet {
  let annotations = after;
  for (const edge of ["start_s", "end_s"] as const) {
    for (const [task, name] of Object.entries(taskEdges[edge])) {
      const point = findTransition(annotations, name);
      const [oldTimes, newTimes] = [before, after].map((version) =>
        getIntervals(version, TASK).flatMap((interval) =>
          getIntervalName(interval) === task ? [interval[edge]] : [],
        ),
      );
      if (point?.source !== "model" || !oldTimes.includes(point.start_s) || newTimes[0] === oldTimes[0]) {
        continue;
      }
      annotations = newTimes.length
        ? setTransition(annotations, name, newTimes[0])
        : { ...annotations, shapes: annotations.shapes.filter((shape) => shape !== point) };
    }
  }
  return annotations;
}

/**
 * Move `edge` of `interval` to `to`, together with any adjacent interval. It cannot cross the opposite edge.
 */
export function moveEdge(
  annotations: AnnotationSet,
  interval: Interval,
  edge: Edge,
  to: number,
): AnnotationSet {
  if (to === interval[edge]) return annotations;
  if (interval.label === TRANSITION) return setTransition(annotations, getIntervalName(interval), to);
  const isStart = edge === "start_s";
  if (isStart ? to >= interval.end_s : to <= interval.start_s) return annotations;
  const isGrowing = isStart ? to < interval.start_s : to > interval.end_s;
  const neighbour = getIntervals(annotations, interval.label).find(
    (other) => other[isStart ? "end_s" : "start_s"] === interval[edge],
  );
  const owner = isGrowing ? interval : neighbour;
  const name = owner ? getIntervalName(owner) : null;
  return assignRange(
    annotations,
    interval.label,
    name,
    Math.min(to, interval[edge]),
    Math.max(to, interval[edge]),
  );
}

/** Return the interval in `annotations` that corresponds to `interval` after its `edge` was moved. */
export function findMovedInterval(
  annotations: AnnotationSet,
  interval: Interval,
  edge: Edge,
): Interval | null {
  if (interval.label === TRANSITION) return findTransition(annotations, getIntervalName(interval)) ?? null;
  return (
    findIntervalAt(
      annotations,
      interval.label,
      edge === "start_s" ? interval.end_s - 0.0005 : interval.start_s,
    ) ?? null
  );
}

/** Snap `seconds` to the nearest frame start or the recording's end, without reaching the opposite edge. */
export function snapEdge(times: number[], interval: Interval, edge: Edge, seconds: number): number {
  if (interval.label === TRANSITION) return roundTime(times[findNearestFrame(times, seconds)]);
  const candidateTimes = [...times, getFrameEnd(times, times.length - 1)]
    .map(roundTime)
    .filter((timeS) => (edge === "start_s" ? timeS < interval.end_s : timeS > interval.start_s));
  return candidateTimes[findNearestFrame(candidateTimes, seconds)] ?? interval[edge];
}
