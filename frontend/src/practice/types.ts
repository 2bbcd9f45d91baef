/** The data that is embedded in the answer page of a practice case. */

import type { Shape } from "../annotations/shapes";
import type { CaseImage, Protocol } from "../api/schema";

export interface AnswerPageData {
  image: CaseImage;
  /** The frame stride of a clip. */
  pitch: number;
  /** The approved shapes. */
  answer: Shape[];
  /** The reader's shapes. */
  own: Shape[];
  protocol: Protocol;
}
