"""The allowlist of DICOM attributes. Each retained value is validated and rewritten, never copied."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime

from pydicom import Dataset

from inference.imaging.dicom.header import (
    get_first_item,
    read_acquisition_time,
    read_date,
    read_numbers,
    read_patient_orientation,
    read_text,
)

VIEWS = frozenset({"AP", "PA", "LL", "RL", "RLD", "LLD", "RLO", "LLO", "LAT", "LATERAL"})
CHEST_PARTS = frozenset({"CHEST", "HEART", "MEDIASTINUM", "STERNUM", "CHESTABDOMEN", "NECKCHEST"})
UNPAIRED_PARTS = CHEST_PARTS | {
    *("ABDOMEN", "ABDOMENPELVIS", "PELVIS", "NECK", "HEAD", "SKULL", "WHOLEBODY"),
    *("SPINE", "CSPINE", "TSPINE", "LSPINE"),
}
BODY_PARTS = UNPAIRED_PARTS | {
    *("THORAX", "LUNG", "RIB", "CLAVICLE", "BREAST", "SHOULDER", "ARM", "HUMERUS", "ELBOW", "WRIST", "HAND"),
    *("HIP", "LEG", "FEMUR", "KNEE", "ANKLE", "FOOT", "EXTREMITY"),
}
MODALITIES = frozenset({"CR", "DX", "RG", "RF", "XA", "US", "OT", "SC"})
RETAINED_NUMERIC_KEYWORDS = (
    "KVP",
    "DistanceSourceToDetector",
    "DistanceSourceToPatient",
)
_IDENTIFYING_KEYWORDS = (
    "PatientName",
    "OtherPatientNames",
    "PatientBirthName",
    "PatientID",
    "OtherPatientIDs",
    "AccessionNumber",
    "ReferringPhysicianName",
    "PerformingPhysicianName",
    "NameOfPhysiciansReadingStudy",
    "OperatorsName",
)
LATEST_PLACEHOLDER_BIRTH_DATE = date(1901, 1, 1)
"""Modalities and anonymisers write this date or an earlier one for an unknown birth date."""
_PLACEHOLDER = re.compile(
    r"[\W0_]*|(anon(ymous|ymi[sz]ed)?|unknown|none|null|n/?a|removed)\W*", re.IGNORECASE
)


@dataclass(frozen=True)
class Identity:
    """An image's identifiers. They are held in memory only, to be hashed."""

    patient: str = ""
    accession: str = ""
    study_uid: str = ""
    series_uid: str = ""
    instance_uid: str = ""
    acquired_at: datetime | None = None
    names: str = ""
    """The names and identifiers in the header, to be scrubbed from reports."""
    qualifiers: dict[str, str] = field(default_factory=dict)
    """Attributes that distinguish two patients with the same ID, by DICOM keyword."""


@dataclass(frozen=True)
class RetainedAttributes:
    modality: str = ""
    sex: str = ""
    scanner: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    """Technical attributes, by DICOM keyword."""


def read_identity(header: Dataset) -> Identity:
    def read_value(keyword: str) -> str:
        value = read_text(header, keyword)
        return "" if _PLACEHOLDER.fullmatch(value) else value

    name = read_value("PatientName").rstrip("^")
    return Identity(
        patient=read_value("PatientID") or (name and f"{name} {read_text(header, 'PatientBirthDate')}"),
        accession=read_value("AccessionNumber"),
        study_uid=read_value("StudyInstanceUID"),
        series_uid=read_value("SeriesInstanceUID"),
        instance_uid=read_value("SOPInstanceUID"),
        acquired_at=read_acquisition_time(header),
        names=" ".join(read_value(keyword) for keyword in _IDENTIFYING_KEYWORDS),
        qualifiers=_read_qualifiers(header),
    )


def _read_qualifiers(header: Dataset) -> dict[str, str]:
    birth_date = read_date(header, "PatientBirthDate")
    issuer = get_first_item(header, "IssuerOfPatientIDQualifiersSequence")
    values = {
        "IssuerOfPatientID": read_text(header, "IssuerOfPatientID"),
        "UniversalEntityID": read_text(issuer, "UniversalEntityID"),
    }
    if birth_date and birth_date > LATEST_PLACEHOLDER_BIRTH_DATE:
        values["PatientBirthDate"] = birth_date.isoformat()
    return {keyword: value for keyword, value in values.items() if not _PLACEHOLDER.fullmatch(value)}


def read_retained_attributes(header: Dataset, identity: Identity) -> RetainedAttributes:
    attributes = {
        keyword: f"{number:g}"
        for keyword in RETAINED_NUMERIC_KEYWORDS
        for number in read_numbers(header, keyword)[:1]
    }
    if orientation := read_patient_orientation(header):
        attributes["PatientOrientation"] = orientation
    if read_text(header, "LossyImageCompression") == "01":
        attributes["LossyImageCompression"] = "01"
    identifying_words = re.findall(r"[^\W_]{4,}", identity.names.casefold())
    for keyword in ("Manufacturer", "ManufacturerModelName"):
        # This is the only retained free text, so it must resemble a product name and contain no identifier.
        value = read_text(header, keyword)
        if re.fullmatch(r"[\w .,()/&+-]{1,64}", value, re.ASCII) and not any(
            word in value.casefold() for word in identifying_words
        ):
            attributes[keyword] = value
    return RetainedAttributes(
        modality=filter_coded_value(MODALITIES, read_text(header, "Modality")),
        sex=filter_coded_value(frozenset("MFO"), read_text(header, "PatientSex")),
        scanner=f"{attributes.get('Manufacturer', '')} {attributes.get('ManufacturerModelName', '')}".strip(),
        attributes=attributes,
    )


def filter_coded_value(terms: frozenset[str], value: str | None) -> str:
    """Return `value` in upper case if it is in `terms`, else "". Other text could be a misplaced name."""
    term = (value or "").strip().upper()
    return term if term in terms else ""
