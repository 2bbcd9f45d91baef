/** Synchronised viewers that show all reads in one pane, or one read per pane. */

import {
  buildMaskLayers,
  drawPoint,
  drawShape,
  formatLength,
  type ShapeStyle,
} from "../../annotations/rendering";
import type { Shape } from "../../annotations/shapes";
import { clampToImage, type Point } from "../../geometry/points";
import { getBounds } from "../../geometry/rectangles";
import { type DragHandler, PointerController } from "../../viewer/pointer-controller";
import { type DrawContext, Viewer } from "../../viewer/viewer";
import { getReadColour, isClosed, type ReviewRead } from "./case";
import type { ReviewSession } from "./session";

const PIN_COLOUR = "#f2c255";
const MAX_PIN_CAPTION_LENGTH = 40;
/** The margin around the landmarks when zooming to them, as a fraction of the image's longer side. */
const LANDMARK_MARGIN_FRACTION = 0.06;

interface Pane {
  viewer: Viewer;
  title: HTMLElement;
  reads: ReviewRead[];
}

export function appendViewer(host: HTMLElement): Viewer {
  const element = host.appendChild(document.createElement("div"));
  element.className = "film";
  return new Viewer(element);
}

export class Panes {
  private readonly panes: Pane[] = [];
  private readonly mainViewer: Viewer;
  private isSynchronizing = false;

  constructor(
    private readonly host: HTMLElement,
    private readonly session: ReviewSession,
    /** Replaces the default rendering of a read, such as to draw only the current frame. */
    private readonly paintRead?: (drawContext: DrawContext, read: ReviewRead, style: ShapeStyle) => void,
  ) {
    this.mainViewer = session.screen.viewer;
    this.addPane(this.mainViewer);
    for (const source of [session, session.screen]) {
      source.addEventListener("change", () => this.updateLayout());
    }
  }

  /** Zoom to the bounding box of the tips and carinas of all reads. */
  zoomToLandmarks(): void {
    const points = this.session.case?.reads.flatMap((read) => read.landmarks.map(({ point }) => point));
    if (!points?.length) return;
    this.mainViewer.updateView((view) => {
      const { rows, columns } = view.image;
      const { left, top, right, bottom } = getBounds(
        points,
        LANDMARK_MARGIN_FRACTION * Math.max(rows, columns),
      );
      const [extentX, extentY] = view.getExtent({ rows: bottom - top, columns: right - left });
      view.zoomTo(Math.min(view.width / extentX, view.height / extentY));
      view.panTo([(left + right) / 2, (top + bottom) / 2], view.centre);
    });
  }

  /** Copy the main viewer's pixels to the other panes, such as after a clip changes frame. */
  synchronizePyramid(): void {
    for (const { viewer } of this.panes.slice(1)) viewer.setPyramid(this.mainViewer.pyramid);
  }

  private addPane(viewer: Viewer): void {
    const title = viewer.host.appendChild(document.createElement("span"));
    title.className = "pane-title";
    const pane: Pane = { viewer, title, reads: [] };
    this.panes.push(pane);
    viewer.painters.push((drawContext) => this.paintPane(drawContext, pane));
    viewer.addEventListener("change", () => this.synchronizeViews(viewer));
    new PointerController(viewer, {
      handlePress: (point) => this.handlePress(pane, point),
      handleHover: () => {},
    });
  }

  private handlePress({ reads }: Pane, point: Point): DragHandler | null {
    const { session } = this;
    if (session.activeDialog === "return") {
      const onMove = (points: Point[]) =>
        session.update({ pin: clampToImage(points[points.length - 1], this.mainViewer.view.image) });
      onMove([point]);
      return { onMove, onEnd: () => document.querySelector<HTMLElement>(".reason input")?.focus() };
    }
    if (reads.length === 1 && !session.activeDialog) session.update({ selectedRead: reads[0] });
    return null;
  }

