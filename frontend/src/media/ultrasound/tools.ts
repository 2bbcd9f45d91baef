/** The editor tools that are specific to clips. */

import type { AnnotationSet, Shape } from "../../annotations/shapes";
import { OutlineTool } from "../../editor/tools/outline";
import { createPreviewDrag } from "../../editor/tools/shape-tools";
import type { Tool } from "../../editor/tools/tool";
import { clampToImage, type Point } from "../../geometry/points";
import type { DragHandler } from "../../viewer/pointer-controller";
import { getVeins, withSite } from "./annotations";
import type { ClipEditor } from "./editor";
import { PushTool } from "./push-tool";

/** An outline tool that ignores handles, so that a new outline can start on the one that it replaces. */
class KeyframeTool extends OutlineTool {
  constructor(protected override readonly editor: ClipEditor) {
    super(editor);
  }

  override get allowsHandleDrag(): boolean {
    return false;
  }

  protected override applyOutline(annotations: AnnotationSet, vertices: Point[]): [AnnotationSet, Shape] {
    return this.editor.addKeyframe(annotations, vertices);
  }
}

/** Sets the measurement site of the long-axis vein. */
class SiteTool implements Tool {
  readonly allowsHandleDrag = false;

  constructor(private readonly editor: ClipEditor) {}

  handlePress(point: Point): DragHandler | null {
    const { editor } = this;
    const { annotations, frame } = editor;
    const vein = getVeins(annotations).find(({ view }) => view === "long");
    if (!vein) return null;
    const showPreview = (to: Point) =>
      editor.showPreview(withSite(annotations, vein.object, frame, to), null);
    showPreview(clampToImage(point, editor.image));
    return createPreviewDrag(editor, showPreview);
  }
}

export function createClipTools(editor: ClipEditor) {
  const outline = new KeyframeTool(editor);
  return { outline, brush: new PushTool(editor, outline), point: new SiteTool(editor) };
}
