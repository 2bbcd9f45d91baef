/** Timeline lanes that show the tools, tasks and transition points of one or more reads. */

import type { ComponentChildren } from "preact";
import type { AnnotationSet, Shape } from "../../annotations/shapes";
import type { Protocol } from "../../api/schema";
import type { Playback } from "../../player/player";
import { getFullSpan, Lane, type TimeSpan, TransportBar, usePageSpan } from "../../player/timeline";
import { formatTime } from "../../player/times";
import { useChangeEvents } from "../../ui/controls";
import type { EdgeDragStarter } from "./edge-drag";
import {
  type Edge,
  getChoices,
  getIntervalName,
  getIntervals,
  getIntervalTitle,
  type Interval,
  roundTime,
  TASK,
  TRANSITION,
} from "./intervals";
import type { PlaybackCommands } from "./playback-commands";
import type { RecordingScreen } from "./screen";

/** Each block also shows its name, so colour is not the only cue. */
const COLOURS = [
  "#7cc4f0",
  "#f5b74e",
  "#6fdcb5",
  "#f3a6cd",
  "#f0e86a",
  "#c3b1ff",
  "#ff9d8a",
  "#b5c1cc",
  "#b4dd7a",
];

export const getIntervalColour = (protocol: Protocol, label: string, name: string) =>
  COLOURS[getChoices(protocol, label).findIndex(({ value }) => value === name) % COLOURS.length];

export const formatInterval = (protocol: Protocol, interval: Interval) =>
  `${getIntervalTitle(protocol, interval)}, ${[...new Set([interval.start_s, interval.end_s])].map(formatTime).join(" to ")}`;

export interface LaneRow {
  annotations: AnnotationSet;
  /** Set if several reads are shown. */
  title?: string;
  colour?: string;
  isSelected?: boolean;
}

interface LanesProps {
  player: Playback;
  commands: PlaybackCommands;
  protocol: Protocol;
  rows: LaneRow[];
  selected?: Shape | null;
  onSelect?(interval: Interval): void;
  /** Set if intervals can be dragged. */
  onEdgeDrag?: EdgeDragStarter;
}

function IntervalBlocks({
  intervals,
  span,
  protocol,
  selected,
  onSelect,
  onEdgeDrag,
}: { intervals: Interval[]; span: TimeSpan } & Pick<
  LanesProps,
  "protocol" | "selected" | "onSelect" | "onEdgeDrag"
>) {
  const [from, to] = span;
  const toPercent = (seconds: number) => (100 * (Math.min(Math.max(seconds, from), to) - from)) / (to - from);
  const getTransitionNumber = (interval: Interval) =>
    getChoices(protocol, TRANSITION).findIndex(({ value }) => value === getIntervalName(interval)) + 1;
  const renderHandle = (interval: Interval, edge: Edge) => {
    // An edge on another page gets no handle, because the visible end is only a clipped one.
    if (!onEdgeDrag || interval[edge] < roundTime(from) || interval[edge] > roundTime(to)) return null;
    const handlePointerDown = (event: PointerEvent) => {
      const lane = (event.currentTarget as HTMLElement).closest(".lane");
      if (event.button || !lane) return;
      event.stopPropagation();
      onEdgeDrag(interval, edge, event, (to - from) / lane.clientWidth);
    };
    return <span class={`drag-handle ${edge}`} onPointerDown={handlePointerDown} />;
  };
  return (
    <>
      {intervals
        .filter(({ start_s, end_s }) => start_s <= to && end_s >= from)
        .map((interval, index) => {
          const isPoint = interval.label === TRANSITION;
          const left = `${toPercent(interval.start_s)}%`;
          const width = `${toPercent(interval.end_s) - toPercent(interval.start_s)}%`;
          return (
            <span
              key={index}
              class={`${isPoint ? "pin" : "block"} ${interval.source}${interval === selected ? " selected" : ""}`}
              style={
                isPoint
                  ? { left }
                  : {
                      left,
                      width,
                      backgroundColor: getIntervalColour(protocol, interval.label, getIntervalName(interval)),
                    }
              }
              title={formatInterval(protocol, interval)}
              onPointerDown={() => onSelect?.(interval)}
            >
              {isPoint ? getTransitionNumber(interval) : getIntervalTitle(protocol, interval)}
              {renderHandle(interval, "start_s")}
              {!isPoint && renderHandle(interval, "end_s")}
            </span>
          );
        })}
    </>
  );
}

export function Lanes({ player, commands, protocol, rows, selected, onSelect, onEdgeDrag }: LanesProps) {
  const fullSpan = getFullSpan(player);
  const pageSpan = usePageSpan(player);
  const primaryRow = rows.find(({ isSelected }) => isSelected) ?? rows[0];
  const renderLane = (
    key: string,
    title: ComponentChildren,
    span: TimeSpan,
    intervals: Interval[],
    label?: string,
  ) => (
    <div key={key} class="line">
      <span class="line-title">{title}</span>
      <Lane
        player={player}
        span={span}
        label={label}
        class={label ? "overview" : ""}
        background={
          <>
            <IntervalBlocks
              intervals={intervals}
              span={span}
              protocol={protocol}
              selected={selected}
              {...(label ? {} : { onSelect, onEdgeDrag })}
            />
            {label && (
              <span
                class="page-indicator"
                style={{
                  left: `${(100 * pageSpan[0]) / fullSpan[1]}%`,
                  width: `${(100 * (pageSpan[1] - pageSpan[0])) / fullSpan[1]}%`,
                }}
              />
            )}
          </>
        }
      />
    </div>
  );
  const renderRowTitle = ({ title, colour, isSelected }: LaneRow) => (
    <span class={isSelected ? "selected-read" : ""}>
      <i class="swatch" style={{ background: colour }} />
      {title}
    </span>
  );
  return (
    <section class="timeline recording" aria-label="Timeline" data-reads={rows.length}>
      <TransportBar player={player} commands={commands} />
      {renderLane(
        "whole",
        "All of it",
        fullSpan,
        primaryRow ? getIntervals(primaryRow.annotations, TASK) : [],
        "Time",
      )}
      {protocol.labels.map(({ name, title }) => (
        <div key={name} class="lane-group">
          {rows[0]?.title && <span class="group-title">{title}s</span>}
          {rows.map((row, index) =>
            renderLane(
              `${index}`,
              row.title ? renderRowTitle(row) : `${title}s`,
              pageSpan,
              getIntervals(row.annotations, name),
            ),
          )}
        </div>
      ))}
      <p class="page-times muted">
        <span>{formatTime(pageSpan[0])}</span>
        <span>{formatTime(pageSpan[1])}</span>
      </p>
    </section>
  );
}

export function RecordingNotes({ screen, notice = "" }: { screen: RecordingScreen; notice?: string }) {
  useChangeEvents(screen);
  const details = [
    screen.metadata?.simulated && "Simulated",
    screen.metadata?.rate_assumed && "No times: 30 frames a second is assumed",
  ];
  const loadMessage = screen.loadError || (screen.loadStage === "none" && "Loading…");
  return (
    <div class="corner-notes upper">
      <span>{[...details, notice].filter(Boolean).join(" · ")}</span>
      <span class="warn">{loadMessage}</span>
    </div>
  );
}
