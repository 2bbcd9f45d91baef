/** Playback commands for recordings, which are minutes long and need larger steps than clips. */

import type { AnnotationSet } from "../../annotations/shapes";
import { createPlayerCommands } from "../../player/commands";
import { findFrameAt, findNearestFrame } from "../../player/times";
import type { Command } from "../../ui/shortcuts";
import { getIntervals, type Interval } from "./intervals";
import type { RecordingScreen } from "./screen";

const SKIP_S = 5;
const MAX_SPEED = 4;

export const LANE_MOUSE_HELP = [
  { title: "Go to a time, and select the mark there", keys: ["Click a lane"] },
  { title: "Turn the 3D view, or zoom it", keys: ["Drag", "Wheel"] },
];

/** Create the commands. `onVisit` is called with the interval that a previous or next command reaches. */
export function createPlaybackCommands(
  { player }: RecordingScreen,
  frameStride: number,
  getAnnotations: () => AnnotationSet,
  onVisit?: (interval: Interval) => void,
) {
  const makeSkipCommand = (title: string, key: string, offsetS: number) => ({
    title,
    keys: [key],
    isRepeatable: true,
    run() {
      const { isPlaying, times, targetFrame } = player;
      const frameAtOffset = findFrameAt(times, times[targetFrame] + offsetS);
      // Move by at least one frame, even if frames are longer than `offsetS`.
      if (offsetS > 0) player.seek(Math.max(frameAtOffset, targetFrame + 1));
      else player.seek(Math.min(frameAtOffset, targetFrame - 1));
      if (isPlaying && player.targetFrame < player.frameCount - 1) player.play(player.targetFrame);
    },
  });
  let lastVisitedId = "";
  const makeStepCommand = (title: string, key: string, direction: 1 | -1) => ({
    title,
    keys: [key],
    isRepeatable: true,
    run() {
      const entries = getIntervals(getAnnotations()).map((interval) => ({
        interval,
        frame: findNearestFrame(player.times, interval.start_s),
        id: `${interval.label} ${interval.object} ${interval.start_s}`,
      }));
      if (direction < 0) entries.reverse();
      // Intervals with the same start frame are visited one at a time.
      const currentIndex = entries.findIndex(
        ({ id, frame }) => id === lastVisitedId && frame === player.targetFrame,
      );
      const isAhead = (frame: number) =>
        direction > 0 ? frame >= player.targetFrame : frame < player.targetFrame;
      const nextEntry =
        currentIndex < 0 ? entries.find(({ frame }) => isAhead(frame)) : entries[currentIndex + 1];
      if (!nextEntry) return;
      lastVisitedId = nextEntry.id;
      player.seek(nextEntry.frame);
      onVisit?.(nextEntry.interval);
    },
  });
  return {
    ...createPlayerCommands(player, frameStride),
    faster: {
      title: "Faster, or normal speed again",
      keys: ["F"],
      run: () => player.setSpeed(player.speed < MAX_SPEED ? player.speed * 2 : 1),
    },
    skipBackward: makeSkipCommand(`Back ${SKIP_S} s`, "J", -SKIP_S),
    skipForward: makeSkipCommand(`On ${SKIP_S} s`, "L", SKIP_S),
    previousInterval: makeStepCommand("To the previous mark", ",", -1),
    nextInterval: makeStepCommand("To the next mark", ".", 1),
  } satisfies Record<string, Command>;
}

export type PlaybackCommands = ReturnType<typeof createPlaybackCommands>;
