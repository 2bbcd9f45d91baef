"""The base of the central line protocols: the catheter label, tip depth and anatomical zones."""

from math import inf
from typing import NamedTuple

from inference.imaging.types import ImageMetadata, Spacing
from inference.protocols.base import Assessment, Disagreement, Label, Question, Severity
from inference.protocols.chest.anatomy import Anatomy, Device
from inference.protocols.chest.base import VISIBILITY, ChestProtocol
from inference.protocols.comparison import KIND_DIFFERENCE_MM, OMISSION_MM
from inference.protocols.measurements import DeviceMeasurements, RadiographMeasurements
from inference.reports.findings import Findings, LineFinding
from inference.shapes.geometry import scale_points
from inference.shapes.shape import Point

WRONG_SIDE_MM = 30.0
"""The ranking distance of a line whose entry side differs from the report's."""


class Zone(NamedTuple):
    title: str
    shallowest_mm: float
    deepest_mm: float


# The plausible range of tip depth below the carina for each zone, in an adult. Ranges overlap by design.
ZONES = {
    "svc": Zone("SVC", -30, 50),
    "cavoatrial": Zone("Cavoatrial junction", 30, 65),
    "right_atrium": Zone("Right atrium", 50, 130),
    "right_ventricle": Zone("Right ventricle", 70, 170),
    "brachiocephalic": Zone("Brachiocephalic vein", -70, -10),
    "subclavian": Zone("Subclavian vein", -100, -30),
    "jugular": Zone("Jugular vein", -inf, -55),
    "azygos": Zone("Azygos vein", -35, 20),
    "axillary": Zone("Axillary vein", -80, 40),
    "pulmonary_artery": Zone("Pulmonary artery", -10, 80),
    "ivc": Zone("IVC", 110, inf),
    "other": Zone("Elsewhere", -inf, inf),
}
KINDS = {
    "picc": "PICC",
    "cvc": "CVC",
    "port": "Port",
    "dialysis": "Dialysis line",
    "pa_catheter": "PA catheter",
}
EXPECTED_ZONES = {
    "picc": {"svc", "cavoatrial"},
    "cvc": {"svc", "cavoatrial"},
    "port": {"svc", "cavoatrial", "right_atrium"},
    "dialysis": {"svc", "cavoatrial", "right_atrium"},
    "pa_catheter": {"pulmonary_artery"},
}

CATHETER = Label(
    "catheter",
    "Catheter",
    ("line", "mask"),
    "#38d9a9",
    many=True,
    attributes=(
        Question("kind", "Kind", KINDS),
        Question("side", "Enters from", {"right": "Right", "left": "Left"}),
        Question("tip_zone", "Tip lies in", {name: zone.title for name, zone in ZONES.items()}),
        Question("course", "Course", {"normal": "As expected", "loops": "Loops", "aberrant": "Aberrant"}),
    ),
)
CARINA = Label("carina", "Carina", ("point", "box"), "#ffd43b", attributes=(VISIBILITY,))


class CentralLineProtocol(ChestProtocol):
    device_label = "catheter"
    questions = (Question("device", "Central line", {"present": "Present", "absent": "None"}),)
    main_measurement = "tip_depth_mm"
    pixel_measurement = "tip_depth_px"
    main_title = "Tip below the carina"
    direction = ("below", "above")

    def measure_tip_distance(
        self, device: Device, tip: Point, carina: Point, spacing: Spacing | None
    ) -> float:
        return float(scale_points((0, tip[1] - carina[1]), spacing)[1])

    def measure_device_details(
        self, device: Device, anatomy: Anatomy, metadata: ImageMetadata
    ) -> DeviceMeasurements:
        attributes = device.attributes
        carina = anatomy.carina.point if anatomy.carina else None
        side = attributes.get("side")
        if side is None and device.path is not None:
            midline_x = carina[0] if carina else metadata.columns / 2
            # The patient's right is on the image's left.
            side = "right" if device.path[0, 0] < midline_x else "left"
        lateral_mm = None
        if carina and device.tip.point and metadata.spacing:
            lateral_mm = round((device.tip.point[0] - carina[0]) * metadata.spacing.column_mm, 2)
        return {
            "kind": attributes.get("kind"),
            "side": side,
            "tip_zone": attributes.get("tip_zone"),
            "course": attributes.get("course"),
            "tip_lateral_mm": lateral_mm,
            "position": "aberrant" if attributes.get("course") == "aberrant" else None,
        }

    def format_device_title(self, device: DeviceMeasurements) -> str:
        name = KINDS.get(device["kind"] or "", "line")
        return f"{device['side'].title()} {name}" if device["side"] else name[0].upper() + name[1:]

    def assess_report(self, findings: Findings, limits_mm: dict[str, float] | None) -> Assessment:
        return Assessment(bool(findings.lines))

    def get_reported_malposition(self, findings: Findings, limits_mm: dict[str, float] | None) -> Severity:
        is_malpositioned = any(
            line.tip and line.tip not in EXPECTED_ZONES[line.kind] for line in findings.lines
        )
        return "warn" if is_malpositioned else ""

    def is_omitted_from_report(self, measurements: RadiographMeasurements, findings: Findings) -> bool:
        return len(measurements.get("objects", [])) > len(findings.lines)

    def compare_with_report(
        self, measurements: RadiographMeasurements, findings: Findings
    ) -> Disagreement | None:
        devices, reported_lines = measurements.get("objects", []), findings.lines
        if not devices and not reported_lines:
            return Disagreement(0, "no line for model or report")
        disagreements = []
        if devices:
            for line in reported_lines:
                disagreements.append(min(_compare_with_finding(device, line) for device in devices))
        if len(devices) != len(reported_lines):
            score = OMISSION_MM if len(devices) > len(reported_lines) else KIND_DIFFERENCE_MM
            model_text, report_text = (
                _format_line_count(len(devices)),
                _format_line_count(len(reported_lines)),
            )
            disagreements.append(Disagreement(score, f"model sees {model_text}, report has {report_text}"))
        return max(disagreements)


def classify_depth(device: DeviceMeasurements, shallowest_mm: float, deepest_mm: float) -> DeviceMeasurements:
    """Return the `position` of `device` relative to the depth range, whose bounds are inclusive."""
    depth_mm = device["tip_depth_mm"]
    assert depth_mm is not None
    if depth_mm < shallowest_mm:
        return {"position": "above"}
    return {"position": "below" if depth_mm > deepest_mm else "within"}


def _compare_with_finding(device: DeviceMeasurements, line: LineFinding) -> Disagreement:
    depth_mm, side = device["tip_depth_mm"], device["side"]
    disagreement = Disagreement(0, "model and report both have a line")
    if line.tip and depth_mm is not None:
        zone = ZONES[line.tip]
        depth_text = f"{abs(depth_mm):.0f} mm {CentralLineProtocol.direction[depth_mm < 0]} the carina"
        outside_mm = max(zone.shallowest_mm - depth_mm, depth_mm - zone.deepest_mm, 0)
        disagreement = Disagreement(outside_mm, f"model tip {depth_text}, report {zone.title}")
    if side and line.side and side != line.side:
        return max(
            disagreement, Disagreement(WRONG_SIDE_MM, f"model line from the {side}, report {line.side}")
        )
    return disagreement


def _format_line_count(count: int) -> str:
    return {0: "no line", 1: "one line"}.get(count, f"{count} lines")
