/** Editing of the visibility attribute of a tip or the carina. */

import { addShape, createShape, setAttribute } from "../annotations/edits";
import { getDeviceLabel, getLabel, getVisibility, type Shape, TIP } from "../annotations/shapes";
import type { Label, ObjectId } from "../api/schema";
import type { Editor } from "./editor";
import { getDeviceEnd } from "./tools/shape-tools";

/** A tip or carina, which may not have a shape yet. */
export interface VisibilityTarget {
  label: Label;
  object: ObjectId | null;
}

export const getVisibilityChoices = (label: Label) =>
  label.attributes.find(({ name }) => name === "visibility")?.choices ?? [];

export function findTargetShape(
  { annotations }: Editor,
  { label, object }: VisibilityTarget,
): Shape | undefined {
  return annotations.shapes.find(
    (shape) => shape.label === label.name && (!label.many || shape.object === object),
  );
}

/** Return the target of the visibility command: the selected tip or carina, or the selected device's tip. */
export function getVisibilityTarget({
  selectedShape,
  protocol,
  label: activeLabel,
  annotations,
}: Editor): VisibilityTarget | null {
  const label = selectedShape ? getLabel(protocol, selectedShape.label) : activeLabel;
  const device = getDeviceLabel(protocol);
  if (label !== device && label.name !== TIP) {
    return getVisibilityChoices(label).length ? { label, object: null } : null;
  }
  const owner = selectedShape ?? annotations.shapes.findLast((shape) => shape.label === device.name);
  const tip = getLabel(protocol, TIP);
  return owner && getVisibilityChoices(tip).length ? { label: tip, object: owner.object } : null;
}

function getTargetPosition(editor: Editor, target: VisibilityTarget) {
  const { label, object } = target;
  const device = editor.annotations.shapes.find((shape) => shape.object === object && shape.label !== TIP);
  if (label.name === TIP && device) return getDeviceEnd(editor, device);
  return editor.landmarks.find((landmark) => landmark.label === label.name)?.point ?? null;
}

/** Return the visibility choices for `target`. "Estimated" is excluded if `target` has no position. */
export function getAllowedVisibilities(editor: Editor, target: VisibilityTarget) {
  const shape = findTargetShape(editor, target);
  const hasPosition = shape?.points || shape?.rle || getTargetPosition(editor, target);
  return getVisibilityChoices(target.label).filter(({ value }) => hasPosition || value !== "estimated");
}

export function setVisibility(editor: Editor, target: VisibilityTarget, visibility: string): void {
  const { annotations, protocol } = editor;
  const { label, object } = target;
  const shape = findTargetShape(editor, target);
  if (shape && (shape.points || shape.rle || visibility !== "estimated")) {
    editor.commit(setAttribute(annotations, shape, "visibility", visibility));
  } else if (visibility !== "seen") {
    const position = getTargetPosition(editor, target);
    const point = createShape(annotations, protocol, label, {
      type: "point",
      ...(position && { points: [position] }),
    });
    editor.commit(
      addShape(annotations, protocol, label, {
        ...point,
        object: object ?? point.object,
        attributes: { visibility },
      }),
    );
  }
}

export function cycleVisibility(editor: Editor, target: VisibilityTarget): void {
  const values = getAllowedVisibilities(editor, target).map(({ value }) => value);
  const shape = findTargetShape(editor, target);
  setVisibility(
    editor,
    target,
    values[(values.indexOf(shape ? getVisibility(shape) : "seen") + 1) % values.length],
  );
}
