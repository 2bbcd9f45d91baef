"""Pixel spacing from DICOM headers. No spacing is assumed where the header states none."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pydicom import Dataset

from inference.imaging.dicom.header import read_numbers, read_text
from inference.imaging.types import ImageMetadata, Region, Spacing, SpacingCorrection

ADULT_IMAGE_WIDTH_MM = (220.0, 620.0)
MIN_CHILD_IMAGE_WIDTH_MM = 50.0
MAX_MAGNIFICATION_FACTOR = 3.0
MAX_ASPECT_RATIO = 4.0
SPACING_TOLERANCE = 1e-3
"""Relative tolerance, which allows for the rounding of decimal strings."""
_CENTIMETRES = 3.0
_NON_SPATIAL_FORMATS = {2, 3, 4, 5}
"""RegionSpatialFormat values: M-mode, spectral, waveform and graphics."""
_CALIBRATION_TYPES = {"GEOMETRY": SpacingCorrection.GEOMETRY, "FIDUCIAL": SpacingCorrection.FIDUCIAL}
_CORRECTION_NOTES = {
    SpacingCorrection.NONE: "",
    SpacingCorrection.MAGNIFICATION_FACTOR: "Millimetres are corrected for a stated magnification of {:g}.",
    SpacingCorrection.GEOMETRY: "Millimetres are calibrated from the projection geometry.",
    SpacingCorrection.FIDUCIAL: "Millimetres are calibrated against an object of known size.",
    SpacingCorrection.UNSPECIFIED: "Millimetres are calibrated by a method that the file does not name.",
}


class Calibration(NamedTuple):
    spacing: Spacing | None
    at_detector: bool = False
    correction: SpacingCorrection = SpacingCorrection.NONE
    magnification_factor: float | None = None


def is_scale_implausible(columns: int, spacing: Spacing | None, age_years: float | None) -> bool:
    """Return whether `spacing` gives an impossible chest width, as after resizing a calibrated image."""
    if spacing is None:
        return False
    min_width_mm, max_width_mm = ADULT_IMAGE_WIDTH_MM
    if age_years is not None and age_years < 18:
        min_width_mm = MIN_CHILD_IMAGE_WIDTH_MM
    return not min_width_mm <= columns * spacing.column_mm <= max_width_mm


def format_scale_note(metadata: ImageMetadata) -> str:
    """Return the caveat about the image's calibration for readers, or an empty string."""
    if metadata.spacing is None:
        if metadata.has_scale:
            return "Each region has its own scale."
        return "No calibration: distances are in pixels."
    if metadata.scale_doubtful:
        width_cm = metadata.columns * metadata.spacing.column_mm / 10
        return f"This film would be {width_cm:.0f} cm wide, so it may have been resized. Confirm its scale."
    if metadata.at_detector:
        return "Millimetres are at detector, so anatomy is slightly magnified."
    return _CORRECTION_NOTES[metadata.spacing_correction].format(metadata.magnification_factor)


def read_calibration(header: Dataset) -> Calibration:
    """Return the spacing and its kind (PS3.3 10.7). A calibrated PixelSpacing is never corrected again."""
    if header.get("SequenceOfUltrasoundRegions"):
        return Calibration(_get_common_spacing(read_ultrasound_regions(header)))
    detector_spacing = _read_spacing(header, "ImagerPixelSpacing") or _read_spacing(
        header, "NominalScannedPixelSpacing"
    )
    patient_spacing = _read_spacing(header, "PixelSpacing")
    correction = _CALIBRATION_TYPES.get(read_text(header, "PixelSpacingCalibrationType").upper())
    if beam_spacing := _read_spacing(header, "ObjectPixelSpacingInCenterOfBeam"):
        patient_spacing, correction = beam_spacing, SpacingCorrection.GEOMETRY
    if (
        patient_spacing
        and detector_spacing
        and not correction
        and not _is_same_spacing(patient_spacing, detector_spacing)
    ):
        correction = SpacingCorrection.UNSPECIFIED
    factor = next(iter(read_numbers(header, "EstimatedRadiographicMagnificationFactor")), 1.0)
    if (
        detector_spacing
        and 1 < factor <= MAX_MAGNIFICATION_FACTOR
        and not (patient_spacing and correction is SpacingCorrection.FIDUCIAL)
    ):
        corrected = Spacing(
            round(detector_spacing.row_mm / factor, 12), round(detector_spacing.column_mm / factor, 12)
        )
        if not (patient_spacing and correction):
            return Calibration(corrected, False, SpacingCorrection.MAGNIFICATION_FACTOR, factor)
        if _is_same_spacing(patient_spacing, corrected):
            return Calibration(patient_spacing, False, SpacingCorrection.MAGNIFICATION_FACTOR, factor)
    if patient_spacing and correction:
        return Calibration(patient_spacing, correction=correction)
    return Calibration(patient_spacing or detector_spacing, at_detector=detector_spacing is not None)


