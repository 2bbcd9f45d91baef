"""Tolerant readers for DICOM header values. An absent or malformed value is returned as empty."""

import math
import re
from datetime import date, datetime, time

from pydicom import Dataset, Sequence
from pydicom.multival import MultiValue
from pydicom.valuerep import DA, TM

MAX_AGE_YEARS = 90
_YEARS_PER_UNIT = {"D": 1 / 365.25, "W": 7 / 365.25, "M": 1 / 12, "Y": 1.0, "": 1.0}


def _get_values(header: Dataset, keyword: str) -> list[object]:
    try:
        value = header.get(keyword)
    except Exception:  # pydicom parses a value on first use, and raises whatever its parser does
        return []
    if value is None:
        return []
    return list(value) if isinstance(value, MultiValue | list) else [value]


def read_text(header: Dataset, keyword: str) -> str:
    return "\\".join(str(value) for value in _get_values(header, keyword)).replace("\0", "").strip()


def get_first_item(header: Dataset, keyword: str) -> Dataset:
    """Return the first item of a sequence, or an empty dataset if the sequence is absent or malformed."""
    for value in _get_values(header, keyword):
        if isinstance(value, Sequence) and value:
            return value[0]
    return Dataset()


def read_numbers(header: Dataset, keyword: str) -> list[float]:
    try:
        numbers = [float(str(value).replace(",", ".")) for value in _get_values(header, keyword)]
    except ValueError:
        return []
    return numbers if all(map(math.isfinite, numbers)) else []


def read_patient_orientation(header: Dataset) -> str:
    """Return a valid PatientOrientation value, derived from ImageOrientationPatient if absent, or ""."""
    tag_value = read_text(header, "PatientOrientation").upper().replace(" ", "")
    if re.fullmatch(r"[APRLHF]{1,3}\\[APRLHF]{1,3}", tag_value):
        return tag_value
    cosines = read_numbers(header, "ImageOrientationPatient")
    if len(cosines) != 6 or not (any(cosines[:3]) and any(cosines[3:])):
        return ""
    return f"{_get_principal_direction(cosines[:3])}\\{_get_principal_direction(cosines[3:])}"


def _get_principal_direction(cosines: list[float]) -> str:
    axis = max(range(3), key=lambda index: abs(cosines[index]))
    return ("LPH" if cosines[axis] > 0 else "RAF")[axis]


def read_date(header: Dataset, keyword: str) -> date | None:
    try:
        parsed = DA(read_text(header, keyword))
    except ValueError:
        return None
    return date(parsed.year, parsed.month, parsed.day) if parsed and 1850 < parsed.year < 2200 else None


def read_acquisition_time(header: Dataset) -> datetime | None:
    for event in ("Acquisition", "Content", "Series", "Study"):
        if event_date := read_date(header, f"{event}Date"):
            try:
                time_of_day = TM(read_text(header, f"{event}Time").replace(":", "")) or time()
            except ValueError:
                time_of_day = time()
            return datetime.combine(
                event_date, time(time_of_day.hour, time_of_day.minute, time_of_day.second)
            )
    return None


def read_age_years(header: Dataset) -> float | None:
    """Return the stated or derived age, capped at `MAX_AGE_YEARS` because extreme ages are identifying."""
    age_match = re.fullmatch(r"(\d{1,3}) ?([DWMY]?)", read_text(header, "PatientAge").upper())
    birth_date, acquired_at = read_date(header, "PatientBirthDate"), read_acquisition_time(header)
    if age_match and age_match[0] != "000Y":  # often written for an unknown age, so the dates come first
        years = int(age_match[1]) * _YEARS_PER_UNIT[age_match[2]]
    elif birth_date and acquired_at and birth_date <= acquired_at.date():
        # Round down to years, or to months for an infant, so that the birth date cannot be recovered.
        months = (
            (acquired_at.year - birth_date.year) * 12
            + acquired_at.month
            - birth_date.month
            - (acquired_at.day < birth_date.day)
        )
        years = months // 12 if months >= 24 else months / 12
    elif age_match:
        years = 0.0
    else:
        return None
    return round(float(min(years, MAX_AGE_YEARS)), 3)
