/** The model's warning, and the controls that correct a radiograph's orientation. */

import { ApiError, requestJson } from "../../api/client";
import type { Orientation } from "../../api/schema";
import { useChangeEvents } from "../../ui/controls";
import { formatOrientation, getOrientation } from "../../viewer/orientation";
import type { Read } from "../shared/types";
import type { WorkstationSession } from "./session";

/** Store `orientation` for the image of `read`, and reopen the draft with its new measurements. */
async function saveOrientation(
  session: WorkstationSession,
  read: Read,
  orientation: Orientation,
): Promise<void> {
  try {
    await session.autosave?.flush();
    await requestJson("POST", `/api/cases/${read.case}/orientation/`, { orientation });
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return session.update({ errorMessages: [error.message] });
  }
  await session.autosave?.flush();
  if (session.read?.id === read.id) await session.start(String(read.id));
}

export function ImageWarnings({ session, read }: { session: WorkstationSession; read: Read }) {
  const { viewer } = session.screen;
  useChangeEvents(viewer);
  const { image, model_warning: warning } = read;
  const correctionText = formatOrientation(image.orientation, image.orientation_source);
  const viewOrientation = getOrientation(viewer.view);
  const isChanged = viewOrientation !== image.orientation;
  const isRadiograph = !image.frames_url;
  return (
    <>
      {warning && <p class="notice warning">Model warning: {warning.message}.</p>}
      {isRadiograph && (correctionText || warning || isChanged) && (
        <section class="notice" aria-label="Orientation">
          <p>
            {correctionText && `${correctionText}. `}
            {isChanged
              ? "Measurements do not follow this view until it is saved."
              : "If it is not upright with the patient's left on your right, correct it."}
          </p>
          <div class="buttons">
            <button type="button" onClick={() => viewer.updateView((view) => view.rotate())}>
              Rotate
            </button>
            <button type="button" onClick={() => viewer.updateView((view) => view.flip())}>
              Flip
            </button>
            <button
              type="button"
              class="wide"
              disabled={!session.isReady || !(isChanged || warning || image.orientation_source !== "reader")}
              onClick={() => saveOrientation(session, read, viewOrientation)}
            >
              Save this view as upright
            </button>
          </div>
        </section>
      )}
    </>
  );
}
