/** Commands that select tools and labels and edit annotations. */

import { editShape, removeShape, replaceShape } from "../annotations/edits";
import { DEFAULT_LINE_WIDTH, getDeviceLabel } from "../annotations/shapes";
import type { Command } from "../ui/shortcuts";
import { ARROW_DIRECTIONS, getArrowKeys, panView } from "../viewer/commands";
import type { Viewer } from "../viewer/viewer";
import type { Editor, ToolName } from "./editor";
import { nudgeSelection } from "./handles";
import type { Toolbox } from "./toolbox";
import { cycleVisibility, getVisibilityTarget } from "./visibility";

const PAN_STEP_CSS_PX = { slow: 6, fast: 24 };
/** The size commands change a size by this fraction of itself. */
const SIZE_STEP_FRACTION = 1 / 8;
const SIZE_TITLES: Partial<Record<ToolName, string>> = {
  brush: "Brush size",
  eraser: "Eraser size",
  trace: "Line width",
};

export type ToolBinding = [tool: ToolName, title: string, key: string];

const DEFAULT_TOOL_BINDINGS: ToolBinding[] = [
  ["move", "Move", "V"],
  ["trace", "Trace", "T"],
  ["brush", "Brush", "B"],
  ["eraser", "Eraser", "E"],
  ["outline", "Outline", "O"],
  ["box", "Box", "X"],
  ["point", "Point", "P"],
  ["ruler", "Ruler", "R"],
  ["scale", "Set scale", "K"],
];

export function createLabelCommands(editor: Editor): Command[] {
  return editor.labels.map((label, index) => ({
    title: label.title,
    keys: [String(index + 1)],
    run: () => editor.selectLabel(label),
    isPressed: () => editor.label === label,
  }));
}

/** Create a command for each of `bindings` whose tool the protocol supports. */
export function createToolCommands(editor: Editor, bindings = DEFAULT_TOOL_BINDINGS): Command[] {
  return bindings
    .filter(([tool]) => editor.getLabelForTool(tool))
    .map(([tool, title, key]) => ({
      title,
      keys: [key],
      run: () => editor.selectTool(tool),
      isPressed: () => editor.tool === tool,
    }));
}

/** Return the selected line, or null if no line is selected or the brush or eraser is active. */
function getActiveLine({ selectedShape, tool }: Editor) {
  return selectedShape?.type === "line" && tool !== "brush" && tool !== "eraser" ? selectedShape : null;
}

/** Return the title and value, in image pixels, of the size that the size commands change, or null. */
export function getActiveSize(editor: Editor): { title: string; pixels: number } | null {
  const line = getActiveLine(editor);
  if (line) return { title: "Line width", pixels: line.width ?? DEFAULT_LINE_WIDTH };
  const title = SIZE_TITLES[editor.tool];
  return title ? { title, pixels: editor.brushSize } : null;
}

export function setActiveSize(editor: Editor, pixels: number, shouldAmend = false): void {
  const line = getActiveLine(editor);
  editor.setBrushSize(pixels);
  if (!line) return;
  const updatedLine = editShape(line, { width: editor.brushSize });
  editor.commit(replaceShape(editor.annotations, line, updatedLine), updatedLine, shouldAmend);
}

