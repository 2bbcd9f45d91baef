/** A read-only clip player with a basic timeline. */

import { render } from "preact";
import type { CaseImage } from "../api/schema";
import { registerShortcuts } from "../ui/shortcuts";
import { createViewCommands } from "../viewer/commands";
import type { Viewer } from "../viewer/viewer";
import { ClipScreen } from "./clip-screen";
import { createPlayerCommands } from "./commands";
import type { Player } from "./player";
import { getFullSpan, Lane, TransportBar } from "./timeline";

export function mountClipPlayer(viewer: Viewer, clip: CaseImage, frameStride: number): Player {
  const screen = new ClipScreen(viewer);
  const { player } = screen;
  const commands = createPlayerCommands(player, frameStride);
  registerShortcuts([...Object.values(commands), ...Object.values(createViewCommands(screen))]);
  void screen.show(clip);
  const container = document.createElement("div");
  viewer.host.parentElement?.before(container);
  render(
    <section class="timeline" aria-label="Timeline">
      <TransportBar player={player} commands={commands} />
      <Lane player={player} span={getFullSpan(player)} class="" label="Frame" />
    </section>,
    container,
  );
  return player;
}
