/** Generated from the OpenAPI schema by `make api-types`. Do not edit. */

/**
 * The patient directions of the stored x and y axes, as in DICOM's PatientOrientation (0020,0020).
 *
 * The upright view has x towards the patient's left and y towards the feet. It is obtained by transposing
 * the stored pixels if `transposes`, and then reversing the axes named by `flips_x` and `flips_y`.
 */
export type Orientation = "LF" | "RF" | "RH" | "LH" | "HL" | "FR" | "FL" | "HR";
export type OrientationSource = "assumed" | "header" | "model" | "reader";
export type CaseState = "to_read" | "in_review" | "returned" | "approved" | "excluded";
export type ObjectId = number | string;
export type Point = [number, number];
export type FlagSource = "approved_read" | "model" | "report";
export type FrameRun = [number | string, number, number, number];
export type JobState = "queued" | "running" | "done" | "failed" | "cancelled";
export type ShapeType = "mask" | "line" | "point" | "box" | "ruler" | "outline" | "interval";
export type ProjectList = ProjectDetail[];
export type ReadState = "draft" | "submitted" | "returned" | "replaced" | "skipped";
export type ReadMeasurements =
  | (RadiographMeasurements & {
      attempt_s?: never;
      breathing?: never;
    })
  | (ClipMeasurements & {
      at_detector?: never;
      attempt_s?: never;
    })
  | (RecordingMeasurements & {
      at_detector?: never;
      breathing?: never;
    });
export type ReadOrigin = "person" | "model" | "consensus" | "correction" | "import";

export interface paths {
  [k: string]: never;
}
export interface webhooks {
  [k: string]: never;
}
export interface components {
  schemas: {
    AgreementPeriod: AgreementPeriod;
    AttributeValues: AttributeValues;
    BlindingNotice: BlindingNotice;
    CalibrationRequest: CalibrationRequest;
    CaseImage: CaseImage;
    CasePage: CasePage;
    CaseReport: CaseReport;
    CaseRow: CaseRow;
    CaseState: CaseState;
    ChunkReceipt: ChunkReceipt;
    ClipMeasurements: ClipMeasurements;
    ContingencyRow: ContingencyRow;
    CorrectionContext: CorrectionContext;
    DerivedPoint: DerivedPoint;
    DeviceMeasurements: DeviceMeasurements;
    DraftSentence: DraftSentence;
    Evidence: Evidence;
    ExclusionRequest: ExclusionRequest;
    Findings: Findings;
    FindingsCorrectionRequest: FindingsCorrectionRequest;
    FlagSource: FlagSource;
    FrameRun: FrameRun;
    HistoryEvent: HistoryEvent;
    ImportIssue: ImportIssue;
    ImportReport: ImportReport;
    JobState: JobState;
    JobStatus: JobStatus;
    Label: Label;
    LineFinding: LineFinding;
    ModelWarning: ModelWarning;
    NextReviewRequest: NextReviewRequest;
    ObjectId: ObjectId;
    Orientation: Orientation;
    OrientationRequest: OrientationRequest;
    OrientationSource: OrientationSource;
    Point: Point;
    ProjectDetail: ProjectDetail;
    ProjectList: ProjectList;
    Protocol: Protocol;
    Question: Question;
    QuestionChoice: QuestionChoice;
    RadiographMeasurements: RadiographMeasurements;
    ReadDetail: ReadDetail;
    ReadDifferences: ReadDifferences;
    ReadErrorResponse: ReadErrorResponse;
    ReadMeasurements: ReadMeasurements;
    ReadOrigin: ReadOrigin;
    ReadState: ReadState;
    RecordingMeasurements: RecordingMeasurements;
    ReportAgreement: ReportAgreement;
    ReportFindings: ReportFindings;
    ReturnFeedback: ReturnFeedback;
    ReturnRequest: ReturnRequest;
    ReviewCase: ReviewCase;
    ReviewLandmark: ReviewLandmark;
    ReviewOutcome: ReviewOutcome;
    ReviewRead: ReviewRead;
    Rle: Rle;
    RulerMeasurement: RulerMeasurement;
    SaveDraftRequest: SaveDraftRequest;
    SavedRead: SavedRead;
    Score: Score;
    Shape: Shape;
    ShapeType: ShapeType;
    SkipRequest: SkipRequest;
    StoredMask: StoredMask;
    StoredShape: StoredShape;
    SubmitRequest: SubmitRequest;
    SummaryRow: SummaryRow;
    TableImportResult: TableImportResult;
    TablesRequest: TablesRequest;
    TaskEdges: TaskEdges;
    TrackedOutline: TrackedOutline;
    TrackingProgress: TrackingProgress;
    TrackingRequest: TrackingRequest;
    TutorTicket: TutorTicket;
    UploadConflictResponse: UploadConflictResponse;
    UploadRequest: UploadRequest;
    UploadSession: UploadSession;
    UploadedFile: UploadedFile;
    VeinCurve: VeinCurve;
    VeinMeasurements: VeinMeasurements;
    VersionState: VersionState;
    Vessel: Vessel;
    WithdrawalRequest: WithdrawalRequest;
    WorklistEntry: WorklistEntry;
    WorklistPage: WorklistPage;
    ErrorResponse: ErrorResponse;
  };
  responses?: never;
  parameters?: never;
  requestBodies?: never;
  headers?: never;
  pathItems?: never;
}
export interface AgreementPeriod {
  start: string;
  films: number;
  presence_agreement: number | null;
  mean_difference_mm: number | null;
}
export interface AttributeValues {
  [k: string]: string | boolean | number | null;
}
export interface BlindingNotice {
  text: string;
  /**
   * Whether a POST to the case's `review/` route reveals the reads.
   */
  can_reveal: boolean;
}
export interface CalibrationRequest {
  /**
   * @default null
   */
  points?: [[number, number], [number, number]] | null;
  /**
   * @default null
   */
  length_mm?: number | null;
  /**
   * @default false
   */
  confirm?: boolean;
}
/**
 * A case's image: its metadata with the case's calibration, and the URLs of its pixels.
 */
