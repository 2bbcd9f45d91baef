import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from inference.imaging.decoding import decode_image
from inference.imaging.dicom.files import iterate_dicom_frames, open_dicom
from tests.support.factories.image_files import build_dataset, build_ramp, encode_radiograph


def decode_windowed(pixels=None, **attributes):
    return decode_image(encode_radiograph(pixels, **attributes)).image.apply_window().astype(int)


def apply_linear_window(values, centre, width):
    """Apply the linear VOI function of PS3.3 C.11.2.1.2.1."""
    return np.clip((values - (centre - 0.5)) / (width - 1) + 0.5, 0, 1) * 255


def test_monochrome1_and_monochrome2_decode_identically():
    baseline_image = decode_image(encode_radiograph(WindowCenter=1000, WindowWidth=800)).image
    inverse = decode_image(
        encode_radiograph(
            4095 - build_ramp(), PhotometricInterpretation="MONOCHROME1", WindowCenter=3096, WindowWidth=800
        )
    ).image
    assert np.array_equal(baseline_image.pixels, inverse.pixels)
    assert baseline_image.window == inverse.window == (600, 1399)


@pytest.mark.parametrize(
    ("photometric", "shape"), [("MONOCHROME1", "INVERSE"), ("MONOCHROME1", ""), ("MONOCHROME2", "INVERSE")]
)
def test_inversion_is_applied_once(photometric, shape):
    image = decode_image(
        encode_radiograph(PhotometricInterpretation=photometric, PresentationLUTShape=shape)
    ).image
    assert np.array_equal(image.pixels, 4095 - build_ramp())


@settings(max_examples=40)
@given(
    signed=st.booleans(),
    inverse=st.booleans(),
    slope=st.sampled_from([1, 0.5, 3, -1, -2.5]),
    intercept=st.integers(-2000, 2000),
    middle=st.integers(500, 1500),
    width=st.integers(50, 5000),
)
def test_default_window_matches_dicom_formula(signed, inverse, slope, intercept, middle, width):
    stored = build_ramp().astype(np.int16) - 2048 if signed else build_ramp()
    centre = middle * slope + intercept
    actual = decode_windowed(
        stored,
        PhotometricInterpretation="MONOCHROME1" if inverse else "MONOCHROME2",
        RescaleSlope=slope,
        RescaleIntercept=intercept,
        WindowCenter=[centre, 1],
        WindowWidth=[width, 2],
    )
    expected = apply_linear_window(stored.astype(float) * slope + intercept, centre, width)
    assert np.abs(actual - (255 - expected if inverse else expected)).max() <= 1


@pytest.mark.parametrize("declared_bits", [12, 16])
def test_voi_lut_precedes_inversion_and_overrides_window(declared_bits):
    table = (np.linspace(0, 1, 2000) ** 2 * 4095).astype("<u2")
    lut = build_dataset(LUTDescriptor=[2000, 1000, declared_bits])
    lut.add_new("LUTData", "OW", table.tobytes())
    actual = decode_windowed(
        VOILUTSequence=[lut], PhotometricInterpretation="MONOCHROME1", WindowCenter=9, WindowWidth=9
    )
    expected = 255 - table[np.clip(build_ramp().astype(int) - 1000, 0, 1999)] / 4095 * 255
    assert np.abs(actual - expected).max() <= 1


def test_modality_lut_precedes_window():
    lut = build_dataset(LUTDescriptor=[4096, 0, 16])
    lut.add_new("LUTData", "OW", (65535 - 16 * np.arange(4096)).astype("<u2").tobytes())
    actual = decode_windowed(ModalityLUTSequence=[lut], WindowCenter=20000, WindowWidth=30000)
    assert np.abs(actual - apply_linear_window(65535 - 16.0 * build_ramp(), 20000, 30000)).max() <= 1


def test_sigmoid_voi_function_is_applied():
    actual = decode_windowed(VOILUTFunction="SIGMOID", WindowCenter=1500, WindowWidth=900)
    assert np.abs(actual - 255 / (1 + np.exp(-4 * (build_ramp() - 1500.0) / 900))).max() <= 1


@pytest.mark.parametrize(
    "window", [{}, {"WindowCenter": 0, "WindowWidth": 0}, {"WindowCenter": 9e4, "WindowWidth": 9}]
)
def test_missing_or_invalid_window_is_computed_from_pixels(window):
    actual = decode_windowed(build_ramp(top=600), **window)
    assert (actual.min(), actual.max()) == (0, 255)
    assert 100 < actual.mean() < 155


def encode_ultrasound_clip(frame, count, **attributes):
    return encode_radiograph(frame, Modality="US", NumberOfFrames=count, **attributes)


@pytest.mark.parametrize("photometric", ["YBR_FULL_422", "RGB"])
def test_ybr_clip_is_converted_to_rgb_once(photometric):
    colour = np.full((32, 32, 3), (200, 60, 30), np.uint8)
    clip = encode_ultrasound_clip(
        colour,
        3,
        syntax=uid.JPEGBaseline8Bit,
        frames=[imagecodecs.jpeg8_encode(colour, 95, subsampling="422")] * 3,
        SamplesPerPixel=3,
        PhotometricInterpretation=photometric,
    )
    frames = [frame.pixels for frame in iterate_dicom_frames(open_dicom(clip))]
    assert len(frames) == 3
    assert np.abs(np.array(frames)[:, 20, 20].astype(int) - (200, 60, 30)).max() <= 3


def test_ultrasound_banner_is_redacted_in_every_frame():
    frames = [build_ramp(top=255, seed=seed) | 1 for seed in range(3)]
    region = build_dataset(
        RegionLocationMinX0=2, RegionLocationMinY0=5, RegionLocationMaxX1=30, RegionLocationMaxY1=23
    )
    clip = encode_ultrasound_clip(
        frames[0],
        3,
        syntax=uid.JPEGLSLossless,
        frames=[imagecodecs.jpegls_encode(frame) for frame in frames],
        BurnedInAnnotation="NO",
        SequenceOfUltrasoundRegions=[region],
    )
    for (actual, *_), frame in zip(iterate_dicom_frames(open_dicom(clip)), frames, strict=True):
        assert not actual[:5].any()
        assert np.array_equal(actual[5:], frame[5:])
