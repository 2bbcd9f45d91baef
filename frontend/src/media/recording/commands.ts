/** Commands for annotating a recording. Each acts on the displayed frame, also during playback. */

import { withValue } from "../../annotations/edits";
import { getLabel } from "../../annotations/shapes";
import { clamp } from "../../geometry/points";
import { findNearestFrame, getFrameEnd } from "../../player/times";
import { createWorkstationCommands } from "../../screens/workstation/commands";
import type { WorkstationSession } from "../../screens/workstation/session";
import { disableCommands, UNAVAILABLE_COMMAND } from "../../ui/shortcuts";
import type { RecordingEditor } from "./editor";
import {
  assignFrom,
  type Edge,
  findIntervalAt,
  findMovedInterval,
  findTransition,
  getChoices,
  type Interval,
  moveEdge,
  roundTime,
  setTransition,
  TASK,
  TOOL,
  TRANSITION,
} from "./intervals";
import { createPlaybackCommands } from "./playback-commands";
import type { RecordingScreen } from "./screen";

const LANE_KEYS = {
  [TOOL]: { choiceKeys: "12345678", clearKey: "0" },
  [TASK]: { choiceKeys: "WERTYUIOP", clearKey: "N" },
};

export function createRecordingCommands(
  session: WorkstationSession,
  editor: RecordingEditor,
  screen: RecordingScreen,
) {
  const { player } = screen;
  const baseCommands = createWorkstationCommands(session);
  const makeLabelCheck = (label: string) => () =>
    session.isReady && !getLabel(editor.protocol, label).retired;
  const getSelectedInterval = () => editor.selectedShape as Interval | null;
  const hasSelection = () => session.isReady && editor.selectedShape !== null;

  const createLaneCommands = (label: keyof typeof LANE_KEYS) =>
    [...getChoices(editor.protocol, label), { value: null, title: `No ${label}` }].map(
      ({ value, title }, index) => ({
        value,
        title,
        keys: [value ? LANE_KEYS[label].choiceKeys[index] : LANE_KEYS[label].clearKey],
        run() {
          const annotations = assignFrom(
            editor.annotations,
            label,
            value,
            screen.currentTimeS,
            roundTime(getFrameEnd(player.times, player.frameCount - 1)),
          );
          editor.commit(annotations, findIntervalAt(annotations, label, screen.currentTimeS) ?? null);
        },
        isEnabled: makeLabelCheck(label),
        isPressed: () =>
          (findIntervalAt(editor.annotations, label, screen.currentTimeS)?.attributes.name ?? null) === value,
      }),
    );

  const selectTransition = (index: number) => {
    editor.transitionIndex = clamp(index, 0, editor.transitionChoices.length - 1);
    const interval = findTransition(
      editor.annotations,
      editor.transitionChoices[editor.transitionIndex].value,
    );
    if (interval && !player.isPlaying) player.seek(findNearestFrame(player.times, interval.start_s));
    editor.selectShape(interval ?? null);
  };
  const markTransition = (index: number) => {
    if (!makeLabelCheck(TRANSITION)()) return;
    const { value } = editor.transitionChoices[index];
    const annotations = setTransition(editor.annotations, value, screen.currentTimeS);
    const nextIndex = editor.transitionChoices.findIndex(
      (point, otherIndex) => otherIndex > index && !findTransition(annotations, point.value),
    );
    editor.transitionIndex = nextIndex < 0 ? index : nextIndex;
    editor.commit(annotations, findTransition(annotations, value));
  };
  const makeEdgeCommand = (title: string, key: string, edge: Edge) => ({
    title,
    keys: [key],
    run() {
      const interval = getSelectedInterval() as Interval;
      const annotations = moveEdge(editor.annotations, interval, edge, screen.currentTimeS);
      if (annotations !== editor.annotations) {
        editor.commit(annotations, findMovedInterval(annotations, interval, edge));
      }
    },
    isEnabled: hasSelection,
  });
  const isDeviceAbsent = () => editor.annotations.answers.device === "absent";

  const commands = {
    workflow: {
      ...baseCommands.workflow,
      previous: UNAVAILABLE_COMMAND,
      confirm: UNAVAILABLE_COMMAND,
      answerAbsent: {
        ...baseCommands.workflow.answerAbsent,
        title: "No step is done",
        keys: ["Shift+N"],
        run: () =>
          editor.commit({
            shapes: [],
            answers: withValue(editor.annotations.answers, "device", isDeviceAbsent() ? null : "absent"),
          }),
        isEnabled: () =>
          session.isReady && editor.annotations.shapes.every(({ source }) => source === "model"),
      },
    },
    labels: [],
    tools: [],
    view: disableCommands(baseCommands.view),
    edit: {
      ...disableCommands(baseCommands.edit),
      undo: baseCommands.edit.undo,
      redo: baseCommands.edit.redo,
      remove: { ...baseCommands.edit.remove, isEnabled: hasSelection },
      cancelOrDeselect: {
        title: "Select nothing",
        keys: ["Escape"],
        run() {
          editor.cancelPreview();
          editor.selectShape(null);
          screen.host.focus();
        },
      },
      start: makeEdgeCommand("Start the selected mark here", "[", "start_s"),
      end: makeEdgeCommand("End the selected mark here", "]", "end_s"),
    },
    toolLane: createLaneCommands(TOOL),
    taskLane: createLaneCommands(TASK),
    points: {
      mark: {
        title: "Mark the chosen point here",
        keys: ["Enter"],
        run: () => markTransition(editor.transitionIndex),
        isEnabled: makeLabelCheck(TRANSITION),
      },
      up: {
        title: "Choose the previous point",
        keys: ["ArrowUp"],
        isRepeatable: true,
        run: () => selectTransition(editor.transitionIndex - 1),
      },
      down: {
        title: "Choose the next point",
        keys: ["ArrowDown"],
        isRepeatable: true,
        run: () => selectTransition(editor.transitionIndex + 1),
      },
    },
    playback: createPlaybackCommands(
      screen,
      session.setup.pitch,
      () => editor.annotations,
      (interval) => editor.selectShape(interval),
    ),
  };
  return { commands, selectTransition };
}

export type RecordingCommands = ReturnType<typeof createRecordingCommands>;
