/**
 * Displays a recording's video, ultrasound and 3D view. Each frame contains all three, so they stay in sync.
 */

import type { CaseImage, Vessel } from "../../api/schema";
import type { FrameDecoder } from "../../player/frame-cache";
import { Player } from "../../player/player";
import { ImageScreen } from "../../viewer/screen";
import { Viewer } from "../../viewer/viewer";
import { roundTime } from "./intervals";
import type { Poses } from "./phantom/types";
import type { PhantomView } from "./phantom/view";
import "./recording.css";

type StreamName = keyof typeof STREAM_TITLES;

export interface RecordingMetadata extends Required<CaseImage> {
  streams: StreamName[];
}

interface RecordingFrame {
  video: ImageBitmap | null;
  ultrasound: ImageBitmap | null;
  poses: Poses | null;
}

const STREAM_TITLES = { video: "Video", ultrasound: "Ultrasound", tracking: "3D view" };
const NO_PHANTOM_MESSAGE =
  "The 3D view needs the project's phantom, which an admin describes on the Phantom page.";
const HEADER_BYTES = 8;

const RECORDING_DECODER: FrameDecoder<RecordingFrame> = {
  bytesPerPixel: 4,
  async decode(file) {
    const header = new DataView(file.buffer, file.byteOffset, HEADER_BYTES);
    const videoEnd = HEADER_BYTES + header.getUint32(0, true);
    const ultrasoundEnd = videoEnd + header.getUint32(4, true);
    const decodeBitmap = (from: number, to: number) =>
      from < to ? createImageBitmap(new Blob([file.subarray(from, to)])) : null;
    const [video, ultrasound] = await Promise.all([
      decodeBitmap(HEADER_BYTES, videoEnd),
      decodeBitmap(videoEnd, ultrasoundEnd),
    ]);
    return { video, ultrasound, poses: JSON.parse(new TextDecoder().decode(file.subarray(ultrasoundEnd))) };
  },
  release({ video, ultrasound }) {
    video?.close();
    ultrasound?.close();
  },
};

function appendElement<Tag extends keyof HTMLElementTagNameMap>(parent: HTMLElement, tag: Tag) {
  return parent.appendChild(document.createElement(tag));
}

/** `ImageScreen` requires a `Viewer`, so this screen has one that is never attached to the document. */
export class RecordingScreen extends ImageScreen {
  readonly player = new Player((frame) => this.showFrame(frame), RECORDING_DECODER);
  private recording: RecordingMetadata | null = null;
  private frame: RecordingFrame | null = null;
  private readonly panes;
  private phantomView: PhantomView | null = null;
  private vesselsJson = "";

  constructor(readonly host: HTMLElement) {
    super(new Viewer(document.createElement("div")));
    host.classList.add("streams");
    const createPane = <Tag extends "canvas" | "div">(name: StreamName, tag: Tag) => {
      const figure = Object.assign(appendElement(host, "figure"), { className: name, hidden: true });
      return { figure, view: appendElement(figure, tag), caption: appendElement(figure, "figcaption") };
    };
    this.panes = {
      video: createPane("video", "canvas"),
      ultrasound: createPane("ultrasound", "canvas"),
      tracking: createPane("tracking", "div"),
    };
    const { player } = this;
    // Pause at the last frame, because after looping the next annotation would be made at the start.
    player.addEventListener("change", () => {
      if (player.frame === player.frameCount - 1 && player.targetFrame === player.frame) player.pause();
    });
  }

  override get metadata(): RecordingMetadata | null {
    return this.recording;
  }

  /** The time of the displayed frame, rounded as interval times are. */
  get currentTimeS(): number {
    return roundTime(this.player.times[this.player.frame]);
  }

  override async show(metadata: CaseImage | null): Promise<void> {
    const recording = metadata as RecordingMetadata | null;
    Object.assign(this, { recording, frame: null, loadStage: "none", loadError: "" });
    for (const [name, { figure }] of Object.entries(this.panes)) {
      figure.hidden = !recording?.streams.includes(name as StreamName);
    }
    this.host.dataset.streams = String(recording?.streams.length ?? 0);
    this.drawFrame({ video: null, ultrasound: null, poses: null });
    this.player.openClip(recording);
    this.emitChange();
    if (recording?.streams.includes("tracking")) await this.showPhantom(recording.vessels);
  }

  private async showPhantom(vessels: Vessel[] | null): Promise<void> {
    const vesselsJson = JSON.stringify(vessels);
    if (vesselsJson === this.vesselsJson) return;
    this.vesselsJson = vesselsJson;
    this.phantomView?.dispose();
    this.phantomView = null;
    const { view } = this.panes.tracking;
    view.textContent = vessels ? "" : NO_PHANTOM_MESSAGE;
    if (!vessels) return;
    const { PhantomView } = await import("./phantom/view");
    if (vesselsJson !== this.vesselsJson) return;
    this.phantomView = new PhantomView(view, vessels);
    this.phantomView.setPoses(this.frame?.poses ?? null);
  }

  private showFrame(frame: RecordingFrame | null): void {
    const { recording, player } = this;
    if (player.loadError !== this.loadError) {
      this.loadError = player.loadError;
      this.emitChange();
    }
    if (!frame || !recording) return;
    this.frame = frame;
    this.drawFrame(frame);
    this.host.dataset.frame = String(player.frame);
    if (this.loadStage === "none") this.presentImage(recording, null, "full");
  }

  private drawFrame(frame: RecordingFrame): void {
    const setCaption = (name: StreamName, note: string | false) => {
      const text = this.frame && note ? `${STREAM_TITLES[name]}: ${note}` : STREAM_TITLES[name];
      if (this.panes[name].caption.textContent !== text) this.panes[name].caption.textContent = text;
    };
    for (const name of ["video", "ultrasound"] as const) {
      const { view } = this.panes[name];
      const bitmap = frame[name];
      if (bitmap && (view.width !== bitmap.width || view.height !== bitmap.height)) {
        Object.assign(view, { width: bitmap.width, height: bitmap.height });
      }
      const context = view.getContext("2d");
      if (bitmap) context?.drawImage(bitmap, 0, 0);
      else context?.reset();
      setCaption(name, !bitmap && "no picture at this time");
    }
    const uncalibrated = this.recording?.uncalibrated ?? [];
    const untrackedTools = Object.entries({ probe: frame.poses?.image, needle: frame.poses?.needle })
      .filter(([tool, pose]) => !pose && !uncalibrated.includes(tool))
      .map(([tool]) => tool);
    const notes = [
      uncalibrated.length > 0 && `${uncalibrated.join(" and ")} not calibrated on the Phantom page`,
      untrackedTools.length > 0 && `${untrackedTools.join(" and ")} not tracked`,
    ];
    setCaption("tracking", Boolean(this.recording?.vessels) && notes.filter(Boolean).join("; "));
    this.phantomView?.setPoses(frame.poses);
  }
}
