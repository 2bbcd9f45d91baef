"""Detecting, in stored pixels, the overlays and padding that an earlier release did not remove."""

import numpy as np

from inference.imaging.dicom.overlays import has_overlay_bits
from inference.imaging.intensities import Window, compute_default_window
from inference.imaging.types import GrayscaleImage

COMMON_BIT_COUNTS = (10, 12, 14)
MIN_WINDOW_SHRINKAGE = 2.0


def has_embedded_overlay(film: GrayscaleImage) -> bool:
    pixels = film.pixels
    padding = np.isin(pixels, pixels[[0, 0, -1, -1], [0, -1, 0, -1]])
    return pixels.itemsize == 2 and any(
        has_overlay_bits(pixels, count, padding) for count in COMMON_BIT_COUNTS
    )


def compute_unpadded_window(film: GrayscaleImage) -> Window | None:
    """Return the window without the padding at the border, or None if padding did not set `film.window`."""
    pixels = film.pixels
    if pixels.itemsize != 2 or film.window != compute_default_window(pixels):
        return None
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    padding = np.isin(pixels, np.intersect1d(border, film.window))
    if not padding.any() or padding.all():
        return None
    low, high = compute_default_window(pixels, padding)
    return (low, high) if (high - low) * MIN_WINDOW_SHRINKAGE < film.window[1] - film.window[0] else None
