/** Dragging of an interval's edge or a transition point. The playhead moves with it to show the frame. */

import type { Editor } from "../../editor/editor";
import type { Toolbox } from "../../editor/toolbox";
import type { Playback } from "../../player/player";
import { findNearestFrame } from "../../player/times";
import { type Edge, findMovedInterval, type Interval, moveEdge, snapEdge } from "./intervals";

export type EdgeDragStarter = (
  interval: Interval,
  edge: Edge,
  downEvent: PointerEvent,
  secondsPerPixel: number,
) => void;

/** Smaller movements count as a click, so that selecting an interval does not move it. */
const DRAG_THRESHOLD_PX = 3;

export function createEdgeDragStarter(editor: Editor, toolbox: Toolbox, player: Playback): EdgeDragStarter {
  return (interval, edge, downEvent, secondsPerPixel) => {
    toolbox.pointerController.endDrag();
    editor.selectShape(interval);
    player.seek(findNearestFrame(player.times, interval[edge]));
    if (editor.isLocked) return;
    toolbox.onPress();
    const initialAnnotations = editor.annotations;
    const abortController = new AbortController();
    const { signal } = abortController;
    const endDrag = () => {
      if (signal.aborted) return;
      abortController.abort();
      editor.commit();
    };
    // Any other commit aborts the drag, because `initialAnnotations` is then stale.
    editor.addEventListener("commit", () => abortController.abort(), { signal });
    toolbox.pointerController.adoptDrag(downEvent.pointerId, { onEnd: endDrag });

    let hasMoved = false;
    const handleMove = ({ clientX }: PointerEvent) => {
      hasMoved ||= Math.abs(clientX - downEvent.clientX) > DRAG_THRESHOLD_PX;
      if (!hasMoved) return;
      const timeS = snapEdge(
        player.times,
        interval,
        edge,
        interval[edge] + (clientX - downEvent.clientX) * secondsPerPixel,
      );
      const annotations = moveEdge(initialAnnotations, interval, edge, timeS);
      editor.showPreview(annotations);
      editor.selectShape(findMovedInterval(annotations, interval, edge));
      player.seek(findNearestFrame(player.times, timeS));
    };
    // Listeners are on the window, because the dragged element is re-rendered and the lanes can change page.
    const addListener = (
      type: "pointermove" | "pointerup" | "pointercancel",
      listener: (event: PointerEvent) => unknown,
    ) =>
      addEventListener(type, (event) => event.pointerId === downEvent.pointerId && listener(event), {
        signal,
      });
    addListener("pointermove", handleMove);
    addListener("pointerup", endDrag);
    addListener("pointercancel", () => editor.cancelPreview());
  };
}
