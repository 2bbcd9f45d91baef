/** The commands and shortcuts of the review screen. */

import type { Command } from "../../ui/shortcuts";
import { ARROW_DIRECTIONS, createViewCommands, getArrowKeys, panView } from "../../viewer/commands";
import type { CommandGroups, MediaOverrides } from "../shared/props";
import {
  getApprovalBlocker,
  hasAllReads,
  isClosed,
  isReaderRead,
  type ReviewCase,
  type ReviewRead,
} from "./case";
import type { Panes } from "./panes";
import type { ReviewDialog, ReviewSession } from "./session";

const PAN_CSS_PX = 60;

function createDecisionCommands(session: ReviewSession) {
  const requireCase = (predicate: (reviewCase: ReviewCase) => unknown) => () =>
    session.isReady && !session.activeDialog && Boolean(session.case && predicate(session.case));
  const requireRead = (predicate: (reviewCase: ReviewCase, read: ReviewRead) => unknown) =>
    requireCase(
      (reviewCase) =>
        !reviewCase.held &&
        !isClosed(reviewCase) &&
        session.selectedRead &&
        predicate(reviewCase, session.selectedRead),
    );
  const makeDialogAction = (activeDialog: ReviewDialog) => () => session.update({ activeDialog });
  return {
    approve: {
      title: "Approve",
      keys: ["A"],
      run: () => {
        if (!session.screen.isNewlyShown) void session.approveRead();
      },
      isEnabled: requireRead((reviewCase, read) => !getApprovalBlocker(reviewCase, read)),
    },
    correct: {
      title: "Correct",
      keys: ["C"],
      run: () => session.startCorrection(),
      isEnabled: requireRead((reviewCase, read) => hasAllReads(reviewCase) && read.origin !== "model"),
    },
    returnRead: {
      title: "Return",
      keys: ["R"],
      run: makeDialogAction("return"),
      isEnabled: requireRead((_, read) => isReaderRead(read)),
    },
    exclude: {
      title: "Exclude",
      keys: ["X"],
      run: makeDialogAction("exclude"),
      isEnabled: () =>
        session.canExclude && !session.activeDialog && session.case !== null && !isClosed(session.case),
    },
    consensus: {
      title: "Consensus",
      keys: ["N"],
      run: () => session.proposeConsensus(),
      isEnabled: requireCase(
        (reviewCase) => hasAllReads(reviewCase) && reviewCase.reads.filter(isReaderRead).length > 1,
      ),
    },
    addReader: {
      title: "One more reader",
      keys: ["P"],
      run: () => session.addReader(),
      isEnabled: requireCase(hasAllReads),
    },
    requeue: {
      title: "Clear the flag",
      keys: ["Q"],
      run: () => session.requeueCase(),
      isEnabled: requireCase((reviewCase) => reviewCase.flag),
    },
    withdraw: {
      title: "Withdraw the decision",
      keys: ["U"],
      run: makeDialogAction("withdraw"),
      isEnabled: requireCase((reviewCase) => isClosed(reviewCase) && !reviewCase.frozen_in),
    },
    undo: {
      title: "Undo my last decision",
      keys: ["Ctrl+Z"],
      run: () => session.undoLastDecision(),
      isEnabled: () => !session.isBusy && !session.activeDialog && session.lastDecidedCaseId !== null,
    },
    defer: {
      title: "Leave it for later",
      keys: ["S"],
      run: () => session.deferCase(),
      isEnabled: () => !session.isBusy && !session.activeDialog && session.case !== null,
    },
    keys: {
      title: "This list",
      keys: ["?"],
      run: makeDialogAction("keys"),
      isEnabled: () => !session.activeDialog,
    },
    cancel: { title: "Cancel", keys: ["Escape"], run: () => session.update({ activeDialog: null }) },
  } satisfies Record<string, Command>;
}

function createReadCommands(session: ReviewSession, panes: Pick<Panes, "zoomToLandmarks">) {
  const hasSeveralReads = () => (session.case?.reads.length ?? 0) > 1;
  return {
    selectRead: {
      title: "Choose a read",
      keys: [..."123456789"],
      run: (event) =>
        session.update({ selectedRead: session.case?.reads[Number(event?.key) - 1] ?? session.selectedRead }),
      isEnabled: () => !session.activeDialog,
    },
    sideBySide: {
      title: "Side by side",
      keys: ["V"],
      run: () => session.update({ isSideBySide: !session.isSideBySide }),
      isPressed: () => session.isSideBySide,
      isEnabled: hasSeveralReads,
    },
    showOnlySelected: {
      title: "Only the chosen read",
      keys: ["O"],
      run: () => session.update({ showsOnlySelected: !session.showsOnlySelected }),
      isPressed: () => session.showsOnlySelected,
      isEnabled: () => hasSeveralReads() && !session.isSideBySide,
    },
    zoomToLandmarks: { title: "Zoom to the tips", keys: ["T"], run: () => panes.zoomToLandmarks() },
    pan: {
      title: "Pan",
      keys: getArrowKeys(),
      isRepeatable: true,
      run: (event) => panView(session.screen.viewer, ARROW_DIRECTIONS[event?.key ?? "ArrowUp"], PAN_CSS_PX),
    },
  } satisfies Record<string, Command>;
}

export function createReviewCommands(session: ReviewSession, panes: Pick<Panes, "zoomToLandmarks">) {
  return {
    decision: createDecisionCommands(session),
    reads: createReadCommands(session, panes),
    view: createViewCommands(session.screen),
  };
}

export interface ReviewProps extends MediaOverrides {
  session: ReviewSession;
  commands: CommandGroups<ReturnType<typeof createReviewCommands>>;
}
