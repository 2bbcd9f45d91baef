/** Mounts the workstation for recordings. */

import { render } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Toolbox } from "../../editor/toolbox";
import { addTimelineContainer } from "../../player/timeline";
import { formatTime } from "../../player/times";
import type { ProjectSetup } from "../../screens/shared/types";
import { QuestionList } from "../../screens/workstation/annotation-list";
import { mountWorkstation } from "../../screens/workstation/mount";
import { WorkstationSession } from "../../screens/workstation/session";
import { CommandButton, preventFocusChange, useChangeEvents } from "../../ui/controls";
import { createRecordingCommands, type RecordingCommands } from "./commands";
import { createEdgeDragStarter, type EdgeDragStarter } from "./edge-drag";
import { RecordingEditor } from "./editor";
import { findIntervalAt, findTransition, type Interval, TASK, TOOL } from "./intervals";
import { formatInterval, getIntervalColour, Lanes, RecordingNotes } from "./lanes";
import { LANE_MOUSE_HELP } from "./playback-commands";
import { RecordingScreen } from "./screen";

interface RecordingProps extends RecordingCommands {
  session: WorkstationSession;
  editor: RecordingEditor;
  screen: RecordingScreen;
  onEdgeDrag: EdgeDragStarter;
}

function LaneButtons({ session, editor, screen, commands }: RecordingProps) {
  useChangeEvents(session, editor, screen);
  // Re-render when the current tool or task changes, not on every frame.
  const [, setActiveKey] = useState("");
  useLayoutEffect(() => {
    const updateActiveKey = () =>
      setActiveKey(
        [TOOL, TASK]
          .map((label) => findIntervalAt(editor.annotations, label, screen.currentTimeS)?.object)
          .join(),
      );
    for (const source of [screen.player, editor]) source.addEventListener("change", updateActiveKey);
  }, []);
  const renderLaneButtons = (label: string, heading: string, choices: typeof commands.toolLane) => (
    <>
      <h2>{heading}</h2>
      <div class="buttons single compact">
        {choices.map((command) => (
          <CommandButton key={command.title} command={command}>
            <i
              class="swatch"
              style={{
                background: command.value && getIntervalColour(editor.protocol, label, command.value),
              }}
            />
            {command.title}
          </CommandButton>
        ))}
      </div>
    </>
  );
  return (
    <>
      {renderLaneButtons(TOOL, "Tool from here on", commands.toolLane)}
      {renderLaneButtons(TASK, "Task from here on", commands.taskLane)}
      <div class="buttons spaced">
        <CommandButton command={commands.edit.undo} />
        <CommandButton command={commands.edit.redo} />
      </div>
    </>
  );
}

function TransitionList({ session, editor, screen, commands, selectTransition }: RecordingProps) {
  useChangeEvents(session, editor, screen);
  const list = useRef<HTMLOListElement>(null);
  useLayoutEffect(
    () => void list.current?.children[editor.transitionIndex]?.scrollIntoView({ block: "nearest" }),
    [editor.transitionIndex],
  );
  const selected = editor.selectedShape as Interval | null;
  return (
    <section aria-label="Marks">
      <h2>Transition points</h2>
      <ol class="marks points compact" ref={list}>
        {editor.transitionChoices.map(({ value, title }, index) => {
          const interval = findTransition(editor.annotations, value);
          return (
            <li key={value}>
              <button
                type="button"
                class="command"
                aria-pressed={index === editor.transitionIndex}
                onMouseDown={preventFocusChange}
                onClick={() => selectTransition(index)}
              >
                <span>
                  <span class="muted">{index + 1}</span> {title}
                </span>
                <span>{interval && formatTime(interval.start_s)}</span>
              </button>
            </li>
          );
        })}
      </ol>
      <div class="buttons single">
        <CommandButton command={commands.points.mark} />
        {commands.workflow.answerAbsent.isEnabled() && (
          <CommandButton command={commands.workflow.answerAbsent} />
        )}
      </div>
      <h2>Selected</h2>
      <p class="selected-mark" role="status">
        {selected ? (
          formatInterval(editor.protocol, selected)
        ) : (
          <span class="muted">Click a mark on the timeline.</span>
        )}
      </p>
      <div class="buttons triple">
        <CommandButton command={commands.edit.start}>Start</CommandButton>
        <CommandButton command={commands.edit.end}>End</CommandButton>
        <CommandButton command={{ ...commands.edit.remove, keys: ["Del"] }}>Delete</CommandButton>
      </div>
      <QuestionList editor={editor} />
    </section>
  );
}

function Timeline({ session, editor, screen, commands, onEdgeDrag }: RecordingProps) {
  useChangeEvents(session, editor, screen);
  if (!session.read) return null;
  const { protocol, annotations, selectedShape } = editor;
  return (
    <Lanes
      protocol={protocol}
      selected={selectedShape}
      onEdgeDrag={onEdgeDrag}
      player={screen.player}
      commands={commands.playback}
      rows={[{ annotations }]}
      onSelect={(interval) => editor.selectShape(interval)}
    />
  );
}

export function mountRecordingWorkstation(root: HTMLElement, setup: ProjectSetup): void {
  mountWorkstation(root, setup, (store, host) => {
    const editor = new RecordingEditor(setup.protocol);
    const screen = new RecordingScreen(host);
    const toolbox = new Toolbox(
      screen,
      editor,
      () => {},
      {},
      () => {},
    );
    const session = new WorkstationSession(setup, store, host, () => ({ editor, screen, toolbox }));
    const onEdgeDrag = createEdgeDragStarter(editor, toolbox, screen.player);
    const props = {
      session,
      editor,
      screen,
      onEdgeDrag,
      ...createRecordingCommands(session, editor, screen),
    };
    const { commands } = props;
    render(<Timeline {...props} />, addTimelineContainer(host));
    return {
      session,
      commands,
      extraShortcuts: {
        Playing: Object.values(commands.playback),
        "Tool from here on": commands.toolLane,
        "Task from here on": commands.taskLane,
        "Transition points": Object.values(commands.points),
      },
      mouseHelp: [
        { title: "Move a mark's end, or a transition point", keys: ["Drag it"] },
        ...LANE_MOUSE_HELP,
      ],
      renderAnnotationList: () => <TransitionList {...props} />,
      renderToolPanel: () => <LaneButtons {...props} />,
      renderNotes: () => <RecordingNotes screen={screen} />,
    };
  });
}