export interface CaseImage {
  case: number;
  rows: number;
  columns: number;
  frames: number;
  /**
   * Row and column spacing; null if the image has no scale.
   */
  spacing_mm: [number, number] | null;
  scale_note: string;
  /**
   * Whether the spacing is implausible and has not been confirmed.
   */
  scale_doubtful: boolean;
  /**
   * The height of a stored pixel divided by its width.
   */
  pixel_aspect: number;
  orientation: Orientation;
  orientation_source: OrientationSource;
  /**
   * The pixel values that are initially displayed as black and as white.
   */
  window: [number, number];
  view: string;
  age_years: number | null;
  sex: string;
  simulated: boolean;
  version: number;
  preview_url: string;
  pixels_url: string;
  probability_url: string | null;
  /**
   * Only for a clip or a recording.
   *
   * @default ""
   */
  frames_url?: string;
  /**
   * The time of each frame. Only for a clip or a recording.
   *
   * @default []
   */
  times_s?: number[];
  /**
   * Whether the file had no frame times. Only for a clip or a recording.
   *
   * @default false
   */
  rate_assumed?: boolean;
  /**
   * Only for a recording.
   *
   * @default []
   */
  streams?: string[];
  /**
   * The phantom's vessels; null if the project has no phantom. Only for a recording.
   *
   * @default null
   */
  vessels?: Vessel[] | null;
  /**
   * The tracked tools that have no calibration. Only for a recording.
   *
   * @default []
   */
  uncalibrated?: string[];
}
export interface Vessel {
  name: string;
  kind: "vein" | "artery";
  radius_mm: number;
  /**
   * @maxItems 500
   */
  centre_line: [[number, number, number], [number, number, number], ...[number, number, number][]];
}
export interface CasePage {
  cases: CaseRow[];
  /**
   * The `after` parameter of the next page; null on the last page.
   */
  after: number | null;
}
export interface CaseRow {
  id: number;
  state: CaseState;
  readers_wanted: number;
  /**
   * The reason that a reader gave for sending the case to review; empty if it is not flagged.
   */
  flag: string;
  split: "train" | "validation" | "test" | "unassigned";
  view: string;
  /**
   * Whether the image is quarantined until it is checked for identifying text.
   */
  held: boolean;
  simulated: boolean;
  /**
   * A username.
   */
  assigned_to: string | null;
  /**
   * The number of current submitted reads.
   */
  reads: number;
}
export interface CaseReport {
  text: string;
  /**
   * The start and end of each span that supports a finding, in code points.
   */
  evidence: [number, number][];
}
export interface ChunkReceipt {
  /**
   * The number of bytes of the file received so far.
   */
  received: number;
}
/**
 * A clip's veins and rulers. The keys of `VeinMeasurements` repeat those of the main vein.
 */
