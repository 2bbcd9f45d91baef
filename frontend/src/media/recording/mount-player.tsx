/** A read-only recording player with timeline lanes. */

import { render } from "preact";
import type { CaseImage, Protocol } from "../../api/schema";
import { registerShortcuts } from "../../ui/shortcuts";
import "../../screens/shared/layout.css";
import { type LaneRow, Lanes } from "./lanes";
import { createPlaybackCommands } from "./playback-commands";
import { RecordingScreen } from "./screen";

const FRAME_STRIDE = 10;

/** Mount the player in `host`, and return a function that renders the given rows. */
export function mountRecordingPlayer(host: HTMLElement, recording: CaseImage, protocol: Protocol) {
  const screen = new RecordingScreen(host);
  let visibleRows: LaneRow[] = [];
  const commands = createPlaybackCommands(
    screen,
    FRAME_STRIDE,
    () => visibleRows[0]?.annotations ?? { shapes: [], answers: {} },
  );
  registerShortcuts(Object.values(commands));
  void screen.show(recording);
  const container = document.createElement("div");
  host.parentElement?.before(container);
  return (rows: LaneRow[]) => {
    visibleRows = rows;
    render(<Lanes player={screen.player} commands={commands} protocol={protocol} rows={rows} />, container);
  };
}
