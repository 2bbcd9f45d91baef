"""The state and metrics of a running or finished attempt."""

from typing import Literal, Self

from pydantic import BaseModel, model_validator

from inference.procedure.vocabulary import STEPS

State = Literal["waiting", "done", "missed", "not_seen", "unwatched"]
"""Only tracking is reliable enough for `missed`. A step is `unwatched` if its stream was never in use."""
STATES: dict[State, str] = {
    "waiting": "To do",
    "done": "Done",
    "missed": "Missed",
    "not_seen": "Not seen",
    "unwatched": "Cannot be seen",
}
UNCERTAIN_STATES: tuple[State, ...] = ("not_seen", "unwatched")
STEPS_BY_NAME = {step.name: step for step in STEPS}


class StepResult(BaseModel):
    name: str
    state: State
    times: int = 0
    out_of_order: bool = False
    at_s: float | None = None
    seconds: float | None = None
    """Total time from each start of this step to the next step's start; None if an unobserved step
    intervenes.
    """


class Summary(BaseModel):
    steps: list[StepResult]
    next: list[str]
    """The next observable step, preceded by any unobservable steps that come before it."""
    seconds: float
    needle_path_mm: float | None
    """None if the needle was never tracked, as are the puncture counts."""
    vein_punctures: int | None
    artery_punctures: int | None
    video_lost_s: float = 0
    """Total time in which the webcam sent no frames or the recogniser skipped them."""

    @model_validator(mode="after")
    def _clear_unattributable_times(self) -> Self:
        """Clear each duration that may include an unobserved step, which has no start time."""
        completed_steps = [
            (step.at_s, index) for index, step in enumerate(self.steps) if step.at_s is not None
        ]
        for index, step in enumerate(self.steps):
            next_in_order = min(
                (other for _, other in completed_steps if other > index), default=len(self.steps)
            )
            later = [
                entry for entry in completed_steps if step.at_s is not None and entry > (step.at_s, index)
            ]
            next_in_time = min(later, default=(0, 0))[1]
            if any(
                other.state in UNCERTAIN_STATES
                for other in self.steps[index : max(next_in_order, next_in_time)]
            ):
                step.seconds = None
        return self
