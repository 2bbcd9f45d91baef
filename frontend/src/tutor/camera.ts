/** Captures the browser's webcam as JPEG frames. Frames are dropped instead of queued. */

import { transfer, wrap } from "comlink";
import type { FrameEncoder } from "./encoder.worker";
import type { RenderThrottle } from "./render-throttle";
import type { StreamCanvas } from "./stream-canvas";

const VIDEO_CONSTRAINTS = {
  width: { ideal: 640 },
  height: { ideal: 480 },
  frameRate: { ideal: 30, max: 30 },
};
const MAX_PENDING_FRAMES = 6;
const RETRY_MS = 1000;
const ERROR_MESSAGES: Record<string, string> = {
  NotAllowedError: "The browser may not use the camera. Allow it in the address bar, and try again.",
  NotFoundError: "No camera was found. Plug one in, and try again.",
  NotReadableError: "Another program is using the camera. Close it, and try again.",
};

type TrackProcessorConstructor = new (init: {
  track: MediaStreamTrack;
  maxBufferSize: number;
}) => { readable: ReadableStream<VideoFrame> };
const TrackProcessor = (globalThis as { MediaStreamTrackProcessor?: TrackProcessorConstructor })
  .MediaStreamTrackProcessor;

export type FrameSink = {
  readonly isRecording: boolean;
  canAcceptFrames(): boolean;
  sendFrame(timestampS: number, jpeg: ArrayBuffer): void;
};

export class Camera {
  readonly video = Object.assign(document.createElement("video"), { muted: true, playsInline: true });
  private readonly encodeFrame = wrap<FrameEncoder>(
    new Worker(new URL("./encoder.worker.ts", import.meta.url), { type: "module" }),
  );
  /** Whether `video` must be in the document to produce frames, as it must without a track processor. */
  readonly needsVideo = !TrackProcessor;
  private stream: MediaStream | null = null;
  private isRequested = false;
  private pendingFrameCount = 0;

  constructor(
    private readonly sink: FrameSink,
    private readonly preview: StreamCanvas,
    private readonly throttle: RenderThrottle,
  ) {
    this.video.setAttribute("aria-label", "The webcam's view");
    if (!TrackProcessor) this.video.requestVideoFrameCallback(this.copyFrames);
  }

  get isOn(): boolean {
    return this.stream !== null;
  }

  /** Open the camera `deviceId`, or the browser's default. Throws an error with a displayable message. */
  async open(deviceId = ""): Promise<void> {
    if (!navigator.mediaDevices) throw new Error("Browsers give the camera only to an https address.");
    this.isRequested = true;
    const video = { ...VIDEO_CONSTRAINTS, ...(deviceId && { deviceId: { exact: deviceId } }) };
    const stream = await navigator.mediaDevices.getUserMedia({ video }).catch((error: Error) => {
      throw new Error(
        ERROR_MESSAGES[error.name] ?? "The camera did not start. Plug it in again, and try again.",
      );
    });
    this.setStream(stream);
    if (!this.isRequested) return this.close();
    const [track] = stream.getVideoTracks();
    track.addEventListener("ended", () => this.reopen(deviceId));
    if (TrackProcessor) {
      void this.readFrames(new TrackProcessor({ track, maxBufferSize: MAX_PENDING_FRAMES }).readable);
    }
  }

  close(): void {
    this.isRequested = false;
    this.setStream(null);
  }

  /** Open the camera and retry until it succeeds or `close` is called, such as after it was unplugged. */
  reopen(deviceId: string): void {
    this.setStream(null);
    this.open(deviceId).catch(() => setTimeout(() => this.isRequested && this.reopen(deviceId), RETRY_MS));
  }

  private setStream(stream: MediaStream | null): void {
    for (const track of this.stream?.getTracks() ?? []) track.stop();
    this.stream = stream;
    this.video.srcObject = stream;
    // `play` rejects only if another stream has replaced this one.
    if (stream) this.video.play().catch(() => {});
  }

  /** Process every frame, independently of the page's frame rate and also in a hidden tab. */
  private async readFrames(frames: ReadableStream<VideoFrame>): Promise<void> {
    const reader = frames.getReader();
    for (let result = await reader.read(); !result.done; result = await reader.read()) {
      void this.processFrame(result.value, result.value.timestamp / 1e6);
    }
  }

  /** Process the frames that the video element presents. Used if the browser has no track processor. */
  private readonly copyFrames: VideoFrameRequestCallback = (nowMs, { captureTime }) => {
    this.video.requestVideoFrameCallback(this.copyFrames);
    if (this.stream) void this.processFrame(new VideoFrame(this.video), (captureTime ?? nowMs) / 1000);
  };

  private async processFrame(frame: VideoFrame, timestampS: number): Promise<void> {
    void this.preview.drawFrame(frame);
    if (this.pendingFrameCount >= MAX_PENDING_FRAMES || !this.sink.canAcceptFrames()) {
      if (this.sink.isRecording) this.throttle.backOff();
      return frame.close();
    }
    this.pendingFrameCount++;
    try {
      this.sink.sendFrame(timestampS, await this.encodeFrame(transfer(frame, [frame])));
    } finally {
      this.pendingFrameCount--;
    }
  }
}

export async function listCameras(): Promise<MediaDeviceInfo[]> {
  const devices = (await navigator.mediaDevices?.enumerateDevices()) ?? [];
  return devices.filter((device) => device.kind === "videoinput" && device.deviceId);
}
