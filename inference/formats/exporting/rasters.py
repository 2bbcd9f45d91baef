"""PNG and NIfTI encoders for images and label maps."""

import struct
import zlib
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from inference.formats.exporting.base import ExportRecord
from inference.imaging.types import Spacing

# The lowest zlib-ng level that compresses long runs well; 8 times faster than libpng on a label map.
COMPRESSION_LEVEL = 2


def encode_display_png(record: ExportRecord) -> bytes:
    """Return the image of `record` as an 8-bit PNG with its first window applied, for non-medical tools."""
    return bytes(imagecodecs.png_encode(record.load_image().apply_window(), level=1))


def create_scanlines(rows: int, columns: int) -> NDArray[np.uint8]:
    """Return zeroed PNG scanlines of shape (rows, columns + 1). Column 0 is the filter byte."""
    return np.zeros((rows, columns + 1), np.uint8)


def encode_scanlines(scanlines: NDArray[np.uint8]) -> bytes:
    header = struct.pack(">IIBBBBB", scanlines.shape[1] - 1, scanlines.shape[0], 8, 0, 0, 0, 0)
    compressed = imagecodecs.zlibng_encode(scanlines, level=COMPRESSION_LEVEL)
    chunks = (b"IHDR" + header, b"IDAT" + compressed, b"IEND")
    framed_chunks = (
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed_chunks)


def encode_nifti(pixels: NDArray[Any], spacing: Spacing | None) -> bytes:
    """Encode `pixels` as one gzipped NIfTI slice, with axes that ITK reads without rotation or flip."""
    import nibabel

    spacing_mm = (spacing.column_mm, spacing.row_mm) if spacing else (1.0, 1.0)
    # nnU-Net treats the axis with by far the largest spacing as out of plane for a 2D network.
    affine = np.diag([-spacing_mm[0], -spacing_mm[1], 999.0, 1.0])
    image = nibabel.Nifti1Image(pixels.T[:, :, None], affine)
    image.set_qform(affine, code=1)
    image.header.set_xyzt_units("mm" if spacing else "unknown")
    uncompressed = image.to_bytes()
    deflated = imagecodecs.zlibng_encode(uncompressed, level=COMPRESSION_LEVEL)[2:-4]
    gzip_trailer = struct.pack("<II", imagecodecs.zlibng_crc32(uncompressed), len(uncompressed))
    return b"\x1f\x8b\x08\0\0\0\0\0\0\xff" + bytes(deflated) + gzip_trailer