export interface ClipMeasurements {
  kind?: "diameter" | "area";
  collapsibility?: number | null;
  distensibility?: number | null;
  max_px?: number | null;
  min_px?: number | null;
  max_mm?: number | null;
  min_mm?: number | null;
  max_frame?: number | null;
  min_frame?: number | null;
  note?: string | null;
  breaths?: number;
  frames?: number;
  unsure_frames?: number;
  jumps?: number;
  object?: number | string | null;
  view?: string | null;
  frames_to_follow?: number;
  position: null;
  present: boolean | null;
  breathing: string | null;
  objects: VeinMeasurements[];
  rulers: RulerMeasurement[];
}
/**
 * One vein in a clip.
 */
export interface VeinMeasurements {
  kind?: "diameter" | "area";
  collapsibility?: number | null;
  distensibility?: number | null;
  max_px?: number | null;
  min_px?: number | null;
  max_mm?: number | null;
  min_mm?: number | null;
  max_frame?: number | null;
  min_frame?: number | null;
  note?: string | null;
  breaths?: number;
  frames?: number;
  unsure_frames?: number;
  jumps?: number;
  object?: number | string | null;
  view?: string | null;
  /**
   * The number of frames that contour tracking has yet to process.
   */
  frames_to_follow?: number;
}
export interface RulerMeasurement {
  /**
   * None where the image has no scale.
   */
  mm: number | null;
  px: number;
}
export interface ContingencyRow {
  question: string;
  both: number;
  model_only: number;
  reference_only: number;
  neither: number;
  /**
   * The reference has an answer and the model has none, as on an image with no scale.
   */
  unjudged: number;
}
export interface CorrectionContext {
  review_url: string;
  may_approve: boolean;
}
/**
 * A tip, carina or measurement site that the server derived from another shape.
 */
export interface DerivedPoint {
  label: string;
  object: ObjectId | null;
  point: Point;
  /**
   * Only for a clip.
   */
  frame?: number;
}
/**
 * One device on a radiograph. The protocol determines which keys are present.
 */
