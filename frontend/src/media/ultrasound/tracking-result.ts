/** The server's contour tracking result for one read: an outline per frame, and size curves. */

import { ApiError, requestJson } from "../../api/client";
import type { ObjectId, TrackingProgress, VeinCurve } from "../../api/schema";
import type { Point } from "../../geometry/points";

const RETRY_MS = 2000;

export type Caliper = [x0: number, y0: number, x1: number, y1: number];

export interface TrackedFrame {
  size: number | null;
  caliper: Caliper | null;
  unsure: boolean;
  jump: boolean;
}

/** Fetches tracked frames incrementally. Dispatches "change" after each response or error. */
export class TrackingResult extends EventTarget {
  latestResponse: Omit<TrackingProgress, "outlines"> | null = null;
  /** Whether the last request failed. Network and server errors are retried. */
  hasFailed = false;
  /** Resolves when tracking is complete or has failed. */
  idle: Promise<void> = Promise.resolve();
  private readonly outlines = new Map<string, Float32Array>();
  private trackedFrames = new Map<string, TrackedFrame>();
  private isStale = false;
  private isFetching = false;
  private isClosed = false;

  constructor(readonly readId: number) {
    super();
  }

  /** Whether the curves cover the whole clip. */
  get isComplete(): boolean {
    return this.latestResponse?.waiting === 0 && !this.isFetching;
  }

  getOutline(object: ObjectId, frame: number): Point[] | null {
    const coordinates = this.outlines.get(makeFrameKey(object, frame));
    return coordinates
      ? Array.from({ length: coordinates.length / 2 }, (_, index) => [
          coordinates[2 * index],
          coordinates[2 * index + 1],
        ])
      : null;
  }

  getFrame(object: ObjectId, frame: number): TrackedFrame | undefined {
    return this.trackedFrames.get(makeFrameKey(object, frame));
  }

  getCurve(object: ObjectId): VeinCurve | undefined {
    return this.latestResponse?.curves.find((curve) => curve.object === object);
  }

  /** The frames flagged as `unsure` or `jump`, in ascending order. */
  get uncertainFrames(): number[] {
    const frames = this.latestResponse?.curves.flatMap(({ unsure, jump }) => [...unsure, ...jump]);
    return [...new Set(frames)].sort((a, b) => a - b);
  }

  /** Fetch the result again after the read has changed on the server. */
  refresh(): void {
    this.isStale = true;
    if (!this.isFetching) this.idle = this.fetchUntilComplete();
  }

  close(): void {
    this.isClosed = true;
  }

  private async fetchUntilComplete(): Promise<void> {
    this.isFetching = true;
    try {
      while (!this.isClosed && (this.isStale || this.latestResponse?.waiting)) {
        const body = { known: this.latestResponse?.runs ?? [], quickly: this.isStale };
        this.isStale = false;
        this.applyResponse(
          await requestJson<TrackingProgress>("POST", `/api/reads/${this.readId}/follow/`, body),
        );
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      this.hasFailed = true;
      if (error.status === 0 || error.status >= 500) setTimeout(() => this.refresh(), RETRY_MS);
    } finally {
      this.isFetching = false;
      this.dispatchEvent(new Event("change"));
    }
  }

  private applyResponse({ outlines, ...response }: TrackingProgress): void {
    const validKeys = new Set<string>();
    for (const [object, first, last] of response.runs) {
      for (let frame = first; frame <= last; frame++) validKeys.add(makeFrameKey(object, frame));
    }
    for (const key of this.outlines.keys()) if (!validKeys.has(key)) this.outlines.delete(key);
    for (const { object, frame, points } of outlines) {
      this.outlines.set(makeFrameKey(object, frame), Float32Array.from(points.flat()));
    }
    this.trackedFrames = new Map(response.curves.flatMap(listTrackedFrames));
    this.latestResponse = response;
    this.hasFailed = false;
    this.dispatchEvent(new Event("change"));
  }
}

const makeFrameKey = (object: ObjectId, frame: number) => `${frame} ${JSON.stringify(object)}`;

function listTrackedFrames(curve: VeinCurve): [string, TrackedFrame][] {
  const unsure = new Set(curve.unsure);
  const jump = new Set(curve.jump);
  return curve.frames.map((frame, index) => [
    makeFrameKey(curve.object, frame),
    {
      size: curve.sizes[index],
      caliper: curve.calipers[index],
      unsure: unsure.has(frame),
      jump: jump.has(frame),
    },
  ]);
}

export const formatSize = (size: number, { unit }: VeinCurve) =>
  `${size.toFixed(size < 1000 ? 1 : 0)} ${unit}`;
