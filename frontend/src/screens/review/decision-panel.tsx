/** The footer of the right panel: the decision buttons and the reason form. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { clampToImage } from "../../geometry/points";
import { CommandButton } from "../../ui/controls";
import { getApprovalBlocker, isClosed } from "./case";
import type { ReviewProps } from "./commands";
import { ReviewErrorAlert } from "./panels";
import type { ReviewDialog, ReviewSession } from "./session";

/** Suggested so that equal causes have equal text, and so one row in a gold set's flow table. */
const COMMON_EXCLUSION_REASONS = [
  "Not a frontal chest film",
  "Too poor to read",
  "The region of interest is cut off",
  "A duplicate of another film",
];

export function DecisionPanel({ session, commands }: ReviewProps) {
  const { activeDialog } = session;
  if (!session.case) return null;
  return (
    <footer>
      <ReviewErrorAlert session={session} />
      {activeDialog && activeDialog !== "keys" ? (
        <ReasonForm key={activeDialog} session={session} activeDialog={activeDialog} />
      ) : (
        <DecisionButtons session={session} commands={commands} />
      )}
    </footer>
  );
}

function DecisionButtons({ session, commands: { decision } }: ReviewProps) {
  const { case: reviewCase, selectedRead } = session;
  if (!reviewCase) return null;

  const deferButton = (
    <CommandButton command={decision.defer}>
      {session.isOpenedByLink ? "Go to the queue" : "Later"}
    </CommandButton>
  );
  if (isClosed(reviewCase)) {
    return (
      <div class="buttons single">
        {!reviewCase.frozen_in && <CommandButton command={decision.withdraw} />}
        {deferButton}
      </div>
    );
  }
  const approvalBlocker = selectedRead && getApprovalBlocker(reviewCase, selectedRead);
  return (
    <>
      {approvalBlocker && <p class="muted">{approvalBlocker}</p>}
      {reviewCase.draft && <p class="warn">You have an unfinished correction. Correct carries on with it.</p>}
      {reviewCase.flag && (
        <CommandButton command={decision.requeue}>Clear the flag and send it back</CommandButton>
      )}
      <CommandButton command={decision.approve} class="primary">
        Approve{selectedRead && reviewCase.reads.length > 1 && `: ${selectedRead.title}`}
      </CommandButton>
      <div class="buttons">
        <CommandButton command={decision.correct} />
        <CommandButton command={decision.returnRead} />
        <CommandButton command={decision.consensus} />
        <CommandButton command={decision.addReader}>Add a reader</CommandButton>
        <CommandButton command={decision.exclude} />
        {deferButton}
      </div>
    </>
  );
}

/** An inline form and not a modal dialog, so that the reviewer can click the image to pin a comment. */
function ReasonForm({
  session,
  activeDialog,
}: {
  session: ReviewSession;
  activeDialog: Exclude<ReviewDialog, "keys">;
}) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    input.current?.focus();
    return () => document.querySelector<HTMLElement>(".panes")?.focus();
  }, []);
  const { label, submitLabel, submitReason } = {
    return: {
      label: `What should ${session.selectedRead?.title} change?`,
      submitLabel: "Return",
      submitReason: session.returnRead,
    },
    exclude: {
      label: "Why is this case excluded?",
      submitLabel: "Exclude",
      submitReason: session.excludeCase,
    },
    withdraw: {
      label: "Why is it withdrawn?",
      submitLabel: "Withdraw",
      submitReason: session.withdrawDecision,
    },
  }[activeDialog];
  const closeForm = () => session.update({ activeDialog: null });
  const toggleCentrePin = () => {
    const { view } = session.screen.viewer;
    session.update({ pin: session.pin ? null : clampToImage(view.toImage(view.centre), view.image) });
  };
  return (
    <form
      class="reason"
      onSubmit={(event) => {
        event.preventDefault();
        void submitReason.call(session, input.current?.value ?? "");
      }}
    >
      <label>
        {label}
        <input
          ref={input}
          required={activeDialog !== "withdraw"}
          maxLength={500}
          autocomplete="off"
          list={activeDialog === "exclude" ? "usual-exclusions" : undefined}
          onKeyDown={(event) => event.key === "Escape" && closeForm()}
        />
      </label>
      <datalist id="usual-exclusions">
        {COMMON_EXCLUSION_REASONS.filter(
          (reason) => session.setup.noun === "film" || !reason.endsWith("film"),
        ).map((reason) => (
          <option key={reason} value={reason} />
        ))}
      </datalist>
      {activeDialog === "return" && session.screen.viewer.pyramid && (
        <p class="muted">
          {session.pin ? "It is pinned to the picture. " : "Click the picture to pin it to a spot, or "}
          <button type="button" class="link" onClick={toggleCentrePin}>
            {session.pin ? "Unpin it" : "pin it to the middle of the view"}
          </button>
        </p>
      )}
      <div class="buttons">
        <button type="submit" class="primary" disabled={session.isBusy}>
          {submitLabel}
        </button>
        <button type="button" onClick={closeForm}>
          Cancel
        </button>
      </div>
    </form>
  );
}
