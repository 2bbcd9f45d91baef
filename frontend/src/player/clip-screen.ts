/** The `ImageScreen` that displays the current frame of a clip. */

import type { CaseImage } from "../api/schema";
import type { ImagePyramid } from "../viewer/pyramid";
import { ImageScreen } from "../viewer/screen";
import { GRAYSCALE_DECODER } from "./frame-cache";
import { Player } from "./player";

/** Also dispatches "frame" after each frame has been rendered. */
export class ClipScreen extends ImageScreen {
  readonly player = new Player((pyramid) => this.showFrame(pyramid), GRAYSCALE_DECODER);
  private clip: CaseImage | null = null;

  override get metadata(): CaseImage | null {
    return this.clip;
  }

  override async show(clip: CaseImage | null, nextImage: CaseImage | null = null): Promise<void> {
    Object.assign(this, { clip, loadStage: "none", loadError: "" });
    if (clip) this.viewer.reset(clip, clip.window);
    else this.viewer.setPyramid(null);
    this.player.openClip(clip, nextImage);
    this.emitChange();
  }

  private showFrame(pyramid: ImagePyramid | null): void {
    const { viewer, clip, player } = this;
    if (player.loadError !== this.loadError) {
      this.loadError = player.loadError;
      this.emitChange();
    }
    if (!pyramid || !clip) return;
    viewer.host.dataset.frame = String(player.frame);
    if (this.loadStage === "none") this.presentImage(clip, pyramid, "full");
    else viewer.setPyramid(pyramid);
    viewer.render();
    this.dispatchEvent(new Event("frame"));
  }
}
