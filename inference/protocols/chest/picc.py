"""The `picc` protocol: the course and tip position of a peripherally inserted central catheter."""

from inference.protocols.base import Assessment, Threshold
from inference.protocols.chest.base import TIP
from inference.protocols.chest.central_line import (
    CARINA,
    CATHETER,
    ZONES,
    CentralLineProtocol,
    classify_depth,
)
from inference.protocols.measurements import DeviceMeasurements
from inference.protocols.rulers import RULER
from inference.reports.findings import Findings

MAX_LATERAL_OFFSET_MM = 60
"""A tip farther than this to either side of the carina is not in the vena cava, whatever its depth."""


class PiccProtocol(CentralLineProtocol):
    name = "picc"
    title = "PICC course and tip"
    instructions = (
        "Trace or brush each catheter from where it enters the film to its tip, and mark the carina. "
        "Say where the tip lies and whether the line loops. If there is no central line, say so."
    )
    labels = (CATHETER, TIP, CARINA, RULER)
    thresholds = {
        "short": Threshold("Above the SVC at a depth under", ZONES["svc"].shallowest_mm),
        "deep": Threshold("Past the cavoatrial junction at a depth over", ZONES["cavoatrial"].deepest_mm),
    }
    positions = {
        "above": ("Above the level of the SVC", "warn"),
        "within": ("At the level of the SVC or cavoatrial junction", "good"),
        "below": ("Below the level of the cavoatrial junction", "warn"),
        "lateral": ("Away from the midline", "bad"),
        "aberrant": ("Aberrant course", "bad"),
    }

    def assess_report(self, findings: Findings, limits_mm: dict[str, float] | None) -> Assessment:
        """Assess the position only for a report of one line, as two cannot be matched to the measured one."""
        if len(findings.lines) == 1 and (zone := findings.lines[0].tip):
            return Assessment(True, malpositioned=zone not in ("svc", "cavoatrial"))
        return super().assess_report(findings, limits_mm)

    def classify_position(
        self, device: DeviceMeasurements, limits_mm: dict[str, float]
    ) -> DeviceMeasurements:
        assert device["tip_lateral_mm"] is not None
        if abs(device["tip_lateral_mm"]) > MAX_LATERAL_OFFSET_MM:
            return {"position": "lateral"}
        return classify_depth(device, limits_mm["short"], limits_mm["deep"])
