/** The workstation's image overlay: tool hints, notices and the idle message. */

import type { ToolName } from "../../editor/editor";
import { CommandButton, useChangeEvents } from "../../ui/controls";
import { ImageNotes, SignInLink } from "../shared/components";
import type { WorkstationProps } from "./commands";
import { ErrorAlerts } from "./findings-panel";
import type { WorkstationSession } from "./session";

const TOOL_HINTS: Record<ToolName, string> = {
  move: "Click a mark to select it, and drag its handles.",
  trace: "Click where the line enters, then its tip.",
  brush: "Hold Shift to paint from a tip or carina without moving it.",
  eraser: "",
  outline: "Draw round it, or click corners and then the first again.",
  box: "Drag from corner to corner.",
  point: "Click to place it. The arrow keys nudge it.",
  ruler: "Drag from one end to the other.",
  scale: "Drag along something whose length you know.",
};

function getToolHint({ editor, toolbox }: WorkstationSession): string {
  if (editor.tool !== "trace") return TOOL_HINTS[editor.tool];
  if (toolbox.traceTool.hasStarted) return "Now click its tip.";
  if (
    !editor.selectedShape &&
    editor.annotations.shapes.some(({ source, type }) => source === "model" && type === "line")
  ) {
    return "Drag a suggested tip, or trace the line again from entry to tip.";
  }
  return editor.selectedShape?.type === "line"
    ? "Click to extend it to a new tip. Drag the line, or Shift+click, to reroute it."
    : TOOL_HINTS.trace;
}

export function WorkstationOverlay({
  session,
  commands,
  hints,
  renderNotes,
  renderPreviousImage,
}: WorkstationProps) {
  const { read, screen, editor, autosave } = session;
  useChangeEvents(session, editor, screen, screen.viewer);
  if (!read) return <IdleMessage session={session} commands={commands} />;
  return (
    <>
      {renderNotes?.() ?? (
        <ImageNotes
          screen={screen}
          metadata={read.image}
          hint={hints?.[editor.tool] ?? getToolHint(session)}
        />
      )}
      <div class="banner" role="status">
        {autosave?.state === "finished" ? (
          <FinishedNotice session={session} />
        ) : (
          session.notice && (
            <p class="notice">
              {session.notice}{" "}
              <button type="button" class="link" onClick={() => session.update({ notice: "" })}>
                Dismiss
              </button>
            </p>
          )
        )}
      </div>
      {session.showsPreviousImage && read.previous_image && renderPreviousImage?.(read.previous_image)}
    </>
  );
}

function FinishedNotice({ session }: { session: WorkstationSession }) {
  const hasUnsavedChanges = session.autosave?.hasUnsavedChanges;
  const isSkipped = session.autosave?.savedRead.state === "skipped";
  return (
    <div class="notice warning">
      <p>
        This read has been {isSkipped ? "skipped" : "submitted"}
        {hasUnsavedChanges ? " in another tab, without your latest changes." : "."}
      </p>
      <div class="row">
        {!isSkipped && (
          <button type="button" class="primary" onClick={() => session.reopenRead()}>
            {hasUnsavedChanges ? "Reopen it with these changes" : "Reopen it"}
          </button>
        )}
        <button type="button" onClick={() => session.discardChanges()}>
          {hasUnsavedChanges ? "Drop them and go on" : "Go on"}
        </button>
      </div>
    </div>
  );
}

function IdleMessage({ session, commands }: WorkstationProps) {
  const { idleReason, setup } = session;
  if (idleReason === "loading") return null;
  const titles = {
    empty: "Nothing is waiting for you",
    failed: "No case could be opened",
    "signed-out": "You have signed out",
  };
  return (
    <div class="idle">
      <h2>{titles[idleReason]}</h2>
      {idleReason === "empty" && (
        <p class="muted">Cases come here when they are imported, or when a reviewer returns one.</p>
      )}
      <ErrorAlerts session={session} />
      {idleReason === "signed-out" ? (
        <SignInLink />
      ) : (
        <div class="row">
          <a class="button primary" href={setup.practice?.home_url ?? `/projects/${setup.slug}/`}>
            Back to the project
          </a>
          <button type="button" onClick={() => session.start()}>
            Look again
          </button>
          {session.canGoBack && <CommandButton command={commands.workflow.back} class="large" />}
        </div>
      )}
    </div>
  );
}
