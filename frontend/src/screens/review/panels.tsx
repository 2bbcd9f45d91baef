/** The review screen's tool panel, image overlay, error alert and shortcut dialog. */

import { CommandButton, ShortcutDialog, useChangeEvents } from "../../ui/controls";
import { MOUSE_HELP } from "../../viewer/commands";
import { ImageNotes, SignInLink, ViewButtons } from "../shared/components";
import type { ReviewProps } from "./commands";
import type { ReviewSession } from "./session";

const MAX_COUNTED_CASES = 1000;

export function ReviewToolPanel({ session, commands, renderToolPanel }: ReviewProps) {
  const { setup, screen } = session;
  useChangeEvents(session, screen);
  const remainingCount = session.case?.more;
  return (
    <>
      <header>
        <h1>
          <a href={`/projects/${setup.slug}/`}>{setup.name}</a>
        </h1>
        <span class="muted">
          Review
          {remainingCount !== undefined &&
            `, ${remainingCount || "no"}${remainingCount < MAX_COUNTED_CASES ? "" : " or"} more waiting`}
        </span>
      </header>
      <h2>Compare</h2>
      <div class="buttons single">
        <CommandButton command={commands.reads.sideBySide} />
        <CommandButton command={commands.reads.showOnlySelected} />
        <CommandButton command={commands.reads.zoomToLandmarks} />
      </div>
      {renderToolPanel?.() ?? (
        <>
          <h2>View</h2>
          <ViewButtons viewer={screen.viewer} view={commands.view} />
        </>
      )}
      <div class="buttons single bottom-aligned">
        <CommandButton command={commands.decision.undo}>Undo decision</CommandButton>
        <CommandButton command={commands.decision.keys}>All keys</CommandButton>
      </div>
    </>
  );
}

export function ReviewOverlay({ session, renderNotes }: ReviewProps) {
  const { screen, case: reviewCase } = session;
  useChangeEvents(session, screen);
  if (!reviewCase) return <IdleMessage session={session} />;
  if (reviewCase.held) {
    return <p class="idle">This case is hidden until an admin has checked it for a name.</p>;
  }
  return (
    <>
      {renderNotes?.() ?? <ImageNotes screen={screen} metadata={reviewCase.image} hint={session.notice} />}
      <p class="visually-hidden" role="status">
        {session.notice}
      </p>
    </>
  );
}

function IdleMessage({ session }: { session: ReviewSession }) {
  const { idleReason, setup, deferredCaseIds } = session;
  if (idleReason === "loading") return null;
  const titles = {
    empty: deferredCaseIds.length
      ? "Only what you left for later is waiting"
      : "Nothing is waiting for your review",
    failed: "No case could be opened",
    "signed-out": "You have signed out",
  };
  return (
    <div class="idle">
      <p role="status">{session.notice}</p>
      <h2>{titles[idleReason]}</h2>
      {idleReason === "empty" && (
        <p class="muted">
          A case comes here once all its reads are in.
          {!setup.one_person && " Your own reads go to another reviewer."}
        </p>
      )}
      <ReviewErrorAlert session={session} />
      {idleReason === "signed-out" ? (
        <SignInLink />
      ) : (
        <div class="row">
          <a class="button primary" href={`/projects/${setup.slug}/`}>
            Back to the project
          </a>
          <button type="button" onClick={() => session.restartQueue()}>
            Look again
          </button>
        </div>
      )}
    </div>
  );
}

export function ReviewErrorAlert({ session: { errorMessages, needsSignIn } }: { session: ReviewSession }) {
  return (
    <div role="alert">
      {needsSignIn ? (
        <p class="notice warning">
          Your sign-in has expired. <SignInLink />.
        </p>
      ) : (
        errorMessages.map((message) => (
          <p key={message} class="notice warning">
            {message}
          </p>
        ))
      )}
    </div>
  );
}

export function ReviewShortcutDialog({
  session,
  commands,
  extraShortcuts,
  mouseHelp = MOUSE_HELP,
}: ReviewProps) {
  useChangeEvents(session);
  if (session.activeDialog !== "keys") return null;
  const { selectRead, ...otherCommands } = commands.reads;
  const groups = {
    Case: Object.values(commands.decision),
    Reads: [{ ...selectRead, keys: ["1 to 9"] }, ...Object.values(otherCommands)],
    ...extraShortcuts,
    View: Object.values(commands.view),
    "Mouse and touch": mouseHelp,
  };
  return <ShortcutDialog groups={groups} onClose={() => session.update({ activeDialog: null })} />;
}
