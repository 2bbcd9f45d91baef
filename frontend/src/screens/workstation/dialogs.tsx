/** The workstation's skip, flag, scale and shortcut dialogs. */

import type { ComponentChildren } from "preact";
import { formatLength } from "../../annotations/rendering";
import type { Point } from "../../geometry/points";
import { Dialog, ShortcutDialog, useChangeEvents } from "../../ui/controls";
import { MOUSE_HELP } from "../../viewer/commands";
import type { WorkstationProps } from "./commands";
import type { WorkstationSession } from "./session";

const BURNED_IN_TEXT_REASON = "A name, a number or a face is in the picture";
const WRONG_VIEW_REASON = "It is not a frontal chest film";
const OTHER_REASON = "Another reason";
const REASONS = {
  skip: ["I am not sure about this one", "The picture is too poor to read", OTHER_REASON],
  flag: ["It needs a second opinion", WRONG_VIEW_REASON, BURNED_IN_TEXT_REASON, OTHER_REASON],
};

export function WorkstationDialogs({
  session,
  commands,
  extraShortcuts,
  mouseHelp = MOUSE_HELP,
}: WorkstationProps) {
  useChangeEvents(session);
  const { activeDialog } = session;
  const closeDialog = () => {
    session.toolbox.cancelPendingInput();
    session.update({ activeDialog: null });
  };
  if (!activeDialog) return null;
  if (activeDialog.kind === "scale") {
    return <ScaleDialog session={session} points={activeDialog.points} onClose={closeDialog} />;
  }
  if (activeDialog.kind !== "keys") {
    return <SkipDialog session={session} kind={activeDialog.kind} onClose={closeDialog} />;
  }
  const groups = {
    Case: Object.values(commands.workflow),
    ...extraShortcuts,
    Labels: commands.labels,
    Tools: commands.tools,
    Marks: Object.values(commands.edit).filter(
      (command) => command !== commands.edit.addDevice || commands.edit.addDevice.isEnabled?.(),
    ),
    View: Object.values(commands.view),
    "Mouse and touch": mouseHelp,
  };
  return <ShortcutDialog groups={groups} onClose={closeDialog} />;
}

interface FormDialogProps {
  title: string;
  submitLabel: string;
  onClose(): void;
  onSubmit(formData: FormData): void;
  children: ComponentChildren;
}

function FormDialog({ title, submitLabel, onClose, onSubmit, children }: FormDialogProps) {
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        class="dialog-form"
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit(new FormData(event.currentTarget));
        }}
      >
        {children}
        <div class="row">
          <button type="submit" class="primary">
            {submitLabel}
          </button>
          <button type="button" onClick={onClose}>
            Cancel
          </button>
        </div>
      </form>
    </Dialog>
  );
}

function SkipDialog({
  session,
  kind,
  onClose,
}: {
  session: WorkstationSession;
  kind: "skip" | "flag";
  onClose(): void;
}) {
  const onSubmit = (formData: FormData) => {
    const reason = String(formData.get("reason"));
    const note = String(formData.get("note")).trim();
    const fullReason = note && reason === OTHER_REASON ? note : [reason, note].filter(Boolean).join(": ");
    void (reason === BURNED_IN_TEXT_REASON
      ? session.reportBurnedInText()
      : session.skipRead(fullReason, kind === "flag"));
  };
  const { noun } = session.setup;
  const reasons = REASONS[kind].filter((reason) => noun === "film" || reason !== WRONG_VIEW_REASON);
  const [title, submitLabel] =
    kind === "skip"
      ? [`Leave this ${noun} to another reader`, "Skip"]
      : [`Send this ${noun} to a reviewer`, "Flag"];
  return (
    <FormDialog title={title} submitLabel={submitLabel} onClose={onClose} onSubmit={onSubmit}>
      <fieldset>
        <legend>Reason</legend>
        {reasons.map((reason, index) => (
          <label key={reason}>
            <input type="radio" name="reason" value={reason} defaultChecked={!index} /> {reason}
          </label>
        ))}
      </fieldset>
      <label>
        Note, without anyone's name
        <input name="note" maxLength={400} autocomplete="off" />
      </label>
    </FormDialog>
  );
}

function ScaleDialog({
  session,
  points,
  onClose,
}: {
  session: WorkstationSession;
  points: [Point, Point];
  onClose(): void;
}) {
  const spacing = session.editor.image.spacing_mm;
  const onSubmit = (formData: FormData) =>
    session.calibrateScale({ points, length_mm: Number(formData.get("length")) });
  return (
    <FormDialog
      title={`Set this ${session.setup.noun}'s scale`}
      submitLabel="Set the scale"
      onClose={onClose}
      onSubmit={onSubmit}
    >
      <p>
        Your line is {formatLength(...points, null)} long
        {spacing && `, or ${formatLength(...points, spacing)} by the present scale, which this replaces`}.
      </p>
      <label>
        Its true length in millimetres
        <input name="length" type="number" min="0.1" max="2000" step="any" required />
      </label>
    </FormDialog>
  );
}
