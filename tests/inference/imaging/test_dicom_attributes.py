"""Attributes that change scale, aspect ratio, view or intensities."""

import imagecodecs
import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from inference.imaging import htj2k
from inference.imaging.decoding import decode_image
from inference.imaging.dicom.calibration import format_scale_note, get_spacing_at
from inference.imaging.types import Spacing, SpacingCorrection
from inference.imaging.video.clips import open_clip
from inference.models.chest.eligibility import get_skip_reason
from tests.support.factories.image_files import (
    build_dataset,
    build_ramp,
    build_region,
    encode_radiograph,
    encode_raster,
    encode_ultrasound,
)

IMAGER = {"ImagerPixelSpacing": [12, 12], "EstimatedRadiographicMagnificationFactor": 1.2}
ENCODERS = {
    uid.ExplicitVRLittleEndian: None,
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(
        pixels, reversible=True, codecformat="j2k"
    ),
    uid.HTJ2KLossless: htj2k.encode,
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16),
}


def decode_radiograph(pixels=None, syntax=uid.ExplicitVRLittleEndian, **attributes):
    frames = [encode(pixels)] if (encode := ENCODERS[syntax]) else None
    return decode_image(encode_radiograph(pixels, syntax=syntax, frames=frames, **attributes)).image


def make_overlay_elements(position, group=0x6000):
    return [((group, 0x0100), "US", 16), ((group, 0x0102), "US", position)]


def add_overlay(pixels, position):
    marked = pixels.copy()
    marked[4:9, 3:28:2] |= 1 << position
    return marked


@pytest.mark.parametrize(
    ("attributes", "expected_mm", "correction"),
    [
        (IMAGER, 10, "magnification_factor"),
        (IMAGER | {"PixelSpacing": [12, 12.0001]}, 10, "magnification_factor"),
        (IMAGER | {"PixelSpacing": [10, 10]}, 10, "magnification_factor"),
        (IMAGER | {"PixelSpacing": [11, 11]}, 11, "unspecified"),
        (IMAGER | {"PixelSpacing": [11, 11], "PixelSpacingCalibrationType": "GEOMETRY"}, 11, "geometry"),
        (IMAGER | {"PixelSpacing": [12, 12], "PixelSpacingCalibrationType": "FIDUCIAL"}, 12, "fiducial"),
        (
            IMAGER | {"ImagerPixelSpacing": None, "NominalScannedPixelSpacing": [12, 12]},
            10,
            "magnification_factor",
        ),
        (IMAGER | {"ImagerPixelSpacing": None, "PixelSpacing": [12, 12]}, 12, ""),
    ],
)
def test_magnification_is_corrected_once(attributes, expected_mm, correction):
    metadata = decode_radiograph(**attributes).metadata
    assert metadata.spacing == Spacing(expected_mm, expected_mm)
    assert (metadata.spacing_correction, metadata.at_detector) == (SpacingCorrection(correction), False)
    assert ("magnification of 1.2" in format_scale_note(metadata)) == (correction == "magnification_factor")


@pytest.mark.parametrize("factor", [0, 0.8, 1, 120])
def test_implausible_magnification_leaves_spacing_at_detector(factor):
    metadata = decode_radiograph(**IMAGER | {"EstimatedRadiographicMagnificationFactor": factor}).metadata
    assert (metadata.spacing, metadata.at_detector) == (Spacing(12, 12), True)


def test_functional_groups_supply_spacing_and_window():
    shared = build_dataset(
        PixelMeasuresSequence=[build_dataset(PixelSpacing=[9, 10])],
        PixelValueTransformationSequence=[build_dataset(RescaleSlope=2, RescaleIntercept=0)],
    )
    per_frame = build_dataset(FrameVOILUTSequence=[build_dataset(WindowCenter=2000, WindowWidth=2000)])
    image = decode_radiograph(
        SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=[per_frame]
    )
    assert (image.metadata.spacing, image.window) == (Spacing(9, 10), (500, 1499.5))


def test_spacing_that_varies_between_frames_is_not_used():
    groups = [
        build_dataset(PixelMeasuresSequence=[build_dataset(PixelSpacing=[mm, mm])]) for mm in (0.2, 0.3)
    ]
    clip = open_clip(encode_ultrasound(np.zeros((2, 24, 32)), PerFrameFunctionalGroupsSequence=groups))
    assert clip.metadata.spacing is None


def test_aspect_ratio_is_read_without_spacing():
    rotated = Image.Exif()
    rotated[0x0112] = 6
    files = [
        encode_radiograph(PixelAspectRatio=[2, 1]),
        *(encode_raster(build_ramp(top=255), kind, dpi=(200, 100)) for kind in ("PNG", "JPEG", "TIFF")),
        *(
            encode_raster(build_ramp(top=255), kind, dpi=(100, 200), exif=rotated)
            for kind in ("JPEG", "TIFF")
        ),
        nibabel.Nifti1Image(build_ramp(), np.diag([0.1, 0.2, 1, 1])).to_bytes(),
    ]
    for data in files:
        metadata = decode_image(data).image.metadata
        assert (metadata.spacing, metadata.pixel_aspect_ratio) == (None, pytest.approx(2, rel=1e-3))


