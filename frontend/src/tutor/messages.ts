/** Types of the tutor page's setup data and WebSocket messages. */

import type { Vessel } from "../api/schema";
import type { Poses } from "../media/recording/phantom/types";

export type StepSource = "video" | "tracking";
export type StepState = "waiting" | "done" | "missed" | "not_seen" | "unwatched";
export type StreamName = "webcam" | "tracking" | "ultrasound";
export type Step = { name: string; title: string; group: string; source: StepSource; required: boolean };
export type StepResult = { name: string; state: StepState; times: number; out_of_order: boolean };

export type TutorSetup = {
  urls: { socket: string; ticket: string };
  steps: Step[];
  groups: Record<string, string>;
  states: Record<StepState, string>;
  levels: string[];
  vessels: Vessel[] | null;
};

export type TutorCommand =
  { type: "start"; level: number; plus: boolean; own_camera: boolean } | { type: "finish" };

export type IdleMessage = { type: "idle"; ready: boolean; plus: boolean; recogniser: boolean };
export type RunningMessage = {
  type: "running";
  level: number;
  plus: boolean;
  ownCamera: boolean;
  watching: StepSource[];
};
export type ProgressMessage = {
  type: "progress";
  summary: { steps: StepResult[]; next: string[]; seconds: number };
  inArtery: boolean;
  streams: Partial<Record<StreamName, "waiting" | "on" | "slow" | "late" | "dropped">>;
  lostTools: string[];
  /** The number of webcam frames that the server has written to disk. */
  frames: number;
  /** Unix time in seconds. */
  sentAt: number;
};
export type TutorMessage =
  | IdleMessage
  | RunningMessage
  | ProgressMessage
  | { type: "poses"; poses: Poses }
  | { type: "refused"; message: string }
  | { type: "ended"; url: string | null };
