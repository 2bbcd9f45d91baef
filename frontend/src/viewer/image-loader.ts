/** Downloads and decodes an image as a small preview or at full resolution and bit depth. */

import { type Remote, transfer, wrap } from "comlink";
import { ApiError, requireOk } from "../api/client";
import type { CaseImage } from "../api/schema";
import type { ImageWorkerApi } from "./image.worker";
import { buildPyramid, decodeLevel, type ImagePyramid } from "./pyramid";

/**
 * Fetch `url` without the browser cache, so that no pixels remain there after sign-out. Throws on failure.
 */
export async function fetchUncached(url: string, signal?: AbortSignal): Promise<Response> {
  return requireOk(await fetch(url, { cache: "no-store", signal }));
}

/** Return the message to display for an image load `error`. */
export function formatLoadError(error: unknown): string {
  return error instanceof ApiError && error.body.code === "damaged"
    ? error.message
    : "The picture could not be loaded. Trying again…";
}

/** Run `task` in a new worker and terminate it, because the decoder never frees an image's memory. */
async function runInWorker<T>(task: (workerApi: Remote<ImageWorkerApi>) => Promise<T>): Promise<T> {
  const worker = new Worker(new URL("./image.worker.ts", import.meta.url), { type: "module" });
  try {
    return await new Promise<T>((resolve, reject) => {
      worker.onerror = reject;
      task(wrap<ImageWorkerApi>(worker)).then(resolve, reject);
    });
  } finally {
    // A terminated worker is garbage-collected late, and its listener would retain the pixels until then.
    worker.onerror = null;
    worker.terminate();
  }
}

export class ImageLoader {
  /** Set after `loadFull` has resolved. */
  pyramid: ImagePyramid | null = null;
  private fullLoad: Promise<ImagePyramid> | null = null;
  private enhancedLoad: Promise<ImagePyramid> | null = null;
  private readonly abortController = new AbortController();

  constructor(public metadata: CaseImage) {}

  async loadPreview(): Promise<ImagePyramid> {
    const file = await (await fetchUncached(this.metadata.preview_url, this.abortController.signal)).blob();
    return buildPyramid(await decodeLevel(file, this.metadata, this.metadata.window));
  }

  /** Load the full image. The result is cached, and a call after a failure retries. */
  loadFull(): Promise<ImagePyramid> {
    this.fullLoad ??= runInWorker(async (workerApi) => {
      const file = await (
        await fetchUncached(this.metadata.pixels_url, this.abortController.signal)
      ).arrayBuffer();
      this.pyramid = await workerApi.decodeDicom(transfer(file, [file]));
      return this.pyramid;
    }).catch((error) => {
      this.fullLoad = null;
      throw error;
    });
    return this.fullLoad;
  }

  loadEnhanced(): Promise<ImagePyramid> {
    this.enhancedLoad ??= this.loadFull()
      .then((pyramid) => runInWorker((workerApi) => workerApi.enhanceContrast(pyramid, this.metadata.window)))
      .catch((error) => {
        this.enhancedLoad = null;
        throw error;
      });
    return this.enhancedLoad;
  }

  /** Abort any download in progress. */
  close(): void {
    this.abortController.abort();
  }
}
