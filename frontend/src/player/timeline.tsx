/** The transport bar, and lanes with a common time axis and playhead. */

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { clamp } from "../geometry/points";
import { CommandButton, preventFocusChange, useChangeEvents } from "../ui/controls";
import type { PlayerCommands } from "./commands";
import type { FrameRange } from "./frame-cache";
import type { Playback } from "./player";
import "./timeline.css";
import { findFrameAt, formatTime, getFrameEnd } from "./times";

/** The times at a lane's left and right edges, in seconds. */
export type TimeSpan = [from: number, to: number];

export const getFullSpan = ({ times }: Playback): TimeSpan => [
  times[0],
  getFrameEnd(times, times.length - 1),
];

const PAGE_DURATION_S = 30;

/** Return the time span of the page that contains the playhead. A short clip has one page. */
export function usePageSpan(player: Playback): TimeSpan {
  const [from, to] = getFullSpan(player);
  const pageDuration = (to - from) / Math.ceil((to - from) / PAGE_DURATION_S);
  const getPageIndex = () => Math.floor((player.times[player.targetFrame] - from) / pageDuration);
  const [, setPageIndex] = useState(0);
  useLayoutEffect(() => {
    const updatePage = () => setPageIndex(getPageIndex());
    player.addEventListener("change", updatePage);
    return () => player.removeEventListener("change", updatePage);
  });
  return [from + getPageIndex() * pageDuration, from + (getPageIndex() + 1) * pageDuration];
}

/** Insert and return a timeline container after `imageElement`. */
export function addTimelineContainer(imageElement: HTMLElement): HTMLElement {
  const container = document.createElement("div");
  container.className = "timeline-container";
  imageElement.after(container);
  return container;
}

export function TransportBar({ player, commands }: { player: Playback; commands: PlayerCommands }) {
  useChangeEvents(player);
  const renderButton = (name: keyof PlayerCommands, symbol: string) => (
    <button
      type="button"
      class="command"
      aria-label={commands[name].title}
      title={commands[name].title}
      onMouseDown={preventFocusChange}
      onClick={() => commands[name].run()}
    >
      {symbol}
    </button>
  );
  return (
    <div class="transport">
      {renderButton("stepBack", "«")}
      {renderButton("previousFrame", "‹")}
      <CommandButton command={commands.play} class="play">
        {player.isPlaying ? "Pause" : "Play"}
      </CommandButton>
      {renderButton("nextFrame", "›")}
      {renderButton("stepForward", "»")}
      <CommandButton command={commands.speed}>{player.speed}× speed</CommandButton>
      <span class="position">
        Frame {player.frame} <span class="muted">of 0–{player.frameCount - 1}</span> ·{" "}
        {formatTime(player.times[player.frame])}
      </span>
    </div>
  );
}

interface LaneProps {
  player: Playback;
  span: TimeSpan;
  class: string;
  /** The accessible name. Only one lane has it, and acts as the slider for all of them. */
  label?: string;
  /** Content that fills the lane behind its SVG. */
  background?: ComponentChildren;
  children?: ComponentChildren;
}

/** A lane that seeks when dragged. `children` are SVG with x in seconds and y from 0 (top) to 1. */
export function Lane({ player, span, class: className, label, background, children }: LaneProps) {
  const [from, to] = span;
  const handleScrub = (event: PointerEvent) => {
    const lane = event.currentTarget as HTMLElement;
    if (event.type === "pointerdown") lane.setPointerCapture(event.pointerId);
    else if (!lane.hasPointerCapture(event.pointerId)) return;
    const { left, width } = lane.getBoundingClientRect();
    const { times } = player;
    const frame = findFrameAt(times, from + clamp((event.clientX - left) / width, 0, 0.9999) * (to - from));
    // Seeking to a frame that starts on the previous page would change the page on every pointer move.
    player.seek(times[frame] < from && times[frame + 1] < to ? frame + 1 : frame);
  };
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the playhead inside is the slider
    <div
      class={`lane ${className}`}
      onPointerDown={handleScrub}
      onPointerMove={handleScrub}
      onMouseDown={preventFocusChange}
    >
      {background}
      <svg viewBox={`${from} 0 ${to - from} 1`} preserveAspectRatio="none" aria-hidden="true">
        {children}
      </svg>
      <Playhead player={player} span={span} label={label} />
    </div>
  );
}

function Playhead({ player, span: [from, to], label }: Pick<LaneProps, "player" | "span" | "label">) {
  useChangeEvents(player);
  const { targetFrame, times } = player;
  const style = { translate: `${((getFrameMidpoint(times, targetFrame) - from) / (to - from)) * 100}%` };
  if (!label) return <div class="playhead" style={style} />;
  return (
    <div
      class="playhead"
      style={style}
      role="slider"
      tabIndex={0}
      aria-label={label}
      aria-valuemin={0}
      aria-valuemax={player.frameCount - 1}
      aria-valuenow={targetFrame}
      aria-valuetext={`Frame ${targetFrame}, ${formatTime(times[targetFrame])}`}
    />
  );
}

export const getFrameMidpoint = (times: number[], frame: number) =>
  (times[frame] + getFrameEnd(times, frame)) / 2;

/** Group ascending `frames` into ranges of consecutive indices. */
export function groupIntoRanges(frames: number[]): FrameRange[] {
  const ranges: FrameRange[] = [];
  for (const frame of frames) {
    const lastRange = ranges.at(-1);
    if (lastRange && frame <= lastRange[1] + 1) lastRange[1] = frame;
    else ranges.push([frame, frame]);
  }
  return ranges;
}

/** Draws a bar over each of `ranges`, between the lane heights `top` and `bottom`. */
export function RangeBars(props: {
  times: number[];
  ranges: FrameRange[];
  class: string;
  top: number;
  bottom: number;
}) {
  const { times, top, bottom } = props;
  const buildBarPath = ([first, last]: FrameRange) =>
    `M${times[first]} ${top}H${getFrameEnd(times, last)}V${bottom}H${times[first]}Z`;
  return <path class={props.class} d={props.ranges.map(buildBarPath).join("")} />;
}
