/** The right panel of the review screen: the reads, their differences and the case history. */

import type { SummaryRow } from "../../api/schema";
import { preventFocusChange, useChangeEvents } from "../../ui/controls";
import { ReportText } from "../shared/components";
import { getReadColour, type ReviewCase, type ReviewRead } from "./case";
import type { ReviewProps } from "./commands";
import { DecisionPanel } from "./decision-panel";
import type { ReviewSession } from "./session";

export function ReadsPanel({ session, commands }: ReviewProps) {
  useChangeEvents(session, session.screen);
  const { case: reviewCase, selectedRead } = session;
  if (!reviewCase) return null;
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a long history has to scroll from the keyboard */}
      <div class="scroll-area" data-scrollable tabIndex={0}>
        <p class="case-title">
          <strong>Case {reviewCase.id}</strong> <span class="badge">{reviewCase.state_title}</span>
        </p>
        {reviewCase.flag && <p class="notice warning">Flagged by a reader: {reviewCase.flag}</p>}
        {reviewCase.frozen_in && <p class="notice">It is in the frozen gold set “{reviewCase.frozen_in}”.</p>}
        {reviewCase.blind && !reviewCase.frozen_in && (
          <p class="notice">Drawn for a gold set, so the model and the report are hidden.</p>
        )}
        {reviewCase.sealed && (
          <div class="notice">
            <p>{reviewCase.sealed.text}</p>
            {reviewCase.sealed.can_reveal && (
              <button type="button" onClick={() => session.revealReads()}>
                Show it anyway
              </button>
            )}
          </div>
        )}
        {!reviewCase.sealed && !reviewCase.reads.length && <p class="muted">It has no read yet.</p>}
        {reviewCase.reads.map((read) => (
          <ReadCard key={read.id} session={session} reviewCase={reviewCase} read={read} />
        ))}
        {selectedRead && <Differences reviewCase={reviewCase} selectedRead={selectedRead} />}
        {reviewCase.report?.text && (
          <section>
            <h2>Report</h2>
            <ReportText report={reviewCase.report} />
          </section>
        )}
        {reviewCase.history.length > 0 && <History reviewCase={reviewCase} open={session.isOpenedByLink} />}
      </div>
      <DecisionPanel session={session} commands={commands} />
    </>
  );
}

function ReadCard({
  session,
  reviewCase,
  read,
}: {
  session: ReviewSession;
  reviewCase: ReviewCase;
  read: ReviewRead;
}) {
  const shownAids = [read.model_shown && "the model", read.report_shown && "the report"].filter(Boolean);
  const isSelected = read === session.selectedRead;
  const rows = read.origin === "model" && !isSelected ? [] : read.summary;
  return (
    <button
      type="button"
      class="command read"
      aria-pressed={isSelected}
      disabled={session.activeDialog === "return" && !isSelected}
      onMouseDown={preventFocusChange}
      onClick={() => session.update({ selectedRead: read })}
    >
      <span>
        <strong>
          <i class="swatch" style={{ background: getReadColour(reviewCase, read) }} />
          {read.title}
        </strong>{" "}
        {read.approved && <span class="badge good">Approved</span>}
        {rows.map(({ title, text, tone }, index) => (
          <span key={index} class={`line ${tone}`}>
            {title !== "Position" && <span class="muted">{title} </span>}
            {text}
          </span>
        ))}
        {shownAids.length > 0 && (
          <span class={`line ${reviewCase.blind ? "warn" : "muted"}`}>
            Saw {shownAids.join(" and ")}
            {reviewCase.blind && ", so the gold set cannot take it"}
          </span>
        )}
      </span>
      <span class="key" aria-hidden="true" data-key={reviewCase.reads.indexOf(read) + 1} />
    </button>
  );
}

function Differences({ reviewCase, selectedRead }: { reviewCase: ReviewCase; selectedRead: ReviewRead }) {
  const pairs = reviewCase.differences.filter(({ reads }) => reads.includes(selectedRead.id));
  if (!pairs.length) return null;
  const findOtherRead = (ids: number[]) =>
    reviewCase.reads.find(({ id }) => id !== selectedRead.id && ids.includes(id)) as ReviewRead;
  return (
    <section class="differences" aria-label="Differences">
      <h2>Differences from this read</h2>
      {pairs.map(({ reads, rows }) => (
        <p key={String(reads)}>
          <strong>
            <i class="swatch" style={{ background: getReadColour(reviewCase, findOtherRead(reads)) }} />
            {findOtherRead(reads).title}
          </strong>
          {rows.length ? rows.map(renderDifference) : <span class="line muted">Nothing to measure</span>}
        </p>
      ))}
    </section>
  );
}

function renderDifference({ title, text, tone }: SummaryRow, index: number) {
  return (
    <span key={index} class={`line ${tone}`}>
      <span class="muted">{title}</span> <span>{text}</span>
    </span>
  );
}

function History({ reviewCase: { history }, open }: { reviewCase: ReviewCase; open: boolean }) {
  const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
  return (
    <details open={open || history.some(({ comment }) => comment)}>
      <summary>History</summary>
      <ol class="history">
        {history.map(({ at, who, what, comment }, index) => (
          <li key={index}>
            <span class="line muted">
              {who}, {dateFormat.format(new Date(at))}
            </span>
            {what}
            {comment && `: ${comment}`}
          </li>
        ))}
      </ol>
    </details>
  );
}
