/** Clip commands shared by the workstation and the review screen. */

import type { AnnotationSet } from "../../annotations/shapes";
import type { Player } from "../../player/player";
import { groupIntoRanges } from "../../player/timeline";
import { type Command, UNAVAILABLE_COMMAND } from "../../ui/shortcuts";
import { createViewCommands } from "../../viewer/commands";
import type { ImageScreen } from "../../viewer/screen";
import { getVeins } from "./annotations";
import type { TrackingResult } from "./tracking-result";

export function createSteppingCommands(
  player: Player,
  getRead: () => { annotations: AnnotationSet; tracking: TrackingResult | null },
) {
  const getKeyframes = () =>
    getVeins(getRead().annotations).flatMap((vein) => vein.keyframes.map(({ frame }) => frame));
  const getUncertainFrames = () =>
    groupIntoRanges(getRead().tracking?.uncertainFrames ?? []).map(([first]) => first);
  /**
   * Create a command that seeks to the next frame of `getFrames` in the direction `sign`, wrapping around.
   */
  const makeSeekCommand = (title: string, key: string, getFrames: () => number[], sign: number) => ({
    title,
    keys: [key],
    isRepeatable: true,
    isEnabled: () => getFrames().length > 0,
    run: () => {
      const orderedFrames = getFrames().sort((a, b) => sign * (a - b));
      player.seek(orderedFrames.find((frame) => sign * (frame - player.targetFrame) > 0) ?? orderedFrames[0]);
    },
  });
  return {
    previousKeyframe: makeSeekCommand("Previous keyframe", ",", getKeyframes, -1),
    nextKeyframe: makeSeekCommand("Next keyframe", ".", getKeyframes, 1),
    previousUncertain: makeSeekCommand("Previous unsure stretch or jump", "Shift+J", getUncertainFrames, -1),
    nextUncertain: makeSeekCommand("Next unsure stretch or jump", "J", getUncertainFrames, 1),
  } satisfies Record<string, Command>;
}

/** Create the view commands, with those for radiographs and masks disabled. */
export function createClipViewCommands(screen: ImageScreen) {
  const view = createViewCommands(screen);
  return {
    ...view,
    preset: UNAVAILABLE_COMMAND,
    enhance: UNAVAILABLE_COMMAND,
    outlines: UNAVAILABLE_COMMAND,
    decreaseOpacity: UNAVAILABLE_COMMAND,
    increaseOpacity: UNAVAILABLE_COMMAND,
    fit: { ...view.fit, title: "Fit the frame" },
    actualSize: { ...view.actualSize, title: "One pixel to one screen pixel" },
  };
}