def compute_aspect_ratio(size: Sequence[float]) -> float:
    """Return height / width of a pixel of `size` (height, width), or 1 if `size` is absent or implausible."""
    if len(size) != 2 or not all(0 < length < math.inf for length in size):
        return 1.0
    ratio = size[0] / size[1]
    is_square = math.isclose(ratio, 1, rel_tol=SPACING_TOLERANCE)
    return ratio if 1 / MAX_ASPECT_RATIO <= ratio <= MAX_ASPECT_RATIO and not is_square else 1.0


def read_ultrasound_regions(header: Dataset) -> list[Region]:
    """Return the calibration regions that fit in the frame. Others predate a resize and are ignored."""
    regions = []
    for item in header.get("SequenceOfUltrasoundRegions") or []:
        corners = ("MinX0", "MinY0", "MaxX1", "MaxY1")
        bounds = [
            int(coordinate)
            for corner in corners
            for coordinate in read_numbers(item, f"RegionLocation{corner}")
        ]
        # Many scanners write the size where the last pixel's index belongs.
        if len(bounds) != 4 or bounds[2] > header.Columns or bounds[3] > header.Rows:
            continue
        units = read_numbers(item, "PhysicalUnitsYDirection") + read_numbers(item, "PhysicalUnitsXDirection")
        deltas = read_numbers(item, "PhysicalDeltaY") + read_numbers(item, "PhysicalDeltaX")
        is_spatial = units == [_CENTIMETRES] * 2 and _NON_SPATIAL_FORMATS.isdisjoint(
            read_numbers(item, "RegionSpatialFormat")
        )
        spacing = _build_spacing([round(abs(cm) * 10, 12) for cm in deltas]) if is_spatial else None
        regions.append(Region(bounds[0], bounds[1], bounds[2], bounds[3], spacing))
    return regions


def get_spacing_at(metadata: ImageMetadata, points: Sequence[Sequence[float]]) -> Spacing | None:
    """Return the spacing that applies to all `points`. On an ultrasound, one region must contain them."""
    if not metadata.regions:
        return metadata.spacing
    return _get_common_spacing(
        region
        for region in metadata.regions
        if all(
            region.left - 0.5 <= x <= region.right + 0.5 and region.top - 0.5 <= y <= region.bottom + 0.5
            for x, y in points
        )
    )


def _get_common_spacing(regions: Iterable[Region]) -> Spacing | None:
    """Return the spacing that all spatial regions agree on. Waveforms and other overlays do not compete."""
    spacings = [region.spacing for region in regions if region.spacing]
    return (
        spacings[0] if spacings and all(_is_same_spacing(spacings[0], other) for other in spacings) else None
    )


def _is_same_spacing(first: Spacing, second: Spacing) -> bool:
    pairs = ((first.row_mm, second.row_mm), (first.column_mm, second.column_mm))
    return all(math.isclose(*pair, rel_tol=SPACING_TOLERANCE) for pair in pairs)


def _read_spacing(header: Dataset, keyword: str) -> Spacing | None:
    return _build_spacing(read_numbers(header, keyword))


def _build_spacing(millimetres: list[float]) -> Spacing | None:
    is_possible = len(millimetres) == 2 and all(1e-6 < mm < 100 for mm in millimetres)
    return Spacing(*millimetres) if is_possible else None
