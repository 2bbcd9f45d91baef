import numpy as np
import pytest

from inference.imaging.decoding import decode_image
from inference.imaging.dicom.calibration import format_scale_note
from inference.imaging.types import Spacing
from tests.support.factories.image_files import build_ramp, build_region, encode_radiograph, encode_raster


def decode_metadata(pixels=None, **attributes):
    return decode_image(encode_radiograph(pixels, **attributes)).image.metadata


def test_pixel_spacing_lists_row_spacing_first():
    assert decode_metadata(PixelSpacing=[0.1, 0.2]).spacing == Spacing(row_mm=0.1, column_mm=0.2)


@pytest.mark.parametrize("spacing", [None, [0, 0], [0.1], [-0.1, 0.1]])
def test_absent_or_invalid_spacing_is_none(spacing):
    assert decode_metadata(PixelSpacing=spacing).spacing is None


def test_dpi_is_not_used_as_spacing():
    assert decode_image(encode_raster(build_ramp(top=255), dpi=(300, 300))).image.metadata.spacing is None


def test_imager_spacing_is_flagged_at_detector():
    imager_only = decode_metadata(ImagerPixelSpacing=[11, 11], PixelSpacing=[0, 0])
    corrected = decode_metadata(ImagerPixelSpacing=[11, 11], PixelSpacing=[10, 10])
    assert (imager_only.spacing, imager_only.at_detector) == (Spacing(11, 11), True)
    assert "at detector" in format_scale_note(imager_only)
    assert (corrected.spacing, corrected.at_detector) == (Spacing(10, 10), False)


@pytest.mark.parametrize(
    ("width_mm", "age", "is_implausible"),
    [(170, "040Y", True), (670, "040Y", True), (170, "", True), (350, "040Y", False), (170, "002Y", False)],
)
def test_implausible_chest_width_is_flagged(width_mm, age, is_implausible):
    metadata = decode_metadata(
        np.zeros((8, 1000), np.uint8), PixelSpacing=[width_mm / 1000] * 2, PatientAge=age
    )
    assert metadata.scale_doubtful is is_implausible


@pytest.mark.parametrize(
    ("header", "years"),
    [
        ({"PatientAge": "097Y"}, 90),
        ({"PatientAge": "006M"}, 0.5),
        ({"PatientBirthDate": "20000302", "StudyDate": "20180301"}, 17),
        ({}, None),
    ],
)
def test_age_is_read_or_derived_and_capped(header, years):
    assert decode_metadata(**header).age_years == years


@pytest.mark.parametrize(
    ("regions", "spacing"),
    [
        ([build_region(0, 2, 31, 23)], Spacing(0.2, 0.2)),
        ([build_region(0, 2, 31, 23, cm=-0.02)], Spacing(0.2, 0.2)),
        ([build_region(0, 2, 31, 23, down_cm=-0.02)], Spacing(0.2, 0.2)),
        ([build_region(0, 2, 31, 23, across_unit=4)], None),
        ([build_region(0, 2, 64, 23)], None),
        ([build_region(0, 2, 31, 23), build_region(0, 2, 31, 23, cm=0.03)], None),
    ],
)
def test_ultrasound_spacing_comes_only_from_regions(regions, spacing):
    assert decode_metadata(Modality="US", SequenceOfUltrasoundRegions=regions).spacing == spacing
