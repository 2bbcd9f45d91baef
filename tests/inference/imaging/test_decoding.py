import gzip
import struct
import zlib
from io import BytesIO

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pydicom import uid

from inference.common.errors import UserError
from inference.imaging import htj2k, limits
from inference.imaging.decoding import decode_image, read_image
from inference.imaging.types import Spacing
from tests.support.factories.image_files import build_ramp, encode_radiograph, encode_raster

FIXED = {"SOPInstanceUID": "1.2.3.4", "StudyInstanceUID": "1.2.3"}


def encode_compressed(syntax, codestream):
    return encode_radiograph(syntax=syntax, frames=[codestream], **FIXED)


def encode_nifti(values, zooms=(1, 1), unit="mm"):
    image = nibabel.Nifti1Image(values, np.diag([*zooms, 1, 1]))
    image.header.set_xyzt_units(unit)
    return image.to_bytes()


def encode_rle():
    dataset = pydicom.dcmread(BytesIO(encode_radiograph(**FIXED)))
    dataset.compress(uid.RLELossless, generate_instance_uid=False)
    dataset.save_as(stream := BytesIO())
    return stream.getvalue()


def strip_file_meta():
    data = encode_radiograph(syntax=uid.ImplicitVRLittleEndian, **FIXED)
    return data[144 + struct.unpack_from("<I", data, 140)[0] :]


LOSSLESS = {
    "explicit": encode_radiograph(**FIXED),
    "implicit": encode_radiograph(syntax=uid.ImplicitVRLittleEndian, **FIXED),
    "big endian": encode_radiograph(syntax=uid.ExplicitVRBigEndian, **FIXED),
    "deflated": encode_radiograph(syntax=uid.DeflatedExplicitVRLittleEndian, **FIXED),
    "no preamble": encode_radiograph(**FIXED)[132:],
    "no file header": strip_file_meta(),
    "rle": encode_rle(),
    "jpeg": encode_compressed(
        uid.JPEGLosslessSV1, imagecodecs.jpeg8_encode(build_ramp(), lossless=True, bitspersample=12)
    ),
    "jpeg-ls": encode_compressed(uid.JPEGLSLossless, imagecodecs.jpegls_encode(build_ramp())),
    "jpeg 2000": encode_compressed(
        uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(build_ramp(), codecformat="J2K")
    ),
    "htj2k": encode_compressed(uid.HTJ2KLossless, htj2k.encode(build_ramp())),
    "png": encode_raster(build_ramp()),
    "png in 16-bit colour": imagecodecs.png_encode(np.dstack([build_ramp()] * 3)),
    "tiff": encode_raster(build_ramp(), "TIFF", compression="tiff_lzw"),
    "nifti": encode_nifti(build_ramp().T),
    "gzipped nifti": gzip.compress(encode_nifti(build_ramp().T[..., None]), mtime=0),
}
LOSSY = {
    "photo": encode_raster(build_ramp(top=255), "JPEG"),
    "12-bit jpeg": encode_compressed(
        uid.JPEGExtended12Bit, imagecodecs.jpeg8_encode(build_ramp(), 98, bitspersample=12)
    ),
}


@pytest.mark.parametrize("kind", LOSSLESS)
def test_lossless_encodings_decode_identically(kind):
    assert np.array_equal(decode_image(LOSSLESS[kind]).image.pixels, build_ramp())


def test_twelve_bit_jpeg_keeps_its_depth():
    assert np.abs(decode_image(LOSSY["12-bit jpeg"]).image.pixels.astype(int) - build_ramp()).max() < 16


def test_default_window_fits_12_bit_data_in_16_bit_raster():
    assert 100 < decode_image(encode_raster(build_ramp())).image.apply_window().mean() < 155


@pytest.mark.parametrize("top", [255, 4095])
def test_white_is_zero_tiff_is_inverted(top):
    data = imagecodecs.tiff_encode(build_ramp(top=top), photometric="miniswhite")
    assert np.corrcoef(decode_image(data).image.pixels.ravel(), build_ramp(top=top).ravel())[0, 1] < -0.999


