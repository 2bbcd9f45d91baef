"""Input size limits. Each is checked against a header before any decoding."""

from inference.common.errors import UserError

MAX_PIXELS = 64_000_000
MAX_SIDE = 20_000
MAX_FRAMES = 20_000
MAX_CLIP_PIXELS = 9_000_000
"""Pixels per video frame: slightly more than 4K."""
MAX_HEADER_ELEMENTS = 100_000
MAX_FILE_BYTES = 1_000_000_000
MAX_INFLATED_BYTES = 150_000_000
"""The uncompressed size limit for deflated DICOM, and for data above `MAX_COMPRESSION_RATIO`."""
MAX_COMPRESSION_RATIO = 100
MAX_ARCHIVE_BYTES = 200_000_000_000
MAX_ARCHIVE_FILES = 200_000
MAX_ARCHIVE_DEPTH = 3


class EmptyFileError(UserError):
    """A file has a size of zero bytes."""


def check_size(rows: int, columns: int, frames: int = 1, max_frames: int = MAX_FRAMES) -> None:
    if min(rows, columns, frames) < 1:
        raise UserError("it has no pixels")
    if rows * columns > MAX_PIXELS or max(rows, columns) > MAX_SIDE:
        raise UserError(
            f"it is {columns:,} x {rows:,} pixels, and the limit is {MAX_PIXELS // 10**6} megapixels "
            f"and {MAX_SIDE:,} pixels a side"
        )
    if frames > max_frames:
        raise UserError(f"it has {frames:,} frames, and the limit is {max_frames:,}")


def check_file_size(size: int) -> None:
    if size == 0:
        raise EmptyFileError("it is empty")
    if size > MAX_FILE_BYTES:
        raise UserError(f"it is larger than the limit of {MAX_FILE_BYTES // 10**9} GB for one image")
