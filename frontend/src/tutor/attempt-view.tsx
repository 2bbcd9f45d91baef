/**
 * The view of a running attempt. Its aids depend on the level; artery and stream warnings are always shown.
 */

import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Poses } from "../media/recording/phantom/types";
import { Checklist, formatPrompt } from "./checklist";
import { ElementHost } from "./element-host";
import type { ProgressMessage, RunningMessage, StreamName } from "./messages";
import type { TutorSession } from "./session";

const STREAM_TITLES: Record<StreamName, string> = {
  webcam: "Webcam",
  ultrasound: "Ultrasound",
  tracking: "Tracking",
};
const STATUS_LABELS = {
  on: "on",
  waiting: "no signal yet",
  slow: "losing frames, so a step may go unseen",
  late: "running late",
  dropped: "dropped, reconnecting",
};

/** Limits 3D rendering, which competes with the webcam for CPU time if there is no GPU. */
const RENDER_INTERVAL_MS = 50;
const JITTER_MM = 0.5;

function hasMoved(from: Poses | null, to: Poses | null): boolean {
  const [oldCoordinates, newCoordinates] = [from, to].map((poses) =>
    [poses?.image ?? [], poses?.needle ?? []].flat(2),
  );
  return (
    oldCoordinates.length !== newCoordinates.length ||
    oldCoordinates.some((coordinate, index) => Math.abs(coordinate - newCoordinates[index]) > JITTER_MM)
  );
}

function PhantomScene({ session, showsVessels }: { session: TutorSession; showsVessels: boolean }) {
  const container = useRef<HTMLDivElement>(null);
  const [hasFailed, setFailed] = useState(false);
  useEffect(() => {
    let timer = 0;
    const viewPromise = import("../media/recording/phantom/view").then(({ PhantomView }) => {
      const view = new PhantomView(container.current as HTMLElement, session.setup.vessels ?? []);
      view.setVesselsVisible(showsVessels);
      let renderedPoses: Poses | null = null;
      timer = window.setInterval(() => {
        const isDropped = !session.isConnected || session.progress?.streams.tracking === "dropped";
        const poses = isDropped ? null : session.poses;
        if (!hasMoved(renderedPoses, poses) || !session.throttle.tryAcquire(view)) return;
        renderedPoses = poses;
        view.setPoses(poses);
      }, RENDER_INTERVAL_MS);
      return view;
    });
    viewPromise.catch(() => setFailed(true));
    const disposeView = (view: { dispose(): void }) => {
      clearInterval(timer);
      view.dispose();
    };
    return () => void viewPromise.then(disposeView, () => {});
  }, [session, showsVessels]);
  return (
    <div class="media-frame scene" ref={container}>
      {hasFailed && <p class="muted">This browser cannot draw the 3D view.</p>}
    </div>
  );
}

function StreamBadges({ progress, isConnected }: { progress: ProgressMessage; isConnected: boolean }) {
  if (!isConnected) return <span class="badge bad">The tutor has dropped out. Reconnecting…</span>;
  return (
    <>
      {Object.entries(progress.streams).map(([name, status]) => (
        <span
          key={name}
          class={`badge ${{ on: "muted", waiting: "warn", slow: "warn", late: "warn", dropped: "bad" }[status]}`}
        >
          {STREAM_TITLES[name as StreamName]}: {STATUS_LABELS[status]}
        </span>
      ))}
      {progress.lostTools.map((tool) => (
        <span key={tool} class="badge warn">
          The {tool} is not tracked
        </span>
      ))}
    </>
  );
}

/** Record a User Timing measure from the server's recognition of a step to the frame that displays it. */
function useStepTiming({ summary, sentAt }: ProgressMessage): void {
  const completedCount = summary.steps.reduce((sum, step) => sum + step.times, 0);
  useLayoutEffect(() => {
    if (!completedCount) return;
    requestAnimationFrame(() => {
      const duration = Math.max(Date.now() - 1000 * sentAt, 0);
      performance.measure("step-shown", { start: Math.max(performance.now() - duration, 0), duration });
    });
  }, [completedCount]);
}

type AttemptViewProps = { session: TutorSession; running: RunningMessage; progress: ProgressMessage };

export function AttemptView({ session, running, progress }: AttemptViewProps) {
  const { level, plus, ownCamera, watching } = running;
  const { summary, streams } = progress;
  const checklistProps = { setup: session.setup, summary, isGrouped: level === 2 };
  const getStaleClass = (name: StreamName) =>
    session.isConnected && ["on", "slow"].includes(streams[name] ?? "") ? "" : "stale";
  const seconds = Math.floor(summary.seconds);
  useStepTiming(progress);
  return (
    <div class={`attempt-view level-${level}`} data-frames={progress.frames}>
      <div class="row">
        <span class="clock" role="timer">
          {Math.floor(seconds / 60)}:{String(seconds % 60).padStart(2, "0")}
        </span>
        <span class="streams" role="status">
          <StreamBadges progress={progress} isConnected={session.isConnected} />
        </span>
        <button
          type="button"
          class="primary"
          disabled={session.isBusy || !session.isConnected}
          onClick={() => session.finishAttempt()}
        >
          Finish
        </button>
      </div>
      <div class="prompt">
        <p aria-live="polite">{level < 3 && formatPrompt(checklistProps)}</p>
        {progress.inArtery && (
          <p class="artery" role="alert">
            The needle is in the artery. Withdraw it.
          </p>
        )}
      </div>
      <div class="views">
        {plus && (
          <figure class={`ultrasound ${getStaleClass("ultrasound")}`}>
            <ElementHost element={session.canvases.ultrasound.canvas} />
            <figcaption>Ultrasound</figcaption>
          </figure>
        )}
        {level < 3 && watching.includes("tracking") && (
          <figure>
            <PhantomScene session={session} showsVessels={level === 1} />
            <figcaption>{level === 1 ? "Vessels, probe and needle" : "Probe and needle"}</figcaption>
          </figure>
        )}
        {level < 3 && (
          <figure class={getStaleClass("webcam")}>
            <ElementHost element={session.canvases.webcam.canvas} />
            <figcaption>Webcam</figcaption>
          </figure>
        )}
        {level === 3 && !plus && (
          <p class="empty">The attempt is being recorded. Press Finish when you are done.</p>
        )}
      </div>
      {level < 3 && <Checklist {...checklistProps} />}
      {ownCamera && session.camera.needsVideo && (
        <figure class="offscreen" aria-hidden="true">
          <ElementHost element={session.camera.video} />
        </figure>
      )}
    </div>
  );
}
