/** Mounts the live tutor page. */

import { render } from "preact";
import { useChangeEvents } from "../ui/controls";
import { onSignOut } from "../ui/sign-out";
import { AttemptView } from "./attempt-view";
import type { TutorSetup } from "./messages";
import { TutorSession } from "./session";
import { SetupView } from "./setup-view";
import "./tutor.css";

function Tutor({ session }: { session: TutorSession }) {
  useChangeEvents(session);
  const { running, progress, fatalMessage, errorMessage } = session;
  const isRunning = running && progress;
  return (
    <>
      <h1 class={isRunning ? "visually-hidden" : ""}>Tutor</h1>
      {(fatalMessage || errorMessage) && (
        <p class="notice error" role="alert">
          {fatalMessage || errorMessage}
        </p>
      )}
      {isRunning ? (
        <AttemptView session={session} running={running} progress={progress} />
      ) : (
        !fatalMessage && <SetupView session={session} />
      )}
    </>
  );
}

export function mountTutor(root: HTMLElement, setup: TutorSetup): void {
  const session = new TutorSession(setup);
  onSignOut(() => session.connection.disconnect("You have signed out."));
  render(<Tutor session={session} />, root);
}