export interface DeviceMeasurements {
  object?: number | string | null;
  /**
   * Distance from a tube's tip to the carina; positive above the carina.
   */
  ett_carina_mm?: number | null;
  ett_carina_px?: number | null;
  /**
   * Vertical distance from the carina to a catheter's tip; positive below the carina.
   */
  tip_depth_mm?: number | null;
  tip_depth_px?: number | null;
  /**
   * A key of `Protocol.positions`.
   */
  position?: string | null;
  /**
   * Whether the tip or the carina was estimated rather than seen.
   */
  estimated?: boolean;
  /**
   * The reason that `position` is None.
   */
  note?: string | null;
  kind?: string | null;
  side?: string | null;
  tip_zone?: string | null;
  course?: string | null;
  /**
   * Horizontal distance from the carina to the tip; positive towards the patient's left.
   */
  tip_lateral_mm?: number | null;
  /**
   * The kind of a catheter whose `kind` no reader has set.
   */
  inferred_kind?: string;
}
export interface DraftSentence {
  case: number;
  patient: string;
  /**
   * Null while the case waits for a prediction.
   */
  model: string | null;
  /**
   * One of severe, malpositioned, not judged, unflagged; null if the case is not on the worklist.
   *
   * @default null
   */
  urgency: string | null;
  /**
   * @default null
   */
  urgency_source: FlagSource | null;
  /**
   * Whether `sentence` comes from the approved read instead of the model.
   */
  approved: boolean;
  /**
   * Null if there is neither an approved read nor a prediction.
   */
  sentence: string | null;
  problem: string;
  report: string | null;
  /**
   * @default "Research output, not a diagnosis."
   */
  notice: string;
}
export interface Evidence {
  start: number;
  end: number;
  about: "ett" | "ett_carina_mm" | "ett_position" | "lines";
}
export interface ExclusionRequest {
  reason: string;
}
export interface Findings {
  /**
   * @default "not_mentioned"
   */
  ett?: "present" | "removed" | "absent" | "not_mentioned" | "unsure";
  /**
   * @default null
   */
  ett_carina_mm?: number | null;
  /**
   * @default null
   */
  ett_position?: "satisfactory" | "high" | "low" | "mainstem" | null;
  /**
   * @default []
   */
  lines?: LineFinding[];
}
export interface LineFinding {
  kind: "picc" | "cvc" | "port" | "dialysis" | "pa_catheter";
  /**
   * @default null
   */
  side?: "right" | "left" | null;
  /**
   * @default null
   */
  tip?:
    | "svc"
    | "cavoatrial"
    | "right_atrium"
    | "right_ventricle"
    | "brachiocephalic"
    | "subclavian"
    | "jugular"
    | "azygos"
    | "axillary"
    | "pulmonary_artery"
    | "ivc"
    | "other"
    | null;
}
export interface FindingsCorrectionRequest {
  findings: Findings;
  /**
   * As last fetched; 409 if the report has changed since.
   *
   * @default null
   */
  version?: string | null;
}
export interface HistoryEvent {
  at: string;
  who: string;
  what: string;
  /**
   * Only for a review decision.
   *
   * @default ""
   */
  comment?: string;
  /**
   * Only for a review decision.
   *
   * @default null
   */
  point?: Point | null;
}
export interface ImportIssue {
  /**
   * The source path or row key. It is shown only to the uploader, and never stored unencrypted.
   */
  name: string;
  cause: string;
  /**
   * @default "refused"
   */
  kind?: "refused" | "skipped" | "row" | "cell" | "waiting";
}
export interface ImportReport {
  job: JobStatus | null;
  problems: ImportIssue[] | null;
}
export interface JobStatus {
  id: number;
  title: string;
  state: JobState;
  /**
   * The state, formatted for display.
   */
  status: string;
  stalled: boolean;
  done: number;
  total: number | null;
  message: string;
  /**
   * The task's return value. Its structure depends on the task.
   */
  result: unknown;
  error: string;
}
export interface Label {
  name: string;
  title: string;
  /**
   * The first is the default.
   */
  tools: ShapeType[];
  colour: string;
  /**
   * Whether a read may have several objects with this label.
   */
  many: boolean;
  attributes: Question[];
  /**
   * Whether the label is no longer offered. Existing drafts may still use it.
   */
  retired: boolean;
}
export interface Question {
  name: string;
  title: string;
  choices: QuestionChoice[];
  required: boolean;
}
export interface QuestionChoice {
  value: string;
  title: string;
}
export interface ModelWarning {
  code: string;
  message: string;
}
export interface NextReviewRequest {
  /**
   * The IDs of cases that the caller has deferred.
   *
   * @maxItems 500
   * @default []
   */
  passed?: number[];
}
export interface OrientationRequest {
  /**
   * The patient directions of the stored x and y axes: LF is upright, and RF is mirrored.
   */
  orientation: Orientation;
}
export interface ProjectDetail {
  slug: string;
  name: string;
  instructions: string;
  /**
   * The word that pages use for one of the project's images.
   */
  noun: string;
  /**
   * The frame stride of a long step through a clip.
   */
  pitch: number;
  /**
   * Whether reviewers may approve their own reads.
   */
  one_person: boolean;
  /**
   * The caller's role: `trainee`, `reader`, `reviewer` or `admin`.
   */
  role: string;
  protocol: Protocol;
}
export interface Protocol {
  name: string;
  title: string;
  takes_clips: boolean;
  labels: Label[];
  questions: Question[];
  /**
   * Only for recordings.
   */
  task_edges?: TaskEdges;
}
/**
 * For each task, the name of the transition point that is derived from its start or its end.
 */
