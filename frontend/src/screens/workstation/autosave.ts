/** Saves each change of a read to the server, and stores it locally until the server confirms it. */

import { mergeAnnotations } from "../../annotations/merge";
import type { AnnotationSet } from "../../annotations/shapes";
import { ApiError, requestJson } from "../../api/client";
import { getAnnotations, hasSameAnnotations, type SavedRead } from "../shared/types";
import type { LocalStore } from "./local-store";

/** "finished" means submitted or skipped in another tab. "refused" means rejected by the server. */
export type SaveState = "saved" | "saving" | "offline" | "signed-out" | "refused" | "finished";

const RETRY_MS = 1000;
const REQUEST_TIMEOUT_MS = 20_000;
/** The maximum time between two inputs that counts as reading time. */
const MAX_IDLE_S = 60;

interface AutosaveCallbacks {
  onChange(): void;
  /** Called before merging changes that another tab saved first, so that any drag can be ended. */
  onBeforeMerge(): void;
  onMerge(annotations: AnnotationSet): void;
}

export class Autosave {
  state: SaveState;
  /** The message of the last failed request. */
  errorMessage = "";
  /** False if unsaved changes could not be written to local storage. */
  isStoredLocally = true;
  annotations: AnnotationSet;
  /** Whether unsaved changes from an earlier page load were restored. */
  readonly wasRestored: boolean;

  private base: AnnotationSet;
  /**
   * Annotations sent without a response, which the server may have. They are resent unchanged until it
   * responds.
   */
  private unconfirmed: AnnotationSet | null = null;
  private seconds: number;
  private lastActivityMs = performance.now();
  private readonly storageKey: string;
  private taskQueue: Promise<unknown> = Promise.resolve();
  private isFlushQueued = false;
  private retryTimer = 0;
  private isClosed = false;

  constructor(
    public savedRead: SavedRead,
    private readonly store: LocalStore,
    private readonly callbacks: AutosaveCallbacks,
  ) {
    this.storageKey = store.createDraftKey();
    this.base = getAnnotations(savedRead);
    this.annotations = this.base;
    this.seconds = savedRead.seconds;
    this.state = savedRead.state === "draft" ? "saved" : "finished";
    const storedDrafts = store.listDrafts().filter(([, draft]) => draft.case === savedRead.case);
    for (const [, draft] of storedDrafts) {
      this.annotations = reconcileDraft(
        draft.sent && hasSameAnnotations(draft.sent, savedRead) ? draft.sent : draft.base,
        draft.marks,
        this.annotations,
      );
      this.seconds = Math.max(this.seconds, draft.seconds);
    }
    if (hasSameAnnotations(this.annotations, this.base)) this.annotations = this.base;
    this.wasRestored = this.hasUnsavedChanges;
    if (this.hasUnsavedChanges) this.storeDraft();
    if (this.isStoredLocally) for (const [key] of storedDrafts) store.deleteDraft(key);
  }

  get hasUnsavedChanges(): boolean {
    return this.annotations !== this.base || this.unconfirmed !== null;
  }

  /** Add the time since the last user input, up to `MAX_IDLE_S`, to the reading time. */
  recordActivity(): void {
    const nowMs = performance.now();
    this.seconds += Math.min(MAX_IDLE_S, (nowMs - this.lastActivityMs) / 1000);
    this.lastActivityMs = nowMs;
  }

  setAnnotations(annotations: AnnotationSet): void {
    if (annotations === this.annotations || this.isClosed) return;
    this.annotations = annotations;
    this.storeDraft();
    if (this.state === "saved" || this.state === "refused") this.state = "saving";
    if (this.state === "saving") void this.flush();
    this.callbacks.onChange();
  }

  /** Save pending changes, and return whether the server has all of them. */
  async flush(): Promise<boolean> {
    if (!this.isFlushQueued) {
      this.isFlushQueued = true;
      void this.enqueueTask(async () => {
        this.isFlushQueued = false;
        while (this.hasUnsavedChanges && !this.isClosed && this.state !== "finished") {
          if (!(await this.saveOnce())) break;
        }
      });
    }
    await this.taskQueue;
    return !this.hasUnsavedChanges;
  }

