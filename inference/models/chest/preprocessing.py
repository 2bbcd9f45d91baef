"""Resizing, normalisation and input channels for the radiograph networks, with the coordinate transforms."""

from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from inference.common.arrays import FloatImage
from inference.imaging.types import GrayscaleImage, ImageMetadata

Matrix = NDArray[np.float64]

MAX_TRIMMED_EXTENT = 0.75
"""Content that spans more than this fraction of the image is not trimmed. Training varies scale by 20%."""


def build_scale_matrix(scale_x: float, scale_y: float) -> Matrix:
    """Return the affine matrix of a resize, for coordinates whose origin is the first pixel's centre."""
    return np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (scale_y - 1) / 2], [0, 0, 1]])


def compute_input_size(metadata: ImageMetadata, input_size: int) -> tuple[int, int]:
    """Return the rows and columns of the image with square pixels and a longer side of `input_size`.

    Both are even, so that half-resolution maps cover the image exactly.
    """
    height = metadata.rows * metadata.pixel_aspect_ratio
    scale = input_size / max(height, metadata.columns)
    return 2 * max(round(height * scale / 2), 1), 2 * max(round(metadata.columns * scale / 2), 1)


def resize_image(image: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Resize `image` to `size` (rows, columns) without aliasing.

    Halving first is several times faster than one step with a non-integer factor.
    """
    rows, columns = image.shape
    if rows >= 2 * size[0] and columns >= 2 * size[1] and not (rows % 2 or columns % 2):
        return resize_image(cv2.resize(image, (columns // 2, rows // 2), interpolation=cv2.INTER_AREA), size)
    is_downscaling = size[0] <= rows and size[1] <= columns
    return cv2.resize(image, size[::-1], interpolation=cv2.INTER_AREA if is_downscaling else cv2.INTER_LINEAR)


def resize_for_network(radiograph: GrayscaleImage, input_size: int) -> tuple[FloatImage, Matrix]:
    """Return intensities from 0 to 1 with square pixels, and the affine matrix from `radiograph` to them.

    Intensities are scaled by percentiles, since a narrow display window can saturate the mediastinum.
    """
    size = compute_input_size(radiograph.metadata, input_size)
    intensities = resize_image(radiograph.pixels, size).astype(np.float32)
    low, high = _compute_intensity_range(intensities[::4, ::4])
    intensities = np.clip((intensities - np.float32(low)) / np.float32(max(high - low, 1.0)), 0, 1)
    return intensities, build_scale_matrix(
        size[1] / radiograph.metadata.columns, size[0] / radiograph.metadata.rows
    )


def _compute_intensity_range(intensities: FloatImage) -> tuple[float, float]:
    low, bulk_high, high = np.percentile(intensities, (0.5, 80, 99.8)).tolist()
    # A label burned in at 65535 on a 12-bit film would leave the chest black.
    if 16 < bulk_high - low < (high - low) / 16:
        high = float(np.percentile(intensities[intensities < low + 2 * (bulk_high - low)], 99.8))
    return low, high


def trim_margins(radiograph: GrayscaleImage) -> tuple[GrayscaleImage, tuple[int, int]]:
    """Return `radiograph` without a screenshot's wide, uniform margins, and the crop's (column, row)."""
    rows, columns = radiograph.pixels.shape
    spans = []
    for pixels in (radiograph.pixels, radiograph.pixels.T):
        # A caption in the margin fills little of any row or column.
        sorted_pixels = np.sort(pixels[:: max(len(pixels) // 64, 1)], axis=0)
        intensity_ranges = (
            sorted_pixels[-1 - len(sorted_pixels) // 10] - sorted_pixels[len(sorted_pixels) // 10]
        )
        content_indices = np.flatnonzero(intensity_ranges > 0.02 * intensity_ranges.max())
        if not len(content_indices):
            return radiograph, (0, 0)
        spans.append((int(content_indices[0]), int(content_indices[-1]) + 1))
    (left, right), (top, bottom) = spans
    if not 0.2 < max(right - left, bottom - top) / max(rows, columns) < MAX_TRIMMED_EXTENT:
        return radiograph, (0, 0)
    metadata = replace(radiograph.metadata, rows=bottom - top, columns=right - left)
    return replace(radiograph, pixels=radiograph.pixels[top:bottom, left:right], metadata=metadata), (
        left,
        top,
    )


def pad_to_multiple(image: FloatImage, multiple: int) -> FloatImage:
    """Pad `image` with zeros at the bottom and right, so that coordinates do not change."""
    return np.pad(image, [(0, -length % multiple) for length in image.shape])


def build_input_channels(intensities: FloatImage, *, clahe: bool = False) -> FloatImage:
    """Return normalised `intensities` and a local-contrast channel, with shape (height, width, 2).

    The second channel makes a line visible over the mediastinum.
    """
    if clahe:
        tiles = (max(intensities.shape[1] // 128, 1), max(intensities.shape[0] // 128, 1))
        equalised = cv2.createCLAHE(2.0, tiles).apply((np.clip(intensities, 0, 1) * 255).astype(np.uint8))
        return np.asarray((np.stack([intensities, equalised / 255], axis=-1) - 0.55) * 4, np.float32)
    detail = intensities - cv2.blur(cv2.blur(intensities, (11, 11)), (11, 11))
    local_contrast = cv2.blur(cv2.blur(np.abs(detail), (25, 25)), (25, 25))
    return np.stack(
        [(intensities - 0.55) * 4, np.clip(detail / (1.5 * local_contrast + 0.003), -4, 4)], axis=-1
    )


def find_peaks(
    heatmap: FloatImage, radius_px: float, peak_count: int
) -> list[tuple[NDArray[np.float64], float]]:
    """Return the `peak_count` highest local maxima of `heatmap`, each as a subpixel (x, y) and a value."""
    radius, heatmap, peaks = max(round(radius_px), 1), heatmap.copy(), []
    for _ in range(peak_count):
        _, peak_value, _, (x, y) = cv2.minMaxLoc(heatmap)
        left, top = max(x - radius, 0), max(y - radius, 0)
        neighbourhood = heatmap[top : y + radius + 1, left : x + radius + 1]
        moments = cv2.moments(np.maximum(neighbourhood - np.float32(peak_value / 2), 0))
        centre = (
            (left + moments["m10"] / moments["m00"], top + moments["m01"] / moments["m00"])
            if moments["m00"]
            else (x, y)
        )
        peaks.append((np.array(centre, float), peak_value))
        neighbourhood[:] = 0
    return peaks
