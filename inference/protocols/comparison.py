"""The comparison of two reads of one image, by media type. Reader agreement and model scores use it.

Each pair of values is (first read, second read). Only points that both reads mark as seen are scored.
"""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, SerializationInfo, model_serializer

KIND_DIFFERENCE_MM = 50.0
"""The ranking distance of a device that only one of two reads has."""
OMISSION_MM = KIND_DIFFERENCE_MM / 2
"""The ranking distance of a predicted device that the report omits. Such a device is often real."""
DICE_LOSS_WEIGHT_MM = 40
"""The ranking distance of a Dice of 0, so that 2.5 points of Dice rank like 1 mm on a radiograph."""

type LengthUnit = Literal["mm", "px"]
type ValuePair = tuple[float | None, float | None]


class VeinPair(BaseModel):
    """The overlap of one vein in both reads of a clip. The values are None if no frame has both outlines."""

    dice: float | None = None
    box_iou: float | None = None


class DevicePair(BaseModel):
    """One device in both reads of a radiograph. A value is None if either read has nothing to compare."""

    tip_error: float | None = None
    centreline_distance: float | None = None
    dice: float | None = None
    box_iou: float | None = None
    first_tip_seen: bool = False
    second_unbroken: bool | None = None
    """Whether the second read's mask is one connected component; None for other shape types."""


class EvaluatedBox(NamedTuple):
    """A reference box on an annotated frame, or a detector's box on that frame."""

    view: int
    is_truth: bool
    confidence: float
    iou: float
    """The IoU of a detector's box with the reference box that it matched; 0 if it matched none."""


class ComparisonRecord(BaseModel):
    """The stored and exported form of a comparison: one flat record with the fields of every media type.

    The fields of other media types keep their defaults.
    """

    unit: LengthUnit = "mm"
    devices: tuple[int, int]
    seen_tips: tuple[int, int] = (0, 0)
    pairs: list[DevicePair] = []
    carina_error: float | None = None
    area_dice: dict[str, float] = {}
    value_mm: ValuePair = (None, None)
    position: tuple[str | None, str | None] = (None, None)
    size: float
    abstained: bool = False
    index: ValuePair = (None, None)
    boxes: list[EvaluatedBox] = []
    transitions: dict[str, ValuePair] = {}
    points_by_tool: dict[str, float] | None = None


class Comparison(BaseModel):
    """The fields that every media type has. Parse a stored one with `Protocol.comparison_type`."""

    devices: tuple[int, int]
    """The number of devices or veins in each read. For a recording, 1 if any step is annotated."""
    size: float
    """The largest difference, for ranking only. Without a scale, the long side counts as 400 mm."""
    abstained: bool = False
    """The second read is a model's that gave no answer, which counts neither as correct nor as negative."""

    def to_record(self) -> ComparisonRecord:
        return ComparisonRecord.model_validate(vars(self), from_attributes=True)

    @model_serializer
    def _serialize_as_record(self, info: SerializationInfo) -> dict[str, Any]:
        return self.to_record().model_dump(mode=info.mode)


class RadiographComparison(Comparison):
    unit: LengthUnit
    seen_tips: tuple[int, int]
    """The number of tips that each read marks as seen."""
    pairs: list[DevicePair]
    carina_error: float | None
    area_dice: dict[str, float]
    """The Dice of each area that both reads have, such as the trachea, by label."""
    value_mm: ValuePair
    """The protocol's main measurement."""
    position: tuple[str | None, str | None]


class ClipComparison(Comparison):
    unit: LengthUnit
    pairs: list[VeinPair]
    index: ValuePair = (None, None)
    """The collapsibility index, from 0 to 1."""
    boxes: list[EvaluatedBox] = []
    """Empty unless the second read holds a detector's boxes."""


class RecordingComparison(Comparison):
    area_dice: dict[str, float]
    """The temporal Dice of the tool and task intervals, by label."""
    transitions: dict[str, ValuePair] = {}
    """The time in seconds of each transition point that either read has."""
    points_by_tool: dict[str, float] | None = None
    """For a model's read, the transition times that its tool intervals alone give."""
