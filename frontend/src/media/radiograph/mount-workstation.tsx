/** Mounts the workstation for radiographs. */

import { Editor } from "../../editor/editor";
import { Toolbox } from "../../editor/toolbox";
import type { ProjectSetup } from "../../screens/shared/types";
import { createWorkstationCommands } from "../../screens/workstation/commands";
import { mountWorkstation } from "../../screens/workstation/mount";
import { type ComponentFactory, WorkstationSession } from "../../screens/workstation/session";
import { Viewer } from "../../viewer/viewer";
import { PreviousImage } from "./previous-image";
import { RadiographScreen } from "./screen";

const createRadiographComponents: ComponentFactory = (host, protocol, onScaleDrawn) => {
  const editor = new Editor(protocol);
  const screen = new RadiographScreen(new Viewer(host));
  return { editor, screen, toolbox: new Toolbox(screen, editor, onScaleDrawn) };
};

export function mountRadiographWorkstation(root: HTMLElement, setup: ProjectSetup): void {
  mountWorkstation(root, setup, (store, host) => {
    const session = new WorkstationSession(setup, store, host, createRadiographComponents);
    return {
      session,
      commands: createWorkstationCommands(session),
      renderPreviousImage: (metadata) => <PreviousImage metadata={metadata} />,
    };
  });
}
