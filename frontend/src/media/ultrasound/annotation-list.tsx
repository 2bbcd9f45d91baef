/** The annotation list of a clip: each vein with its keyframes, and the frame ranges. */

import { type Shape, SITE } from "../../annotations/shapes";
import { QuestionList } from "../../screens/workstation/annotation-list";
import { CommandButton, DeleteButton, preventFocusChange } from "../../ui/controls";
import {
  confirmVein,
  getFrameRange,
  getVeins,
  HIDDEN,
  isSuggested,
  SPAN,
  VEIN,
  type Vein,
  type VeinView,
  VIEWS,
  withoutShape,
  withView,
} from "./annotations";
import type { ClipCommands } from "./commands";
import type { ClipEditor } from "./editor";

export function ClipAnnotationList({ editor, commands }: { editor: ClipEditor; commands: ClipCommands }) {
  const { annotations, pendingHiddenRange } = editor;
  const veins = getVeins(annotations);
  const { frame, workflow, playback } = commands;
  const otherShapes = annotations.shapes.filter(({ label }) => label !== VEIN);
  return (
    <section aria-label="Marks">
      {veins.map((vein) => (
        <VeinRows key={vein.object} editor={editor} vein={vein} />
      ))}
      <ul class="marks">
        {otherShapes.map((shape, index) => (
          <ShapeRow key={index} editor={editor} shape={shape} />
        ))}
      </ul>
      <div class="buttons">
        <CommandButton command={frame.start} />
        <CommandButton command={frame.end} />
        <CommandButton command={frame.hide} class="wide">
          {pendingHiddenRange && annotations.shapes.includes(pendingHiddenRange)
            ? "Not visible up to here"
            : "Not visible from here"}
        </CommandButton>
        {veins.length > 0 && <CommandButton command={playback.nextUncertain}>Next to check</CommandButton>}
        {veins.length > 0 && <CommandButton command={frame.confirmOutline}>Keep outline</CommandButton>}
        {(!veins.length || editor.hasSuggestions) && (
          <CommandButton command={workflow.answerAbsent} class="wide" />
        )}
      </div>
      <QuestionList editor={editor} />
    </section>
  );
}

function VeinRows({ editor, vein }: { editor: ClipEditor; vein: Vein }) {
  const changeView = (view: VeinView) => {
    editor.commit(withView(editor.annotations, vein.object, view));
    editor.selectView(view);
  };
  return (
    <>
      <label class="choice vein">
        <span>
          <i class="swatch" style={{ background: VIEWS[vein.view].colour }} />
          The vein in
        </span>
        <select value={vein.view} onChange={(event) => changeView(event.currentTarget.value as VeinView)}>
          {Object.entries(VIEWS).map(([view, { title }]) => (
            <option key={view} value={view}>
              {title}
            </option>
          ))}
        </select>
      </label>
      <ul class="marks keyframes" aria-label={`Keyframes in ${VIEWS[vein.view].title.toLowerCase()}`}>
        {vein.keyframes.map((shape, index) => (
          <ShapeRow key={index} editor={editor} shape={shape} />
        ))}
      </ul>
      {isSuggested(vein) && (
        <div class="buttons single">
          <button
            type="button"
            class="command"
            onMouseDown={preventFocusChange}
            onClick={() => editor.commit(confirmVein(editor.annotations, vein.object), null)}
          >
            This is the vena cava: measure it
          </button>
        </div>
      )}
    </>
  );
}

function ShapeRow({ editor, shape }: { editor: ClipEditor; shape: Shape }) {
  const { player } = editor;
  const [first, last] =
    shape.type === "interval" ? getFrameRange(shape, player.times) : [shape.frame, shape.frame];
  const veins = getVeins(editor.annotations);
  const owner =
    veins.length > 1 && shape.label === HIDDEN && veins.find(({ object }) => object === shape.object);
  const name =
    {
      [VEIN]: shape.source === "model" ? "Suggested" : "Frame",
      [SITE]: "Measuring site, frame",
      [SPAN]: "Start and end,",
      [HIDDEN]: `Not visible${owner ? ` in ${VIEWS[owner.view].title.toLowerCase()}` : ""},`,
    }[shape.label] ?? "Ruler, frame";
  const title = `${name} ${first}${last > first ? `–${last}` : ""}`;
  return (
    <li>
      <button
        type="button"
        class="command"
        onMouseDown={preventFocusChange}
        onClick={() => player.seek(first)}
      >
        {title}
      </button>
      <DeleteButton
        title={title}
        onDelete={() => editor.commit(withoutShape(editor.annotations, shape), null)}
      />
    </li>
  );
}
