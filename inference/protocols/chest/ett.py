"""The `ett` protocol: the distance from an endotracheal tube's tip to the carina."""

import math
from dataclasses import replace

from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols.base import Assessment, Disagreement, Label, Question, Severity, Threshold
from inference.protocols.chest.anatomy import Anatomy, Device
from inference.protocols.chest.base import TIP, VISIBILITY, ChestProtocol
from inference.protocols.comparison import KIND_DIFFERENCE_MM, OMISSION_MM
from inference.protocols.measurements import DeviceMeasurements, RadiographMeasurements
from inference.protocols.rulers import RULER
from inference.reports.findings import Findings
from inference.shapes.geometry import Box, compute_bounds, compute_distance
from inference.shapes.shape import AnnotationSet, Point

WRONG_CLASS_MM = 20.0
"""The ranking distance of a tube whose position class differs from the report's."""
REPORTED_POSITIONS = {
    "satisfactory": {"within"},
    "high": {"high", "severely_high"},
    "low": {"low", "severely_low"},
    "mainstem": {"severely_low"},
}


class EttProtocol(ChestProtocol):
    name = "ett"
    title = "Endotracheal tube"
    instructions = (
        "Box the endotracheal tube so that the box ends at its tip, then box the carina. "
        "A tracheostomy is not an endotracheal tube. If there is no tube, say so."
    )
    device_label = "tube"
    labels = (
        Label("tube", "Tube", ("box", "mask", "line"), "#4dabf7"),
        replace(TIP, many=False),
        Label("carina", "Carina", ("box", "point", "mask"), "#ffd43b", attributes=(VISIBILITY,)),
        RULER,
    )
    questions = (Question("device", "Endotracheal tube", {"present": "Present", "absent": "None"}),)
    thresholds = {
        "severely_low": Threshold("Severely low under", 0),
        "low": Threshold("Low under", 20),
        "high": Threshold("High over", 60),
        "severely_high": Threshold("Severely high over", 80),
    }
    main_measurement = "ett_carina_mm"
    pixel_measurement = "ett_carina_px"
    main_title = "Tip above the carina"
    direction = ("above", "below")
    positions = {
        "severely_low": ("Severely malpositioned: low", "bad"),
        "low": ("Malpositioned: low", "warn"),
        "within": ("Within the target range", "good"),
        "high": ("Malpositioned: high", "warn"),
        "severely_high": ("Severely malpositioned: high", "bad"),
    }

    def extract_anatomy(self, annotations: AnnotationSet, metadata: ImageMetadata) -> Anatomy:
        anatomy = super().extract_anatomy(annotations, metadata)
        # A reader's tube takes precedence over a model's tube that was not deleted.
        devices = sorted(map(_orient_downwards, anatomy.devices), key=_is_from_model)
        return replace(anatomy, devices=devices)

    def measure_tip_distance(
        self, device: Device, tip: Point, carina: Point, spacing: Spacing | None
    ) -> float:
        box = compute_bounds(device.shape) if device.shape else Box.from_points([tip])
        nearest = (min(max(carina[0], box.left), box.right), tip[1])
        return math.copysign(compute_distance(nearest, carina, spacing), carina[1] - tip[1])

    def classify_position(
        self, device: DeviceMeasurements, limits_mm: dict[str, float]
    ) -> DeviceMeasurements:
        assert device["ett_carina_mm"] is not None
        return {"position": _classify_distance(device["ett_carina_mm"], limits_mm)}

    def assess_report(self, findings: Findings, limits_mm: dict[str, float] | None) -> Assessment:
        if findings.ett != "present":
            return Assessment(None if findings.ett == "unsure" else False)
        distance_mm = findings.ett_carina_mm
        if distance_mm is not None and limits_mm:
            position = _classify_distance(distance_mm, limits_mm)
            return self.assess_measurements(
                {"present": True, "ett_carina_mm": distance_mm, "position": position}
            )
        if not findings.ett_position:
            return Assessment(True, distance_mm)
        is_severe = {"satisfactory": False, "mainstem": True}.get(findings.ett_position)
        return Assessment(True, distance_mm, findings.ett_position != "satisfactory", is_severe)

    def get_reported_malposition(self, findings: Findings, limits_mm: dict[str, float] | None) -> Severity:
        """Count a malposition that the report states even if its distance is within `limits_mm`."""
        get_severity = super().get_reported_malposition
        severities = (get_severity(findings, limits_mm), get_severity(findings, None))
        if "bad" in severities:
            return "bad"
        return "warn" if "warn" in severities else ""

    def is_omitted_from_report(self, measurements: RadiographMeasurements, findings: Findings) -> bool:
        return bool(measurements.get("present")) and findings.ett == "not_mentioned"

    def compare_with_report(
        self, measurements: RadiographMeasurements, findings: Findings
    ) -> Disagreement | None:
        model_mm, report_mm = measurements.get("ett_carina_mm"), findings.ett_carina_mm
        if findings.ett == "unsure":
            return None
        if not measurements.get("present"):
            if findings.ett == "present":
                return Disagreement(KIND_DIFFERENCE_MM, "model sees no tube, report has one")
            return Disagreement(0, "no tube for model or report")
        if findings.ett == "not_mentioned":
            return Disagreement(OMISSION_MM, "model sees a tube, report does not mention one")
        if findings.ett != "present":
            return Disagreement(KIND_DIFFERENCE_MM, f"model sees a tube, report says {findings.ett}")
        if model_mm is not None and report_mm is not None:
            return Disagreement(
                abs(model_mm - report_mm), f"model {model_mm:.0f} mm, report {report_mm:.0f} mm"
            )
        if (position := measurements.get("position")) and findings.ett_position:
            score = 0.0 if position in REPORTED_POSITIONS[findings.ett_position] else WRONG_CLASS_MM
            return Disagreement(score, f"model {model_mm:.0f} mm, report {findings.ett_position}")
        return Disagreement(0, "model and report both have a tube")


def _classify_distance(distance_mm: float, limits_mm: dict[str, float]) -> str:
    for position in ("severely_low", "low"):
        if distance_mm < limits_mm[position]:
            return position
    for position in ("severely_high", "high"):
        if distance_mm > limits_mm[position]:
            return position
    return "within"


def _is_from_model(device: Device) -> bool:
    return device.shape is not None and device.shape.source == "model"


def _orient_downwards(device: Device) -> Device:
    """Return `device` with its tip at the bottom if it is a mask, which is measured as its bounding box."""
    if device.path is None or not (device.shape and device.shape.rle):
        return device
    path = device.path if device.path[-1, 1] >= device.path[0, 1] else device.path[::-1]
    end = (float(path[-1, 0]), compute_bounds(device.shape).bottom)
    return replace(
        device, path=path, tip=replace(device.tip, point=end) if device.tip.is_derived else device.tip
    )
