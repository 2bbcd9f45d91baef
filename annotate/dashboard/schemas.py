"""Response models of the case list API."""

from typing import Annotated

from annotate.common.schemas import ResponseModel, describe_choices
from annotate.images.models import Split
from annotate.reading.schemas import CaseState


class CaseRow(ResponseModel):
    id: int
    state: CaseState
    readers_wanted: int
    flag: str
    """The reason that a reader gave for sending the case to review; empty if it is not flagged."""
    split: Annotated[str, describe_choices(Split)]
    view: str
    held: bool
    """Whether the image is quarantined until it is checked for identifying text."""
    simulated: bool
    assigned_to: str | None
    """A username."""
    reads: int
    """The number of current submitted reads."""


class CasePage(ResponseModel):
    cases: list[CaseRow]
    after: int | None
    """The `after` parameter of the next page; null on the last page."""
