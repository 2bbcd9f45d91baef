/** Prop types shared by the workstation and review screens. */

import type { ComponentChildren } from "preact";
import type { ShortcutGroups } from "../../ui/controls";
import type { Command } from "../../ui/shortcuts";

/** The group and command names of `Groups`, with each command widened to `Command`. */
export type CommandGroups<Groups> = {
  [Group in keyof Groups]: Groups[Group] extends unknown[] ? Command[] : Record<keyof Groups[Group], Command>;
};

/** The parts of a screen that a media type can replace or extend. */
export interface MediaOverrides {
  /** Replaces the image tools in the left panel. */
  renderToolPanel?(): ComponentChildren;
  /** Replaces the notes in the corners of the image. */
  renderNotes?(): ComponentChildren;
  /** Replaces the mouse section of the shortcut dialog. */
  mouseHelp?: ShortcutGroups[string];
  /** Additional sections of the shortcut dialog. */
  extraShortcuts?: ShortcutGroups;
}