export interface TaskEdges {
  start_s: {
    [k: string]: string;
  };
  end_s: {
    [k: string]: string;
  };
}
/**
 * A radiograph's devices and rulers. The inherited keys repeat those of the main device.
 */
export interface RadiographMeasurements {
  object?: number | string | null;
  ett_carina_mm?: number | null;
  ett_carina_px?: number | null;
  tip_depth_mm?: number | null;
  tip_depth_px?: number | null;
  position?: string | null;
  estimated?: boolean;
  note?: string | null;
  kind?: string | null;
  side?: string | null;
  tip_zone?: string | null;
  course?: string | null;
  tip_lateral_mm?: number | null;
  inferred_kind?: string;
  /**
   * None if no device is annotated and the presence question is unanswered.
   */
  present: boolean | null;
  at_detector: boolean;
  objects: DeviceMeasurements[];
  rulers: RulerMeasurement[];
}
/**
 * A read with everything that the workstation displays.
 */
export interface ReadDetail {
  id: number;
  case: number;
  revision: number;
  state: ReadState;
  shapes: StoredShape[];
  answers: AttributeValues;
  seconds: number;
  measurements: ReadMeasurements;
  summary: SummaryRow[];
  landmarks: DerivedPoint[];
  /**
   * The errors that prevent submission.
   */
  missing: string[];
  /**
   * The page that shows the approved answer. Only for a submitted practice read.
   *
   * @default ""
   */
  answer_url?: string;
  author: string;
  model_shown: boolean;
  /**
   * The model whose suggestion the read started from.
   */
  model_name: string;
  /**
   * Whether the draft was opened before a prediction existed, and is still unmodified.
   */
  awaits_model: boolean;
  /**
   * The reason that the case was not pre-annotated, if `awaits_model`.
   */
  model_problem: string;
  /**
   * The warning of the prediction that the read started from.
   */
  model_warning: ModelWarning | null;
  report_shown: boolean;
  /**
   * The reason for the case's position in the queue.
   */
  reason: string;
  /**
   * The model that `reason` quotes. It differs from `model_name` if the suggestion was imported.
   */
  reason_model: string;
  returned: ReturnFeedback | null;
  /**
   * Set if the read is a reviewer's correction of another read.
   */
  correction: CorrectionContext | null;
  report: CaseReport | null;
  /**
   * The number of reads that the caller has submitted in this project today.
   */
  done_today: number;
  image: CaseImage;
  /**
   * The patient's previous radiograph in this project.
   */
  previous_image: CaseImage | null;
  /**
   * The image of the caller's next case, for prefetching.
   */
  upcoming_image: CaseImage | null;
}
/**
 * A shape with its defaults filled in. It has only the geometry keys of its `type`.
 */
export interface StoredShape {
  label: string;
  type: ShapeType;
  frame: number;
  /**
   * Shared by a device and its tip. Only a clip's rulers, intervals and unattached sites can lack it.
   */
  object?: ObjectId;
  source: "drawn" | "followed" | "model";
  attributes: AttributeValues;
  points?: Point[];
  width?: number;
  rle?: StoredMask;
  start_s?: number;
  end_s?: number;
}
/**
 * A mask in COCO's compressed run-length encoding. `size` is (rows, columns).
 */
export interface StoredMask {
  size: [number, number];
  counts: string;
}
/**
 * The timing of an attempt, in seconds.
 */
