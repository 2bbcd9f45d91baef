/** Commands that change how an image is displayed. They change no stored data. */

import { clamp, type Point } from "../geometry/points";
import type { Command } from "../ui/shortcuts";
import { adjustWindow } from "./pointer-controller";
import { applyNextPreset } from "./presets";
import type { ImageScreen } from "./screen";
import type { Viewer } from "./viewer";

export const ARROW_DIRECTIONS: Record<string, Point> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export const getArrowKeys = (prefix = "") => Object.keys(ARROW_DIRECTIONS).map((key) => prefix + key);

export const MOUSE_HELP = [
  { title: "Window and level", keys: ["Right drag"] },
  { title: "Pan", keys: ["Middle drag", "Two fingers"] },
  { title: "Zoom", keys: ["Wheel", "Pinch"] },
];

export function panView(viewer: Viewer, [x, y]: Point, cssPixels: number): void {
  const devicePixels = cssPixels * devicePixelRatio;
  viewer.updateView((view) =>
    view.panTo(
      view.toImage([view.centre[0] + x * devicePixels, view.centre[1] + y * devicePixels]),
      view.centre,
    ),
  );
}

export function createViewCommands(screen: ImageScreen) {
  const { viewer } = screen;
  const makeZoomAction = (getScale: () => number) => () =>
    viewer.updateView((view) => view.zoomTo(getScale(), viewer.pointer ?? view.centre));
  const makeOpacityAction = (delta: number) => () =>
    viewer.setDisplay({ maskOpacity: clamp(viewer.display.maskOpacity + delta, 0.1, 1) });
  return {
    preset: {
      title: "Next window preset",
      keys: ["W"],
      run: () => applyNextPreset(viewer),
    },
    window: {
      title: "Window and level",
      keys: getArrowKeys("Ctrl+Shift+"),
      isRepeatable: true,
      run: (event) => {
        const [x, y] = ARROW_DIRECTIONS[event?.key ?? "ArrowUp"];
        viewer.setDisplay({ window: adjustWindow(viewer.display.window, x * 0.05, y * -0.03) });
      },
    },
    invert: {
      title: "Invert",
      keys: ["I"],
      run: () => viewer.setDisplay({ inverted: !viewer.display.inverted }),
      isPressed: () => viewer.display.inverted,
    },
    enhance: {
      title: "Bring out lines",
      keys: ["L"],
      run: () => screen.setEnhanced(!screen.isEnhanced),
      isPressed: () => screen.isEnhanced,
    },
    magnify: {
      title: "Magnifier",
      keys: ["M"],
      run: () => viewer.setMagnifying(!viewer.isMagnifying),
      isPressed: () => viewer.isMagnifying,
    },
    fit: { title: "Fit the film", keys: ["F"], run: () => viewer.updateView((view) => view.fit()) },
    actualSize: { title: "One film pixel to one screen pixel", keys: ["Z"], run: makeZoomAction(() => 1) },
    zoomIn: {
      title: "Zoom in",
      keys: ["+", "="],
      isRepeatable: true,
      run: makeZoomAction(() => viewer.view.scale * 2),
    },
    zoomOut: {
      title: "Zoom out",
      keys: ["-"],
      isRepeatable: true,
      run: makeZoomAction(() => viewer.view.scale / 2),
    },
    rotate: {
      title: "Rotate the view",
      keys: ["Shift+R"],
      run: () => viewer.updateView((view) => view.rotate()),
    },
    flip: { title: "Flip the view", keys: ["Shift+F"], run: () => viewer.updateView((view) => view.flip()) },
    outlines: {
      title: "Masks as outlines",
      keys: ["Shift+O"],
      run: () => viewer.setDisplay({ masksOutlined: !viewer.display.masksOutlined }),
      isPressed: () => viewer.display.masksOutlined,
    },
    decreaseOpacity: {
      title: "Fainter masks",
      keys: ["{"],
      isRepeatable: true,
      run: makeOpacityAction(-0.05),
    },
    increaseOpacity: {
      title: "Stronger masks",
      keys: ["}"],
      isRepeatable: true,
      run: makeOpacityAction(0.05),
    },
    hide: {
      title: "Hide all marks while held",
      keys: ["H"],
      run: (event) => viewer.setAnnotationsHidden(Boolean(event) || !viewer.areAnnotationsHidden),
      release: () => viewer.setAnnotationsHidden(false),
      isPressed: () => viewer.areAnnotationsHidden,
    },
  } satisfies Record<string, Command>;
}
