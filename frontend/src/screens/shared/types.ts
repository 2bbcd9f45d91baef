/** API types for a read and its project. */

import type { WithAnnotations } from "../../annotations/shapes";
import { type AnnotationSet, toCanonicalJson } from "../../annotations/shapes";
import type * as api from "../../api/schema";

/** The project data that is embedded in the workstation and review pages. */
export interface ProjectSetup extends api.ProjectDetail {
  /** Set if cases come from a practice set instead of the queue. */
  practice?: { next_url: string; home_url: string };
}

export type SavedRead = WithAnnotations<api.SavedRead>;

export type Read = WithAnnotations<api.ReadDetail>;

export const getAnnotations = ({ shapes, answers }: AnnotationSet): AnnotationSet => ({ shapes, answers });

export const hasSameAnnotations = (a: AnnotationSet, b: AnnotationSet) =>
  a === b || toCanonicalJson(getAnnotations(a)) === toCanonicalJson(getAnnotations(b));
