"""Removing overlay planes that are embedded in the unused bits of DICOM pixel data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid

from inference.common.errors import UserError
from inference.imaging.dicom.header import read_numbers

OVERLAY_GROUPS = range(0x6000, 0x6020, 2)
BIT_POSITION_ELEMENT = 0x0102
MAX_EDGE_STEP_FRACTION = 1 / 8
LOSSY_SYNTAXES = (uid.JPEG2000, uid.HTJ2K, uid.JPEGLSNearLossless)


def truncate_bits(values: NDArray[Any], bit_count: int) -> NDArray[Any]:
    """Keep the low `bit_count` bits of `values`, with sign extension for a signed dtype."""
    shift = 8 * values.itemsize - bit_count
    return np.asarray((values << shift) >> shift)


def has_overlay_bits(values: NDArray[Any], bit_count: int, padding: NDArray[np.bool_] | None = None) -> bool:
    """Return whether the bits from `bit_count` up hold graphics that are independent of the low bits.

    Across the edge of an overlay the low bits are continuous. Where a header merely understates
    BitsStored, they wrap around at each edge. The edges of the `padding` mask are ignored.
    """
    low_bits = truncate_bits(values, bit_count)
    high_bits = values - low_bits
    is_edge = high_bits[:, 1:] != high_bits[:, :-1]
    if padding is not None:
        is_edge &= ~(padding[:, 1:] | padding[:, :-1])
    if not is_edge.any():
        return False
    steps = np.abs(low_bits[:, 1:][is_edge].astype(np.int64) - low_bits[:, :-1][is_edge])
    return bool(np.median(steps) < MAX_EDGE_STEP_FRACTION * 2**bit_count)


def get_low_bit(header: Dataset) -> int:
    """Return the position of the least significant stored bit, which is 0 in current DICOM."""
    high_bits, bit_counts = read_numbers(header, "HighBit"), read_numbers(header, "BitsStored")
    if not high_bits or not bit_counts or high_bits[0] >= header.BitsAllocated:
        return 0
    return max(int(high_bits[0] + 1 - bit_counts[0]), 0)


def clear_overlay_bits(stored: NDArray[Any], header: Dataset) -> NDArray[Any]:
    """Return `stored` without embedded overlays, declared or not. Returns `stored` itself if it has none."""
    if stored.dtype.kind == "f":
        return stored
    positions = _get_embedded_bit_positions(header)
    bit_count = int(header.get("BitsStored") or header.BitsAllocated)
    for position in positions:
        # Some writers count the overlay's bit in BitsStored.
        if 8 <= position < bit_count and has_overlay_bits(stored, position):
            bit_count = position
    if bit_count >= 8 * stored.itemsize:
        return stored
    extremes = np.array([stored.min(), stored.max()], stored.dtype)
    if np.array_equal(truncate_bits(extremes, bit_count), extremes):
        return stored
    if has_overlay_bits(stored, bit_count):
        return truncate_bits(stored, bit_count)
    if low_bit := get_low_bit(header):
        return truncate_bits(stored >> low_bit, bit_count)
    if not any(position >= bit_count for position in positions):
        return stored
    if header.file_meta.TransferSyntaxUID in LOSSY_SYNTAXES:
        raise UserError(
            f"lossy compression has mixed its overlay (OverlayBitPosition={max(positions)}) into the image; "
            "export it losslessly or without the overlay"
        )
    return truncate_bits(stored, bit_count)


def _get_embedded_bit_positions(header: Dataset) -> list[int]:
    elements = [
        header[group, BIT_POSITION_ELEMENT]
        for group in OVERLAY_GROUPS
        if (group, BIT_POSITION_ELEMENT) in header
    ]
    return [element.value for element in elements if isinstance(element.value, int)]
