/** Real-time playback. `frame` is always the displayed frame, so annotations never apply to another one. */

import type { CaseImage } from "../api/schema";
import { clamp } from "../geometry/points";
import type { ImagePyramid } from "../viewer/pyramid";
import { FrameCache, type FrameDecoder, type FrameRange } from "./frame-cache";
import { findFrameAt, getFrameEnd } from "./times";

export const SPEEDS = [1, 0.5, 0.25];
/** The refresh interval of a typical display, which cannot show every frame at shorter intervals. */
const REFRESH_INTERVAL_S = 1 / 60;

/** The members of `Player` that do not depend on its frame type. */
export type Playback = Omit<Player, "openClip">;

/** Dispatches "change" for each displayed frame, and when playback starts or stops. */
export class Player<Frame = ImagePyramid> extends EventTarget {
  times = [0];
  frame = 0;
  /** The requested frame, which differs from `frame` while it is loading. */
  targetFrame = 0;
  isPlaying = false;
  speed = 1;
  /** The range in which playback loops, or null for the whole clip. */
  loopRange: FrameRange | null = null;
  private frameCache: FrameCache<Frame> | null = null;
  private nextFrameCache: FrameCache<Frame> | null = null;
  private hasShownFrame = false;
  private isBackward = false;
  /** The playback position, and the `performance.now()` value at which it was computed. */
  private clock = { seconds: 0, timestampMs: 0 };
  private animationFrameId = 0;

  /** `onFrame` receives each decoded frame, or null when only `loadError` may have changed. */
  constructor(
    private readonly onFrame: (decodedFrame: Frame | null) => void,
    private readonly decoder: FrameDecoder<Frame>,
  ) {
    super();
  }

  get frameCount(): number {
    return this.times.length;
  }

  get loadError(): string {
    return this.frameCache?.loadError ?? "";
  }

  /**
   * Open the clip of `metadata`. The start of `nextImage` is prefetched after the first frame is displayed.
   */
  openClip(metadata: CaseImage | null, nextImage: CaseImage | null = null): void {
    this.pause();
    const createCache = (clip: CaseImage | null) =>
      clip && new FrameCache(clip, () => this.handleLoad(), this.decoder);
    const prefetchedCache =
      this.nextFrameCache?.metadata.frames_url === metadata?.frames_url ? this.nextFrameCache : null;
    for (const oldCache of [this.frameCache, this.nextFrameCache]) {
      if (oldCache !== prefetchedCache) oldCache?.close();
    }
    this.frameCache = prefetchedCache ?? createCache(metadata);
    this.nextFrameCache = createCache(nextImage);
    Object.assign(this, {
      times: metadata?.times_s ?? [0],
      frame: 0,
      targetFrame: 0,
      hasShownFrame: false,
      loopRange: null,
    });
    this.seek(0);
  }

  seek(frame: number): void {
    this.pause();
    this.isBackward = frame < this.targetFrame;
    this.requestFrame(clamp(frame, 0, this.frameCount - 1));
  }

  stepFrames(frameCount: number): void {
    this.seek(this.targetFrame + frameCount);
  }

  play(from = this.frame): void {
    if (this.isPlaying || !this.hasShownFrame || this.frameCount < 2) return;
    const [first, last] = this.range;
    this.isPlaying = true;
    this.isBackward = false;
    this.requestFrame(from < first || from >= last ? first : from);
    this.clock = { seconds: this.times[this.targetFrame], timestampMs: performance.now() };
    this.animationFrameId = requestAnimationFrame(this.handleAnimationFrame);
  }

  /** Stop playback at the displayed frame. */
  pause(): void {
    if (!this.isPlaying) return;
    cancelAnimationFrame(this.animationFrameId);
    this.isPlaying = false;
    this.requestFrame(this.frame);
  }

  /** Pause, and also cancel a seek whose frame has not loaded. */
  stopAtCurrentFrame(): void {
    if (this.hasShownFrame && (this.isPlaying || this.targetFrame !== this.frame)) this.seek(this.frame);
  }

  setSpeed(speed: number): void {
    this.speed = speed;
    this.emitChange();
  }

  private get range(): FrameRange {
    return this.loopRange ?? [0, this.frameCount - 1];
  }

  /**
   * Advance playback. The clock waits for late frames, and frames are skipped only above the refresh rate.
   */
  private readonly handleAnimationFrame = (nowMs: number): void => {
    this.animationFrameId = requestAnimationFrame(this.handleAnimationFrame);
    const { times, clock, frame, speed } = this;
    const seconds = clock.seconds + (Math.max(0, nowMs - clock.timestampMs) / 1000) * speed;
    clock.timestampMs = nowMs;
    if (this.targetFrame !== frame) return;
    clock.seconds = seconds;
    const frameEndS = getFrameEnd(times, frame);
    if (seconds < frameEndS) return;
    const [first, last] = this.range;
    const maxNextFrame = Math.max(
      frame + 1,
      findFrameAt(times, times[frame] + 1.5 * REFRESH_INTERVAL_S * speed),
    );
    const nextFrame =
      frame >= last ? first : Math.min(last, maxNextFrame, Math.max(frame + 1, findFrameAt(times, seconds)));
    const delayS = seconds - (nextFrame > frame ? times[nextFrame] : frameEndS);
    clock.seconds =
      times[nextFrame] + Math.min(delayS, 2 * (getFrameEnd(times, nextFrame) - times[nextFrame]));
    this.requestFrame(nextFrame);
  };

  private requestFrame(frame: number): void {
    this.targetFrame = frame;
    this.frameCache?.requestFrames(
      frame,
      this.isPlaying && this.isInLoop(frame) ? this.range : [0, this.frameCount - 1],
      this.isBackward,
    );
    if (!this.presentFrame()) this.emitChange();
  }

  private isInLoop(frame: number): boolean {
    return this.range[0] <= frame && frame <= this.range[1];
  }

  private handleLoad(): void {
    if (!this.presentFrame()) this.onFrame(null);
  }

  /** Display `targetFrame` if it is decoded and not yet displayed, and return whether it did. */
  private presentFrame(): boolean {
    const decodedFrame = this.frameCache?.getFrame(this.targetFrame);
    if (!decodedFrame || (this.hasShownFrame && this.frame === this.targetFrame)) return false;
    if (!this.hasShownFrame) this.nextFrameCache?.prefetchStart();
    this.frame = this.targetFrame;
    this.hasShownFrame = true;
    this.emitChange();
    this.onFrame(decodedFrame);
    return true;
  }

  private emitChange(): void {
    this.dispatchEvent(new Event("change"));
  }
}
