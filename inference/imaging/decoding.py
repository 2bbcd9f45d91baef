"""Decoding of a single image file. The format is detected from the content, not from the name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from inference.common.errors import UserError
from inference.imaging import limits, rasters
from inference.imaging.dicom import files
from inference.imaging.dicom.calibration import is_scale_implausible
from inference.imaging.intensities import Pixels, compute_default_window, to_luminance, to_unsigned
from inference.imaging.signatures import looks_like_video
from inference.imaging.sources import read_bytes
from inference.imaging.types import GrayscaleImage, ImageMetadata


@dataclass(frozen=True)
class DecodedFile:
    image: GrayscaleImage
    """The first frame."""
    header: Dataset
    """The file's own header, which still identifies the patient. Empty unless the file is DICOM."""
    colour: Pixels | None
    """The first frame in RGB, if the file is in colour."""


def read_image(path: Path | str) -> GrayscaleImage:
    """Return the first frame of a DICOM, PNG, JPEG, TIFF or NIfTI file.

    The message of a raised `UserError` is a clause, such as "it is empty", that follows the file's name.
    """
    return decode_image(read_bytes(Path(path))).image


def decode_image(data: bytes) -> DecodedFile:
    with translate_decoder_errors():
        return _decode_by_signature(data)


@contextmanager
def translate_decoder_errors() -> Iterator[None]:
    """Convert any decoder exception to a `UserError` that quotes nothing from the file."""
    try:
        yield
    except UserError:
        raise
    except MemoryError:
        raise UserError("there is not enough memory to decode it") from None
    except Exception:
        # Decoders raise anything on a damaged file, and their messages can quote the patient's details.
        raise UserError("it is damaged or cut short; export it again") from None


def _decode_by_signature(data: bytes) -> DecodedFile:
    limits.check_file_size(len(data))
    header, uncleaned_pixels = Dataset(), None
    if files.looks_like_dicom(data):
        header = files.open_dicom(data)
        metadata = files.read_dicom_metadata(header)
        frame, window, uncleaned_pixels = next(files.iterate_dicom_frames(header))
    else:
        frames, spacing = 1, None
        if rasters.looks_like_raster(data):
            frame, frames = rasters.read_raster(data)
            aspect_ratio = rasters.read_raster_aspect_ratio(data)
        elif rasters.looks_like_nifti(data):
            values, spacing, aspect_ratio = rasters.read_nifti_slice(data)
            frame = to_unsigned(values)
        elif data[4:8] == b"ftyp" or looks_like_video(data):
            raise UserError("it is a video or a phone's photo format; save a film as DICOM, PNG or JPEG")
        else:
            raise UserError("it is not a DICOM, PNG, JPEG, TIFF or NIfTI image")
        rows, columns = frame.shape[:2]
        is_implausible = is_scale_implausible(columns, spacing, None)
        metadata = ImageMetadata(
            rows,
            columns,
            spacing,
            scale_doubtful=is_implausible,
            frames=frames,
            stated_aspect_ratio=aspect_ratio,
        )
        window = compute_default_window(frame)
    if frame.ndim == 3:
        return DecodedFile(GrayscaleImage(to_luminance(frame), window, metadata), header, frame)
    return DecodedFile(GrayscaleImage(frame, window, metadata, uncleaned_pixels), header, None)
