"""The `cvc` protocol: the depth of a central venous catheter's tip below the carina."""

from typing import Final

from inference.imaging.types import ImageMetadata
from inference.protocols.base import Label, Threshold, Thresholds
from inference.protocols.chest.anatomy import Anatomy, Device
from inference.protocols.chest.base import TIP
from inference.protocols.chest.central_line import (
    CARINA,
    CATHETER,
    KINDS,
    CentralLineProtocol,
    classify_depth,
)
from inference.protocols.chest.line_kinds import infer_kind_from_course, infer_kind_from_report
from inference.protocols.measurements import DeviceMeasurements, RadiographMeasurements
from inference.protocols.rulers import RULER
from inference.reports.findings import Findings
from inference.shapes.shape import AnnotationSet

INFERRED_KIND: Final = "inferred_kind"
"""The measurement that holds the kind of a line whose `kind` no reader has set."""


class CvcProtocol(CentralLineProtocol):
    name = "cvc"
    title = "CVC depth"
    instructions = (
        "Trace or brush each catheter to its tip, and brush the trachea down into both main bronchi. "
        "The tip and carina are proposed from these; drag them if they are off. "
        "If there is no central line, say so."
    )
    uses_report = True
    labels = (CATHETER, Label("trachea", "Trachea", ("mask", "outline"), "#b197fc"), TIP, CARINA, RULER)
    thresholds = {
        "shallow": Threshold("Above the target zone at a depth under", -6.7),
        "deep": Threshold("Below the target zone at a depth over", 15.6),
    }
    positions = {
        "above": ("Above the target zone", "warn"),
        "within": ("Within the target zone", "good"),
        "below": ("Below the target zone", "warn"),
        "aberrant": ("Aberrant course", "bad"),
    }

    def measure_device_details(
        self, device: Device, anatomy: Anatomy, metadata: ImageMetadata
    ) -> DeviceMeasurements:
        details = super().measure_device_details(device, anatomy, metadata)
        carina = anatomy.carina.point if anatomy.carina else None
        kind = None
        if INFERRED_KIND in device.attributes:
            kind = device.attributes[INFERRED_KIND]
        elif device.path is not None and carina and metadata.spacing:
            kind = infer_kind_from_course(tuple(device.path[0]), carina, metadata.spacing)
        if kind and not details["kind"]:
            details[INFERRED_KIND] = kind
        return details

    def measure_with_report(
        self,
        annotations: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds | None,
        findings: Findings,
    ) -> RadiographMeasurements:
        annotations = self.assign_object_ids(annotations)
        measurements = self.measure(annotations, metadata, thresholds)
        lines = measurements["objects"]
        revised_kinds = {}
        for line in lines:
            if not line["kind"]:
                kind = infer_kind_from_report(line, lines, findings.lines)
                if kind != line.get(INFERRED_KIND):
                    revised_kinds[line["object"]] = kind
        if not revised_kinds:
            return measurements
        shapes = [
            shape.model_copy(
                update={"attributes": shape.attributes | {INFERRED_KIND: revised_kinds[shape.object]}}
            )
            if shape.label == self.device_label and shape.object in revised_kinds
            else shape
            for shape in annotations.shapes
        ]
        return self.measure(annotations.model_copy(update={"shapes": shapes}), metadata, thresholds)

    def format_device_title(self, device: DeviceMeasurements) -> str:
        title = super().format_device_title(device)
        kind = KINDS.get(device.get(INFERRED_KIND, ""))
        return f"{title} (presumed {kind})" if kind else title

    def classify_position(
        self, device: DeviceMeasurements, limits_mm: dict[str, float]
    ) -> DeviceMeasurements:
        kind = device["kind"] or device.get(INFERRED_KIND)
        if kind is None:
            return {"note": "the line's kind is not set"}
        if kind != "cvc":
            return {"note": "the target zone is for temporary jugular and subclavian lines"}
        return classify_depth(device, limits_mm["shallow"], limits_mm["deep"])