export function createEditCommands(editor: Editor, toolbox: Toolbox, viewer: Viewer) {
  const device = getDeviceLabel(editor.protocol);
  /** Wrap `change` so that it first ends any drag, which holds a snapshot of the previous annotations. */
  const makeEditAction = (change: (event?: KeyboardEvent) => void) => (event?: KeyboardEvent) => {
    toolbox.pointerController.endDrag();
    if (!editor.isLocked) change(event);
  };
  const makeResizeAction = (sign: number) => () => {
    const pixels = getActiveSize(editor)?.pixels;
    if (pixels) setActiveSize(editor, pixels + sign * Math.max(1, Math.round(pixels * SIZE_STEP_FRACTION)));
  };
  const makeSelectAction = (offset: number) => () => {
    const { selectedShape } = editor;
    const { shapes } = editor.annotations;
    const index = selectedShape ? shapes.indexOf(selectedShape) : Math.min(0, -offset);
    editor.selectShape(shapes.at((index + offset) % shapes.length) ?? null);
  };
  const panWithKey = (event?: KeyboardEvent) => {
    const step = event?.repeat || event?.shiftKey ? PAN_STEP_CSS_PX.fast : PAN_STEP_CSS_PX.slow;
    panView(viewer, ARROW_DIRECTIONS[event?.key ?? "ArrowUp"], step);
    toolbox.showCrosshair();
  };
  const makeNudgeAction = (pixels: number, movesEndOnly: boolean) =>
    makeEditAction((event) => {
      const [x, y] = viewer.view.toImageDirection(ARROW_DIRECTIONS[event?.key ?? "ArrowUp"]);
      if (!nudgeSelection(editor, [x * pixels, y * pixels], movesEndOnly, Boolean(event?.repeat))) {
        panWithKey(event);
      }
    });
  return {
    undo: {
      title: "Undo",
      keys: ["Ctrl+Z"],
      isRepeatable: true,
      run: makeEditAction(() => {
        if (!toolbox.traceTool.cancelPendingInput()) editor.undo();
      }),
      isEnabled: () =>
        editor.canUndo || editor.annotations !== editor.committedAnnotations || toolbox.traceTool.hasStarted,
    },
    redo: {
      title: "Redo",
      keys: ["Ctrl+Y", "Ctrl+Shift+Z"],
      isRepeatable: true,
      run: makeEditAction(() => editor.redo()),
      isEnabled: () => editor.canRedo,
    },
    addDevice: {
      title: `Start another ${device.title.toLowerCase()}`,
      keys: ["N"],
      run: async () => {
        await toolbox.waitUntilIdle();
        toolbox.cancelPendingInput();
        editor.selectLabel(device);
        editor.selectShape(null);
        editor.precedence.isAddingDevice = true;
      },
      isEnabled: () => device.many,
    },
    visibility: {
      title: "Tip or carina: estimated, not visible, off the film",
      keys: ["U"],
      run: makeEditAction(() => {
        const target = getVisibilityTarget(editor);
        if (target) cycleVisibility(editor, target);
      }),
    },
    decreaseSize: {
      title: "Smaller brush or line",
      keys: ["["],
      isRepeatable: true,
      run: makeResizeAction(-1),
    },
    increaseSize: {
      title: "Larger brush or line",
      keys: ["]"],
      isRepeatable: true,
      run: makeResizeAction(1),
    },
    previous: { title: "Select the previous mark", keys: [","], run: makeSelectAction(-1) },
    next: { title: "Select the next mark", keys: ["."], run: makeSelectAction(1) },
    remove: {
      title: "Delete the selected mark",
      keys: ["Delete", "Backspace"],
      run: makeEditAction(() => {
        if (editor.selectedShape) editor.commit(removeShape(editor.annotations, editor.selectedShape), null);
      }),
    },
    nudge: {
      title: "Nudge by a pixel",
      keys: getArrowKeys(),
      isRepeatable: true,
      run: makeNudgeAction(1, false),
    },
    nudgeFar: {
      title: "Nudge by ten",
      keys: getArrowKeys("Shift+"),
      isRepeatable: true,
      run: makeNudgeAction(10, false),
    },
    resizeBox: {
      title: "Nudge a box's lower right corner",
      keys: getArrowKeys("Alt+"),
      isRepeatable: true,
      run: makeNudgeAction(1, true),
    },
    pan: { title: "Pan", keys: getArrowKeys("Ctrl+"), isRepeatable: true, run: panWithKey },
    forcePan: {
      title: "Pan with the left button while held",
      keys: ["Space"],
      run: () => {
        toolbox.pointerController.isPanForced = true;
      },
      release: () => {
        toolbox.pointerController.isPanForced = false;
      },
    },
    click: {
      title: "Click in the middle of the view",
      keys: ["Enter", "Shift+Enter"],
      run: (event) => toolbox.clickAtCrosshair(event?.shiftKey),
    },
    cancelOrDeselect: {
      title: "Stop, or select nothing",
      keys: ["Escape"],
      run: makeEditAction(() => {
        editor.selectShape(toolbox.cancelPendingInput() ? editor.selectedShape : null);
        viewer.host.focus();
      }),
    },
  } satisfies Record<string, Command>;
}
