"""Response models of the tutor API."""

from annotate.common.schemas import ResponseModel


class TutorTicket(ResponseModel):
    ticket: str
    """A short-lived credential that authenticates the tutor's WebSocket connection."""
