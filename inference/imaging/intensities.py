"""Pixel intensity conversions shared by the viewer, thumbnails and models."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.unsignedinteger[Any]]
Window = tuple[float, float]
MAX_UINT16 = 65535


def compute_default_window(pixels: Pixels, padding: NDArray[np.bool_] | None = None) -> Window:
    """Return the full range for 8-bit `pixels`, or else a percentile range that excludes `padding`."""
    if pixels.dtype == np.uint8:
        return 0.0, 255.0
    step = max(1, min(pixels.shape) // 256)
    sample = pixels[::step, ::step]
    if padding is not None:
        sample = sample[~padding[::step, ::step]]
    low, high = np.percentile(sample, [0.2, 99.8]).tolist() if sample.size else (0.0, 0.0)
    if high <= low:
        content = pixels if padding is None else pixels[~padding]
        low, high = float(content.min()), float(content.max())
    return low, max(high, low + 1)


def to_unsigned(values: NDArray[Any]) -> Pixels:
    """Convert `values` to uint8 or uint16, losslessly if they are integers whose range fits."""
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    finite = np.isfinite(values)
    low = float(values[finite].min()) if finite.any() else 0.0
    shifted = np.where(finite, values, low).astype(np.float64) - low
    span = float(shifted.max())
    if span > MAX_UINT16 or (span > 0 and values.dtype.kind == "f"):
        shifted *= MAX_UINT16 / span
    return np.ascontiguousarray(np.rint(shifted), np.uint16)


def to_luminance(colour: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(np.ascontiguousarray(colour), cv2.COLOR_RGB2GRAY))
