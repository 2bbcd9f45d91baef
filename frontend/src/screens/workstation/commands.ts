/** The commands and shortcuts of the workstation. */

import type { ComponentChildren } from "preact";
import { clearSuggestions, setAnswer } from "../../annotations/edits";
import { getDeviceLabel } from "../../annotations/shapes";
import type { CaseImage } from "../../api/schema";
import { createEditCommands, createLabelCommands, createToolCommands } from "../../editor/commands";
import type { ToolName } from "../../editor/editor";
import type { Command } from "../../ui/shortcuts";
import { createViewCommands } from "../../viewer/commands";
import type { CommandGroups, MediaOverrides } from "../shared/props";
import type { WorkstationSession } from "./session";

function createWorkflowCommands(session: WorkstationSession) {
  const { editor } = session;
  const isReady = () => session.isReady;
  const hasSuggestions = () => session.isReady && editor.hasSuggestions;
  const isDeviceAbsent = () => editor.annotations.answers.device === "absent";
  const device = getDeviceLabel(editor.protocol);
  return {
    submit: {
      title: "Submit and go on",
      keys: ["Ctrl+Enter"],
      run: () => {
        if (!session.hasUnseenAnnotations) void session.submitRead();
      },
      isEnabled: isReady,
    },
    accept: {
      title: "Accept the model's read and go on",
      keys: ["A"],
      run: () => {
        if (!session.screen.isNewlyShown) void session.submitRead();
      },
      isEnabled: hasSuggestions,
    },
    clear: {
      title: "Clear the model's read",
      keys: ["C"],
      run: () => editor.commit(clearSuggestions(editor.annotations)),
      isEnabled: hasSuggestions,
    },
    answerAbsent: {
      title: device.tools.includes("ruler") ? "There is none" : `There is no ${device.title.toLowerCase()}`,
      keys: ["0"],
      run: () =>
        editor.commit(
          setAnswer(editor.annotations, editor.protocol, "device", isDeviceAbsent() ? null : "absent"),
        ),
      isEnabled: isReady,
      isPressed: isDeviceAbsent,
    },
    details: {
      title: "Go to the details and questions",
      keys: ["Q"],
      run: () => document.querySelector<HTMLElement>(".findings select")?.focus(),
    },
    skip: {
      title: "Skip",
      keys: ["S"],
      run: () => session.update({ activeDialog: { kind: "skip" } }),
      isEnabled: () => session.canSkip,
    },
    flag: {
      title: "Flag",
      keys: ["G"],
      run: () => session.update({ activeDialog: { kind: "flag" } }),
      isEnabled: () => session.canSkip,
    },
    back: {
      title: "Back to the last case",
      keys: ["Shift+B"],
      run: () => session.reopenLastRead(),
      isEnabled: () => session.canGoBack,
    },
    previous: {
      title: "The patient's previous film",
      keys: ["Shift+P"],
      run: () => session.update({ showsPreviousImage: !session.showsPreviousImage }),
      isEnabled: () => Boolean(session.read?.previous_image),
      isPressed: () => session.showsPreviousImage,
    },
    confirm: {
      title: "Confirm a doubtful scale",
      keys: ["Shift+K"],
      run: () => session.calibrateScale({ confirm: true }),
      isEnabled: () => session.isReady && Boolean(session.read?.image.scale_doubtful),
    },
    keys: { title: "This list", keys: ["?"], run: () => session.update({ activeDialog: { kind: "keys" } }) },
  } satisfies Record<string, Command>;
}

export function createWorkstationCommands(session: WorkstationSession) {
  const { editor, toolbox, screen } = session;
  return {
    workflow: createWorkflowCommands(session),
    labels: createLabelCommands(editor),
    tools: createToolCommands(editor),
    edit: createEditCommands(editor, toolbox, screen.viewer),
    view: createViewCommands(screen),
  };
}

export type WorkstationCommands = CommandGroups<ReturnType<typeof createWorkstationCommands>>;

export interface WorkstationProps extends MediaOverrides {
  session: WorkstationSession;
  commands: WorkstationCommands;
  /** Replaces the default hints of these tools. */
  hints?: Partial<Record<ToolName, string>>;
  /** Replaces the default list of annotations. */
  renderAnnotationList?(): ComponentChildren;
  renderPreviousImage?(metadata: CaseImage): ComponentChildren;
}
