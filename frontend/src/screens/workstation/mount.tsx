/** Mounts the workstation for any media type. */

import { render } from "preact";
import { drawPoint } from "../../annotations/rendering";
import { registerShortcuts } from "../../ui/shortcuts";
import { attachSession } from "../shared/session";
import type { ProjectSetup } from "../shared/types";
import type { WorkstationProps } from "./commands";
import { WorkstationDialogs } from "./dialogs";
import { FindingsPanel } from "./findings-panel";
import { LocalStore } from "./local-store";
import { WorkstationOverlay } from "./overlay";
import type { WorkstationSession } from "./session";
import { WorkstationToolPanel } from "./tool-panel";
import "../shared/layout.css";

export function mountWorkstation(
  root: HTMLElement,
  setup: ProjectSetup,
  createProps: (store: LocalStore, host: HTMLElement) => WorkstationProps,
): void {
  const getRegion = (name: string) => root.querySelector(`.${name}`) as HTMLElement;
  const props = createProps(new LocalStore(root.dataset.user ?? "", setup.slug), getRegion("film"));
  const { session } = props;
  const { viewer } = session.screen;
  persistPreferences(session);
  const requestedReadId = new URLSearchParams(location.search).get("read");
  void session.start(requestedReadId && /^\d+$/.test(requestedReadId) ? requestedReadId : null);

  registerShortcuts(Object.values(props.commands).flatMap(Object.values));
  render(<WorkstationToolPanel {...props} />, getRegion("tools"));
  render(<WorkstationOverlay {...props} />, getRegion("stage-overlay"));
  render(<FindingsPanel {...props} />, getRegion("findings"));
  render(<WorkstationDialogs {...props} />, getRegion("dialogs"));
  getRegion("film").focus();

  viewer.painters.push((drawContext) => {
    const point = session.read?.returned?.point;
    if (point) drawPoint(drawContext, point, { colour: "#f2c255", caption: "The reviewer points here" });
  });
  attachSession(root, session);
  registerAutosaveListeners(session);
}

function persistPreferences({ store, editor, screen: { viewer } }: WorkstationSession): void {
  const {
    sizes: brushSizes = {},
    habits: lastToolByLabel = {},
    maskOpacity = viewer.display.maskOpacity,
    masksOutlined = false,
  } = store.preferences;
  Object.assign(editor, { brushSizes, lastToolByLabel });
  viewer.setDisplay({ maskOpacity, masksOutlined });
  let previousJson = "";
  const saveIfChanged = () => {
    const { maskOpacity, masksOutlined } = viewer.display;
    const preferences = {
      sizes: editor.brushSizes,
      habits: editor.lastToolByLabel,
      maskOpacity,
      masksOutlined,
    };
    if (previousJson && previousJson !== JSON.stringify(preferences)) store.updatePreferences(preferences);
    previousJson = JSON.stringify(preferences);
  };
  saveIfChanged();
  for (const source of [editor, viewer]) source.addEventListener("change", saveIfChanged);
}

function registerAutosaveListeners(session: WorkstationSession): void {
  for (const type of ["pointermove", "keydown"]) {
    addEventListener(type, () => session.autosave?.recordActivity(), true);
  }
  addEventListener("online", () => session.autosave?.flush());
  for (const type of ["pagehide", "blur"]) {
    addEventListener(type, () => session.toolbox.pointerController.endDrag());
  }
  addEventListener("beforeunload", (event) => {
    if (session.autosave?.isStoredLocally === false) event.preventDefault();
  });
}
