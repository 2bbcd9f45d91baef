"""Finding the pixels that a DICOM header declares to be padding."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from inference.imaging.dicom.header import read_numbers
from inference.imaging.dicom.overlays import truncate_bits


def find_padding(stored: NDArray[Any], header: Dataset) -> NDArray[np.bool_] | None:
    """Return the mask of padding values, or None if no pixel or every pixel is padding."""
    prefix = {4: "Float", 8: "DoubleFloat"}[stored.itemsize] if stored.dtype.kind == "f" else ""
    if not (values := read_numbers(header, f"{prefix}PixelPaddingValue")):
        return None
    bounds = np.array(values + read_numbers(header, f"{prefix}PixelPaddingRangeLimit"))
    if not prefix:
        # The cast corrects a value that was written as US for signed pixels, or as SS for unsigned ones.
        bounds = bounds.astype(np.int64).astype(stored.dtype)
    mask = (stored >= bounds.min()) & (stored <= bounds.max())
    if not prefix and bounds.size == 1 and not mask.any():
        # The decoder has already cleared the bits above BitsStored.
        mask = stored == truncate_bits(bounds, min(header.BitsStored, 8 * stored.itemsize))[0]
    return mask if mask.any() and not mask.all() else None


def select_border_components(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the connected components of `mask` that touch the image border."""
    count, components = cv2.connectedComponents(mask.astype(np.uint8), connectivity=4)
    labels = np.asarray(components, np.int32)
    touches_border = np.zeros(count, bool)
    touches_border[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = True
    touches_border[0] = False
    return np.asarray(touches_border[labels])