  private updateLayout(): void {
    const { case: reviewCase, selectedRead, isSideBySide, showsOnlySelected } = this.session;
    // The model's read is hidden until it is selected, so that it does not bias the reviewer.
    const reads = (reviewCase?.reads ?? []).filter(
      (read) => read.origin !== "model" || read === selectedRead,
    );
    const otherReads = showsOnlySelected ? [] : reads.filter((read) => read !== selectedRead);
    const groups =
      isSideBySide && reads.length > 1
        ? reads.map((read) => [read])
        : [selectedRead ? [...otherReads, selectedRead] : []];
    const hasCountChanged = this.host.dataset.count !== String(groups.length);
    this.host.dataset.count = String(groups.length);
    this.host.classList.toggle("pinning", this.session.activeDialog === "return");
    while (this.panes.length < groups.length) this.addPane(appendViewer(this.host));
    for (const { viewer } of this.panes.splice(groups.length)) {
      viewer.dispose();
      viewer.host.remove();
    }
    for (const [index, pane] of this.panes.entries()) this.updatePane(pane, groups[index], groups.length > 1);
    if (hasCountChanged) this.synchronizeViews(this.mainViewer);
  }

  private updatePane(pane: Pane, reads: ReviewRead[], hasTitle: boolean): void {
    const { viewer, title } = pane;
    const { mainViewer, session } = this;
    pane.reads = reads;
    if (viewer.pyramid !== mainViewer.pyramid) {
      this.isSynchronizing = true;
      viewer.reset(mainViewer.view.image, mainViewer.defaultWindow);
      viewer.setPyramid(mainViewer.pyramid);
      this.isSynchronizing = false;
      this.synchronizeViews(mainViewer);
    }
    title.textContent = hasTitle
      ? `${(session.case?.reads.indexOf(reads[0]) ?? 0) + 1} ${reads[0].title}`
      : "";
    viewer.host.classList.toggle("selected-pane", hasTitle && reads[0] === session.selectedRead);
    viewer.setMasks(reads.flatMap((read) => buildMaskLayers(read.shapes, () => this.getStyle(read, pane))));
  }

  /** Copy the viewport and display settings of `source` to the other panes. */
  private synchronizeViews(source: Viewer): void {
    if (this.isSynchronizing) return;
    this.isSynchronizing = true;
    const { xAxis, yAxis, scale, isFitted, origin } = source.view;
    const centre = source.view.toImage(source.view.centre);
    for (const { viewer } of this.panes.filter((pane) => pane.viewer !== source)) {
      const targetView = viewer.view;
      if (
        String([targetView.xAxis, targetView.yAxis, targetView.scale, targetView.origin]) !==
        String([xAxis, yAxis, scale, origin])
      ) {
        viewer.updateView((view) => {
          Object.assign(view, { xAxis, yAxis, scale });
          if (isFitted) view.fit();
          else view.panTo(centre, view.centre);
        });
      }
      viewer.setDisplay(source.display);
      viewer.setAnnotationsHidden(source.areAnnotationsHidden);
      viewer.setMagnifying(source.isMagnifying);
    }
    this.isSynchronizing = false;
  }

  private getStyle(read: ReviewRead, { reads }: Pane, shape?: Shape): ShapeStyle {
    const { case: reviewCase, selectedRead } = this.session;
    const style = {
      colour: reviewCase ? getReadColour(reviewCase, read) : "",
      isDashed: reads.length > 1 && read !== selectedRead,
    };
    if (shape?.type !== "ruler" || !shape.points || style.isDashed) return style;
    return {
      ...style,
      caption: formatLength(shape.points[0], shape.points[1], reviewCase?.image.spacing_mm ?? null),
    };
  }

  private paintPane(drawContext: DrawContext, pane: Pane): void {
    const { case: reviewCase, pin } = this.session;
    for (const read of pane.reads) {
      const style = this.getStyle(read, pane);
      if (this.paintRead) {
        this.paintRead(drawContext, read, style);
        continue;
      }
      const fillSettings = {
        ...pane.viewer.display,
        masksOutlined: pane.viewer.display.masksOutlined || Boolean(style.isDashed),
      };
      for (const shape of read.shapes) {
        if (shape.type !== "point") {
          drawShape(drawContext, shape, this.getStyle(read, pane, shape), fillSettings);
        }
      }
      for (const { point } of read.landmarks) drawPoint(drawContext, point, style);
    }
    for (const { point, comment = "" } of reviewCase && !isClosed(reviewCase) ? reviewCase.history : []) {
      const caption =
        comment.length > MAX_PIN_CAPTION_LENGTH ? `${comment.slice(0, MAX_PIN_CAPTION_LENGTH)}…` : comment;
      if (point) drawPoint(drawContext, point, { colour: PIN_COLOUR, isDashed: true, caption });
    }
    if (pin) drawPoint(drawContext, pin, { colour: PIN_COLOUR, caption: "Your comment" });
  }
}
