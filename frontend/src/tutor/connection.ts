/** The WebSocket connection to the tutor server, which reconnects automatically with a new ticket. */

import { ApiError, requestJson } from "../api/client";
import type { TutorTicket } from "../api/schema";
import type { FrameSink } from "./camera";
import type { TutorCommand, TutorMessage } from "./messages";

const RETRY_MS = 1000;
/** The server sends a message at least once per second. */
const IDLE_TIMEOUT_MS = 20_000;
const MAX_UNSENT_BYTES = 256 * 1024;
/** Limited because each attempt requests a ticket, which would prevent the login session from expiring. */
const MAX_CONNECT_ATTEMPTS = 300;
const FATAL_CLOSE_MESSAGES: Record<number, string> = {
  4001: "The tutor is now open in another tab. Carry on there.",
  4002: "This page was left for a long time. Load it again.",
};
const IMAGE_STREAMS = ["ultrasound", "webcam"] as const;

export type ImageStreamName = (typeof IMAGE_STREAMS)[number];
export type ConnectionListener = {
  onMessage(message: TutorMessage): void;
  onImage(name: ImageStreamName, jpeg: Uint8Array<ArrayBuffer>): void;
  /** `fatalMessage` is set if there will be no reconnection. */
  onDisconnect(fatalMessage?: string): void;
};

export class Connection implements FrameSink {
  isRecording = false;
  private socket: WebSocket | null = null;
  private timer = 0;
  private attemptCount = 0;

  constructor(
    private readonly urls: { socket: string; ticket: string },
    private readonly listener: ConnectionListener,
  ) {
    void this.connect();
  }

  sendCommand(command: TutorCommand): void {
    if (this.socket?.readyState === WebSocket.OPEN) this.socket.send(JSON.stringify(command));
  }

  canAcceptFrames(): boolean {
    const { socket } = this;
    return (
      this.isRecording && socket?.readyState === WebSocket.OPEN && socket.bufferedAmount < MAX_UNSENT_BYTES
    );
  }

  sendFrame(timestampS: number, jpeg: ArrayBuffer): void {
    if (!this.canAcceptFrames()) return;
    const message = new Uint8Array(8 + jpeg.byteLength);
    new DataView(message.buffer).setFloat64(0, timestampS, true);
    message.set(new Uint8Array(jpeg), 8);
    this.socket?.send(message);
  }

  private async connect(): Promise<void> {
    if (++this.attemptCount > MAX_CONNECT_ATTEMPTS) {
      return this.disconnect("The tutor cannot be reached. Load the page to try again.");
    }
    try {
      const { ticket } = await requestJson<TutorTicket>("POST", this.urls.ticket);
      const socket = new WebSocket(this.urls.socket);
      this.socket = socket;
      socket.binaryType = "arraybuffer";
      socket.onopen = () => socket.send(ticket);
      socket.onmessage = ({ data }) => this.handleMessage(data);
      socket.onclose = ({ code }) => this.disconnect(FATAL_CLOSE_MESSAGES[code]);
      this.scheduleTimer(3 * IDLE_TIMEOUT_MS, () => this.disconnect());
    } catch (error) {
      const isDenied = error instanceof ApiError && [401, 403, 404].includes(error.status);
      this.disconnect(isDenied ? "You are no longer signed in here. Load the page again." : undefined);
    }
  }

  private handleMessage(data: string | ArrayBuffer): void {
    this.attemptCount = 0;
    this.scheduleTimer(IDLE_TIMEOUT_MS, () => this.disconnect());
    if (typeof data === "string") this.listener.onMessage(JSON.parse(data));
    else this.listener.onImage(IMAGE_STREAMS[new Uint8Array(data)[0]], new Uint8Array(data, 1));
  }

  /** Close the socket, and reconnect unless `fatalMessage` is given. */
  disconnect(fatalMessage?: string): void {
    if (this.socket) Object.assign(this.socket, { onclose: null, onmessage: null }).close();
    this.socket = null;
    this.isRecording = false;
    this.listener.onDisconnect(fatalMessage);
    this.scheduleTimer(RETRY_MS, () => fatalMessage ?? this.connect());
  }

  private scheduleTimer(delayMs: number, action: () => unknown): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(action, delayMs);
  }
}
