/** Mounts the workstation for ultrasound clips. */

import { render } from "preact";
import type { ToolName } from "../../editor/editor";
import { addTimelineContainer } from "../../player/timeline";
import type { ProjectSetup } from "../../screens/shared/types";
import { mountWorkstation } from "../../screens/workstation/mount";
import { useChangeEvents } from "../../ui/controls";
import { ClipAnnotationList } from "./annotation-list";
import { type ClipCommands, createClipCommands } from "./commands";
import { Plots } from "./plots";
import { ClipSession } from "./session";

const TOOL_HINTS: Partial<Record<ToolName, string>> = {
  outline: "Draw round the vein, or click points and then the first again.",
  brush: "Press inside or outside the outline, and push it.",
  point: "Click the vein in long axis, where its diameter is to be measured.",
  scale: "Click two marks of the depth scale.",
};

function Timeline({ session, commands }: { session: ClipSession; commands: ClipCommands }) {
  const { editor, read } = session;
  useChangeEvents(session, editor);
  if (!read) return null;
  const { player, committedAnnotations, tracking, view } = editor;
  return (
    <Plots
      player={player}
      tracking={tracking}
      view={view}
      commands={commands.playback}
      image={read.image}
      annotations={committedAnnotations}
    />
  );
}

export function mountUltrasoundWorkstation(root: HTMLElement, setup: ProjectSetup): void {
  mountWorkstation(root, setup, (store, host) => {
    const session = new ClipSession(setup, store, host);
    const commands = createClipCommands(session);
    render(<Timeline session={session} commands={commands} />, addTimelineContainer(host));
    return {
      session,
      commands,
      hints: TOOL_HINTS,
      extraShortcuts: { Clip: [...Object.values(commands.playback), ...Object.values(commands.frame)] },
      renderAnnotationList: () => <ClipAnnotationList editor={session.editor} commands={commands} />,
    };
  });
}