export interface RecordingMeasurements {
  position: null;
  present: boolean | null;
  attempt_s: number | null;
  /**
   * The time of each annotated transition point, by name.
   */
  transitions: {
    [k: string]: number;
  };
  /**
   * The total duration of each annotated task, by name.
   */
  task_s: {
    [k: string]: number;
  };
  /**
   * Always empty. It is a key of the documented JSON.
   */
  objects: unknown[];
}
export interface SummaryRow {
  title: string;
  text: string;
  tone: "" | "good" | "warn" | "bad";
}
export interface ReturnFeedback {
  comment: string;
  point: Point | null;
  reviewer: string;
}
export interface ReadDifferences {
  reads: [number, number];
  rows: SummaryRow[];
}
export interface ReadErrorResponse {
  /**
   * A message to show to the user.
   */
  detail: string;
  /**
   * The cause of a 409: `stale`, `submitted`, `closed`, `open`, `early` or `damaged`.
   *
   * @default ""
   */
  code?: string;
  /**
   * What a read lacks before it can be submitted or approved.
   *
   * @default []
   */
  missing?: string[];
  /**
   * The read's current state. Only with `code` or `missing`.
   *
   * @default null
   */
  read?: SavedRead | null;
}
/**
 * The fields of a read that change with each save.
 */
export interface SavedRead {
  id: number;
  case: number;
  revision: number;
  state: ReadState;
  shapes: StoredShape[];
  answers: AttributeValues;
  seconds: number;
  measurements: ReadMeasurements;
  summary: SummaryRow[];
  landmarks: DerivedPoint[];
  /**
   * The errors that prevent submission.
   */
  missing: string[];
  /**
   * The page that shows the approved answer. Only for a submitted practice read.
   *
   * @default ""
   */
  answer_url?: string;
}
export interface ReportAgreement {
  /**
   * @default "Research output, not a diagnosis."
   */
  notice: string;
  /**
   * Whether any image is simulated or belongs to a demo, which makes the metrics invalid as evidence.
   */
  simulated: boolean;
  /**
   * The model versions that made the predictions.
   */
  models: string[];
  films: number;
  left_out: {
    [k: string]: number;
  };
  counts: ContingencyRow[];
  scores: Score[];
  periods: AgreementPeriod[];
  /**
   * Pairs of reported and predicted distance, in millimetres.
   */
  points: [number, number][];
  /**
   * Computed on the randomly selected approved cases.
   */
  against_readers: Score[];
}
export interface Score {
  name: string;
  title: string;
  /**
   * @default ""
   */
  group?: string;
  unit: "mm" | "px" | "share" | "s" | "count" | "p" | "";
  /**
   * @default null
   */
  lower_is_better?: boolean | null;
  value: number;
  /**
   * @default null
   */
  low?: number | null;
  /**
   * @default null
   */
  high?: number | null;
  n: number;
}
export interface ReportFindings {
  text: string;
  findings: Findings;
  evidence: Evidence[];
  version: string;
  corrected_at: string | null;
}
export interface ReturnRequest {
  comment: string;
  /**
   * @default null
   */
  point?: [number, number] | null;
}
export interface ReviewCase {
  id: number;
  state: CaseState;
  state_title: string;
  image: CaseImage;
  /**
   * Whether the image is quarantined until it is checked for identifying text.
   */
  held: boolean;
  readers_wanted: number;
  /**
   * Whether the case was sampled for a gold set, which accepts only unaided reads.
   */
  blind: boolean;
  /**
   * The name of the frozen gold set that contains the case, or empty.
   */
  frozen_in: string;
  flag: string;
  /**
   * Set if the report, reads and history are hidden from the caller.
   */
  sealed: BlindingNotice | null;
  report: CaseReport | null;
  reads: ReviewRead[];
  differences: ReadDifferences[];
  history: HistoryEvent[];
  /**
   * The ID of the read that the caller's unfinished correction started from.
   */
  draft: number | null;
  /**
   * The image of the next case in the queue. Only from `review/next/`.
   *
   * @default null
   */
  upcoming_image?: CaseImage | null;
  /**
   * The number of other cases in the queue, up to 1,000. Only from `review/next/`.
   *
   * @default 0
   */
  more?: number;
}
export interface ReviewRead {
  id: number;
  title: string;
  origin: ReadOrigin;
  shapes: StoredShape[];
  answers: AttributeValues;
  measurements: ReadMeasurements;
  /**
   * The points to inspect closely, such as the tips and the carina.
   */
  landmarks: ReviewLandmark[];
  summary: SummaryRow[];
  /**
   * The errors that prevent approval of a consensus.
   */
  missing: string[];
  model_shown: boolean;
  report_shown: boolean;
  approved: boolean;
  may_approve: boolean;
}
export interface ReviewLandmark {
  point: Point;
}
export interface ReviewOutcome {
  case: number;
  read: number | null;
  /**
   * The case's state after the decision.
   */
  state: CaseState;
}
/**
 * A binary mask. `counts` may be given as a list of run lengths, and is stored as a COCO string.
 */
