/** The state of the live tutor page. `TutorSession` dispatches "change" when it needs re-rendering. */

import type { Poses } from "../media/recording/phantom/types";
import { Camera, listCameras } from "./camera";
import { Connection, type ConnectionListener, type ImageStreamName } from "./connection";
import type { IdleMessage, ProgressMessage, RunningMessage, TutorMessage, TutorSetup } from "./messages";
import { RenderThrottle } from "./render-throttle";
import { StreamCanvas } from "./stream-canvas";

export const PLUS_CAMERA = "plus";
const OPTIONS_STORAGE_KEY = "tipline-tutor";

type AttemptOptions = { level: number; plus: boolean; camera: string };

export class TutorSession extends EventTarget implements ConnectionListener {
  readonly connection: Connection;
  readonly camera: Camera;
  readonly throttle = new RenderThrottle();
  readonly canvases = {
    ultrasound: new StreamCanvas("The ultrasound", this.throttle),
    webcam: new StreamCanvas("The webcam's view", this.throttle),
  };
  options: AttemptOptions = {
    level: 1,
    plus: true,
    camera: "",
    ...JSON.parse(localStorage[OPTIONS_STORAGE_KEY] ?? "{}"),
  };
  cameras: MediaDeviceInfo[] = [];
  isConnected = false;
  /** The reason that the page will not reconnect, or "". */
  fatalMessage = "";
  errorMessage = "";
  isBusy = false;
  idle: IdleMessage | null = null;
  running: RunningMessage | null = null;
  progress: ProgressMessage | null = null;
  /** The latest poses. Updates are too frequent to dispatch "change". */
  poses: Poses | null = null;

  constructor(readonly setup: TutorSetup) {
    super();
    this.connection = new Connection(setup.urls, this);
    this.camera = new Camera(this.connection, this.canvases.webcam, this.throttle);
    void this.refreshCameras();
    navigator.mediaDevices?.addEventListener("devicechange", () => this.refreshCameras());
    document.addEventListener("visibilitychange", () => this.requestWakeLock());
  }

  get usesPlus(): boolean {
    return this.options.plus && Boolean(this.idle?.plus);
  }

  get usesLocalCamera(): boolean {
    return !(this.usesPlus && this.options.camera === PLUS_CAMERA);
  }

  /** The ID of the selected camera, or "" if it is no longer connected. */
  private get deviceId(): string {
    return this.cameras.find((camera) => camera.deviceId === this.options.camera)?.deviceId ?? "";
  }

  updateOptions(options: Partial<AttemptOptions>): void {
    this.options = { ...this.options, ...options };
    localStorage[OPTIONS_STORAGE_KEY] = JSON.stringify(this.options);
    if (!this.usesLocalCamera) this.camera.close();
    else if (this.camera.isOn && options.camera !== undefined) void this.openCamera();
    this.update({ errorMessage: "" });
  }

  async openCamera(): Promise<boolean> {
    try {
      await this.camera.open(this.deviceId);
      this.update({ errorMessage: "" });
      void this.refreshCameras();
    } catch (error) {
      this.update({ errorMessage: (error as Error).message });
    }
    return this.camera.isOn;
  }

  async startAttempt(): Promise<void> {
    this.update({ isBusy: true, errorMessage: "" });
    const { usesLocalCamera, usesPlus, camera } = this;
    if (usesLocalCamera && !camera.isOn && !(await this.openCamera())) return this.update({ isBusy: false });
    this.connection.sendCommand({
      type: "start",
      level: this.options.level,
      plus: usesPlus,
      own_camera: usesLocalCamera,
    });
  }

  finishAttempt(): void {
    this.update({ isBusy: true });
    this.connection.sendCommand({ type: "finish" });
  }

  onMessage(message: TutorMessage): void {
    this.isConnected = true;
    switch (message.type) {
      case "poses":
        this.poses = message.poses;
        break;
      case "progress":
        if (Object.values(message.streams).some((status) => status === "slow" || status === "late")) {
          this.throttle.backOff();
        }
        this.update({ progress: message });
        break;
      case "running":
        this.connection.isRecording = message.ownCamera;
        if (message.ownCamera && !this.camera.isOn) this.camera.reopen(this.deviceId);
        this.update({ running: message, isBusy: false });
        this.requestWakeLock();
        break;
      case "idle":
        if (this.running && !this.isBusy) {
          this.resetAttempt("The attempt ended while this page was away. See Attempts.");
        }
        this.update({ idle: message });
        break;
      case "refused":
        this.update({ errorMessage: message.message, isBusy: false });
        break;
      case "ended":
        this.isBusy = true;
        if (message.url) location.assign(message.url);
        else this.resetAttempt("No stream sent anything, so there was no attempt to keep.");
    }
  }

  onImage(name: ImageStreamName, jpeg: Uint8Array<ArrayBuffer>): void {
    void this.canvases[name].drawFrame(jpeg);
  }

  onDisconnect(fatalMessage = ""): void {
    if (fatalMessage) this.resetAttempt("");
    this.update({ isConnected: false, fatalMessage, isBusy: false });
  }

  private resetAttempt(errorMessage: string): void {
    this.connection.isRecording = false;
    this.camera.close();
    this.update({ running: null, progress: null, isBusy: false, errorMessage });
  }

  /** Keep the screen on: a gloved trainee gives no input, and a sleeping screen stops the camera's frames. */
  private requestWakeLock(): void {
    if (this.running && !document.hidden) navigator.wakeLock?.request("screen").catch(() => {});
  }

  private async refreshCameras(): Promise<void> {
    this.update({ cameras: await listCameras() });
  }

  private update(changes: Partial<TutorSession>): void {
    Object.assign(this, changes);
    this.dispatchEvent(new Event("change"));
  }
}
