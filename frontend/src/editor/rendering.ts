/** Rendering of an editor's annotations in a viewer. */

import { findTip } from "../annotations/edits";
import {
  buildMaskLayers,
  drawPoint,
  drawShape,
  formatLength,
  type ShapeStyle,
} from "../annotations/rendering";
import {
  type AnnotationSet,
  getDeviceLabel,
  getEndPoint,
  getLabel,
  getVisibility,
  type Shape,
  TIP,
} from "../annotations/shapes";
import type { Protocol } from "../api/schema";
import type { DrawContext, Viewer } from "../viewer/viewer";
import type { Editor } from "./editor";
import { getDerivedLandmarks } from "./handles";

/** Colours of the second and later devices, which distinguish crossing catheters. */
const EXTRA_DEVICE_COLOURS = ["#74c0fc", "#f783ac", "#ffa94d", "#a9e34b"];

/** Return the title of `shape`, numbered if its label has several objects. A tip has its device's number. */
export function getShapeTitle(protocol: Protocol, annotations: AnnotationSet, shape: Shape): string {
  const [index, count] = getObjectIndex(protocol, annotations, shape);
  const { title } = getLabel(protocol, shape.label);
  return count > 1 && index >= 0 ? `${title} ${index + 1}` : title;
}

export function getShapeColour(protocol: Protocol, annotations: AnnotationSet, shape: Shape): string {
  const { colour } = getLabel(protocol, shape.label);
  if (shape.label !== getDeviceLabel(protocol).name) return colour;
  const colours = [colour, ...EXTRA_DEVICE_COLOURS];
  return colours[getObjectIndex(protocol, annotations, shape)[0] % colours.length];
}

function getObjectIndex(
  protocol: Protocol,
  { shapes }: AnnotationSet,
  shape: Shape,
): [index: number, count: number] {
  const label = shape.label === TIP ? getDeviceLabel(protocol).name : shape.label;
  const objectIds = [
    ...new Set(shapes.filter((other) => other.label === label).map((other) => other.object)),
  ];
  return [objectIds.indexOf(shape.object), objectIds.length];
}

export function attachRenderer(viewer: Viewer, editor: Editor): void {
  const { protocol } = editor;

  const getStyle = (shape: Shape): ShapeStyle => {
    const { annotations, image } = editor;
    const isSuggestion = shape.source === "model";
    const title = getShapeTitle(protocol, annotations, shape);
    const hasDefaultTitle = title === getLabel(protocol, shape.label).title || shape.label === TIP;
    let caption = hasDefaultTitle ? "" : title;
    if (isSuggestion && shape.label !== TIP) caption = `${title}?`;
    if (getVisibility(shape) === "estimated" && shape.type !== "point") caption = `${title}, estimated`;
    if (shape.type === "ruler" && shape.points) {
      caption = formatLength(shape.points[0], shape.points[1], image.spacing_mm);
    }
    return { colour: getShapeColour(protocol, annotations, shape), isDashed: isSuggestion, caption };
  };

  const updateMasks = () => {
    // Device masks are drawn above regions such as the trachea.
    const getLayerIndex = (shape: Shape) => Number(shape.label === getDeviceLabel(protocol).name);
    const shapes = editor.annotations.shapes.toSorted((a, b) => getLayerIndex(a) - getLayerIndex(b));
    viewer.setMasks(buildMaskLayers(shapes, getStyle), editor.dirtyRect);
  };
  editor.addEventListener("preview", updateMasks);
  editor.addEventListener("change", updateMasks);

  viewer.painters.push((drawContext: DrawContext) => {
    const { annotations } = editor;
    for (const shape of annotations.shapes) {
      drawShape(drawContext, shape, getStyle(shape), viewer.display);
      const end = shape.type === "line" && !findTip(annotations, shape) && getEndPoint(shape);
      if (end) {
        drawPoint(drawContext, end, {
          colour: getLabel(protocol, TIP).colour,
          isDashed: shape.source === "model",
        });
      }
    }
    for (const { label, point } of getDerivedLandmarks(editor)) {
      drawPoint(drawContext, point, { colour: getLabel(protocol, label).colour, isDashed: true });
    }
  });
}
