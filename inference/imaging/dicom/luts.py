"""DICOM modality, VOI and presentation transforms, from stored values to display intensities."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from inference.imaging.dicom.header import read_numbers, read_text
from inference.imaging.dicom.padding import select_border_components
from inference.imaging.intensities import MAX_UINT16, Pixels, Window, compute_default_window, to_unsigned


def apply_dicom_luts(
    stored: NDArray[Any], header: Dataset, padding: NDArray[np.bool_] | None = None
) -> tuple[Pixels, Window]:
    """Apply the modality and VOI transforms and any inversion, and return the pixels and window.

    A linear window is returned unapplied, so that the viewer can adjust it. Pixels in the `padding` mask do
    not affect the window, and are black where they surround the image.
    """
    if padding is None:
        return _transform_intensities(stored, header, None)
    # Saturated metal can have the padding value, so interior pixels keep it unless they need rescaling.
    margin = padding if stored.itemsize > 2 else select_border_components(padding)
    filled = np.where(margin, np.nanmin(stored[~padding]), stored)
    pixels, window = _transform_intensities(filled, header, padding)
    pixels[margin] = np.clip(window[0], 0, pixels[~padding].min())
    return pixels, window


def _transform_intensities(
    stored: NDArray[Any], header: Dataset, padding: NDArray[np.bool_] | None
) -> tuple[Pixels, Window]:
    slope = next(iter(read_numbers(header, "RescaleSlope")), 1.0) or 1.0
    intercept = next(iter(read_numbers(header, "RescaleIntercept")), 0.0)
    invert = (
        read_text(header, "PhotometricInterpretation") == "MONOCHROME1"
        or read_text(header, "PresentationLUTShape") == "INVERSE"
    )
    window = _read_window(header)
    if stored.dtype.kind == "f" or stored.itemsize > 2:
        pixels = to_unsigned(stored if (slope < 0) == invert else -stored.astype(np.float64))
        return pixels, compute_default_window(pixels, padding)

    bits = min(int(header.get("BitsStored") or 16), 8 * stored.itemsize)
    if int(stored.max()) >= 2**bits:
        bits = 8 * stored.itemsize
    min_value = -(2 ** (bits - 1)) if stored.dtype.kind == "i" else 0
    max_value = 2**bits - 1
    pixels = (
        to_unsigned(stored) if min_value == 0 else (stored.astype(np.int32) - min_value).clip(0, max_value)
    )
    pixels = pixels.astype(np.uint8 if bits <= 8 else np.uint16, copy=False)

    modality_lut, voi_lut = _read_lut(header, "ModalityLUTSequence"), _read_lut(header, "VOILUTSequence")
    sigmoid = window is not None and read_text(header, "VOILUTFunction") == "SIGMOID"
    if modality_lut or voi_lut or sigmoid:
        values = np.arange(min_value, min_value + max_value + 1, dtype=np.float64)
        if modality_lut:
            values, max_value = _apply_lut(values, modality_lut, header)
        else:
            values = values * slope + intercept
        if voi_lut:
            values, max_value = _apply_lut(values, voi_lut, header)
            window = (0, max_value)
        elif sigmoid and window:
            values = MAX_UINT16 * (1 + np.tanh(2 * (values - sum(window) / 2) / (window[1] - window[0]))) / 2
            window, max_value = (0, MAX_UINT16), MAX_UINT16
        pixels = np.rint(values).astype(np.uint16)[pixels]
    else:
        invert ^= slope < 0
        if window:
            low, high = sorted((edge - intercept) / slope - min_value for edge in window)
            window = (low, high)

    if invert:
        pixels = max_value - pixels
        window = window and (max_value - window[1], max_value - window[0])
    if window is None or not (-1e7 < window[0] <= pixels.max() and pixels.min() <= window[1] < 1e7):
        return pixels, (0.0, float(max_value)) if max_value < 256 else compute_default_window(pixels, padding)
    return pixels, (float(window[0]), float(window[1]))


def _read_window(header: Dataset) -> Window | None:
    centres, widths = read_numbers(header, "WindowCenter"), read_numbers(header, "WindowWidth")
    if not centres or not widths or widths[0] <= 0:
        return None
    low, high = centres[0] - widths[0] / 2, centres[0] + widths[0] / 2
    is_exact = read_text(header, "VOILUTFunction") in ("LINEAR_EXACT", "SIGMOID") or widths[0] <= 1
    return low, high if is_exact else high - 1


def _read_lut(header: Dataset, keyword: str) -> Dataset | None:
    items = header.get(keyword) or []
    return next((item for item in items if item.get("LUTDescriptor") and item.get("LUTData")), None)


def _apply_lut(values: NDArray[np.float64], lut: Dataset, header: Dataset) -> tuple[NDArray[np.float64], int]:
    """Return the output of `lut` for each of `values`, and its maximum output value."""
    entry_count, first, bits = (int(number) for number in lut.LUTDescriptor)
    entry_count = entry_count % 65536 or 65536
    if first >= 32768 and values.min() < 0:
        first -= 65536
    if isinstance(lut.LUTData, bytes):
        order = ">" if header.original_encoding[1] is False else "<"
        table = np.frombuffer(lut.LUTData, f"{order}u2" if len(lut.LUTData) >= 2 * entry_count else "u1")
    else:
        table = np.atleast_1d(lut.LUTData).astype(np.uint16)
    table = table[:entry_count]
    # Some scanners declare 16 bits for a table that fills 12, or 8 for one that fills 16.
    used_bits = max(int(table.max()).bit_length(), 1)
    max_value = 2 ** (bits if used_bits <= bits < used_bits + 2 and bits <= 16 else used_bits) - 1
    return table[np.clip(np.rint(values) - first, 0, len(table) - 1).astype(int)].astype(
        np.float64
    ), max_value