export interface Rle {
  size: [number, number];
  counts: string;
}
export interface SaveDraftRequest {
  /**
   * @maxItems 500
   */
  shapes: Shape[];
  /**
   * @default {}
   */
  answers?: {
    /**
     * This interface was referenced by `SaveDraftRequest`'s JSON-Schema definition
     * via the `patternProperty` "^[^\x00]*$".
     */
    [k: string]: string | boolean | number | null;
  };
  /**
   * The revision that these annotations are based on.
   */
  revision: number;
  /**
   * The total time spent on the read so far.
   *
   * @default null
   */
  seconds?: number | null;
  /**
   * Whether to track a clip's outlines, for a limited time, before responding.
   *
   * @default true
   */
  follow?: boolean;
}
export interface Shape {
  label: string;
  type: "mask" | "line" | "point" | "box" | "ruler" | "outline" | "interval";
  /**
   * @default 0
   */
  frame?: number;
  /**
   * @default []
   */
  points?: [number, number][];
  /**
   * @default null
   */
  width?: number | null;
  /**
   * @default null
   */
  rle?: Rle | null;
  /**
   * @default null
   */
  start_s?: number | null;
  /**
   * @default null
   */
  end_s?: number | null;
  /**
   * @default null
   */
  object?: number | string | null;
  /**
   * @default "drawn"
   */
  source?: "drawn" | "followed" | "model";
  /**
   * @default {}
   */
  attributes?: {
    /**
     * This interface was referenced by `Shape`'s JSON-Schema definition
     * via the `patternProperty` "^[^\x00]*$".
     */
    [k: string]: string | boolean | number | null;
  };
}
export interface SkipRequest {
  /**
   * @default ""
   */
  reason?: string;
  /**
   * @default false
   */
  flag?: boolean;
}
/**
 * An empty body submits the saved draft. `shapes` and `answers` are saved first, and need `revision`.
 */
export interface SubmitRequest {
  /**
   * @maxItems 500
   * @default []
   */
  shapes?: Shape[];
  /**
   * @default {}
   */
  answers?: {
    /**
     * This interface was referenced by `SubmitRequest`'s JSON-Schema definition
     * via the `patternProperty` "^[^\x00]*$".
     */
    [k: string]: string | boolean | number | null;
  };
  /**
   * @default null
   */
  revision?: number | null;
  /**
   * @default null
   */
  seconds?: number | null;
}
export interface TableImportResult {
  counts: {
    [k: string]: number;
  };
  problems: ImportIssue[];
}
export interface TablesRequest {
  /**
   * Rows, keyed by the column names of a report table.
   *
   * @maxItems 1000
   * @default []
   */
  reports?: {
    [k: string]: unknown;
  }[];
  /**
   * @maxItems 1000
   * @default []
   */
  metadata?: {
    [k: string]: unknown;
  }[];
}
export interface TrackedOutline {
  object: ObjectId;
  frame: number;
  points: Point[];
}
export interface TrackingProgress {
  revision: number;
  /**
   * The number of frames that remain to be tracked.
   */
  waiting: number;
  runs: FrameRun[];
  outlines: TrackedOutline[];
  curves: VeinCurve[];
  measurements: ClipMeasurements;
  summary: SummaryRow[];
}
/**
 * A vein's size over time. `times_s`, `sizes` and `calipers` have one entry for each of `frames`.
 */
