"""Conditions under which a model's result is unreliable or incomplete."""

from enum import StrEnum


class PredictionWarning(StrEnum):
    NO_CARINA = "no_carina"
    ROTATED = "rotated"
    MIRRORED = "mirrored"
    BLANK_CLIP = "blank_clip"
    TOO_MANY_INTERVALS = "too_many_intervals"

    @property
    def message(self) -> str:
        """The cause, as a clause."""
        return _MESSAGES[self]


UNINTERPRETABLE = (PredictionWarning.NO_CARINA, PredictionWarning.ROTATED, PredictionWarning.BLANK_CLIP)
"""With one of these warnings, finding no device does not show that there is none."""
ORIENTATION_WARNINGS = (PredictionWarning.ROTATED, PredictionWarning.MIRRORED)

_MESSAGES = {
    PredictionWarning.NO_CARINA: (
        "no clear carina was seen, so this may not be a whole, upright, frontal chest film"
    ),
    PredictionWarning.ROTATED: "the image may be rotated, or may not be a frontal chest film",
    PredictionWarning.MIRRORED: "the image may be mirrored, so check the side marker",
    PredictionWarning.BLANK_CLIP: "the clip's frames are blank",
    PredictionWarning.TOO_MANY_INTERVALS: "there are too many intervals, so the shortest were omitted",
}


def format_warning(code: str | None) -> str:
    """Return the message of the stored warning `code`, or "" if there is none."""
    return PredictionWarning(code).message if code else ""
