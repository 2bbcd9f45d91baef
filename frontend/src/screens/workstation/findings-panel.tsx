/** The right panel of the workstation: measurements, annotations, the report and the submit controls. */

import { CommandButton, useChangeEvents } from "../../ui/controls";
import { ReportText, SignInLink } from "../shared/components";
import type { Read } from "../shared/types";
import { AnnotationList } from "./annotation-list";
import type { Autosave } from "./autosave";
import type { WorkstationProps } from "./commands";
import { ImageWarnings } from "./orientation";
import type { WorkstationSession } from "./session";

export function FindingsPanel({ session, commands, renderAnnotationList }: WorkstationProps) {
  const { read, autosave, editor, store } = session;
  const { workflow } = commands;
  useChangeEvents(session, editor, session.screen);
  if (!read || !autosave) return null;
  const { summary } = autosave.savedRead;
  const isEmpty = !editor.annotations.shapes.length && !editor.annotations.answers.device;
  const isUnedited = isEmpty && !read.revision && !editor.canUndo;
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a long report has to scroll from the keyboard */}
      <div class="scroll-area" data-scrollable tabIndex={0}>
        <section
          class={autosave.hasUnsavedChanges ? "measurements outdated" : "measurements"}
          aria-label="Measurements"
          aria-live="polite"
        >
          {summary.length ? (
            <dl>
              {summary.map(({ title, text, tone }, index) => (
                <div key={index} class={tone}>
                  <dt class={title === "Position" ? "visually-hidden" : "muted"}>{title}</dt>
                  <dd>{text}</dd>
                </div>
              ))}
            </dl>
          ) : (
            <p class="muted">
              {(isUnedited && getNoSuggestionMessage(read, session.setup.noun)) ||
                "The measurement shows here as you mark."}
            </p>
          )}
        </section>
        {read.model_name && (editor.hasSuggestions || isUnedited) && (
          <p class="muted">Suggestion from: {read.model_name}</p>
        )}
        <ImageWarnings session={session} read={read} />
        {read.image.scale_doubtful && (
          <div class="notice warning">
            <p>{read.image.scale_note}</p>
            <CommandButton command={workflow.confirm}>The scale is right</CommandButton>
          </div>
        )}
        {read.returned && (
          <p class="notice warning">
            Returned by {read.returned.reviewer}: {read.returned.comment}
          </p>
        )}
        {read.correction && (
          <p class="notice">
            You are correcting a copy; the readers' reads stay as they are.{" "}
            <a href={`${read.correction.review_url}?case=${read.case}`}>Back to review</a>
          </p>
        )}
        {renderAnnotationList?.() ?? <AnnotationList session={session} commands={commands} />}
        <CaseContext read={read} />
        {read.previous_image && (
          <div class="buttons single spaced">
            <CommandButton command={workflow.previous} />
          </div>
        )}
        <details
          open={store.preferences.instructionsOpen ?? true}
          onToggle={(event) => store.updatePreferences({ instructionsOpen: event.currentTarget.open })}
        >
          <summary>Instructions</summary>
          <p class="prose">{session.setup.instructions}</p>
        </details>
      </div>
      <footer>
        <ErrorAlerts session={session} />
        {editor.hasSuggestions && (
          <div class="buttons">
            <CommandButton command={workflow.accept}>Accept model</CommandButton>
            <CommandButton command={workflow.clear}>Clear model</CommandButton>
          </div>
        )}
        <CommandButton command={workflow.submit} class="primary">
          {getSubmitLabel(read)}
        </CommandButton>
        {read.correction && (
          <button type="button" disabled={!session.canSkip} onClick={() => session.skipRead("", false)}>
            Discard the correction
          </button>
        )}
        <div class="buttons triple" hidden={Boolean(read.correction)}>
          <CommandButton command={workflow.back}>Back</CommandButton>
          <CommandButton command={workflow.skip} />
          <CommandButton command={workflow.flag} />
        </div>
        <SaveStatus autosave={autosave} />
      </footer>
    </>
  );
}

/** Return the submit button's label for a correction, or null to use the command's title. */
function getSubmitLabel({ correction }: Read): string | null {
  if (!correction) return null;
  return correction.may_approve ? "Approve correction" : "Send for review";
}

function getNoSuggestionMessage(
  { model_shown, model_problem, model_warning, awaits_model }: Read,
  noun: string,
): string {
  if (model_warning) return `The model has no reliable result for this ${noun}. Read it yourself.`;
  if (model_shown) return "The model found nothing here. Mark what it missed, or say that there is none.";
  if (model_problem) return `The model has no read of this ${noun}: ${model_problem}.`;
  return awaits_model ? `The model has no read of this ${noun} yet. You can mark it without waiting.` : "";
}

function CaseContext({ read: { report, reason, reason_model, case: id } }: { read: Read }) {
  return (
    <>
      {reason && (
        <section>
          <h2>Why this case</h2>
          <p>{reason}</p>
          {reason_model && <p class="muted">These figures are from: {reason_model}</p>}
        </section>
      )}
      {report?.text && (
        <section>
          <h2>Report</h2>
          <ReportText report={report} />
          <a href={`/cases/${id}/findings/`} target="_blank" rel="noopener">
            Correct the findings
          </a>
        </section>
      )}
    </>
  );
}

export function ErrorAlerts({ session }: { session: WorkstationSession }) {
  const isSignedOut = session.needsSignIn || session.autosave?.state === "signed-out";
  return (
    <div role="alert">
      {isSignedOut ? (
        <p class="notice warning">
          Your sign-in has expired. <SignInLink /> and carry on where you were.
        </p>
      ) : (
        session.errorMessages.map((message) => (
          <p key={message} class="notice warning">
            {message}
          </p>
        ))
      )}
    </div>
  );
}

function SaveStatus({ autosave: { state, isStoredLocally, errorMessage } }: { autosave: Autosave }) {
  const storageNote = isStoredLocally ? "kept in this browser" : "keep this tab open";
  const messages = {
    saved: "Saved",
    saving: "Saving",
    offline: `Offline: ${storageNote}`,
    "signed-out": `Signed out: ${storageNote}`,
    refused: `Not saved: ${errorMessage}`,
    finished: "Finished elsewhere",
  };
  return (
    <p
      class={`save-state ${state === "saved" || state === "saving" ? "muted" : "warn"}`}
      role="status"
      data-state={state}
    >
      {messages[state]}
    </p>
  );
}
