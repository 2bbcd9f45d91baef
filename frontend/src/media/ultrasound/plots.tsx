/** The plots below a clip: the status of each frame, vein size against time, and M-mode. */

import { useState } from "preact/hooks";
import type { AnnotationSet } from "../../annotations/shapes";
import type { CaseImage, VeinCurve } from "../../api/schema";
import type { PlayerCommands } from "../../player/commands";
import type { FrameRange } from "../../player/frame-cache";
import type { Player } from "../../player/player";
import {
  getFrameMidpoint,
  getFullSpan,
  groupIntoRanges,
  Lane,
  RangeBars,
  type TimeSpan,
  TransportBar,
  usePageSpan,
} from "../../player/timeline";
import { preventFocusChange } from "../../ui/controls";
import "./plots.css";
import { getFrameRange, getHiddenRanges, getMeasuredRange, getVeins, type Vein, VIEWS } from "./annotations";
import { type Caliper, formatSize, type TrackingResult } from "./tracking-result";

const Y_AXIS_PADDING_FACTOR = 1.15;
const MIN_M_MODE_HALF_LENGTH_PX = 20;
const LEGEND_LABELS = {
  drawn: "Drawn",
  followed: "Followed",
  unsure: "Unsure",
  jump: "Jump",
  hidden: "Not visible",
};

interface PlotsProps {
  player: Player;
  commands: PlayerCommands;
  image: CaseImage;
  annotations: AnnotationSet;
  tracking: TrackingResult | null;
  /** The editor's active view, if there is an editor. */
  view?: string;
}

function getStatusMessage(tracking: TrackingResult | null, image: CaseImage): string {
  if (tracking?.hasFailed) return "The walls cannot be followed just now";
  const pendingFrameCount = tracking?.latestResponse?.waiting;
  if (pendingFrameCount) return `Following: ${pendingFrameCount} frames to go`;
  return image.rate_assumed ? "The file has no times: 30 frames a second is assumed" : "";
}

export function Plots({ player, commands, image, annotations, tracking, view }: PlotsProps) {
  const veins = getVeins(annotations);
  const [selection, setSelection] = useState<[activeView: string | undefined, object: unknown] | null>(null);
  const vein =
    veins.find(({ object }) => selection?.[0] === view && object === selection?.[1]) ??
    veins.find((candidate) => candidate.view === view) ??
    veins[0];
  const curve = vein && tracking?.getCurve(vein.object);
  const span = usePageSpan(player);

  return (
    <section class="timeline" aria-label="Timeline" data-following={tracking?.isComplete ? "done" : "busy"}>
      <TransportBar player={player} commands={commands} />
      <Lane player={player} span={getFullSpan(player)} class="frames" label="Frame">
        {(veins.length ? veins : [undefined]).map((candidate, row, laneVeins) => (
          <g key={row} transform={`scale(1 ${1 / laneVeins.length}) translate(0 ${row})`}>
            <FrameBars times={player.times} annotations={annotations} vein={candidate} tracking={tracking} />
          </g>
        ))}
      </Lane>
      <p class="legend">
        {Object.entries(LEGEND_LABELS).map(([name, title]) => (
          <span key={name} class={name}>
            {title}
          </span>
        ))}
        {veins.length > 1 &&
          veins.map((candidate) => (
            <button
              key={candidate.object}
              type="button"
              class="command"
              aria-pressed={candidate === vein}
              onMouseDown={preventFocusChange}
              onClick={() => setSelection([view, candidate.object])}
            >
              Plot {VIEWS[candidate.view].title.toLowerCase()}
            </button>
          ))}
        <span class="tracking-status warn">{getStatusMessage(tracking, image)}</span>
      </p>
      <SizePlot player={player} span={span} curve={curve} tracking={tracking} />
      <MModeStrip
        player={player}
        span={span}
        image={image}
        curve={tracking?.latestResponse?.waiting ? undefined : curve}
      />
    </section>
  );
}

function FrameBars(props: {
  times: number[];
  annotations: AnnotationSet;
  vein?: Vein;
  tracking: TrackingResult | null;
}) {
  const { times, annotations, vein } = props;
  const curve = vein && props.tracking?.getCurve(vein.object);
  const [first, last] = getMeasuredRange(annotations, times);
  const excludedRanges: FrameRange[] = [
    [0, first - 1],
    [last + 1, times.length - 1],
  ];
  const bars: [className: string, ranges: FrameRange[], top: number, bottom: number][] = [
    ["followed", groupIntoRanges(curve?.frames ?? []), 0.38, 0.62],
    [
      "hidden",
      getHiddenRanges(annotations, vein?.object).map((shape) => getFrameRange(shape, times)),
      0.08,
      0.92,
    ],
    ["outside", excludedRanges.filter(([from, to]) => from <= to), 0, 1],
    ["drawn", vein?.keyframes.map(({ frame }) => [frame, frame]) ?? [], 0.05, 0.95],
    ["unsure", groupIntoRanges(curve?.unsure ?? []), 0.05, 0.33],
    ["jump", groupIntoRanges(curve?.jump ?? []), 0.67, 0.95],
  ];
  return (
    <>
      {bars.map(([name, ranges, top, bottom]) => (
        <RangeBars key={name} times={times} ranges={ranges} class={name} top={top} bottom={bottom} />
      ))}
    </>
  );
}

