/** The main-thread client of the tracing worker. */

import { type Remote, wrap } from "comlink";
import { clampToImage, type Point } from "../../geometry/points";
import { fetchUncached, type ImageLoader } from "../../viewer/image-loader";
import { buildPyramid, decodeLevel, type ImagePyramid } from "../../viewer/pyramid";
import type { TraceWorkerApi } from "./trace.worker";
import { createTraceInput } from "./tracer";

/** A worker that holds the ridge map of one image. Closing it frees that memory immediately. */
class TraceWorkerSession {
  isClosed = false;
  private readonly worker = new Worker(new URL("./trace.worker.ts", import.meta.url), { type: "module" });
  private readonly workerApi = wrap<TraceWorkerApi>(this.worker);
  private readonly pendingResolvers = new Set<(result: null) => void>();
  private readonly initialized: Promise<unknown>;

  constructor(readonly loader: ImageLoader) {
    this.worker.onerror = () => this.close();
    this.initialized = this.initialize().catch(() => this.close());
  }

  async findPath(from: Point, to: Point): Promise<Point[] | null> {
    await this.initialized;
    return this.callWorker((workerApi) => workerApi.findPath(from, to));
  }

  close(): void {
    this.isClosed = true;
    this.worker.onerror = null;
    this.worker.terminate();
    for (const resolve of this.pendingResolvers) resolve(null);
  }

  private async initialize(): Promise<void> {
    const { loader } = this;
    const [pyramid, probabilityMap] = await Promise.all([
      loader.loadFull(),
      loadProbabilityMap(loader).catch(() => null),
    ]);
    const { rows, columns } = loader.metadata;
    await this.callWorker((workerApi) =>
      workerApi.initialize({ rows, columns }, createTraceInput(loader.metadata, pyramid, probabilityMap)),
    );
  }

  /** Run `task` against the worker and return its result, or null if the worker closes first. */
  private async callWorker<T>(task: (workerApi: Remote<TraceWorkerApi>) => Promise<T>): Promise<T | null> {
    if (this.isClosed) return null;
    return new Promise<T | null>((resolve, reject) => {
      this.pendingResolvers.add(resolve);
      task(this.workerApi)
        .then(resolve, reject)
        .finally(() => this.pendingResolvers.delete(resolve));
    });
  }
}

export class TraceClient {
  private session: TraceWorkerSession | null = null;

  /** Start computing the ridge map for `loader` before the first click. A call after a failure retries. */
  prepareImage(loader: ImageLoader): TraceWorkerSession {
    if (this.session?.loader !== loader || this.session.isClosed) {
      this.session?.close();
      this.session = new TraceWorkerSession(loader);
    }
    return this.session;
  }

  /**
   * Return the traced path, or a straight segment if the image or the worker failed to load, such as offline.
   */
  async findPath(loader: ImageLoader, from: Point, to: Point): Promise<Point[]> {
    const path = (await this.prepareImage(loader).findPath(from, to)) ?? [from, to];
    return path.map((point) => clampToImage(point, loader.metadata));
  }
}

async function loadProbabilityMap({ metadata }: ImageLoader): Promise<ImagePyramid | null> {
  if (!metadata.probability_url) return null;
  return buildPyramid(
    await decodeLevel(await (await fetchUncached(metadata.probability_url)).blob(), metadata, [0, 255]),
  );
}
