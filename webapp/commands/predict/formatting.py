"""A prediction for a radiograph or a recording, as JSON and as text."""

from typing import TYPE_CHECKING, Any

from inference.common.errors import UserError
from inference.protocols.base import Protocol

if TYPE_CHECKING:
    from inference.models.core.prediction import Prediction


def serialize_prediction(result: Prediction | UserError) -> dict[str, Any]:
    if isinstance(result, UserError):
        return {"error": str(result)}
    fields = {"measurements": result.measurements, **result.marks.to_json()}
    if result.skipped:
        return fields | {"skipped": result.skipped}
    fields |= {"confidence": result.confidence, "uncertainty": result.uncertainty}
    if result.detected_orientation:
        fields["detected_orientation"] = result.detected_orientation.value
    if result.warning_code:
        fields |= {"warning": result.warning, "warning_code": result.warning_code.value}
    return fields


def format_prediction(result: Prediction | UserError, protocol: Protocol) -> str:
    if isinstance(result, UserError):
        return f"Refused: {result}."
    if result.skipped:
        return f"Skipped: {result.skipped}."
    summary = "No result." if result.is_inconclusive else protocol.format_summary(result.measurements)
    if result.detected_orientation:
        summary += " The image is not upright, and was rotated for the model."
    return f"{summary} Warning: {result.warning}." if result.warning else summary
