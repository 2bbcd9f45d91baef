"""Showing an image upright and in its true proportions."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.imaging.types import ImageMetadata


class SvgView(NamedTuple):
    view_box: str
    transform: str
    """From stored pixels, with (0, 0) at the image's corner, to `view_box`."""


def get_pixel_aspect(metadata: ImageMetadata) -> float:
    """Return the height of a stored pixel divided by its width, or 1 if it is unknown."""
    spacing = next((region.spacing for region in metadata.regions if region.spacing), metadata.spacing)
    return spacing.row_mm / spacing.column_mm if spacing else metadata.stated_aspect_ratio


def render_upright(pixels: NDArray[np.uint8], metadata: ImageMetadata) -> NDArray[np.uint8]:
    """Return `pixels`, the stored image at any uniform scale, upright and with square pixels."""
    aspect, (rows, columns) = get_pixel_aspect(metadata), pixels.shape[:2]
    size = (max(round(columns * min(1 / aspect, 1)), 1), max(round(rows * min(aspect, 1)), 1))
    resized = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    return metadata.orientation.transform_pixels(resized)


def get_svg_view(metadata: ImageMetadata) -> SvgView:
    """Return the attributes with which an SVG drawn in stored pixels is upright and in proportion."""
    aspect, orientation = get_pixel_aspect(metadata), metadata.orientation
    # In an image of 1 by 1 pixels the transform has no translation.
    a, b = orientation.transform_point((1, 0), rows=1, columns=1)
    c, d = orientation.transform_point((0, aspect), rows=1, columns=1)
    x, y = a * metadata.columns + c * metadata.rows, b * metadata.columns + d * metadata.rows
    return SvgView(
        f"{min(x, 0):g} {min(y, 0):g} {abs(x):g} {abs(y):g}", f"matrix({a:g} {b:g} {c:g} {d:g} 0 0)"
    )
