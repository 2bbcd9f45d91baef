/** The workstation session for clips, which adds playback and contour tracking. */

import { Toolbox } from "../../editor/toolbox";
import { ClipScreen } from "../../player/clip-screen";
import type { ProjectSetup } from "../../screens/shared/types";
import type { LocalStore } from "../../screens/workstation/local-store";
import { type ComponentFactory, WorkstationSession } from "../../screens/workstation/session";
import { Viewer } from "../../viewer/viewer";
import { getMeasuredRange, getVeins } from "./annotations";
import { ClipEditor } from "./editor";
import { paintFrame } from "./rendering";
import { createClipTools } from "./tools";
import { TrackingResult } from "./tracking-result";

const createClipComponents: ComponentFactory = (host, protocol, onScaleDrawn) => {
  const screen = new ClipScreen(new Viewer(host));
  const editor = new ClipEditor(protocol, screen.player);
  const attachPainters = () => {
    screen.viewer.painters.push((drawContext) => paintFrame(drawContext, editor.frameState));
    for (const type of ["preview", "change"]) {
      editor.addEventListener(type, () => screen.viewer.requestRender());
    }
  };
  return {
    screen,
    editor,
    toolbox: new Toolbox(screen, editor, onScaleDrawn, createClipTools(editor), attachPainters),
  };
};

export class ClipSession extends WorkstationSession {
  declare readonly editor: ClipEditor;
  declare readonly screen: ClipScreen;
  /** The read, revision and scale for which tracking was last requested. */
  private requestedTrackingKey = "";

  constructor(setup: ProjectSetup, store: LocalStore, host: HTMLElement) {
    super(setup, store, host, createClipComponents);
    const { editor, toolbox } = this;
    const { player } = this.screen;
    player.addEventListener("change", () => {
      if (player.frame === editor.frame) return;
      // Input in progress applies to the frame on which it started.
      toolbox.pointerController.endDrag();
      toolbox.cancelPendingInput();
      editor.setFrame(player.frame);
    });
    host.addEventListener("pointerdown", (event) => event.button === 0 && player.stopAtCurrentFrame(), true);
    editor.addEventListener("change", () => {
      player.loopRange = getMeasuredRange(editor.annotations, player.times);
    });
    this.addEventListener("change", () => this.updateTracking());
    // The final position of a drag may have been saved before the commit, so no save follows it.
    editor.addEventListener("commit", () => this.updateTracking());
  }

  /** Wait for tracking before submitting, because tracking a long clip can exceed the request timeout. */
  override async submitRead(): Promise<void> {
    const { autosave, editor } = this;
    if (!this.isReady) return;
    await this.toolbox.waitUntilIdle();
    if (await autosave?.flush()) await editor.tracking?.idle;
    if (autosave === this.autosave) await super.submitRead();
  }

  private updateTracking(): void {
    const { editor, autosave, read } = this;
    if (editor.tracking?.readId !== read?.id) this.resetTracking(read?.id);
    const trackingKey = `${read?.id} ${autosave?.savedRead.revision} ${read?.image.spacing_mm} ${read?.image.scale_note}`;
    // Revisions saved during a drag are not tracked.
    if (trackingKey === this.requestedTrackingKey || editor.annotations !== editor.committedAnnotations) {
      return;
    }
    this.requestedTrackingKey = trackingKey;
    editor.tracking?.refresh();
  }

  private resetTracking(readId: number | undefined): void {
    const { editor, screen } = this;
    editor.tracking?.close();
    const tracking = readId === undefined ? null : new TrackingResult(readId);
    editor.tracking = tracking;
    this.requestedTrackingKey = "";
    screen.player.seek(getVeins(editor.annotations)[0]?.keyframes[0].frame ?? 0);
    tracking?.addEventListener("change", () => {
      const { autosave } = this;
      const { latestResponse } = tracking;
      if (tracking !== editor.tracking || !autosave) return;
      if (latestResponse?.revision === autosave.savedRead.revision) {
        autosave.savedRead = { ...autosave.savedRead, summary: latestResponse.summary };
      }
      screen.viewer.requestRender();
      this.update();
    });
  }
}
