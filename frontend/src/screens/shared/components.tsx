/** Components shared by the workstation and review screens. */

import type { CaseImage, CaseReport } from "../../api/schema";
import { CommandButton, useChangeEvents } from "../../ui/controls";
import type { Command } from "../../ui/shortcuts";
import type { createViewCommands } from "../../viewer/commands";
import { formatOrientation } from "../../viewer/orientation";
import { getPresetName } from "../../viewer/presets";
import type { ImageScreen } from "../../viewer/screen";
import type { Viewer } from "../../viewer/viewer";

export function ReportText({ report: { text, evidence } }: { report: CaseReport }) {
  const codePoints = [...text];
  const boundaries = [...new Set([0, ...evidence.flat(), codePoints.length])].sort((a, b) => a - b);
  return (
    <p class="prose">
      {boundaries.slice(1).map((end, index) => {
        const segment = codePoints.slice(boundaries[index], end).join("");
        return evidence.some(([from, to]) => from < end && end <= to) ? (
          <mark key={end}>{segment}</mark>
        ) : (
          segment
        );
      })}
    </p>
  );
}

export function SignInLink() {
  return <a href={`/accounts/login/?next=${encodeURIComponent(location.pathname)}`}>Sign in again</a>;
}

const SEX_LABELS: Record<string, string> = { M: "Male", F: "Female" };

function formatAge(years: number): string {
  return years < 2 ? `${Math.round(years * 12)} months` : `${Math.floor(years)} years`;
}

export function formatImageMetadata({
  view,
  age_years,
  sex,
  simulated,
  scale_doubtful,
  scale_note,
}: CaseImage): string {
  const age = age_years !== null && formatAge(age_years);
  const details = [simulated && "Simulated", view, age, sex && SEX_LABELS[sex]];
  return [...details, !scale_doubtful && scale_note].filter(Boolean).join(" · ");
}

export function ImageNotes({
  screen,
  metadata,
  hint,
}: {
  screen: ImageScreen;
  metadata: CaseImage;
  hint: string;
}) {
  const { view, display } = screen.viewer;
  useChangeEvents(screen, screen.viewer);
  const warnings = [
    formatOrientation(metadata.orientation, metadata.orientation_source),
    view.isMirrored && "Flipped",
    view.isRotated && "Rotated",
    display.inverted && "Inverted",
    screen.viewer.areAnnotationsHidden && "Marks hidden",
  ];
  const loadMessage = screen.loadError || (screen.loadStage !== "full" && "Loading full detail…");
  return (
    <>
      <div class="corner-notes upper">
        <span>{formatImageMetadata(metadata)}</span>
        <span class="warn">{[...warnings, loadMessage].filter(Boolean).join(" · ")}</span>
      </div>
      <div class="corner-notes">
        <span>{hint}</span>
        <span>{Math.round(view.scale * 100)}%</span>
      </div>
    </>
  );
}

export function ViewButtons({
  viewer,
  view,
}: {
  viewer: Viewer;
  view: Record<keyof ReturnType<typeof createViewCommands>, Command>;
}) {
  useChangeEvents(viewer);
  return (
    <>
      <div class="buttons">
        <CommandButton command={view.preset} class="wide">
          Window: {getPresetName(viewer)?.toLowerCase() ?? "your own"}
        </CommandButton>
        <CommandButton command={view.enhance} class="wide" />
        <CommandButton command={view.invert} />
        <CommandButton command={view.magnify} />
        <CommandButton command={view.fit}>Fit</CommandButton>
        <CommandButton command={view.actualSize}>1:1</CommandButton>
        <CommandButton command={view.rotate}>Rotate</CommandButton>
        <CommandButton command={view.flip}>Flip</CommandButton>
        <CommandButton command={view.outlines}>Edges</CommandButton>
        <CommandButton command={view.hide}>Hide</CommandButton>
      </div>
      <label class={view.decreaseOpacity.keys.length ? "slider" : "slider invisible"}>
        <span>Mask opacity</span>
        <input
          type="range"
          min="0.1"
          max="1"
          step="0.05"
          value={viewer.display.maskOpacity}
          onInput={(event) => viewer.setDisplay({ maskOpacity: event.currentTarget.valueAsNumber })}
        />
      </label>
    </>
  );
}
