/** The workstation session: the open read, its editor and autosave, and the queue requests. */

import { getDuplicateErrors } from "../../annotations/merge";
import type { AnnotationSet } from "../../annotations/shapes";
import { ApiError, requestJson } from "../../api/client";
import type { CaseImage } from "../../api/schema";
import type { Editor } from "../../editor/editor";
import type { Toolbox } from "../../editor/toolbox";
import type { Point } from "../../geometry/points";
import type { ImageScreen } from "../../viewer/screen";
import { CaseSession } from "../shared/session";
import { hasSameAnnotations, type ProjectSetup, type Read } from "../shared/types";
import { Autosave } from "./autosave";
import { returnToReview } from "./correction";
import type { LocalStore } from "./local-store";

/** The save interval during a drag, which also keeps the measurements up to date. */
const LIVE_SAVE_MS = 400;
const SUGGESTION_POLLING = { intervalMs: 2500, maxAttempts: 48 };

export type DialogState = { kind: "keys" | "skip" | "flag" } | { kind: "scale"; points: [Point, Point] };

export type ComponentFactory = (
  host: HTMLElement,
  protocol: ProjectSetup["protocol"],
  onScaleDrawn: (points: [Point, Point]) => void,
) => Pick<WorkstationSession, "editor" | "screen" | "toolbox">;

const isSuggestionPending = (read: Read) => read.awaits_model && !read.model_problem;

export class WorkstationSession extends CaseSession {
  readonly editor: Editor;
  readonly screen: ImageScreen;
  readonly toolbox: Toolbox;
  read: Read | null = null;
  autosave: Autosave | null = null;

  activeDialog: DialogState | null = null;
  showsPreviousImage = false;
  todayReadCount = 0;
  /** True while a task waits for a pending trace, which a locked editor would discard. */
  private isApplyingInput = false;
  /** The reads submitted in this session, oldest first. */
  private readonly submittedReadIds: number[] = [];
  /** The annotations with which the read opened, or null after the first press with a tool. */
  private initialAnnotations: AnnotationSet | null = null;
  private openedCount = 0;

  constructor(
    setup: ProjectSetup,
    readonly store: LocalStore,
    host: HTMLElement,
    createComponents: ComponentFactory,
  ) {
    super(setup);
    const components = createComponents(host, setup.protocol, (points) =>
      this.update({ activeDialog: { kind: "scale", points } }),
    );
    this.editor = components.editor;
    this.screen = components.screen;
    this.toolbox = components.toolbox;
    this.toolbox.onPress = () => {
      this.initialAnnotations = null;
    };
    let timer = 0;
    const saveAnnotations = () => {
      clearTimeout(timer);
      timer = 0;
      this.autosave?.setAnnotations(this.editor.annotations);
    };
    this.editor.addEventListener("preview", () => {
      timer ||= setTimeout(saveAnnotations, LIVE_SAVE_MS);
    });
    this.editor.addEventListener("commit", () => {
      this.errorMessages = [];
      saveAnnotations();
    });
  }

  get caseId(): number | null {
    return this.read?.case ?? null;
  }

  /** Whether a draft is open and its image is visible. */
  get isReady(): boolean {
    return this.canSkip && this.screen.loadStage !== "none";
  }

  /** Whether the read can be skipped or flagged. A load error allows it, or the queue would be blocked. */
  get canSkip(): boolean {
    return (
      !this.isBusy &&
      this.autosave !== null &&
      this.autosave.state !== "finished" &&
      (this.screen.loadStage !== "none" || this.screen.loadError !== "")
    );
  }

  /**
   * Whether unedited annotations have only just appeared, so that a submit key was meant for the previous
   * case.
   */
  get hasUnseenAnnotations(): boolean {
    const { annotations } = this.editor;
    const hasAnnotations = annotations.shapes.length > 0 || Object.keys(annotations.answers).length > 0;
    return (
      this.openedCount > 1 &&
      this.screen.isNewlyShown &&
      hasAnnotations &&
      annotations === this.initialAnnotations
    );
  }

  get canGoBack(): boolean {
    return !this.isBusy && this.submittedReadIds.length > 0;
  }

