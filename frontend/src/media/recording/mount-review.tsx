/** Mounts the review screen for recordings, with one set of lanes per read. */

import { render } from "preact";
import { addTimelineContainer } from "../../player/timeline";
import { formatTime } from "../../player/times";
import { getReadColour } from "../../screens/review/case";
import { createReviewCommands } from "../../screens/review/commands";
import { mountReview } from "../../screens/review/mount";
import { ReviewSession } from "../../screens/review/session";
import type { ProjectSetup } from "../../screens/shared/types";
import { CommandButton, useChangeEvents } from "../../ui/controls";
import { disableCommands, UNAVAILABLE_COMMAND } from "../../ui/shortcuts";
import { getChoices, TRANSITION } from "./intervals";
import { Lanes, RecordingNotes } from "./lanes";
import { createPlaybackCommands, LANE_MOUSE_HELP, type PlaybackCommands } from "./playback-commands";
import { RecordingScreen } from "./screen";

class RecordingReviewSession extends ReviewSession {
  declare readonly screen: RecordingScreen;

  override returnRead(comment: string): Promise<void> {
    const { currentTimeS } = this.screen;
    return super.returnRead(currentTimeS ? `${comment} (at ${formatTime(currentTimeS)})` : comment);
  }
}

function Timeline({ session, commands }: { session: RecordingReviewSession; commands: PlaybackCommands }) {
  useChangeEvents(session, session.screen);
  const { case: reviewCase, selectedRead, showsOnlySelected } = session;
  if (!reviewCase || reviewCase.held) return null;
  // The model's read is hidden until it is selected, so that it does not bias the reviewer.
  const reads = reviewCase.reads.filter(
    (read) => read === selectedRead || !(showsOnlySelected || read.origin === "model"),
  );
  const rows = reads.map((read) => ({
    annotations: read,
    title: read.title,
    colour: getReadColour(reviewCase, read),
    isSelected: read === selectedRead,
  }));
  return (
    <Lanes player={session.screen.player} protocol={session.setup.protocol} commands={commands} rows={rows} />
  );
}

export function mountRecordingReview(root: HTMLElement, setup: ProjectSetup): void {
  mountReview(root, (host) => {
    const screen = new RecordingScreen(host);
    const session = new RecordingReviewSession(setup, screen);
    const { decision, reads, view } = createReviewCommands(session, { zoomToLandmarks() {} });
    const playback = createPlaybackCommands(
      screen,
      setup.pitch,
      () => session.selectedRead ?? { shapes: [], answers: {} },
    );
    render(<Timeline session={session} commands={playback} />, addTimelineContainer(host));
    const commands = {
      decision,
      reads: {
        ...reads,
        sideBySide: UNAVAILABLE_COMMAND,
        zoomToLandmarks: UNAVAILABLE_COMMAND,
        pan: UNAVAILABLE_COMMAND,
      },
      view: disableCommands(view),
      playback,
    };
    const renderToolPanel = () => (
      <>
        <div class="buttons single spaced">
          {[playback.previousInterval, playback.nextInterval].map((command) => (
            <CommandButton key={command.title} command={command} />
          ))}
        </div>
        <h2>Transition points</h2>
        <ol class="point-names muted">
          {getChoices(setup.protocol, TRANSITION).map(({ value, title }) => (
            <li key={value}>{title}</li>
          ))}
        </ol>
      </>
    );
    const renderNotes = () => <RecordingNotes screen={screen} notice={session.notice} />;
    return {
      session,
      commands,
      renderToolPanel,
      renderNotes,
      mouseHelp: LANE_MOUSE_HELP,
      extraShortcuts: { Playing: Object.values(playback) },
    };
  });
}
