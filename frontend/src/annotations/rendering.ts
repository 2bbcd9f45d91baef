/**
 * Canvas rendering of shapes. Suggestions are dashed or striped and captioned, so colour is not the only cue.
 */

import { computeDistance, getLast, type Point } from "../geometry/points";
import { getBounds, getCorners } from "../geometry/rectangles";
import type { MaskLayer } from "../viewer/rasterizer";
import type { DrawContext } from "../viewer/viewer";
import { decodeRle } from "./rle";
import { DEFAULT_LINE_WIDTH, getVisibility, hasNoPosition, type Shape } from "./shapes";

export interface ShapeStyle {
  /** A colour in the form "#rrggbb". */
  colour: string;
  isDashed?: boolean;
  /** Text drawn beside the shape. */
  caption?: string;
}

export type PixelSpacing = [row: number, column: number] | null;

/** The mask display settings, which also apply to the interiors of lines and outlines. */
export interface FillSettings {
  maskOpacity: number;
  masksOutlined: boolean;
}

const SHADOW_COLOUR = "rgb(0 0 0 / 55%)";

export function buildMaskLayers(shapes: Shape[], getStyle: (shape: Shape) => ShapeStyle): MaskLayer[] {
  return shapes.flatMap((shape) => {
    const { colour, isDashed = false } = getStyle(shape);
    return shape.rle ? [{ runs: decodeRle(shape.rle), colour, isStriped: isDashed }] : [];
  });
}

/** Format the distance between `from` and `to` in millimetres, or in pixels if `spacing` is null. */
export function formatLength(from: Point, to: Point, spacing: PixelSpacing): string {
  if (!spacing) return `${computeDistance(from, to).toFixed(1)} px`;
  return `${Math.hypot((to[0] - from[0]) * spacing[1], (to[1] - from[1]) * spacing[0]).toFixed(1)} mm`;
}

/** Draw `shape`. For a mask, draw only the caption, because `Viewer.setMasks` renders its pixels. */
export function drawShape(
  drawContext: DrawContext,
  shape: Shape,
  style: ShapeStyle,
  fillSettings: FillSettings,
): void {
  const { points = [], rle } = shape;
  if (rle) {
    const lastRunStart = decodeRle(rle).at(-2);
    const [rows] = rle.size;
    if (lastRunStart !== undefined) {
      drawCaption(drawContext, [Math.floor(lastRunStart / rows), lastRunStart % rows], style);
    }
    return;
  }
  if (!points.length || hasNoPosition(shape)) return;
  const { context } = drawContext;
  const path = shape.type === "box" ? getCorners(getBounds(points)) : points;
  if (shape.type === "point") {
    drawPoint(drawContext, points[0], {
      ...style,
      isDashed: style.isDashed || getVisibility(shape) === "estimated",
    });
    return;
  }
  buildPath(drawContext, path, shape.type === "box" || shape.type === "outline");
  context.save();
  context.globalAlpha = fillSettings.masksOutlined ? 0 : fillSettings.maskOpacity;
  context.strokeStyle = style.colour;
  context.fillStyle = style.colour;
  context.lineJoin = "round";
  context.lineWidth = (shape.width ?? DEFAULT_LINE_WIDTH) * drawContext.zoom;
  if (shape.type === "outline") context.fill("evenodd");
  if (shape.type === "line") context.stroke();
  context.restore();
  strokeWithShadow(drawContext, style, shape.type === "line" ? 1 : 1.5);
  if (shape.type === "ruler") for (const end of points) drawCross(drawContext, end, style);
  if (shape.type === "box") drawCaption(drawContext, path[1], style);
  else drawCaption(drawContext, shape.type === "ruler" ? getLast(points) : points[0], style);
}

export function drawPath(drawContext: DrawContext, path: Point[], style: ShapeStyle): void {
  buildPath(drawContext, path, false);
  strokeWithShadow(drawContext, style, 1.5);
}

/** Draw a crosshair with an open centre, so that the pixel at `point` stays visible. */
export function drawPoint(drawContext: DrawContext, point: Point, style: ShapeStyle): void {
  const [x, y] = drawContext.toScreen(point);
  const { context } = drawContext;
  context.beginPath();
  context.arc(x, y, 8, 0, 2 * Math.PI);
  for (const [dx, dy] of [
    [1, 0],
    [0, 1],
    [-1, 0],
    [0, -1],
  ]) {
    context.moveTo(x + 4 * dx, y + 4 * dy);
    context.lineTo(x + 12 * dx, y + 12 * dy);
  }
  strokeWithShadow(drawContext, style, 1.5);
  drawCaption(drawContext, point, style);
}

export function drawCircle(drawContext: DrawContext, centre: Point, radius: number, style: ShapeStyle): void {
  drawContext.context.beginPath();
  const [radiusX, radiusY] = drawContext.stretch.map((factor) =>
    Math.max(1.5, radius * drawContext.zoom * factor),
  );
  drawContext.context.ellipse(...drawContext.toScreen(centre), radiusX, radiusY, 0, 0, 2 * Math.PI);
  strokeWithShadow(drawContext, style, 1);
}

export function drawHandle(
  { context, toScreen }: DrawContext,
  point: Point,
  colour: string,
  radius: number,
): void {
  const [x, y] = toScreen(point);
  context.fillStyle = SHADOW_COLOUR;
  context.fillRect(x - radius - 1, y - radius - 1, 2 * radius + 2, 2 * radius + 2);
  context.fillStyle = colour;
  context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
}

export function drawCaption(
  { context, toScreen }: DrawContext,
  point: Point,
  { caption, colour }: ShapeStyle,
): void {
  if (!caption) return;
  context.font = "12px system-ui, sans-serif";
  const { width } = context.measureText(caption);
  const [x, y] = toScreen(point);
  const [right, bottom] = [context.canvas.width, context.canvas.height].map(
    (size) => size / devicePixelRatio,
  );
  if (x < -20 || y < -20 || x > right + 20 || y > bottom + 20) return;
  const left = x + width + 26 > right ? x - width - 24 : x + 16;
  const top = Math.min(bottom - 20, Math.max(2, y - 9));
  context.fillStyle = SHADOW_COLOUR;
  context.fillRect(left, top, width + 8, 18);
  context.fillStyle = colour;
  context.fillText(caption, left + 4, top + 13);
}

function drawCross(drawContext: DrawContext, point: Point, { colour }: ShapeStyle): void {
  const [x, y] = drawContext.toScreen(point);
  const { context } = drawContext;
  context.beginPath();
  context.moveTo(x - 5, y);
  context.lineTo(x + 5, y);
  context.moveTo(x, y - 5);
  context.lineTo(x, y + 5);
  strokeWithShadow(drawContext, { colour }, 1);
}

function buildPath({ context, toScreen }: DrawContext, path: Point[], isClosed: boolean): void {
  context.beginPath();
  for (const point of path) context.lineTo(...toScreen(point));
  if (isClosed) context.closePath();
}

/** Stroke the current path over a dark shadow, so that it is visible on both bone and lung. */
function strokeWithShadow({ context }: DrawContext, { colour, isDashed }: ShapeStyle, width: number): void {
  context.lineJoin = "round";
  context.setLineDash(isDashed ? [5, 4] : []);
  context.strokeStyle = SHADOW_COLOUR;
  context.lineWidth = width + 1.5;
  context.stroke();
  context.strokeStyle = colour;
  context.lineWidth = width;
  context.stroke();
  context.setLineDash([]);
}
