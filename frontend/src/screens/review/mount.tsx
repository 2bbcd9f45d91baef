/** Mounts the review screen for any media type. */

import { render } from "preact";
import { registerShortcuts } from "../../ui/shortcuts";
import { attachSession } from "../shared/session";
import type { ReviewProps } from "./commands";
import { ReviewOverlay, ReviewShortcutDialog, ReviewToolPanel } from "./panels";
import { ReadsPanel } from "./reads-panel";
import "../shared/layout.css";
import "./review.css";

function getIntegerParameter(name: string): number | null {
  const value = new URLSearchParams(location.search).get(name) ?? "";
  return /^\d{1,15}$/.test(value) ? Number(value) : null;
}

export function mountReview(root: HTMLElement, createProps: (host: HTMLElement) => ReviewProps): void {
  const getRegion = (name: string) => root.querySelector(`.${name}`) as HTMLElement;
  const props = createProps(getRegion("panes"));
  const { session } = props;
  session.lastDecidedCaseId = getIntegerParameter("after");
  void session.start(getIntegerParameter("case"));

  registerShortcuts(Object.values(props.commands).flatMap(Object.values));
  render(<ReviewToolPanel {...props} />, getRegion("tools"));
  render(<ReviewOverlay {...props} />, getRegion("stage-overlay"));
  render(<ReadsPanel {...props} />, getRegion("findings"));
  render(<ReviewShortcutDialog {...props} />, getRegion("dialogs"));
  getRegion("panes").focus();

  attachSession(root, session);
}
