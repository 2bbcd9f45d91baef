/** The base class that loads a case's image into a viewer. Each media type has a subclass. */

import type { CaseImage } from "../api/schema";
import type { ImageLoader } from "./image-loader";
import type { ImagePyramid } from "./pyramid";
import type { Viewer } from "./viewer";

const NEWLY_SHOWN_MS = 400;

export type LoadStage = "none" | "preview" | "full";

/** Dispatches "change" when `loadStage`, `loadError` or `isEnhanced` changes. */
export abstract class ImageScreen extends EventTarget {
  /** The loader of a single image. Null for clips and recordings. */
  loader: ImageLoader | null = null;
  loadStage: LoadStage = "none";
  /** The error of the last load attempt, or "" if it succeeded. Failures are retried. */
  loadError = "";
  /** Whether the local-contrast filter is on. */
  isEnhanced = false;

  private newlyShownTimer = 0;

  /**
   * If `recordsTiming` is true, each image adds the User Timing marks `film-visible` and `film-full-depth`.
   */
  constructor(
    readonly viewer: Viewer,
    private readonly recordsTiming = true,
  ) {
    super();
  }

  abstract get metadata(): CaseImage | null;

  /**
   * Whether the image appeared within `NEWLY_SHOWN_MS`, so that an accept key was meant for the previous one.
   */
  get isNewlyShown(): boolean {
    return this.viewer.host.hasAttribute("data-fresh");
  }

  /** Show the image of `metadata`, or clear the screen if it is null. `nextImage` may be prefetched. */
  abstract show(metadata: CaseImage | null, nextImage?: CaseImage | null): Promise<void>;

  /** Turn the local-contrast filter on or off. Screens that do not support the filter ignore the call. */
  async setEnhanced(_isEnabled: boolean): Promise<void> {}

  protected presentImage(metadata: CaseImage, pyramid: ImagePyramid | null, loadStage: LoadStage): void {
    if (this.loadStage === "full") return;
    const timingMarks = [
      this.loadStage === "none" && "film-visible",
      loadStage === "full" && "film-full-depth",
    ];
    this.viewer.setPyramid(pyramid);
    this.viewer.render();
    if (this.loadStage === "none") {
      const { host } = this.viewer;
      host.toggleAttribute("data-fresh", true);
      clearTimeout(this.newlyShownTimer);
      this.newlyShownTimer = setTimeout(() => host.removeAttribute("data-fresh"), NEWLY_SHOWN_MS);
    }
    this.loadStage = loadStage;
    this.loadError = "";
    this.emitChange();
    if (!this.recordsTiming) return;
    // A task queued from an animation frame runs after that frame is painted.
    requestAnimationFrame(() =>
      setTimeout(() => {
        for (const name of timingMarks) if (name) performance.mark(name, { detail: { case: metadata.case } });
      }),
    );
  }

  protected emitChange(): void {
    this.dispatchEvent(new Event("change"));
  }
}
