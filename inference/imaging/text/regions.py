"""A fast filter for regions that may contain text, so that the OCR networks run on few pixels.

Glyphs have gradients in every direction, while wires, tubes and ribs have them in one. The filter thresholds
the smaller eigenvalue of the structure tensor, and keeps the horizontal and vertical runs of that mask.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

type Gray8 = NDArray[np.uint8]

MAX_LEVEL_SIDE_PX = 2048
MIN_LEVEL_SIDE_PX = 400
CELL_PX = 4
"""The structure tensor is averaged over square cells of this size."""
MIN_GRADIENT = 20.0
"""The minimum RMS Sobel response in the weaker direction. A step of one grey level gives 4."""
NOISE_FACTOR = 3.0
MIN_RUN_CELLS = 7
MAX_GAP_CELLS = 3
WORD_GAP_CELLS = 7
MARGIN_PX = 14
MIN_EIGENVALUE_RATIO = 0.15


@dataclass(frozen=True)
class TextRegion:
    pixels: Gray8
    """The crop, from the pyramid level at which the region was found."""
    origin: tuple[int, int]
    """The crop's (x, y) in that level."""
    scale: tuple[float, float]
    """Image pixels per level pixel, in (x, y)."""


def find_text_regions(image: Gray8) -> Iterator[TextRegion]:
    """Yield the candidate regions of `image` from fine to coarse, except those inside an earlier one."""
    yielded: list[NDArray[np.float64]] = []
    for level in _build_pyramid(image):
        scale = image.shape[1] / level.shape[1], image.shape[0] / level.shape[0]
        for x, y, width, height, _ in cv2.connectedComponentsWithStats(_compute_text_mask(level))[2][1:]:
            bounds = np.array([[x, y], [x + width, y + height]]) * CELL_PX
            inner = (bounds + np.array([[CELL_PX], [-CELL_PX]])) * scale
            if any((outer[0] <= inner[0]).all() and (inner[1] <= outer[1]).all() for outer in yielded):
                continue
            bounds = np.maximum(bounds + np.array([[-MARGIN_PX], [MARGIN_PX]]), 0)
            yielded.append(bounds * scale)
            (left, top), (right, bottom) = bounds.tolist()
            yield TextRegion(level[top:bottom, left:right], (left, top), scale)


def _build_pyramid(image: Gray8) -> Iterator[Gray8]:
    side = min(max(image.shape), MAX_LEVEL_SIDE_PX)
    while True:
        size = [max(round(length * side / max(image.shape)), 1) for length in image.shape[::-1]]
        image = np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA), np.uint8)
        yield image
        if (side := side // 2) < MIN_LEVEL_SIDE_PX:
            return


def _compute_text_mask(level: Gray8) -> Gray8:
    """Return a mask with one element per cell of `level`."""
    rows, columns = (-(-length // CELL_PX) for length in level.shape)
    padding = (0, rows * CELL_PX - level.shape[0]), (0, columns * CELL_PX - level.shape[1])
    dx, dy = cv2.spatialGradient(np.pad(level, padding, mode="edge"))
    xx, yy, xy = (
        cv2.blur(
            cv2.resize(cv2.multiply(a, b, dtype=cv2.CV_32F), (columns, rows), interpolation=cv2.INTER_AREA),
            (3, 3),
        )
        for a, b in ((dx, dx), (dy, dy), (dx, dy))
    )
    larger = (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
    smaller = xx + yy - larger
    threshold = max(MIN_GRADIENT**2, NOISE_FACTOR**2 * float(np.median(smaller)))
    textured = ((smaller > threshold) & (smaller > MIN_EIGENVALUE_RATIO * larger)).astype(np.uint8)
    mask = np.zeros_like(textured)
    for gap, run in (((1, MAX_GAP_CELLS), (2, MIN_RUN_CELLS)), ((MAX_GAP_CELLS, 1), (MIN_RUN_CELLS, 2))):
        closed = cv2.morphologyEx(textured, cv2.MORPH_CLOSE, np.ones(gap, np.uint8))
        mask |= ndimage.binary_opening(closed, np.ones(run, bool))
    # Short words and narrow glyphs next to a run belong to its line.
    lines = cv2.morphologyEx(textured, cv2.MORPH_CLOSE, np.ones((1, WORD_GAP_CELLS), np.uint8))
    return np.asarray(ndimage.binary_propagation(mask, mask=mask | lines), np.uint8)
