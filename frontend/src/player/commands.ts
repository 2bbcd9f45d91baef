/** Playback commands for clips. */

import type { Command } from "../ui/shortcuts";
import { type Playback, SPEEDS } from "./player";

/** Create the commands for `player`. `frameStride` is the number of frames in a large step. */
export function createPlayerCommands(player: Playback, frameStride: number) {
  const makeStepCommand = (title: string, key: string, frameCount: number) => ({
    title,
    keys: [key],
    isRepeatable: true,
    run: () => player.stepFrames(frameCount),
  });
  return {
    play: {
      title: "Play or pause",
      keys: ["Space"],
      run: () => (player.isPlaying ? player.pause() : player.play()),
    },
    previousFrame: makeStepCommand("Back a frame", "ArrowLeft", -1),
    nextFrame: makeStepCommand("On a frame", "ArrowRight", 1),
    stepBack: makeStepCommand(`Back ${frameStride} frames`, "Shift+ArrowLeft", -frameStride),
    stepForward: makeStepCommand(`On ${frameStride} frames`, "Shift+ArrowRight", frameStride),
    first: { title: "To the start", keys: ["Home"], run: () => player.seek(player.loopRange?.[0] ?? 0) },
    last: {
      title: "To the end",
      keys: ["End"],
      run: () => player.seek(player.loopRange?.[1] ?? player.frameCount - 1),
    },
    speed: {
      title: "Slower, or full speed again",
      keys: ["Shift+S"],
      run: () => player.setSpeed(SPEEDS[(SPEEDS.indexOf(player.speed) + 1) % SPEEDS.length]),
    },
  } satisfies Record<string, Command>;
}

export type PlayerCommands = ReturnType<typeof createPlayerCommands>;
