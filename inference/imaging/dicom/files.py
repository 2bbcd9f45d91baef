"""Parsing and decoding of DICOM files, including common non-conformant ones."""

import logging
import struct
import warnings
import zlib
from collections.abc import Iterator
from io import BytesIO
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.dicom import codecs
from inference.imaging.dicom.burned_in import Box, get_banner_boxes, is_ultrasound, redact_regions
from inference.imaging.dicom.calibration import compute_aspect_ratio, is_scale_implausible, read_calibration
from inference.imaging.dicom.functional_groups import flatten_functional_groups
from inference.imaging.dicom.header import read_age_years, read_numbers, read_patient_orientation, read_text
from inference.imaging.dicom.luts import apply_dicom_luts
from inference.imaging.dicom.overlays import clear_overlay_bits, get_low_bit
from inference.imaging.dicom.padding import find_padding
from inference.imaging.dicom.view_position import read_view
from inference.imaging.intensities import Pixels, Window
from inference.imaging.orientation import Orientation, OrientationSource
from inference.imaging.types import ImageMetadata

codecs.register_plugin()
# pydicom's warnings quote header values, which must not be logged.
logging.getLogger("pydicom").setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", module=r"pydicom\.")

_NOT_IMAGES = {
    "SEG": "it is a segmentation, not an image; import it as annotations",
    "SR": "it is a structured report, not an image",
    "PR": "it is a presentation state, not an image",
    "KO": "it is a list of key images, not an image",
    "ECG": "it is an ECG, not an image",
    "DOC": "it is a document, not an image",
}


class DicomFrame(NamedTuple):
    pixels: Pixels
    window: Window
    uncleaned_pixels: Pixels | None = None
    """See `GrayscaleImage.uncleaned_pixels`."""


def looks_like_dicom(data: bytes) -> bool:
    """Return whether `data` has the DICM prefix or, without a preamble, starts with a leading tag group."""
    first_groups = (b"\x00\x00", b"\x02\x00", b"\x08\x00", b"\x00\x08")
    return b"DICM" in (data[128:132], data[:4]) or (data[:2] in first_groups and b"1.2.840" in data[:2048])


class _ReadLimitedStream(BytesIO):
    """A stream that limits read calls, because millions of tiny elements would take minutes to parse."""

    read_count = 0

    def read(self, size: int | None = -1, /) -> bytes:
        self.read_count += 1
        if self.read_count > 2 * limits.MAX_HEADER_ELEMENTS:
            raise UserError(f"its header has more than the limit of {limits.MAX_HEADER_ELEMENTS:,} elements")
        return super().read(size)


def parse_dicom(data: bytes) -> Dataset:
    """Parse any DICOM object, with or without a preamble."""
    if data[:4] == b"DICM" and data[128:132] != b"DICM":
        data = data[4:]
    return pydicom.dcmread(_ReadLimitedStream(_inflate_dicom(data)), force=True)


def encode_part10(dataset: Dataset) -> bytes:
    """Return `dataset` as a Part 10 file, with its preamble."""
    stream = BytesIO()
    dataset.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def open_dicom(data: bytes) -> Dataset:
    """Parse `data`, raising `UserError` unless it is an image within the size limits."""
    dataset = parse_dicom(data)
    if "DirectoryRecordSequence" in dataset:
        raise UserError("it is a DICOMDIR index, not an image; give the folder that holds it")
    if cause := _NOT_IMAGES.get(read_text(dataset, "Modality")):
        raise UserError(cause)
    if not any(f"{kind}PixelData" in dataset for kind in ("", "Float", "DoubleFloat")):
        raise UserError("it holds no pixels: it is cut short, or is a DICOM object other than an image")
    limits.check_size(dataset.Rows, dataset.Columns, read_frame_count(dataset))
    if not dataset.file_meta.get("TransferSyntaxUID"):
        big_endian = dataset.original_encoding[1] is False
        syntax = uid.ExplicitVRBigEndian if big_endian else uid.ExplicitVRLittleEndian
        dataset.file_meta.TransferSyntaxUID = syntax
    for keyword, default in (("SamplesPerPixel", 1), ("PlanarConfiguration", 0), ("PixelRepresentation", 0)):
        if dataset.get(keyword) is None:
            setattr(dataset, keyword, default)
    dataset.NumberOfFrames = read_frame_count(dataset)
    flatten_functional_groups(dataset)
    return dataset


def read_frame_count(header: Dataset) -> int:
    return int(next(iter(read_numbers(header, "NumberOfFrames")), 1)) or 1


