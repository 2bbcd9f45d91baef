/** State and error handling shared by the workstation and review sessions. */

import { ApiError } from "../../api/client";
import { onSignOut } from "../../ui/sign-out";
import type { ImageScreen } from "../../viewer/screen";
import type { ProjectSetup } from "./types";

export type IdleReason = "loading" | "empty" | "failed" | "signed-out";

/** A sequence of cases opened without a page load. Dispatches "change" whenever its state changes. */
export abstract class CaseSession extends EventTarget {
  abstract readonly screen: ImageScreen;
  /** The reason that no case is open. Ignored while a case is open. */
  idleReason: IdleReason = "loading";
  isBusy = false;
  /** An informational message for the user. */
  notice = "";
  /** The errors of the last task. */
  errorMessages: string[] = [];
  needsSignIn = false;

  constructor(readonly setup: ProjectSetup) {
    super();
  }

  /** The ID of the open case, or null if none is open. */
  abstract get caseId(): number | null;

  /** Whether the user can act on the open case. */
  abstract get isReady(): boolean;

  /** Recompute derived state and dispatch "change". */
  abstract update(): void;

  /** Remove the case from the screen after the user has signed out. */
  handleSignOut(): void {
    this.closeCase();
    this.idleReason = "signed-out";
    this.update();
  }

  protected abstract closeCase(): void;

  /** Request the next case of the queue and open it. */
  protected abstract loadNextCase(): Promise<void>;

  /** Reset the state that must not outlast the start of a task. */
  protected abstract prepareTask(): Promise<void> | void;

  protected getErrorMessages(error: ApiError): string[] {
    return [error.message];
  }

  /** Open the next case of the queue. If the request fails, close the current case and rethrow. */
  protected async openNextCase(): Promise<void> {
    if (location.search) history.replaceState(null, "", location.pathname);
    try {
      await this.loadNextCase();
    } catch (error) {
      this.closeCase();
      throw error;
    }
  }

  /** Run `task` unless another is running, and store any `ApiError` in `errorMessages`. */
  protected async runExclusive(task: () => Promise<unknown>): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    await this.prepareTask();
    this.errorMessages = [];
    this.needsSignIn = false;
    this.update();
    try {
      await task();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.errorMessages = this.getErrorMessages(error);
      this.needsSignIn = error.status === 401;
      if (this.caseId === null) this.idleReason = "failed";
    } finally {
      this.isBusy = false;
      this.update();
    }
  }
}

/** Mirror the state of `session` in the data attributes of `root`, and close its case on sign-out. */
export function attachSession(root: HTMLElement, session: CaseSession): void {
  const updateDataAttributes = () => {
    root.dataset.case = session.isReady ? String(session.caseId) : "";
    root.dataset.depth = session.screen.loadStage;
  };
  for (const source of [session, session.screen]) source.addEventListener("change", updateDataAttributes);
  onSignOut(() => session.handleSignOut());
}
