/** The left panel of the workstation: label, tool and view controls. */

import { getActiveSize, setActiveSize } from "../../editor/commands";
import { type Editor, MAX_BRUSH_PX } from "../../editor/editor";
import { CommandButton, useChangeEvents } from "../../ui/controls";
import { ViewButtons } from "../shared/components";
import type { WorkstationProps } from "./commands";

export function WorkstationToolPanel({ session, commands, renderToolPanel }: WorkstationProps) {
  const { editor, setup } = session;
  useChangeEvents(session, editor, session.screen);
  return (
    <>
      <header>
        <h1>
          <a href={setup.practice?.home_url ?? `/projects/${setup.slug}/`}>{setup.name}</a>
        </h1>
        {setup.practice ? (
          <span class="badge">Practice</span>
        ) : (
          <span class="muted">{session.todayReadCount} read today</span>
        )}
      </header>
      {renderToolPanel?.() ?? <ImageTools session={session} commands={commands} />}
      <div class="buttons single bottom-aligned">
        <CommandButton command={commands.workflow.keys}>All keys</CommandButton>
      </div>
    </>
  );
}

function ImageTools({ session, commands }: WorkstationProps) {
  const { editor } = session;
  const { edit } = commands;
  return (
    <>
      <h2>Mark</h2>
      <div class="buttons single">
        {commands.labels.map((command, index) => (
          <CommandButton key={command.title} command={command}>
            <i class="swatch" style={{ background: editor.labels[index].colour }} />
            {command.title}
          </CommandButton>
        ))}
      </div>
      <h2>Tool</h2>
      <div class="buttons">
        {commands.tools.map((command) => (
          <CommandButton key={command.title} command={command} />
        ))}
      </div>
      <SizeSlider editor={editor} />
      <div class="buttons">
        <CommandButton command={edit.undo} />
        <CommandButton command={edit.redo} />
      </div>
      <h2>View</h2>
      <ViewButtons viewer={session.screen.viewer} view={commands.view} />
    </>
  );
}

function SizeSlider({ editor }: { editor: Editor }) {
  const size = getActiveSize(editor);
  const pixels = size?.pixels ?? 1;
  const sizeMm = [
    ...new Set(editor.image.spacing_mm?.toReversed().map((spacing) => (spacing * pixels).toFixed(1))),
  ].join(" × ");
  const sizeLabel = `${Math.round(pixels)} px${sizeMm && `, ${sizeMm} mm`}`;
  // The square-root scale gives finer steps at small sizes, where one pixel matters.
  return (
    <label class={size ? "slider" : "slider invisible"}>
      <span>
        {size?.title} <span class="muted">{sizeLabel}</span>
      </span>
      <input
        type="range"
        min="1"
        max={Math.sqrt(MAX_BRUSH_PX)}
        step="0.1"
        value={Math.sqrt(pixels)}
        aria-valuetext={sizeLabel}
        onInput={(event) => setActiveSize(editor, event.currentTarget.valueAsNumber ** 2)}
      />
    </label>
  );
}