def read_dicom_metadata(header: Dataset) -> ImageMetadata:
    spacing, at_detector, correction, magnification_factor = read_calibration(header)
    age = read_age_years(header)
    # An ultrasound is shown with the probe at the top, whatever the patient directions are.
    is_radiograph = read_frame_count(header) == 1 and not is_ultrasound(header)
    orientation = Orientation.parse(read_patient_orientation(header)) if is_radiograph else None
    return ImageMetadata(
        rows=header.Rows,
        columns=header.Columns,
        frames=read_frame_count(header),
        spacing=spacing,
        at_detector=at_detector,
        spacing_correction=correction,
        magnification_factor=magnification_factor,
        stated_aspect_ratio=compute_aspect_ratio(read_numbers(header, "PixelAspectRatio")),
        scale_doubtful=not is_ultrasound(header) and is_scale_implausible(header.Columns, spacing, age),
        age_years=age,
        view=read_view(header) if is_radiograph else "",
        body_part=read_text(header, "BodyPartExamined").upper(),
        orientation=orientation or Orientation.UPRIGHT,
        orientation_source=OrientationSource.HEADER if orientation else OrientationSource.ASSUMED,
    )


def iterate_dicom_frames(dataset: Dataset, start: int = 0) -> Iterator[DicomFrame]:
    """Yield each frame as grayscale or 8-bit RGB with its default window. Ultrasound banners are redacted."""
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        name = syntax.name if syntax.name != syntax else "a private format"
        raise UserError(f"its pixels are compressed as {name}, which cannot be read") from None
    plugin = codecs.PLUGIN if syntax in codecs.SYNTAXES else ""
    boxes = get_banner_boxes(dataset)
    count = read_frame_count(dataset)
    # pydicom assumes HighBit = BitsStored - 1, and would clear the most significant bits of other layouts.
    options: dict[str, Any] = {"correct_unused_bits": False} if get_low_bit(dataset) else {}
    if syntax.is_encapsulated:
        indices = range(start, count) if start else None
        arrays = decoder.iter_array(dataset, indices=indices, decoding_plugin=plugin, **options)
    else:
        # After one uncompressed YBR_FULL_422 frame, iter_array takes the rest to be YBR_FULL.
        arrays = (decoder.as_array(dataset, index=index, **options) for index in range(start, count))
    for stored, _ in islice(arrays, count - start):
        if read_text(dataset, "PhotometricInterpretation") == "PALETTE COLOR":
            stored = apply_color_lut(clear_overlay_bits(stored, dataset), dataset)[..., :3]
            excess_bits = 8 if stored.max() > 255 else 0
        elif stored.ndim == 3:
            excess_bits = max(dataset.BitsStored - 8, 0)
        else:
            yield _convert_monochrome(stored, dataset, boxes)
            continue
        yield DicomFrame(redact_regions((stored >> excess_bits).astype(np.uint8), boxes), (0.0, 255.0))


def _convert_monochrome(stored: NDArray[Any], dataset: Dataset, boxes: list[Box]) -> DicomFrame:
    cleared = clear_overlay_bits(stored, dataset)
    padding = find_padding(cleared, dataset)
    pixels, window = apply_dicom_luts(cleared, dataset, padding)
    if cleared is stored and padding is None:
        return DicomFrame(redact_regions(pixels, boxes), window)
    return DicomFrame(
        redact_regions(pixels, boxes), window, redact_regions(apply_dicom_luts(stored, dataset)[0], boxes)
    )


def _inflate_dicom(data: bytes) -> bytes:
    """Return a deflated file as Explicit VR Little Endian. pydicom would inflate it with no size limit."""
    deflated = uid.DeflatedExplicitVRLittleEndian.encode()
    start = 132 if data[128:132] == b"DICM" else 0
    if deflated not in data[:65536]:
        return data
    while start < 65536 and data[start : start + 2] == b"\x02\x00":
        is_long = data[start + 4 : start + 6] in (b"OB", b"OW", b"UN", b"UR", b"UT")
        layout = "<8xI" if is_long else "<6xH"
        start += struct.calcsize(layout) + struct.unpack_from(layout, data, start)[0]
    if deflated not in data[:start]:
        return data
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    body = inflater.decompress(memoryview(data)[start:], limits.MAX_INFLATED_BYTES)
    if inflater.unconsumed_tail:
        raise UserError(f"it unpacks to more than the limit of {limits.MAX_INFLATED_BYTES // 10**6} MB")
    explicit_syntax = uid.ExplicitVRLittleEndian.encode().ljust(len(deflated), b"\0")
    return data[:start].replace(deflated, explicit_syntax) + body