  /** Save and submit in one request. Throws `ApiError` if the read is still a draft afterwards. */
  submit(): Promise<SavedRead> {
    return this.enqueueTask(async () => {
      if (this.unconfirmed) await this.saveOnce();
      // Until that save is confirmed, later changes have no base revision.
      if (this.unconfirmed) {
        throw new ApiError(this.state === "signed-out" ? 401 : 0, { detail: this.errorMessage });
      }
      const { annotations } = this;
      try {
        this.applyResponse(await this.sendRequest("POST", "submit/", annotations), annotations);
      } catch (error) {
        this.handleSaveError(error, annotations);
        // An earlier attempt may have succeeded although its response was lost.
        if (this.savedRead.state !== "submitted" || this.hasUnsavedChanges) throw error;
      }
      return this.savedRead;
    });
  }

  /** Stop saving. Unsaved changes stay in local storage unless `discardDraft` is true. */
  close(discardDraft = false): void {
    this.isClosed = true;
    clearTimeout(this.retryTimer);
    if (discardDraft) this.store.deleteDraft(this.storageKey);
  }

  private enqueueTask<T>(task: () => Promise<T>): Promise<T> {
    const result = this.taskQueue.then(task);
    this.taskQueue = result.catch(() => {});
    return result;
  }

  /** Send one save request, and return whether the next can follow immediately. */
  private async saveOnce(): Promise<boolean> {
    const annotations = this.unconfirmed ?? this.annotations;
    try {
      this.applyResponse(await this.sendRequest("PUT", "", annotations), annotations);
      return true;
    } catch (error) {
      return this.handleSaveError(error, annotations);
    }
  }

  private sendRequest(
    method: "PUT" | "POST",
    action: string,
    annotations: AnnotationSet,
  ): Promise<SavedRead> {
    clearTimeout(this.retryTimer);
    this.unconfirmed = annotations;
    this.storeDraft();
    // `follow` is false because clips are tracked in a separate request, which must not delay saves.
    const body = {
      ...annotations,
      follow: false,
      revision: this.savedRead.revision,
      seconds: Math.round(this.seconds * 10) / 10,
    };
    return requestJson(method, `/api/reads/${this.savedRead.id}/${action}`, body, {
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
  }

  private applyResponse(savedRead: SavedRead, base: AnnotationSet): void {
    this.savedRead = savedRead;
    this.base = base;
    this.unconfirmed = null;
    this.storeDraft();
    if (!this.hasUnsavedChanges) this.state = "saved";
    else this.state = savedRead.state === "draft" ? "saving" : "finished";
    this.callbacks.onChange();
  }

  private handleSaveError(error: unknown, unconfirmed: AnnotationSet): boolean {
    if (!(error instanceof ApiError)) throw error;
    const remote = error.body.read as SavedRead | undefined;
    if (remote) {
      this.rebase(remote, unconfirmed);
      return true;
    }
    this.state = getFailureState(error);
    this.errorMessage = error.message;
    if (this.state === "refused") this.unconfirmed = null;
    else this.retryTimer = setTimeout(() => this.flush(), RETRY_MS);
    this.callbacks.onChange();
    return false;
  }

  private rebase(remote: SavedRead, unconfirmed: AnnotationSet): void {
    const matchingVersion = [unconfirmed, this.base].find((annotations) =>
      hasSameAnnotations(annotations, remote),
    );
    if (matchingVersion) {
      this.applyResponse(remote, matchingVersion);
    } else {
      this.callbacks.onBeforeMerge();
      const base = getAnnotations(remote);
      const merged = mergeAnnotations(this.base, this.annotations, base);
      this.annotations = hasSameAnnotations(merged, base) ? base : merged;
      this.applyResponse(remote, base);
      if (!this.isClosed) this.callbacks.onMerge(this.annotations);
    }
    if (this.state === "saving") void this.flush();
  }

  private storeDraft(): void {
    const { base, unconfirmed, annotations, seconds, savedRead } = this;
    if (!this.hasUnsavedChanges) this.store.deleteDraft(this.storageKey);
    const draft = {
      read: savedRead.id,
      case: savedRead.case,
      base,
      sent: unconfirmed,
      marks: annotations,
      seconds,
    };
    this.isStoredLocally = !this.hasUnsavedChanges || this.store.saveDraft(this.storageKey, draft);
  }
}

function getFailureState({ status }: ApiError): SaveState {
  if (status === 401) return "signed-out";
  return status === 0 || status >= 500 ? "offline" : "refused";
}

const reconcileDraft = (base: AnnotationSet, local: AnnotationSet, remote: AnnotationSet) =>
  hasSameAnnotations(base, remote) ? local : mergeAnnotations(base, local, remote);
