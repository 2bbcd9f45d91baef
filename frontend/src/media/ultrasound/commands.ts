/** The workstation's commands and shortcuts for clips. */

import type { AnnotationSet } from "../../annotations/shapes";
import { createToolCommands, type ToolBinding } from "../../editor/commands";
import { clampToImage } from "../../geometry/points";
import { createPlayerCommands } from "../../player/commands";
import { createWorkstationCommands, type WorkstationCommands } from "../../screens/workstation/commands";
import { type Command, UNAVAILABLE_COMMAND } from "../../ui/shortcuts";
import { getArrowKeys } from "../../viewer/commands";
import {
  confirmVein,
  createInterval,
  getFrameRange,
  getVeins,
  HIDDEN,
  isSuggested,
  removeShapes,
  VEIN,
  withoutShape,
  withRangeEdge,
} from "./annotations";
import type { ClipSession } from "./session";
import { createClipViewCommands, createSteppingCommands } from "./shared-commands";

const CLIP_TOOL_BINDINGS: ToolBinding[] = [
  ["outline", "Outline", "O"],
  ["brush", "Push", "B"],
  ["move", "Move", "V"],
  ["point", "Site", "P"],
  ["ruler", "Ruler", "R"],
  ["scale", "Set scale", "K"],
];

function createFrameCommands(session: ClipSession) {
  const { editor, toolbox } = session;
  const { player } = editor;
  const makeEditAction = (change: (annotations: AnnotationSet) => AnnotationSet | undefined) => () => {
    player.stopAtCurrentFrame();
    toolbox.pointerController.endDrag();
    if (session.isReady) editor.commit(change(editor.annotations) ?? editor.annotations, null);
  };
  /** Return the selected shape, else the active vein's outline on this frame, else the first outline. */
  const getActiveShape = () => {
    const veins = editor.visibleShapes.filter(({ label }) => label === VEIN);
    return editor.selectedShape ?? veins.find(({ object }) => object === editor.vein?.object) ?? veins[0];
  };
  return {
    start: {
      title: "Start here",
      keys: ["Shift+I"],
      run: makeEditAction((annotations) => withRangeEdge(annotations, player.times, "start", editor.frame)),
    },
    end: {
      title: "End here",
      keys: ["Shift+O"],
      run: makeEditAction((annotations) => withRangeEdge(annotations, player.times, "end", editor.frame)),
    },
    hide: {
      title: "Not visible: at one end of a range, then at the other",
      keys: ["N"],
      run: makeEditAction((annotations) => {
        const pendingRange = annotations.shapes.find((shape) => shape === editor.pendingHiddenRange);
        const from = pendingRange ? getFrameRange(pendingRange, player.times)[0] : editor.frame;
        // In an X-plane clip the vein can be hidden in one view only.
        const activeVeinId = getVeins(annotations).length > 1 ? editor.vein?.object : undefined;
        const owner = pendingRange ? pendingRange.object : activeVeinId;
        const range = createInterval(HIDDEN, [from, editor.frame], player.times, owner);
        editor.pendingHiddenRange = pendingRange ? null : range;
        return {
          ...annotations,
          shapes: [...removeShapes(annotations, (shape) => shape === pendingRange).shapes, range],
        };
      }),
    },
    confirmOutline: {
      title: "This outline is right: confirm the suggested vessel, or make it a keyframe",
      keys: ["Y"],
      run: makeEditAction((annotations) => {
        const shape = getActiveShape();
        const vein = getVeins(annotations).find(({ object }) => object === shape?.object);
        if (vein && isSuggested(vein)) return confirmVein(annotations, vein.object);
        if (shape?.type !== "outline" || !shape.points || shape.source === "drawn") return;
        editor.selectView(shape.attributes.view === "short" ? "short" : "long");
        return editor.addKeyframe(
          annotations,
          shape.points.map((point) => clampToImage(point, editor.image)),
        )[0];
      }),
    },
    remove: {
      title: "Delete this keyframe, or the selected ruler",
      keys: ["Delete", "Backspace"],
      run: makeEditAction((annotations) => {
        const shape = getActiveShape();
        return shape && annotations.shapes.includes(shape) ? withoutShape(annotations, shape) : undefined;
      }),
    },
  } satisfies Record<string, Command>;
}

export function createClipCommands(session: ClipSession) {
  const { editor, screen, setup } = session;
  const baseCommands = createWorkstationCommands(session);
  const { remove, ...frame } = createFrameCommands(session);
  const workstationCommands: WorkstationCommands = {
    workflow: {
      ...baseCommands.workflow,
      answerAbsent: { ...baseCommands.workflow.answerAbsent, title: "The vein is not seen in this clip" },
      previous: UNAVAILABLE_COMMAND,
      confirm: UNAVAILABLE_COMMAND,
    },
    labels: baseCommands.labels,
    tools: createToolCommands(editor, CLIP_TOOL_BINDINGS),
    edit: {
      ...baseCommands.edit,
      addDevice: UNAVAILABLE_COMMAND,
      visibility: UNAVAILABLE_COMMAND,
      previous: UNAVAILABLE_COMMAND,
      next: UNAVAILABLE_COMMAND,
      nudgeFar: UNAVAILABLE_COMMAND,
      resizeBox: UNAVAILABLE_COMMAND,
      forcePan: UNAVAILABLE_COMMAND,
      remove,
      nudge: { ...baseCommands.edit.nudge, keys: getArrowKeys("Alt+") },
      decreaseSize: { ...baseCommands.edit.decreaseSize, title: "Smaller brush" },
      increaseSize: { ...baseCommands.edit.increaseSize, title: "Larger brush" },
      cancelOrDeselect: {
        ...baseCommands.edit.cancelOrDeselect,
        run: () => {
          editor.pendingHiddenRange = null;
          baseCommands.edit.cancelOrDeselect.run();
        },
      },
    },
    view: createClipViewCommands(screen),
  };
  const playback = {
    ...createPlayerCommands(screen.player, setup.pitch),
    ...createSteppingCommands(screen.player, () => editor),
  };
  return { ...workstationCommands, playback, frame };
}

export type ClipCommands = ReturnType<typeof createClipCommands>;
