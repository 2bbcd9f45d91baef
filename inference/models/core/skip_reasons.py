"""Conditions under which a predictor returns no result for an input."""

from enum import StrEnum


class SkipReason(StrEnum):
    LATERAL_VIEW = "lateral_view"
    NOT_CHEST = "not_chest"
    TOO_SMALL = "too_small"
    NO_MODEL_NO_TRACKING = "no_model_no_tracking"
    NO_MODEL_NO_PHANTOM = "no_model_no_phantom"
    NO_MODEL_NO_STEPS = "no_model_no_steps"
    NO_VIDEO_NO_TRACKING = "no_video_no_tracking"
    NO_VIDEO_NO_PHANTOM = "no_video_no_phantom"
    NO_VIDEO_NO_STEPS = "no_video_no_steps"

    @property
    def message(self) -> str:
        """The reason as a clause, for display."""
        return _MESSAGES[self]


_MESSAGES = {
    SkipReason.LATERAL_VIEW: "it is a lateral view",
    SkipReason.NOT_CHEST: "it is not a chest film",
    SkipReason.TOO_SMALL: "it is too small to be a chest film",
    SkipReason.NO_MODEL_NO_TRACKING: "there is no model for the video yet, and it has no tracking",
    SkipReason.NO_MODEL_NO_PHANTOM: "there is no model for the video yet, and its tracking needs a phantom",
    SkipReason.NO_MODEL_NO_STEPS: "there is no model for the video yet, and its tracking shows no step",
    SkipReason.NO_VIDEO_NO_TRACKING: "it has no webcam video, and it has no tracking",
    SkipReason.NO_VIDEO_NO_PHANTOM: "it has no webcam video, and its tracking needs a phantom",
    SkipReason.NO_VIDEO_NO_STEPS: "it has no webcam video, and its tracking shows no step",
}
