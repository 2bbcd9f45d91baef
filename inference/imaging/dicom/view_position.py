"""The projection of a radiograph, from every attribute that can name it."""

import re

from pydicom import Dataset

from inference.imaging.dicom.deidentification import VIEWS
from inference.imaging.dicom.header import read_patient_orientation, read_text

LATERAL_VIEWS = frozenset({"LL", "RL", "LAT", "LATERAL"})
_VIEW_CODES = {
    "AP": ("399348003", "R-10206"),
    "PA": ("272479007", "R-10214"),
    "LL": ("399173006", "R-10236"),
    "RL": ("399198007", "R-10232"),
    "LATERAL": ("399067008", "R-102CD", "399352003", "R-10228", "399260004", "R-10224", "30730003", "G-A145"),
}
"""SNOMED CT and retired SNOMED RT code values of CID 4010."""
_VIEW_BY_CODE = {code: view for view, codes in _VIEW_CODES.items() for code in codes}
_DESCRIPTIONS = ("ViewName", "SeriesDescription", "AcquisitionDeviceProcessingDescription", "ProtocolName")
_LATERAL = re.compile(r"\b(LL|RL|[LR]?LAT|LAT[EÉ]RA+LE?|X ?TABLE|SEITL(ICH)?|PROFIL|PERFIL)\b")
# A lateral decubitus radiograph is a frontal projection of a patient who lies on one side.
_FRONTAL = re.compile(r"\b(A ?P|P ?A|FRONTAL|FACE|DECUB\w*|ANTERO ?POSTERIOR|POSTERO ?ANTERIOR)\b")


def normalize_view(name: str | None) -> str:
    """Return the member of `VIEWS` that the free text `name` stands for, or "" if it names none or two."""
    words = _normalize_words(name or "")
    if words in VIEWS:
        return words
    if _LATERAL.search(words):
        return "" if _FRONTAL.search(words) else "LATERAL"
    frontal_views = {"AP", "PA"}.intersection(words.split())
    return frontal_views.pop() if len(frontal_views) == 1 else ""


def read_view(header: Dataset) -> str:
    """Return a member of `VIEWS`, or "". Coded attributes take precedence over descriptions."""
    coded_views = [normalize_view(read_text(header, "ViewPosition"))]
    for code in header.get("ViewCodeSequence") or []:
        view = _VIEW_BY_CODE.get(read_text(code, "CodeValue"))
        coded_views.append(view or normalize_view(read_text(code, "CodeMeaning")))
    if any(coded_views):
        return min(filter(None, coded_views), key=lambda view: view not in LATERAL_VIEWS)
    for keyword in _DESCRIPTIONS:
        description = read_text(header, keyword)
        if normalize_view(description) in LATERAL_VIEWS:
            return "LATERAL"
        words = _normalize_words(description)
        if _FRONTAL.search(words) and not _LATERAL.search(words):
            return ""
    directions = {direction[:1] for direction in read_patient_orientation(header).split("\\")}
    return "LATERAL" if directions & {"A", "P"} and directions & {"H", "F"} else ""


def _normalize_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", name.upper()))
