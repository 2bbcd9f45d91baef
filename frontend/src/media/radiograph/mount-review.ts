/** Mounts the review screen for radiographs. */

import { createReviewCommands } from "../../screens/review/commands";
import { mountReview } from "../../screens/review/mount";
import { appendViewer, Panes } from "../../screens/review/panes";
import { ReviewSession } from "../../screens/review/session";
import type { ProjectSetup } from "../../screens/shared/types";
import { RadiographScreen } from "./screen";

export function mountRadiographReview(root: HTMLElement, setup: ProjectSetup): void {
  mountReview(root, (host) => {
    const session = new ReviewSession(setup, new RadiographScreen(appendViewer(host)));
    return { session, commands: createReviewCommands(session, new Panes(host, session)) };
  });
}