  update(
    change: Partial<
      Pick<WorkstationSession, "activeDialog" | "notice" | "errorMessages" | "showsPreviousImage">
    > = {},
  ): void {
    Object.assign(this, change);
    const isLocked =
      (this.isBusy && !this.isApplyingInput) || !this.autosave || this.autosave.state === "finished";
    if (isLocked !== this.editor.isLocked) this.editor.update({ isLocked });
    this.dispatchEvent(new Event("change"));
  }

  /** Open the read `readId`, or the next case of the queue if it is null. */
  start(readId: string | null = null): Promise<void> {
    return this.runExclusive(async () =>
      readId ? this.openRead(await requestJson("GET", `/api/reads/${readId}/`)) : this.openNextCase(),
    );
  }

  submitRead(): Promise<void> {
    return this.runWithDraft(async (autosave) => {
      this.errorMessages = getDuplicateErrors(this.editor.annotations, this.setup.protocol);
      if (this.errorMessages.length) return;
      try {
        const { id, answer_url } = await autosave.submit();
        if (answer_url) return location.assign(answer_url);
        if (this.read?.correction) return await returnToReview(this.read, true);
        this.submittedReadIds.push(id);
        this.todayReadCount++;
      } catch (error) {
        if (!(error instanceof ApiError && error.body.code === "closed")) throw error;
        await this.openNextCase();
        this.notice = `The last ${this.setup.noun} was not submitted. ${error.message}`;
        return;
      }
      await this.openNextCase();
    });
  }

  skipRead(reason: string, shouldFlag: boolean): Promise<void> {
    return this.releaseRead(({ id }) =>
      requestJson("POST", `/api/reads/${id}/skip/`, { reason, flag: shouldFlag }),
    );
  }

  reportBurnedInText(): Promise<void> {
    return this.releaseRead((read) => requestJson("POST", `/api/cases/${read.case}/flag-text/`));
  }

  /** Reopen the last submitted read. The current draft is saved and stays in the queue. */
  reopenLastRead(): Promise<void> {
    return this.runExclusive(async () => {
      await this.autosave?.flush();
      await this.reviseRead(this.submittedReadIds[this.submittedReadIds.length - 1]);
      this.submittedReadIds.pop();
    });
  }

  /** Start a revision of a read that was submitted in another tab, including any local changes. */
  reopenRead(): Promise<void> {
    return this.runExclusive(async () => this.read && this.reviseRead(this.read.id));
  }

  /** Discard local changes to a read that was finished in another tab, and open the next case. */
  discardChanges(): Promise<void> {
    this.autosave?.close(true);
    return this.start();
  }

  calibrateScale(scale: { points: [Point, Point]; length_mm: number } | { confirm: true }): Promise<void> {
    return this.runWithDraft(async (autosave, read) => {
      await autosave.flush();
      const image = await requestJson<CaseImage>("POST", `/api/cases/${read.case}/calibrate/`, scale);
      const { summary } = await requestJson<Read>("GET", `/api/reads/${read.id}/`);
      autosave.savedRead = { ...autosave.savedRead, summary };
      this.read = { ...read, image };
      this.editor.update({ image });
      this.editor.selectLabel(this.editor.label);
    });
  }

  override handleSignOut(): void {
    this.toolbox.pointerController.endDrag();
    super.handleSignOut();
    this.screen.viewer.render();
  }

  protected closeCase(): void {
    this.openRead(null);
  }

  protected async loadNextCase(): Promise<void> {
    const { practice, slug } = this.setup;
    const unsavedRead = practice ? null : await this.findUnsavedRead();
    const url = practice?.next_url ?? `/api/projects/${slug}/next/`;
    this.openRead(unsavedRead ?? (await requestJson<Read | null>("POST", url)));
  }

  protected async prepareTask(): Promise<void> {
    this.isApplyingInput = true;
    await this.toolbox.waitUntilIdle();
    this.isApplyingInput = false;
    this.activeDialog = null;
  }

  protected override getErrorMessages(error: ApiError): string[] {
    return (error.body.missing as string[] | undefined) ?? super.getErrorMessages(error);
  }

