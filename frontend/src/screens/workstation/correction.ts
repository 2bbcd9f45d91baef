/** Navigation back to the review screen after a reviewer has corrected a read. */

import { requestJson } from "../../api/client";
import type { Read } from "../shared/types";

/** Approve a submitted correction and open the review queue. If it is not approved, open its case instead. */
export async function returnToReview(
  { id, case: caseId, correction }: Read,
  wasSubmitted: boolean,
): Promise<void> {
  const shouldApprove = wasSubmitted && correction?.may_approve;
  const approval =
    shouldApprove && (await requestJson("POST", `/api/reads/${id}/approve/`).catch(() => null));
  location.assign(`${correction?.review_url}?${approval ? "after" : "case"}=${caseId}`);
}
