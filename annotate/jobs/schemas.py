"""Response models of the job API."""

from typing import Annotated, Any

from annotate.common.schemas import ResponseModel, describe_choices
from annotate.jobs.models import Job

type JobState = Annotated[str, describe_choices(Job.State)]


class JobStatus(ResponseModel, from_attributes=True):
    id: int
    title: str
    state: JobState
    status: str
    """The state, formatted for display."""
    stalled: bool
    done: int
    total: int | None
    message: str
    result: Any
    """The task's return value. Its structure depends on the task."""
    error: str