@pytest.mark.parametrize(
    ("orientation", "stored"),
    {
        1: lambda a: a,
        2: np.fliplr,
        3: lambda a: np.rot90(a, 2),
        4: np.flipud,
        5: np.transpose,
        6: np.rot90,
        7: lambda a: np.rot90(a, 2).T,
        8: lambda a: np.rot90(a, -1),
    }.items(),
)
def test_exif_orientation_is_applied(orientation, stored):
    upright = np.zeros((60, 40), np.uint8)
    upright[:20, :10] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    image = decode_image(encode_raster(stored(upright).copy(), "JPEG", exif=exif, quality=95)).image
    assert (image.metadata.rows, image.metadata.columns) == (60, 40)
    assert np.array_equal(image.pixels > 128, upright > 128)


@pytest.mark.parametrize(
    ("zooms", "unit", "spacing"),
    [((0.2, 0.1), "mm", Spacing(0.1, 0.2)), ((1, 1), "mm", None), ((0.2, 0.1), "unknown", None)],
)
def test_nifti_has_spacing_only_if_stated(zooms, unit, spacing):
    assert (
        decode_image(encode_nifti(build_ramp().T.astype(np.float32), zooms, unit)).image.metadata.spacing
        == spacing
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"patient,view\n", "not a DICOM, PNG"),
        (encode_nifti(np.zeros((4, 4, 4), np.uint8)), "volume"),
        (encode_radiograph(Modality="SEG"), "segmentation"),
        (encode_radiograph(syntax=uid.MPEG4HP41, frames=[b"ab"]), "MPEG-4"),
        (encode_radiograph(Rows=60000, Columns=60000), "limit is 64 megapixels"),
        (LOSSLESS["implicit"] + bytes(2 * 10**6), "100,000 elements"),
        (encode_radiograph(NumberOfFrames=10**8), "frames, and the limit"),
        (encode_compressed(uid.JPEG2000Lossless, htj2k.encode(build_ramp(200, 200))), "damaged"),
        (encode_compressed(uid.JPEGLSLossless, imagecodecs.jpegls_encode(build_ramp(200, 200))), "damaged"),
        (encode_compressed(uid.JPEGBaseline8Bit, LOSSY["photo"][:-60]), "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_rejected_with_cause(data, cause):
    with pytest.raises(UserError, match=cause):
        decode_image(data)


@pytest.mark.parametrize("side", [9000, 100_000])
def test_oversized_raster_is_rejected_from_header(side):
    data = bytearray(encode_raster(build_ramp()))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(UserError, match="64 megapixels"):
        decode_image(bytes(data))


def test_deflated_dicom_is_rejected_at_inflation_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_INFLATED_BYTES", 10**6)
    with pytest.raises(UserError, match="unpacks to more"):
        decode_image(
            encode_radiograph(np.zeros((1000, 1000), np.uint16), syntax=uid.DeflatedExplicitVRLittleEndian)
        )


@settings(max_examples=150)
@given(kind=st.sampled_from(sorted(LOSSLESS)), fraction=st.floats(0, 0.98))
def test_truncated_file_is_rejected(kind, fraction):
    try:
        image = decode_image(LOSSLESS[kind][: int(len(LOSSLESS[kind]) * fraction)]).image
    except UserError:
        return
    assert np.array_equal(image.pixels, build_ramp())


@settings(max_examples=400)
@given(
    kind=st.sampled_from(sorted(LOSSLESS | LOSSY)),
    changes=st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), min_size=1, max_size=6),
)
def test_corrupt_file_decodes_completely_or_is_rejected(kind, changes):
    data = bytearray((LOSSLESS | LOSSY)[kind])
    for offset, value in changes:
        data[offset % len(data)] = value
    try:
        image = decode_image(bytes(data)).image
    except UserError:
        return
    assert image.apply_window().shape == (image.metadata.rows, image.metadata.columns)
    assert np.array_equal(htj2k.decode(htj2k.encode(image.pixels)), image.pixels)


def test_every_real_radiograph_and_ultrasound_decodes(samples):
    paths = [*(samples / "dicom/xray").iterdir(), *(samples / "dicom/us").iterdir()]
    assert paths
    for path in [*paths, *(samples / "dicom/charset").glob("chr[A-IRX]*")]:
        header = pydicom.dcmread(path, force=True, stop_before_pixels=True)
        image = read_image(path)
        assert image.pixels.shape == (header.Rows, header.Columns)
        assert image.metadata.frames == header.get("NumberOfFrames", 1)
        assert image.apply_window().std() > 5
