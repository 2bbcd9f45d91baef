"""The measurements of each media type, as they are stored with a read, exported and sent by the API."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict

from inference.shapes.shape import ObjectId

type Measurements = Mapping[str, Any]
"""The measurements of any media type, for code that does not depend on which."""


class RulerMeasurement(TypedDict):
    mm: float | None
    """None where the image has no scale."""
    px: float


class DeviceMeasurements(TypedDict, total=False):
    """One device on a radiograph. The protocol determines which keys are present."""

    object: ObjectId | None
    ett_carina_mm: float | None
    """Distance from a tube's tip to the carina; positive above the carina."""
    ett_carina_px: float | None
    tip_depth_mm: float | None
    """Vertical distance from the carina to a catheter's tip; positive below the carina."""
    tip_depth_px: float | None
    position: str | None
    """A key of `Protocol.positions`."""
    estimated: bool
    """Whether the tip or the carina was estimated rather than seen."""
    note: str | None
    """The reason that `position` is None."""
    kind: str | None
    side: str | None
    tip_zone: str | None
    course: str | None
    tip_lateral_mm: float | None
    """Horizontal distance from the carina to the tip; positive towards the patient's left."""
    inferred_kind: str
    """The kind of a catheter whose `kind` no reader has set."""


class RadiographMeasurements(DeviceMeasurements):
    """A radiograph's devices and rulers. The inherited keys repeat those of the main device."""

    present: bool | None
    """None if no device is annotated and the presence question is unanswered."""
    at_detector: bool
    objects: list[DeviceMeasurements]
    rulers: list[RulerMeasurement]


class CurveMeasurements(TypedDict, total=False):
    """The indices and extremes of a vein's size over time."""

    kind: Literal["diameter", "area"]
    collapsibility: float | None
    distensibility: float | None
    max_px: float | None
    min_px: float | None
    max_mm: float | None
    min_mm: float | None
    max_frame: int | None
    min_frame: int | None
    note: str | None
    """The reason that the index is missing or unreliable."""
    breaths: int
    frames: int
    unsure_frames: int
    jumps: int


class VeinMeasurements(CurveMeasurements, total=False):
    """One vein in a clip."""

    object: ObjectId | None
    view: str | None
    frames_to_follow: int
    """The number of frames that contour tracking has yet to process."""


class PresenceMeasurements(TypedDict):
    """The keys that queries read from every read, for a protocol that has no position classes."""

    position: None
    present: bool | None


class ClipMeasurements(VeinMeasurements, PresenceMeasurements):
    """A clip's veins and rulers. The keys of `VeinMeasurements` repeat those of the main vein."""

    breathing: str | None
    objects: list[VeinMeasurements]
    rulers: list[RulerMeasurement]


class RecordingMeasurements(PresenceMeasurements):
    """The timing of an attempt, in seconds."""

    attempt_s: float | None
    transitions: dict[str, float]
    """The time of each annotated transition point, by name."""
    task_s: dict[str, float]
    """The total duration of each annotated task, by name."""
    objects: list[Any]
    """Always empty. It is a key of the documented JSON."""
