/** The editor for the intervals and transition points of a recording. */

import type { AnnotationSet } from "../../annotations/shapes";
import type { Protocol } from "../../api/schema";
import { Editor } from "../../editor/editor";
import {
  findTransition,
  getChoices,
  getIntervalName,
  type Interval,
  TRANSITION,
  updateDerivedPoints,
} from "./intervals";

export class RecordingEditor extends Editor {
  /** The index in `transitionChoices` of the transition point that Enter sets. */
  transitionIndex = 0;

  get transitionChoices() {
    return getChoices(this.protocol, TRANSITION);
  }

  override commit(
    annotations = this.annotations,
    getSelectedInterval = this.selectedShape,
    shouldAmend = false,
  ): void {
    const { task_edges } = this.protocol as Required<Protocol>;
    super.commit(
      updateDerivedPoints(this.committedAnnotations, annotations, task_edges),
      getSelectedInterval,
      shouldAmend,
    );
  }

  override loadRead(image: Editor["image"], annotations: AnnotationSet): void {
    this.transitionIndex = Math.max(
      0,
      this.transitionChoices.findIndex(({ value }) => !findTransition(annotations, value)),
    );
    super.loadRead(image, annotations);
    this.selectShape(null);
  }

  override selectShape(interval: Interval | null): void {
    if (interval?.label === TRANSITION) {
      this.transitionIndex = this.transitionChoices.findIndex(
        ({ value }) => value === getIntervalName(interval),
      );
    }
    super.selectShape(interval);
  }
}
