/** API types for a case under review, and functions that query them. */

import type { WithAnnotations } from "../../annotations/shapes";
import type * as api from "../../api/schema";

export type ReviewRead = WithAnnotations<api.ReviewRead>;

export interface ReviewCase extends api.ReviewCase {
  reads: ReviewRead[];
}

/**
 * A palette that is safe for most colour vision deficiencies. The selected read is also the only solid one.
 */
const READER_COLOURS = ["#56b4e9", "#f5a623", "#4fd1a5", "#f08fc0", "#f0e442", "#b8a1ff"];

export function getReadColour({ reads }: ReviewCase, read: ReviewRead): string {
  if (read.origin === "model") return "#adb5bd";
  return isReaderRead(read)
    ? READER_COLOURS[reads.filter(isReaderRead).indexOf(read) % READER_COLOURS.length]
    : "#ffffff";
}

export const isReaderRead = ({ origin }: ReviewRead) => origin === "person" || origin === "import";
export const isClosed = ({ state }: ReviewCase) => state === "approved" || state === "excluded";
export const hasAllReads = (reviewCase: ReviewCase) =>
  !isClosed(reviewCase) && reviewCase.reads.filter(isReaderRead).length >= reviewCase.readers_wanted;

/** Return the approved read, else the latest proposal, else the first read that the reviewer may approve. */
export function getDefaultRead({ reads }: ReviewCase): ReviewRead | null {
  const proposal = reads.findLast(({ origin }) => origin === "consensus" || origin === "correction");
  const approvedRead = reads.find((read) => read.approved);
  return approvedRead ?? proposal ?? reads.find((read) => read.may_approve) ?? reads[0] ?? null;
}

/** Return the reason that `read` cannot be approved, or "" if it can. */
export function getApprovalBlocker(reviewCase: ReviewCase, read: ReviewRead): string {
  if (read.origin === "model") return "The model's read is here only to compare with.";
  if (!hasAllReads(reviewCase)) return "This case is still waiting for a reader.";
  if (read.missing.length) return `The readers are split, so correct this read. ${read.missing.join(" ")}`;
  if (read.may_approve) return "";
  return read.origin === "person"
    ? "Your own read needs a second person's approval."
    : "You are one of this case's readers, so another reviewer has to approve this.";
}
