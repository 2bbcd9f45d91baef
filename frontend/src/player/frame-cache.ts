/** A cache of the encoded and decoded frames near the playhead, each with a fixed memory budget. */

import { type Remote, transfer, wrap } from "comlink";
import type { CaseImage } from "../api/schema";
import { fetchUncached, formatLoadError } from "../viewer/image-loader";
import type { ImagePyramid } from "../viewer/pyramid";
import type { FrameWorkerApi } from "./frame.worker";

const BATCH_SIZE = 16;
const FILE_BUDGET_BYTES = 32e6;
const DECODED_BUDGET_BYTES = 24e6;
/** A lower bound for budgeting, because even a frame with no pixels uses memory. */
const MIN_FRAME_PIXELS = 40_000;
const MAX_CONCURRENT = { downloads: 2, decodes: 2 };
const RETRY_MS = 1000;

/** An inclusive range of frame indices. */
export type FrameRange = [first: number, last: number];

/**
 * Return up to `maxCount` frames in load order: three quarters ahead of `frame`, wrapping, then those behind.
 */
export function getPrefetchOrder(
  frame: number,
  [first, last]: FrameRange,
  isBackward: boolean,
  maxCount: number,
): number[] {
  const length = last - first + 1;
  const count = Math.min(maxCount, length);
  const trailingCount = Math.floor(count / 4);
  const offsets = Array.from({ length: count }, (_, index) =>
    index < count - trailingCount ? index : count - trailingCount - 1 - index,
  );
  return offsets.map(
    (offset) => first + ((frame - first + (isBackward ? -offset : offset) + length) % length),
  );
}

let workerApi: Remote<FrameWorkerApi> | undefined;

/** Converts an encoded frame to a displayable `Frame`. */
export interface FrameDecoder<Frame> {
  bytesPerPixel: number;
  decode(file: Uint8Array<ArrayBuffer>, metadata: CaseImage): Promise<Frame>;
  release?(decodedFrame: Frame): void;
}

export const GRAYSCALE_DECODER: FrameDecoder<ImagePyramid> = {
  // Two bytes per pixel, plus one third for the coarser pyramid levels.
  bytesPerPixel: 8 / 3,
  decode(file, { rows, columns }) {
    workerApi ??= wrap(new Worker(new URL("./frame.worker.ts", import.meta.url), { type: "module" }));
    const copy = file.slice();
    return workerApi.decodeFrame(transfer(copy, [copy.buffer]), { rows, columns });
  },
};

export class FrameCache<Frame> {
  /** The error of the last download or decode, or "" if it succeeded. Failures are retried. */
  loadError = "";
  /** The encoded frames of each batch, as views of one buffer. */
  private readonly batches = new Map<number, Uint8Array<ArrayBuffer>[]>();
  private readonly decodedFrames = new Map<number, Frame>();
  private readonly fetchingBatches = new Set<number>();
  private readonly decodingFrames = new Set<number>();
  private requestedBatches: number[] = [];
  private requestedFrames: number[] = [];
  /** The size of the largest batch so far. */
  private maxBatchBytes: number;
  private readonly pixelCount: number;
  private readonly abortController = new AbortController();

  constructor(
    readonly metadata: CaseImage,
    private readonly onLoad: () => void,
    private readonly decoder: FrameDecoder<Frame>,
  ) {
    this.pixelCount = Math.max(metadata.rows * metadata.columns, MIN_FRAME_PIXELS);
    this.maxBatchBytes = (BATCH_SIZE * this.pixelCount) / 4;
  }

  getFrame(frame: number): Frame | undefined {
    return this.decodedFrames.get(frame);
  }

  /** Load the frames around `frame`, and evict the others. */
  requestFrames(frame: number, range: FrameRange, isBackward: boolean): void {
    const maxDecodedFrames = Math.max(
      4,
      Math.floor(DECODED_BUDGET_BYTES / (this.pixelCount * this.decoder.bytesPerPixel)),
    );
    const maxEncodedFrames = Math.max(
      maxDecodedFrames,
      BATCH_SIZE * Math.floor(FILE_BUDGET_BYTES / this.maxBatchBytes),
    );
    const getBatchIndices = (frames: number[]) =>
      frames.map((frameIndex) => Math.floor(frameIndex / BATCH_SIZE));
    this.requestedFrames = getPrefetchOrder(frame, range, isBackward, maxDecodedFrames);
    this.requestedBatches = [
      ...new Set(
        getBatchIndices([
          ...this.requestedFrames,
          ...getPrefetchOrder(frame, range, isBackward, maxEncodedFrames),
        ]),
      ),
    ];
    evictExcept(this.decodedFrames, this.requestedFrames, this.decoder.release);
    evictExcept(this.batches, this.requestedBatches);
    this.startPendingTasks();
  }

  /** Load the first batch, for a clip that will be opened next. */
  prefetchStart(): void {
    this.requestFrames(0, [0, Math.min(BATCH_SIZE, this.metadata.times_s?.length ?? 1) - 1], false);
  }

  close(): void {
    this.abortController.abort();
    this.batches.clear();
    evictExcept(this.decodedFrames, [], this.decoder.release);
  }

  private startPendingTasks(): void {
    if (this.abortController.signal.aborted) return;
    for (const batch of this.requestedBatches) {
      if (this.fetchingBatches.size >= MAX_CONCURRENT.downloads) break;
      if (!this.batches.has(batch) && !this.fetchingBatches.has(batch)) void this.fetchBatch(batch);
    }
    for (const frame of this.requestedFrames) {
      if (this.decodingFrames.size >= MAX_CONCURRENT.decodes) break;
      const file = this.batches.get(Math.floor(frame / BATCH_SIZE))?.[frame % BATCH_SIZE];
      if (file && !this.decodedFrames.has(frame) && !this.decodingFrames.has(frame)) {
        void this.decodeFrame(frame, file);
      }
    }
  }

  private fetchBatch(batch: number): Promise<void> {
    return this.runTask(this.fetchingBatches, batch, async () => {
      const response = await fetchUncached(
        `${this.metadata.frames_url}&first=${batch * BATCH_SIZE}&count=${BATCH_SIZE}`,
        this.abortController.signal,
      );
      const bytes = await response.arrayBuffer();
      const endOffsets = (response.headers.get("Frame-Ends") ?? "").split(",").map(Number);
      this.maxBatchBytes = Math.max(this.maxBatchBytes, bytes.byteLength);
      this.batches.set(
        batch,
        endOffsets.map((end, index) => new Uint8Array(bytes).subarray(endOffsets[index - 1] ?? 0, end)),
      );
    });
  }

  private decodeFrame(frame: number, file: Uint8Array<ArrayBuffer>): Promise<void> {
    return this.runTask(this.decodingFrames, frame, async () => {
      this.decodedFrames.set(frame, await this.decoder.decode(file, this.metadata));
    });
  }

  private async runTask(activeKeys: Set<number>, key: number, task: () => Promise<void>): Promise<void> {
    activeKeys.add(key);
    this.loadError = await task().then(() => "", formatLoadError);
    if (this.abortController.signal.aborted) return;
    this.onLoad();
    if (this.loadError) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    activeKeys.delete(key);
    this.startPendingTasks();
  }
}

function evictExcept<Value>(
  cache: Map<number, Value>,
  retainedKeys: number[],
  release?: (value: Value) => void,
): void {
  const keys = new Set(retainedKeys);
  for (const [key, value] of cache) if (!keys.has(key) && cache.delete(key)) release?.(value);
}
