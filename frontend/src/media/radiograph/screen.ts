/** Progressive loading of radiographs into a viewer, with prefetching of the next one. */

import type { CaseImage } from "../../api/schema";
import { formatLoadError, ImageLoader } from "../../viewer/image-loader";
import { ImageScreen } from "../../viewer/screen";

const RETRY_MS = 2000;

export class RadiographScreen extends ImageScreen {
  private nextLoader: ImageLoader | null = null;

  override get metadata(): CaseImage | null {
    return this.loader?.metadata ?? null;
  }

  /** Show an image, or clear the screen. Resolves when it has fully loaded or has been replaced. */
  override async show(metadata: CaseImage | null, nextImage: CaseImage | null = null): Promise<void> {
    const existingLoaders = [this.loader, this.nextLoader];
    const getLoader = (requested: CaseImage | null) =>
      requested &&
      (existingLoaders.find((loader) => loader?.metadata.pixels_url === requested.pixels_url) ??
        new ImageLoader(requested));
    const loader = getLoader(metadata);
    // The metadata of a prefetched image may lack `probability_url`.
    if (loader && metadata) loader.metadata = metadata;
    this.loader = loader;
    this.nextLoader = getLoader(nextImage);
    for (const oldLoader of existingLoaders) {
      if (oldLoader !== loader && oldLoader !== this.nextLoader) oldLoader?.close();
    }
    this.loadStage = "none";
    this.loadError = "";
    if (loader) this.viewer.reset(loader.metadata, loader.metadata.window);
    else this.viewer.setPyramid(null);
    this.emitChange();
    if (loader) await this.loadWithRetry(loader);
  }

  override async setEnhanced(isEnabled: boolean): Promise<void> {
    this.isEnhanced = isEnabled;
    this.emitChange();
    const { loader } = this;
    if (!loader?.pyramid) return;
    const pyramid = isEnabled ? await loader.loadEnhanced().catch(() => null) : loader.pyramid;
    if (loader !== this.loader || isEnabled !== this.isEnhanced) return;
    if (pyramid) this.viewer.setPyramid(pyramid);
    else await this.setEnhanced(false);
  }

  private async loadWithRetry(loader: ImageLoader): Promise<void> {
    while (loader === this.loader && this.loadStage !== "full") {
      try {
        if (!loader.pyramid && this.loadStage === "none") {
          // Preview errors are ignored, because `loadFull` reports the failure.
          loader.loadPreview().then(
            (pyramid) => loader === this.loader && this.presentImage(loader.metadata, pyramid, "preview"),
            () => {},
          );
        }
        const pyramid = await loader.loadFull();
        if (loader === this.loader) this.presentImage(loader.metadata, pyramid, "full");
      } catch (error) {
        if (loader !== this.loader) return;
        this.loadError = formatLoadError(error);
        this.emitChange();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    if (loader !== this.loader) return;
    if (this.isEnhanced) await this.setEnhanced(true);
    // A failed prefetch is retried when that image is shown.
    (this.isEnhanced ? this.nextLoader?.loadEnhanced() : this.nextLoader?.loadFull())?.catch(() => {});
  }
}
