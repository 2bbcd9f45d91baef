"""The structured findings about tubes and lines that are extracted from a report."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

MAX_REPORT_CHARACTERS = 100_000
MAX_DISTANCE_MM = 200
MAX_LINES = 12

TubePresence = Literal["present", "removed", "absent", "not_mentioned", "unsure"]
TubePosition = Literal["satisfactory", "high", "low", "mainstem"]
LineKind = Literal["picc", "cvc", "port", "dialysis", "pa_catheter"]
Side = Literal["right", "left"]
TipZone = Literal[
    "svc",
    "cavoatrial",
    "right_atrium",
    "right_ventricle",
    "brachiocephalic",
    "subclavian",
    "jugular",
    "azygos",
    "axillary",
    "pulmonary_artery",
    "ivc",
    "other",
]


class LineFinding(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: LineKind
    side: Side | None = None
    tip: TipZone | None = None


class Findings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    ett: TubePresence = "not_mentioned"
    ett_carina_mm: float | None = None
    """The current distance, positive above the carina."""
    ett_position: TubePosition | None = None
    lines: list[LineFinding] = []
    """The central lines now in place."""
