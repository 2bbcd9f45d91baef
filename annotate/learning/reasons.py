"""Codes for failed predictions and for images that are excluded from metrics."""

from collections.abc import Mapping
from enum import StrEnum

from inference.common.errors import UserError
from inference.models.core.skip_reasons import SkipReason


class FailureReason(StrEnum):
    UNREADABLE_IMAGE = "unreadable_image"
    UNREADABLE_RECORDING = "unreadable_recording"
    MODEL_ERROR = "model_error"
    WORKER_STOPPED = "worker_stopped"
    INVALID_INPUT = "invalid_input"
    """A decoder or predictor rejected the input with a `UserError`, which has its own message."""


_FAILURE_MESSAGES = {
    FailureReason.UNREADABLE_IMAGE: "its stored film cannot be read",
    FailureReason.UNREADABLE_RECORDING: "its stored recording cannot be read",
    FailureReason.MODEL_ERROR: "the model failed on it",
    FailureReason.WORKER_STOPPED: "the worker stopped while it looked at this film",
}


class PredictionError(UserError):
    def __init__(self, reason: FailureReason) -> None:
        super().__init__(_FAILURE_MESSAGES[reason])
        self.reason = reason


def get_failure_reason(error: UserError) -> FailureReason:
    return error.reason if isinstance(error, PredictionError) else FailureReason.INVALID_INPUT


class ExclusionReason(StrEnum):
    """The reason that an image does not count in an evaluation or in monitoring."""

    SEEN_IN_TRAINING = "seen_in_training"
    QUARANTINED = "quarantined"
    SELECTED_BY_REPORT = "selected_by_report"
    PREDICTED_AFTER_TRAINING = "predicted_after_training"
    """The first prediction came from a version that had been trained on the patient."""
    NOT_REPORTED_IMAGE = "not_reported_image"
    NO_REPORT = "no_report"


_EXCLUSION_MESSAGES: dict[str, str] = {
    ExclusionReason.SEEN_IN_TRAINING: "a model learned from the patient",
    ExclusionReason.QUARANTINED: "hidden because it may show a name",
    ExclusionReason.SELECTED_BY_REPORT: "imported because of what the report says",
    ExclusionReason.PREDICTED_AFTER_TRAINING: "of a patient that the model had learned from",
    ExclusionReason.NOT_REPORTED_IMAGE: "not the last frontal film of its study",
    ExclusionReason.NO_REPORT: "with no report yet",
    **{reason: reason.message for reason in SkipReason},
}


def format_exclusion_counts(counts: Mapping[str, int]) -> dict[str, int]:
    """Return the non-zero `counts` keyed by message instead of by `ExclusionReason` or `SkipReason`."""
    return {_EXCLUSION_MESSAGES.get(code, code): count for code, count in counts.items() if count}
