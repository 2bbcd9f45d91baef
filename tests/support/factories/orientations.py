"""Upright images and points, stored in each orientation without the code under test."""

from dataclasses import replace

import numpy as np

from inference.imaging.orientation import Orientation
from inference.imaging.types import Spacing

STORE_PIXELS = {
    Orientation.UPRIGHT: lambda pixels: pixels,
    Orientation.MIRRORED: np.fliplr,
    Orientation.ROTATED_180: lambda pixels: np.rot90(pixels, 2),
    Orientation.MIRRORED_VERTICALLY: np.flipud,
    Orientation.ROTATED_CLOCKWISE: lambda pixels: np.rot90(pixels, -1),
    Orientation.ROTATED_ANTICLOCKWISE: np.rot90,
    Orientation.TRANSPOSED: np.transpose,
    Orientation.TRANSVERSED: lambda pixels: np.rot90(pixels, 2).T,
}


def store_image(upright, orientation, /, **metadata):
    """Return the image `upright` as stored in `orientation`. Only `metadata` says that it is."""
    pixels, spacing = (
        np.ascontiguousarray(STORE_PIXELS[orientation](upright.pixels)),
        upright.metadata.spacing,
    )
    if spacing and orientation[0] in "HF":
        spacing = Spacing(spacing.column_mm, spacing.row_mm)
    metadata = replace(
        upright.metadata, rows=len(pixels), columns=pixels.shape[1], spacing=spacing, **metadata
    )
    return replace(upright, pixels=pixels, metadata=metadata)


def store_point(point, size, orientation):
    """Return the stored position of pixel `point` of an upright image of `size` (rows, columns)."""
    marker = np.zeros(size, bool)
    marker[int(point[1]), int(point[0])] = True
    y, x = np.argwhere(STORE_PIXELS[orientation](marker))[0].tolist()
    return x, y
