/** Mounts the review screen for ultrasound clips. */

import { render } from "preact";
import { ClipScreen } from "../../player/clip-screen";
import { createPlayerCommands, type PlayerCommands } from "../../player/commands";
import { addTimelineContainer } from "../../player/timeline";
import type { ReviewRead } from "../../screens/review/case";
import { createReviewCommands } from "../../screens/review/commands";
import { mountReview } from "../../screens/review/mount";
import { appendViewer, Panes } from "../../screens/review/panes";
import { ReviewSession } from "../../screens/review/session";
import type { ProjectSetup } from "../../screens/shared/types";
import { useChangeEvents } from "../../ui/controls";
import { UNAVAILABLE_COMMAND } from "../../ui/shortcuts";
import { getArrowKeys } from "../../viewer/commands";
import { getMeasuredRange, getVeins } from "./annotations";
import { Plots } from "./plots";
import { paintFrame } from "./rendering";
import { createClipViewCommands, createSteppingCommands } from "./shared-commands";
import { TrackingResult } from "./tracking-result";

const NO_ANNOTATIONS = { shapes: [], answers: {} };

class ClipReviewSession extends ReviewSession {
  declare readonly screen: ClipScreen;
  private trackingByReadId = new Map<number, TrackingResult>();
  private openedCaseId: number | undefined;

  constructor(setup: ProjectSetup, screen: ClipScreen) {
    super(setup, screen);
    this.addEventListener("change", () => this.updateTracking());
  }

  /** Return the annotations of `read` with their tracking result. */
  getTrackedRead(read: ReviewRead | null = this.selectedRead) {
    return {
      annotations: read ?? NO_ANNOTATIONS,
      tracking: (read && this.trackingByReadId.get(read.id)) ?? null,
    };
  }

  /** Append the frame index to a pinned comment, because the pin alone does not identify the frame. */
  override returnRead(comment: string): Promise<void> {
    return super.returnRead(this.pin ? `${comment} (frame ${this.screen.player.frame})` : comment);
  }

  private updateTracking(): void {
    const { player } = this.screen;
    const { annotations } = this.getTrackedRead();
    const reads = this.case?.held ? [] : (this.case?.reads ?? []);
    this.trackingByReadId = new Map(
      reads.map(({ id }) => [id, this.trackingByReadId.get(id) ?? this.fetchTracking(id)]),
    );
    if (this.openedCaseId !== this.case?.id) player.seek(getVeins(annotations)[0]?.keyframes[0].frame ?? 0);
    this.openedCaseId = this.case?.id;
    player.loopRange = getMeasuredRange(annotations, player.times);
  }

  private fetchTracking(id: number): TrackingResult {
    const tracking = new TrackingResult(id);
    tracking.addEventListener("change", () => {
      this.screen.viewer.requestRender();
      this.update();
    });
    tracking.refresh();
    return tracking;
  }
}

function Timeline({ session, commands }: { session: ClipReviewSession; commands: PlayerCommands }) {
  useChangeEvents(session);
  const reviewCase = session.case;
  if (!reviewCase || reviewCase.held) return null;
  return (
    <Plots
      player={session.screen.player}
      commands={commands}
      image={reviewCase.image}
      {...session.getTrackedRead()}
    />
  );
}

export function mountUltrasoundReview(root: HTMLElement, setup: ProjectSetup): void {
  mountReview(root, (host) => {
    const screen = new ClipScreen(appendViewer(host));
    const { player } = screen;
    const session = new ClipReviewSession(setup, screen);
    const panes = new Panes(host, session, (drawContext, read, style) =>
      paintFrame(
        drawContext,
        { ...session.getTrackedRead(read), times: player.times, frame: player.frame },
        style,
      ),
    );
    screen.addEventListener("frame", () => panes.synchronizePyramid());
    const { decision, reads } = createReviewCommands(session, panes);
    const playback = {
      ...createPlayerCommands(player, setup.pitch),
      ...createSteppingCommands(player, () => session.getTrackedRead()),
    };

    render(<Timeline session={session} commands={playback} />, addTimelineContainer(host));
    const commands = {
      decision,
      reads: {
        ...reads,
        zoomToLandmarks: UNAVAILABLE_COMMAND,
        pan: { ...reads.pan, keys: getArrowKeys("Ctrl+") },
      },
      view: createClipViewCommands(screen),
      playback,
    };
    return { session, commands, extraShortcuts: { Clip: Object.values(playback) } };
  });
}
