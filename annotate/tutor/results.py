"""An attempt's result for display: the tutor's summary with instructors' overrides applied."""

from dataclasses import dataclass

from annotate.tutor.models import Attempt, Ruling
from inference.coaching.summary import STATES, STEPS_BY_NAME, UNCERTAIN_STATES, State, StepResult, Summary
from inference.procedure.vocabulary import Step

SEVERITY_BY_STATE = {"done": "good", "missed": "bad", "not_seen": "warn"}


def format_duration(seconds: float | None) -> str:
    return "" if seconds is None else "{}:{:02}".format(*divmod(round(seconds), 60))


@dataclass(frozen=True)
class ChecklistRow:
    step: Step
    result: StepResult
    ruling: Ruling | None

    @property
    def state(self) -> State:
        if self.ruling:
            return "done" if self.ruling.done else "missed"
        return self.result.state

    @property
    def state_label(self) -> str:
        return STATES[self.state]

    @property
    def severity(self) -> str:
        return SEVERITY_BY_STATE.get(self.state, "muted")

    @property
    def can_override(self) -> bool:
        return self.result.state in UNCERTAIN_STATES

    @property
    def time_text(self) -> str:
        return format_duration(self.result.at_s)


class AttemptResult:
    def __init__(self, attempt: Attempt) -> None:
        self.attempt, self.summary = attempt, Summary.model_validate(attempt.summary)
        rulings = {ruling.step: ruling for ruling in attempt.rulings.all()}
        self.lines = [
            ChecklistRow(STEPS_BY_NAME[step_result.name], step_result, rulings.get(step_result.name))
            for step_result in self.summary.steps
        ]
        self.done = sum(row.state == "done" for row in self.lines)
        self.missed = sum(row.state == "missed" for row in self.lines)
        self.in_doubt = len(self.lines) - self.done - self.missed
        self.out_of_order = sum(row.result.out_of_order for row in self.lines)
        self.unsafe = [row for row in self.lines if row.step.required and row.state != "done"]
        self.time = format_duration(self.summary.seconds)
        self.video_lost = (
            format_duration(self.summary.video_lost_s) if self.summary.video_lost_s >= 1 else None
        )
        self.observable_count = sum(map(self._is_observable, self.lines))
        self.unobservable_count = len(self.lines) - self.observable_count
        self.not_seen_count = self.in_doubt - self.unobservable_count
        self.score = f"{self.done} of {self.observable_count}" if self.observable_count else "Not scored"

    def _is_observable(self, row: ChecklistRow) -> bool:
        """Return whether the stream that detects the step was working, or an instructor has ruled on it."""
        if row.state == "not_seen":
            return row.step.source == "video" and not self.video_lost
        return row.state != "unwatched"

    @property
    def metrics(self) -> dict[str, float | None]:
        """The values plotted in a trainee's progress charts."""
        return {
            "done_percent": round(100 * self.done / self.observable_count) if self.observable_count else None,
            "minutes": round(self.summary.seconds / 60, 2),
            "path": self.summary.needle_path_mm,
        }