export interface VeinCurve {
  object: ObjectId;
  view: string | null;
  kind: "diameter" | "area";
  unit: string;
  /**
   * Whether the vein is an unconfirmed suggestion, in which case every size is null.
   */
  unconfirmed: boolean;
  frames: number[];
  times_s: number[];
  /**
   * Null where the measurement site is outside the vein.
   */
  sizes: (number | null)[];
  /**
   * The endpoints of each diameter: (x0, y0, x1, y1).
   */
  calipers: ([number, number, number, number] | null)[];
  keyframe: number[];
  unsure: number[];
  /**
   * The frames whose outline is far from the previous frame's.
   */
  jump: number[];
}
export interface TrackingRequest {
  /**
   * The `runs` of an earlier response. Their outlines are not sent again.
   *
   * @maxItems 5000
   * @default []
   */
  known?: FrameRun[];
  /**
   * Whether to respond after the first few frames.
   *
   * @default false
   */
  quickly?: boolean;
}
export interface TutorTicket {
  /**
   * A short-lived credential that authenticates the tutor's WebSocket connection.
   */
  ticket: string;
}
export interface UploadConflictResponse {
  /**
   * A message to show to the user.
   */
  detail: string;
  /**
   * The cause of a 409: `stale`, `submitted`, `closed`, `open`, `early` or `damaged`.
   *
   * @default ""
   */
  code?: string;
  /**
   * What a read lacks before it can be submitted or approved.
   *
   * @default []
   */
  missing?: string[];
  /**
   * The number of bytes received: of one file for a chunk, or of each file for `finish/`.
   */
  received: number | number[];
}
export interface UploadRequest {
  /**
   * @maxItems 200000
   */
  files: [UploadedFile, ...UploadedFile[]];
  /**
   * Import only films whose report has a tube or line in place.
   *
   * @default false
   */
  cohort?: boolean;
}
export interface UploadedFile {
  /**
   * Its path, as tables may give it.
   */
  name: string;
  size: number;
  /**
   * @default "films"
   */
  role?: "films" | "metadata" | "reports";
  /**
   * Tells a changed file from the one that was partly sent.
   *
   * @default 0
   */
  modified?: number;
}
export interface UploadSession {
  id: number;
  /**
   * The number of bytes already received for each file.
   */
  received: number[];
  /**
   * Send it in the `Upload-Key` header to see file names in the import report.
   */
  key: string;
  /**
   * The URL of the import report's page.
   */
  page: string;
}
export interface VersionState {
  number: number;
  ready: boolean;
  active: boolean;
  job: number | null;
  steps: number;
  /**
   * Pairs of step and training loss.
   */
  curve: [number, number][];
  /**
   * Pairs of step and error on the sample images.
   */
  sample_curve: [number, number][];
}
export interface WithdrawalRequest {
  /**
   * @default ""
   */
  reason?: string;
}
export interface WorklistEntry {
  case: number;
  patient: string;
  /**
   * Null while the case waits for a prediction.
   */
  model: string | null;
  /**
   * One of severe, malpositioned, not judged, unflagged; null if the case is not on the worklist.
   *
   * @default null
   */
  urgency: string | null;
  /**
   * @default null
   */
  urgency_source: FlagSource | null;
  /**
   * Whether `sentence` comes from the approved read instead of the model.
   */
  approved: boolean;
  /**
   * Null if there is neither an approved read nor a prediction.
   */
  sentence: string | null;
  problem: string;
  report: string | null;
}
export interface WorklistPage {
  /**
   * @default "Research output, not a diagnosis."
   */
  notice: string;
  warning: string;
  count: number;
  pages: number;
  /**
   * The number of unapproved cases that wait for the active model.
   */
  pending: number;
  /**
   * The number of cases omitted until their pixels are checked for identifying text.
   */
  held: number;
  /**
   * The number of cases omitted until their blind reads are approved.
   */
  hidden: number;
  results: WorklistEntry[];
}
export interface ErrorResponse {
  /**
   * A message to show to the user.
   */
  detail: string;
  /**
   * The cause of a 409: `stale`, `submitted`, `closed`, `open`, `early` or `damaged`.
   *
   * @default ""
   */
  code?: string;
  /**
   * What a read lacks before it can be submitted or approved.
   *
   * @default []
   */
  missing?: string[];
}
export interface $defs {
  [k: string]: never;
}
export interface operations {
  [k: string]: never;
}
