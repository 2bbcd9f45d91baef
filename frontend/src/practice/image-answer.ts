/**
 * The practice answer page for radiographs and clips, which overlays the reader's and the approved shapes.
 */

import { buildMaskLayers, drawPoint, drawShape } from "../annotations/rendering";
import type { Shape } from "../annotations/shapes";
import { getLast } from "../geometry/points";
import { RadiographScreen } from "../media/radiograph/screen";
import { mountClipPlayer } from "../player/mount";
import { registerShortcuts } from "../ui/shortcuts";
import { createViewCommands } from "../viewer/commands";
import { PointerController } from "../viewer/pointer-controller";
import { Viewer } from "../viewer/viewer";
import type { AnswerPageData } from "./types";
import "./answer.css";

function createLayer(selector: string, shapes: Shape[], isDashed: boolean) {
  const heading = document.querySelector(`${selector} h2`) as HTMLElement;
  const colour = getComputedStyle(heading).getPropertyValue(isDashed ? "--warn" : "--good");
  return {
    shapes,
    style: { colour, isDashed },
    checkbox: heading.querySelector("input") as HTMLInputElement,
  };
}

export function mountImageAnswer(pageData: Omit<AnswerPageData, "protocol">): void {
  const layers = [
    createLayer(".approved", pageData.answer, false),
    createLayer(".compared", pageData.own, true),
  ];
  const getVisibleLayers = () => layers.filter((layer) => layer.checkbox.checked);
  const viewer = new Viewer(document.getElementById("film") as HTMLElement);
  const updateMasks = () =>
    viewer.setMasks(getVisibleLayers().flatMap(({ shapes, style }) => buildMaskLayers(shapes, () => style)));

  viewer.painters.push((drawContext) => {
    for (const { shapes, style } of getVisibleLayers()) {
      for (const shape of shapes.filter(({ frame }) => frame === (player?.frame ?? 0))) {
        drawShape(drawContext, shape, style, { ...viewer.display, ...(player && { masksOutlined: true }) });
        if (shape.type === "line" && shape.points) drawPoint(drawContext, getLast(shape.points), style);
      }
    }
  });
  new PointerController(viewer);
  const player = pageData.image.frames_url ? mountClipPlayer(viewer, pageData.image, pageData.pitch) : null;
  if (player) {
    player.seek(
      pageData.answer.find(({ type, source }) => type === "outline" && source !== "followed")?.frame ?? 0,
    );
  } else {
    const screen = new RadiographScreen(viewer);
    registerShortcuts(Object.values(createViewCommands(screen)));
    void screen.show(pageData.image);
  }
  for (const layer of layers) layer.checkbox.addEventListener("change", updateMasks);
  updateMasks();
}