/** Build an SVG path through `getY` of each curve frame in `span`, with a gap wherever it returns null. */
function buildCurvePath(
  curve: VeinCurve,
  times: number[],
  span: TimeSpan,
  getY: (index: number) => number | null,
): string {
  let previous = Number.NaN;
  const segments = curve.frames.map((frame, row) => {
    const y = times[frame + 1] < span[0] || times[frame - 1] > span[1] ? null : getY(row);
    if (y === null) return "";
    const isConsecutive = frame === previous + 1;
    previous = frame;
    const coordinates = `${getFrameMidpoint(times, frame).toFixed(4)} ${y.toFixed(4)}`;
    return isConsecutive ? `L${coordinates}` : `M${coordinates}h0`;
  });
  return segments.join("");
}

/** Format the caption of the size plot. `extremes` is the maximum and minimum size, or empty if unknown. */
function formatSizeCaption(curve: VeinCurve, span: TimeSpan, extremes: number[]): string {
  const quantity = curve.kind === "area" ? "Area" : "Diameter";
  const caption = `${quantity} from ${span[0].toFixed(0)} to ${span[1].toFixed(1)} s`;
  if (!extremes.length) return caption;
  const [maxSize, minSize] = extremes;
  return `${caption}: ${minSize.toFixed(1)} to ${formatSize(maxSize, curve)}`;
}

function SizePlot(props: {
  player: Player;
  span: TimeSpan;
  curve?: VeinCurve;
  tracking: TrackingResult | null;
}) {
  const { player, span, curve, tracking } = props;
  const axisMax =
    Y_AXIS_PADDING_FACTOR *
    (curve?.sizes.reduce<number>((maxSize, size) => Math.max(maxSize, size ?? 0), 0) || 1);
  const measurements = tracking?.latestResponse?.measurements.objects?.find(
    ({ object }) => object === curve?.object,
  );
  const unit = curve?.unit.startsWith("mm") ? "mm" : "px";
  const maxSize = measurements?.[`max_${unit}`];
  const minSize = measurements?.[`min_${unit}`];
  const extremes =
    curve && !tracking?.latestResponse?.waiting && maxSize != null && minSize != null
      ? [maxSize, minSize]
      : [];
  const buildSizePath = (isUnsure: boolean) =>
    curve &&
    buildCurvePath(curve, player.times, span, (row) => {
      const size = curve.sizes[row];
      return size === null || tracking?.getFrame(curve.object, curve.frames[row])?.unsure !== isUnsure
        ? null
        : 1 - size / axisMax;
    });

  return (
    <figure>
      <Lane player={player} span={span} class="sizes">
        <path
          class="level"
          d={extremes.map((size) => `M${span[0]} ${1 - size / axisMax}H${span[1]}`).join("")}
        />
        <path class="size" d={buildSizePath(false)} />
        <path class="size unsure" d={buildSizePath(true)} />
      </Lane>
      <figcaption>
        {curve
          ? formatSizeCaption(curve, span, extremes)
          : "Once the vein is outlined, its size against time shows here."}
      </figcaption>
    </figure>
  );
}

const computeMedian = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1];

/** Return the median caliper, upper end first, extended so that both walls stay within it. */
function computeMModeLine(calipers: Caliper[]): Caliper {
  const orientedCalipers = calipers.map(([x0, y0, x1, y1]) =>
    y0 <= y1 ? [x0, y0, x1, y1] : [x1, y1, x0, y0],
  );
  const [x0, y0, x1, y1] = [0, 1, 2, 3].map((index) =>
    computeMedian(orientedCalipers.map((ends) => ends[index])),
  );
  const medianLength = Math.hypot(x1 - x0, y1 - y0);
  const maxLength = calipers.reduce(
    (maximum, [startX, startY, endX, endY]) => Math.max(maximum, Math.hypot(endX - startX, endY - startY)),
    0,
  );
  const halfLength = Math.max(MIN_M_MODE_HALF_LENGTH_PX, Math.min(maxLength, 3 * medianLength));
  const [dx, dy] = medianLength ? [(x1 - x0) / medianLength, (y1 - y0) / medianLength] : [0, 1];
  const x = (x0 + x1) / 2;
  const y = (y0 + y1) / 2;
  return [x - halfLength * dx, y - halfLength * dy, x + halfLength * dx, y + halfLength * dy].map(
    Math.round,
  ) as Caliper;
}

function MModeStrip({
  player,
  span,
  image,
  curve,
}: {
  player: Player;
  span: TimeSpan;
  image: CaseImage;
  curve?: VeinCurve;
}) {
  const calipers = curve?.calipers.filter((caliper) => caliper !== null) ?? [];
  const [x0, y0, x1, y1] = calipers.length ? computeMModeLine(calipers) : [0, 0, 0, 1];
  const hasCalipers = curve && calipers.length > 0;
  const url = `/api/cases/${image.case}/strip/?x0=${x0}&y0=${y0}&x1=${x1}&y1=${y1}&start_s=${span[0]}&end_s=${span[1]}`;
  const buildWallPath = (end: 0 | 2) =>
    hasCalipers
      ? buildCurvePath(curve, player.times, span, (row) => {
          const ends = curve.calipers[row];
          const projection = ends && (ends[end] - x0) * (x1 - x0) + (ends[end + 1] - y0) * (y1 - y0);
          return projection === null ? null : projection / ((x1 - x0) ** 2 + (y1 - y0) ** 2);
        })
      : "";
  return (
    <figure>
      <Lane player={player} span={span} class="strip" background={hasCalipers && <img src={url} alt="" />}>
        <path class="wall" d={buildWallPath(0) + buildWallPath(2)} />
      </Lane>
      <figcaption>{hasCalipers ? "M-mode at the site, with the walls as measured" : "M-mode"}</figcaption>
    </figure>
  );
}
