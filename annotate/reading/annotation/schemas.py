"""Request and response models of the annotation API."""

from typing import Annotated, Literal, NotRequired, Self, TypedDict

from pydantic import BaseModel, ConfigDict, Field, model_validator

from annotate.common.schemas import ErrorResponse, ResponseModel, Trusted, describe_choices
from annotate.images.delivery.clips import MAX_FRAMES_PER_REQUEST
from annotate.reading.models import Read
from annotate.reading.schemas import (
    AttributeValues,
    CaseImage,
    CaseReport,
    ObjectId,
    Point,
    ReadMeasurements,
    Reason,
    StoredShape,
)
from inference.imaging.limits import MAX_FRAMES
from inference.imaging.orientation import Orientation
from inference.procedure.recording import MAX_TIME_POINTS
from inference.protocols.base import SummaryRow
from inference.protocols.measurements import ClipMeasurements
from inference.shapes import shape
from inference.shapes.shape import MAX_COORDINATE, MAX_SHAPES, AnnotationSet, Shape

Revision = Annotated[int, Field(ge=0, le=2**30)]
Seconds = Annotated[float, Field(ge=0, le=1e7)]
FrameIndex = Annotated[int, Field(ge=0, le=MAX_FRAMES)]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
KeyframeHash = Annotated[int, Field(ge=-(2**63), lt=2**63)]

type FrameRun = tuple[shape.ObjectId, FrameIndex, FrameIndex, KeyframeHash]
"""Consecutive frames tracked from one keyframe: (object, first frame, last frame, keyframe hash)."""
type ReadState = Annotated[str, describe_choices(Read.State)]


class SaveDraftRequest(AnnotationSet, use_attribute_docstrings=True):
    revision: Revision
    """The revision that these annotations are based on."""
    shapes: Annotated[list[Shape], Field(max_length=MAX_SHAPES)]
    seconds: Seconds | None = None
    """The total time spent on the read so far."""
    follow: bool = True
    """Whether to track a clip's outlines, for a limited time, before responding."""


class SubmitRequest(AnnotationSet):
    """An empty body submits the saved draft. `shapes` and `answers` are saved first, and need `revision`."""

    revision: Revision | None = None
    seconds: Seconds | None = None


class SkipRequest(BaseModel):
    reason: Reason = ""
    flag: bool = False


class CalibrationRequest(BaseModel):
    points: tuple[shape.Point, shape.Point] | None = None
    length_mm: Annotated[float, Field(ge=0.1, le=2000)] | None = None
    confirm: bool = False

    @model_validator(mode="after")
    def _require_length_or_confirmation(self) -> Self:
        if self.confirm == bool(self.points and self.length_mm):
            raise ValueError("give either two points and length_mm, or confirm")
        return self


class OrientationRequest(BaseModel, use_attribute_docstrings=True):
    orientation: Orientation
    """The patient directions of the stored x and y axes: LF is upright, and RF is mirrored."""


class FrameRangeQuery(BaseModel):
    first: Annotated[int, Field(ge=0, le=MAX_TIME_POINTS)] = 0
    count: Annotated[int, Field(ge=1, le=MAX_FRAMES_PER_REQUEST)] = 1


class MModeQuery(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    x0: Coordinate
    y0: Coordinate
    x1: Coordinate
    y1: Coordinate
    start_s: Coordinate
    end_s: Coordinate


class TrackingRequest(BaseModel, use_attribute_docstrings=True):
    known: Annotated[list[FrameRun], Field(max_length=5000)] = []
    """The `runs` of an earlier response. Their outlines are not sent again."""
    quickly: bool = False
    """Whether to respond after the first few frames."""


class DerivedPoint(TypedDict):
    """A tip, carina or measurement site that the server derived from another shape."""

    label: str
    object: ObjectId | None
    point: Point
    frame: NotRequired[int]
    """Only for a clip."""


class SavedRead(ResponseModel):
    """The fields of a read that change with each save."""

    id: int
    case: int
    revision: int
    state: ReadState
    shapes: Trusted[list[StoredShape]]
    answers: Trusted[AttributeValues]
    seconds: Trusted[float]
    measurements: Trusted[ReadMeasurements]
    summary: list[SummaryRow]
    landmarks: Trusted[list[DerivedPoint]]
    missing: list[str]
    """The errors that prevent submission."""
    answer_url: str = ""
    """The page that shows the approved answer. Only for a submitted practice read."""


class ReadErrorResponse(ErrorResponse):
    read: SavedRead | None = None
    """The read's current state. Only with `code` or `missing`."""


class ModelWarning(ResponseModel):
    code: str
    message: str


class ReturnFeedback(ResponseModel):
    comment: str
    point: Point | None
    reviewer: str


class CorrectionContext(ResponseModel):
    review_url: str
    may_approve: bool


class ReadDetail(SavedRead):
    """A read with everything that the workstation displays."""

    author: str
    model_shown: bool
    model_name: str
    """The model whose suggestion the read started from."""
    awaits_model: bool
    """Whether the draft was opened before a prediction existed, and is still unmodified."""
    model_problem: str
    """The reason that the case was not pre-annotated, if `awaits_model`."""
    model_warning: ModelWarning | None
    """The warning of the prediction that the read started from."""
    report_shown: bool
    reason: str
    """The reason for the case's position in the queue."""
    reason_model: str
    """The model that `reason` quotes. It differs from `model_name` if the suggestion was imported."""
    returned: ReturnFeedback | None
    correction: CorrectionContext | None
    """Set if the read is a reviewer's correction of another read."""
    report: CaseReport | None
    done_today: int
    """The number of reads that the caller has submitted in this project today."""
    image: CaseImage
    previous_image: CaseImage | None
    """The patient's previous radiograph in this project."""
    upcoming_image: CaseImage | None
    """The image of the caller's next case, for prefetching."""


class TrackedOutline(TypedDict):
    object: ObjectId
    frame: int
    points: list[Point]


class VeinCurve(TypedDict):
    """A vein's size over time. `times_s`, `sizes` and `calipers` have one entry for each of `frames`."""

    object: ObjectId
    view: str | None
    kind: Literal["diameter", "area"]
    unit: str
    unconfirmed: bool
    """Whether the vein is an unconfirmed suggestion, in which case every size is null."""
    frames: list[int]
    times_s: list[float]
    sizes: list[float | None]
    """Null where the measurement site is outside the vein."""
    calipers: list[tuple[float, float, float, float] | None]
    """The endpoints of each diameter: (x0, y0, x1, y1)."""
    keyframe: list[int]
    unsure: list[int]
    jump: list[int]
    """The frames whose outline is far from the previous frame's."""


class TrackingProgress(ResponseModel):
    revision: int
    waiting: int
    """The number of frames that remain to be tracked."""
    runs: list[FrameRun]
    outlines: Trusted[list[TrackedOutline]]
    curves: Trusted[list[VeinCurve]]
    measurements: Trusted[ClipMeasurements]
    summary: list[SummaryRow]