  private async reviseRead(id: number): Promise<void> {
    this.openRead(await requestJson<Read>("POST", `/api/reads/${id}/revise/`));
    this.notice = "Your earlier read stands until you submit this one.";
  }

  private releaseRead(request: (read: Read) => Promise<unknown>): Promise<void> {
    return this.runWithDraft(async (autosave, read) => {
      await autosave.flush();
      await request(read);
      autosave.close(true);
      await (read.correction ? returnToReview(read, false) : this.openNextCase());
    }, this.canSkip);
  }

  /**
   * Return the first read with changes that exist only in local storage. It takes priority over the queue.
   */
  private async findUnsavedRead(): Promise<Read | null> {
    for (const [key, { read: id, marks: annotations }] of this.store.listDrafts()) {
      const read = await requestJson<Read>("GET", `/api/reads/${id}/`).catch((error) => {
        if (error instanceof ApiError && error.status === 404) return null;
        throw error;
      });
      if (read && !hasSameAnnotations(read, annotations)) return read;
      this.store.deleteDraft(key);
    }
    return null;
  }

  private openRead(read: Read | null): void {
    const { editor } = this;
    this.autosave?.close();
    this.autosave = null;
    Object.assign(this, { read, idleReason: "empty", notice: "", showsPreviousImage: false });
    this.toolbox.cancelPendingInput();
    if (!read) {
      void this.screen.show(null);
      editor.loadRead(editor.image, { shapes: [], answers: {} });
      return;
    }
    const autosave: Autosave = new Autosave(read, this.store, {
      onChange: () => {
        if (autosave !== this.autosave) return;
        if (editor.landmarks !== autosave.savedRead.landmarks) {
          editor.update({ landmarks: autosave.savedRead.landmarks });
        }
        this.update();
      },
      onBeforeMerge: () => this.toolbox.pointerController.endDrag(),
      onMerge: (annotations) => {
        editor.applyRemoteChange(annotations);
        this.update({
          notice: `This ${this.setup.noun} was also changed in another tab. Both drawings are now here: check them.`,
        });
      },
    });
    void this.screen.show(read.image, read.upcoming_image);
    editor.loadRead(read.image, autosave.annotations, read.landmarks);
    if (read.correction) editor.precedence.markInherited(editor.annotations.shapes);
    this.autosave = autosave;
    this.initialAnnotations = editor.annotations;
    this.openedCount++;
    if (isSuggestionPending(read)) void this.pollSuggestion(autosave);
    this.todayReadCount = read.done_today;
    if (autosave.wasRestored && autosave.state !== "finished") {
      this.notice = "Changes that had not reached the server are back.";
      autosave.state = "saving";
      void autosave.flush();
    }
  }

  /** Poll for the model's suggestion and show it, unless the reader has started editing. */
  private async pollSuggestion(autosave: Autosave): Promise<void> {
    const isStillUnedited = () =>
      autosave === this.autosave &&
      this.editor.annotations === this.initialAnnotations &&
      !autosave.hasUnsavedChanges;
    for (let attemptIndex = 0; attemptIndex < SUGGESTION_POLLING.maxAttempts; attemptIndex++) {
      await new Promise((resolve) => setTimeout(resolve, SUGGESTION_POLLING.intervalMs));
      if (!isStillUnedited()) return;
      const read = await requestJson<Read>("POST", `/api/reads/${autosave.savedRead.id}/suggestion/`).catch(
        () => null,
      );
      if (!read || isSuggestionPending(read) || this.isBusy || this.activeDialog) continue;
      if (!isStillUnedited() || !(read.model_shown || read.model_problem) || read.revision) return;
      this.openRead(read);
      return this.update({ notice: `The model has now looked at this ${this.setup.noun}.` });
    }
  }

  private async runWithDraft(
    task: (autosave: Autosave, read: Read) => Promise<void>,
    isAllowed = this.isReady,
  ): Promise<void> {
    const { autosave, read } = this;
    if (isAllowed && autosave && read) await this.runExclusive(() => task(autosave, read));
  }
}
