"""Request and response models of the review API."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from annotate.common.schemas import ResponseModel, Trusted, describe_choices
from annotate.reading.models import Read
from annotate.reading.schemas import (
    AttributeValues,
    CaseImage,
    CaseReport,
    CaseState,
    Point,
    ReadMeasurements,
    Reason,
    StoredShape,
)
from inference.protocols.base import SummaryRow
from inference.shapes import shape
from inference.shapes.shape import Text

type ReadOrigin = Annotated[str, describe_choices(Read.Origin)]


class ReturnRequest(BaseModel):
    comment: Text
    point: shape.Point | None = None


class ExclusionRequest(BaseModel):
    reason: Reason


class WithdrawalRequest(BaseModel):
    reason: Reason = ""


class NextReviewRequest(BaseModel, use_attribute_docstrings=True):
    passed: Annotated[list[Annotated[int, Field(ge=0, le=2**62)]], Field(max_length=500)] = []
    """The IDs of cases that the caller has deferred."""


class ReviewOutcome(ResponseModel):
    case: int
    read: int | None
    state: CaseState
    """The case's state after the decision."""


class BlindingNotice(ResponseModel):
    text: str
    can_reveal: bool
    """Whether a POST to the case's `review/` route reveals the reads."""


class ReviewLandmark(ResponseModel):
    point: Point


class ReviewRead(ResponseModel):
    id: int
    title: str
    origin: ReadOrigin
    shapes: Trusted[list[StoredShape]]
    answers: Trusted[AttributeValues]
    measurements: Trusted[ReadMeasurements]
    landmarks: list[ReviewLandmark]
    """The points to inspect closely, such as the tips and the carina."""
    summary: list[SummaryRow]
    missing: list[str]
    """The errors that prevent approval of a consensus."""
    model_shown: bool
    report_shown: bool
    approved: bool
    may_approve: bool


class ReadDifferences(ResponseModel):
    reads: tuple[int, int]
    rows: list[SummaryRow]


class HistoryEvent(ResponseModel):
    at: datetime
    who: str
    what: str
    comment: str = ""
    """Only for a review decision."""
    point: Point | None = None
    """Only for a review decision."""


class ReviewCase(ResponseModel):
    id: int
    state: CaseState
    state_title: str
    image: CaseImage
    held: bool
    """Whether the image is quarantined until it is checked for identifying text."""
    readers_wanted: int
    blind: bool
    """Whether the case was sampled for a gold set, which accepts only unaided reads."""
    frozen_in: str
    """The name of the frozen gold set that contains the case, or empty."""
    flag: str
    sealed: BlindingNotice | None
    """Set if the report, reads and history are hidden from the caller."""
    report: CaseReport | None
    reads: list[ReviewRead]
    differences: list[ReadDifferences]
    history: list[HistoryEvent]
    draft: int | None
    """The ID of the read that the caller's unfinished correction started from."""
    upcoming_image: CaseImage | None = None
    """The image of the next case in the queue. Only from `review/next/`."""
    more: int = 0
    """The number of other cases in the queue, up to 1,000. Only from `review/next/`."""