def test_only_spatial_regions_determine_spacing():
    waveform, graphics = build_region(0, 10, 31, 23, across_unit=4), build_region(0, 2, 31, 23, cm=1)
    graphics.RegionSpatialFormat = 5
    regions = [build_region(0, 2, 31, 23), waveform, graphics, build_region(2, 8, 20, 22, cm=0.0200001)]
    metadata = open_clip(encode_ultrasound(np.zeros((2, 24, 32)), regions)).metadata
    assert get_spacing_at(metadata, [(5, 12), (5, 20)]) == metadata.spacing == Spacing(0.2, 0.2)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"ViewCodeSequence": [build_dataset(CodeValue="399173006")]}, "LL"),
        ({"ViewCodeSequence": [build_dataset(CodeValue="R-10232")]}, "RL"),
        ({"ViewCodeSequence": [build_dataset(CodeValue="X1", CodeMeaning="Left lateral")]}, "LATERAL"),
        ({"ViewCodeSequence": [build_dataset(CodeValue="272479007")]}, "PA"),
        ({"ViewPosition": "LEFT LATERAL"}, "LATERAL"),
        ({"SeriesDescription": "W Chest Lat."}, "LATERAL"),
        ({"SeriesDescription": "Thorax seitlich"}, "LATERAL"),
        ({"PatientOrientation": ["A", "F"]}, "LATERAL"),
        ({"ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}, "LATERAL"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}, ""),
        ({"SeriesDescription": "Chest PA and LAT"}, ""),
        ({"SeriesDescription": "Left lateral decubitus"}, ""),
        ({"SeriesDescription": "Bilateral plate"}, ""),
        ({"ViewPosition": "AP", "ProtocolName": "LAT", "PatientOrientation": ["A", "F"]}, "AP"),
    ],
)
def test_lateral_view_is_skipped_however_it_is_named(attributes, expected):
    metadata = decode_radiograph(build_ramp(32, 32), **attributes).metadata
    assert metadata.view == expected
    assert (get_skip_reason(metadata) is not None) == (expected in ("LL", "RL", "LATERAL"))


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    ("dtype", "margin", "elements"),
    [
        (np.uint16, 65535, [("PixelPaddingValue", "US", 65535)]),
        (np.int16, -32768, [("PixelPaddingValue", "SS", -32768)]),
        (np.int16, -32768, [("PixelPaddingValue", "US", 32768)]),
        (np.uint16, 61000, [("PixelPaddingValue", "US", 65535), ("PixelPaddingRangeLimit", "US", 60000)]),
    ],
)
def test_padding_is_black_and_excluded_from_window(dtype, margin, elements, photometric):
    attributes = {"BitsStored": 16, "HighBit": 15, "PhotometricInterpretation": photometric}
    anatomy = build_ramp().astype(dtype)
    windowed = decode_radiograph(
        np.pad(anatomy, 4, constant_values=margin), elements=elements, **attributes
    ).apply_window()
    assert np.array_equal(windowed[4:-4, 4:-4], decode_radiograph(anatomy, **attributes).apply_window())
    assert not windowed[:4].any()


def test_saturated_interior_pixels_with_padding_value_stay_white():
    pixels = np.pad(build_ramp(), 4, constant_values=4095)
    pixels[12, 12] = 4095
    windowed = decode_radiograph(pixels, elements=[("PixelPaddingValue", "US", 4095)]).apply_window()
    assert (windowed[12, 12], windowed[0, 0]) == (255, 0)


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_overlay_bits_are_cleared(syntax):
    for position in (12, 15):
        for elements in ([], make_overlay_elements(position, 0x6002)):
            image = decode_radiograph(add_overlay(build_ramp(), position), syntax, elements=elements)
            assert np.array_equal(image.pixels, build_ramp())
    low_overlay = add_overlay(build_ramp() << 4, 0)
    image = decode_radiograph(low_overlay, syntax, HighBit=15, elements=make_overlay_elements(0))
    assert np.array_equal(image.pixels, build_ramp())


def test_overlay_bits_are_cleared_from_signed_pixels():
    signed = build_ramp().astype(np.int16) - 2048
    marked = signed ^ add_overlay(np.zeros_like(signed), 12)
    image = decode_radiograph(marked, uid.JPEG2000Lossless, elements=make_overlay_elements(12))
    assert np.array_equal(image.pixels, build_ramp())


@pytest.mark.parametrize("top", [16383, 65535])
def test_understated_bits_stored_is_not_an_overlay(top):
    assert np.array_equal(
        decode_radiograph(build_ramp(top=top), uid.JPEGLSLossless).pixels, build_ramp(top=top)
    )
