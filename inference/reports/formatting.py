"""Display labels and sentences for findings."""

from inference.reports.findings import Findings, LineFinding

PRESENCE = {
    "present": "In place",
    "removed": "Removed",
    "absent": "Stated to be absent",
    "not_mentioned": "Not mentioned",
    "unsure": "Unsure",
}
POSITIONS = {
    "satisfactory": "Satisfactory",
    "high": "Too high",
    "low": "Too low",
    "mainstem": "In a main bronchus",
}
KINDS = {
    "picc": "PICC",
    "cvc": "Central venous catheter",
    "port": "Port",
    "dialysis": "Dialysis catheter",
    "pa_catheter": "Pulmonary artery catheter",
}
SIDES = {"right": "Right", "left": "Left"}
ZONES = {
    "svc": "Superior vena cava",
    "cavoatrial": "Cavoatrial junction",
    "right_atrium": "Right atrium",
    "right_ventricle": "Right ventricle",
    "brachiocephalic": "Brachiocephalic vein",
    "subclavian": "Subclavian vein",
    "jugular": "Jugular vein",
    "azygos": "Azygos vein",
    "axillary": "Axillary vein",
    "pulmonary_artery": "Pulmonary artery",
    "ivc": "Inferior vena cava",
    "other": "Elsewhere",
}


def format_findings(findings: Findings) -> list[str]:
    """Return one sentence for the tube and one for each line in `findings`."""
    tube = [PRESENCE[findings.ett]]
    if (mm := findings.ett_carina_mm) is not None:
        tube.append(f"{abs(mm):g} mm {'above' if mm > 0 else 'below'} the carina" if mm else "at the carina")
    if findings.ett_position:
        tube.append(POSITIONS[findings.ett_position])
    return [f"Endotracheal tube: {', '.join(tube).lower()}.", *map(_format_line, findings.lines)]


def _format_line(line: LineFinding) -> str:
    side = f" from the {line.side}" if line.side else ""
    tip = ZONES[line.tip].lower() if line.tip else "not stated"
    return f"{KINDS[line.kind]}{side}, tip: {tip}."
