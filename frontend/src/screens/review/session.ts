/** The review session: the open case, the selected read and the decision requests. */

import { ApiError, requestJson } from "../../api/client";
import type { ReadDetail, ReviewOutcome } from "../../api/schema";
import type { Point } from "../../geometry/points";
import type { ImageScreen } from "../../viewer/screen";
import { CaseSession } from "../shared/session";
import type { ProjectSetup } from "../shared/types";
import { getDefaultRead, type ReviewCase, type ReviewRead } from "./case";

const MAX_DEFERRED_CASES = 500;

export type ReviewDialog = "return" | "exclude" | "withdraw" | "keys";
type UpdatableField = "activeDialog" | "selectedRead" | "pin" | "isSideBySide" | "showsOnlySelected";

export class ReviewSession extends CaseSession {
  case: ReviewCase | null = null;
  selectedRead: ReviewRead | null = null;

  activeDialog: ReviewDialog | null = null;
  /** The image point that the comment being written refers to. */
  pin: Point | null = null;
  isSideBySide = false;
  /** Whether reads other than `selectedRead` are hidden. */
  showsOnlySelected = false;
  /** The last case approved or excluded in this session. */
  lastDecidedCaseId: number | null = null;
  deferredCaseIds: number[] = [];
  /** Whether the case was opened by URL and not from the queue. It then stays open after a decision. */
  isOpenedByLink = false;

  constructor(
    setup: ProjectSetup,
    readonly screen: ImageScreen,
  ) {
    super(setup);
  }

  get caseId(): number | null {
    return this.case?.id ?? null;
  }

  /** Whether a decision can be made, which requires the image to be visible unless it is quarantined. */
  get isReady(): boolean {
    return !this.isBusy && this.case !== null && (this.case.held || this.screen.loadStage !== "none");
  }

  /** Whether the case can be excluded, which is also allowed if its image fails to load. */
  get canExclude(): boolean {
    return this.isReady || (!this.isBusy && this.screen.loadError !== "");
  }

  update(change: Partial<Pick<ReviewSession, UpdatableField>> = {}): void {
    Object.assign(this, change);
    if (this.activeDialog !== "return") this.pin = null;
    this.dispatchEvent(new Event("change"));
  }

  start(caseId: number | null = null): Promise<void> {
    return this.runExclusive(async () => {
      this.isOpenedByLink = caseId !== null;
      await (caseId === null ? this.openNextCase() : this.loadCase(caseId));
    });
  }

  /** Open the next case of the queue, and defer the current one unless it was opened by link. */
  deferCase(): Promise<void> {
    if (this.case && !this.isOpenedByLink) {
      this.deferredCaseIds = [...this.deferredCaseIds, this.case.id].slice(-MAX_DEFERRED_CASES);
    }
    return this.start();
  }

  restartQueue(): Promise<void> {
    this.deferredCaseIds = [];
    return this.start();
  }

  revealReads(): Promise<void> {
    return this.refreshCase("review");
  }

  async proposeConsensus(): Promise<void> {
    await this.refreshCase("consensus");
    this.update({
      selectedRead: this.case?.reads.find(({ origin }) => origin === "consensus") ?? this.selectedRead,
    });
  }

  approveRead(): Promise<void> {
    return this.postDecision(`reads/${this.selectedRead?.id}/approve`, "Approved.");
  }

  returnRead(comment: string): Promise<void> {
    return this.postDecision(`reads/${this.selectedRead?.id}/return`, "Returned.", {
      comment,
      point: this.pin,
    });
  }

  excludeCase(reason: string): Promise<void> {
    return this.postDecision(`cases/${this.case?.id}/exclude`, "Excluded.", { reason });
  }

  withdrawDecision(reason: string): Promise<void> {
    return this.postDecision(`cases/${this.case?.id}/withdraw`, "Withdrawn.", { reason });
  }

  requeueCase(): Promise<void> {
    return this.postDecision(`cases/${this.case?.id}/requeue`, "Sent back to the readers.");
  }

  addReader(): Promise<void> {
    return this.postDecision(`cases/${this.case?.id}/add-reader`, "One more reader will get it.");
  }

  /** Withdraw the last decision and reopen its case. */
  undoLastDecision(): Promise<void> {
    return this.runExclusive(async () => {
      const id = this.lastDecidedCaseId as number;
      await requestJson("POST", `/api/cases/${id}/withdraw/`);
      this.lastDecidedCaseId = null;
      await this.loadCase(id);
      this.notice = "Your last decision was withdrawn.";
    });
  }

  startCorrection(): Promise<void> {
    return this.runExclusive(async () => {
      const { id } = await requestJson<ReadDetail>("POST", `/api/reads/${this.selectedRead?.id}/correct/`);
      location.assign(`/projects/${this.setup.slug}/read/?read=${id}`);
    });
  }

  protected closeCase(): void {
    this.openCase(null);
  }

  protected async loadNextCase(): Promise<void> {
    const url = `/api/projects/${this.setup.slug}/review/next/`;
    this.openCase(await requestJson<ReviewCase | null>("POST", url, { passed: this.deferredCaseIds }));
  }

  /** `activeDialog` stays open, so that a typed reason survives a failed request. */
  protected prepareTask(): void {
    this.notice = "";
  }

  private refreshCase(action: string): Promise<void> {
    return this.runExclusive(async () => {
      const reviewCase = await requestJson<ReviewCase>("POST", `/api/cases/${this.case?.id}/${action}/`);
      this.openCase({ ...this.case, ...reviewCase });
    });
  }

  private postDecision(path: string, successMessage: string, body?: object): Promise<void> {
    return this.runExclusive(async () => {
      const id = this.case?.id as number;
      try {
        const { state } = await requestJson<ReviewOutcome>("POST", `/api/${path}/`, body);
        this.lastDecidedCaseId = state === "approved" || state === "excluded" ? id : null;
      } catch (error) {
        // Another reviewer decided first, so reload the case.
        if (error instanceof ApiError && error.status === 409) await this.loadCase(id);
        throw error;
      }
      this.notice = `Case ${id}: ${successMessage.toLowerCase()}`;
      await (this.isOpenedByLink ? this.loadCase(id) : this.openNextCase());
    });
  }

  private async loadCase(id: number): Promise<void> {
    this.openCase(await requestJson<ReviewCase>("GET", `/api/cases/${id}/review/`));
  }

  private openCase(reviewCase: ReviewCase | null): void {
    const image = reviewCase && !reviewCase.held ? reviewCase.image : null;
    if (image?.pixels_url !== this.screen.metadata?.pixels_url) {
      void this.screen.show(image, reviewCase?.upcoming_image);
    }
    Object.assign(this, {
      case: reviewCase,
      selectedRead: reviewCase && getDefaultRead(reviewCase),
      activeDialog: null,
      idleReason: "empty",
    });
  }
}
