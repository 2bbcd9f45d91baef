"""Inference for catheter stages 2 (patch refinement) and 3 (fragment joining), after any first stage."""

from dataclasses import replace
from itertools import batched

import cv2
import numpy as np
from torch import nn

from inference.common.arrays import FloatImage
from inference.imaging.types import GrayscaleImage
from inference.models.chest.decoding.catheters import LineMaps
from inference.models.chest.preprocessing import (
    build_input_channels,
    pad_to_multiple,
    resize_for_network,
    resize_image,
)
from inference.models.core.device import predict_probabilities

PATCH_SIZE = 128
PATCH_STRIDE = PATCH_SIZE // 2
PATCH_BATCH_SIZE = 32
IMAGE_SIZE_RANGE = (1024, 2048)
"""Patches are cut at native resolution, with the radiograph's longer side clamped to this range."""
MAX_PATCHES = 200
MIN_VOTE_FRACTION = 0.7
MIN_COARSE_PROBABILITY = 0.1


def refine_patches(refiner: nn.Module, radiograph: GrayscaleImage, maps: LineMaps) -> LineMaps:
    """Return `maps` refined by the votes of overlapping patches along the first stage's lines (stage 2)."""
    if maps.line.max() < MIN_COARSE_PROBABILITY:
        return maps
    image, _ = resize_for_network(radiograph, int(np.clip(max(radiograph.pixels.shape), *IMAGE_SIZE_RANGE)))
    rows, columns = image.shape
    image, coarse_line = (
        np.pad(pad_to_multiple(channel, PATCH_STRIDE), PATCH_STRIDE)
        for channel in (image, resize_image(maps.line, (rows, columns)))
    )
    line_sums, tip_sums, votes, patch_counts = np.zeros((4, *image.shape), np.float32)
    for windows in batched(_select_patches(coarse_line), PATCH_BATCH_SIZE, strict=False):
        inputs = [build_refiner_input(image[window], coarse_line[window]) for window in windows]
        outputs = predict_probabilities(refiner, inputs)
        for window, (patch_line, patch_tips) in zip(windows, outputs, strict=True):
            line_sums[window] += patch_line
            tip_sums[window] += patch_tips
            votes[window] += patch_line > 0.5
            patch_counts[window] += 1
    unpadded = np.s_[PATCH_STRIDE : PATCH_STRIDE + rows, PATCH_STRIDE : PATCH_STRIDE + columns]
    patch_counts = np.maximum(patch_counts[unpadded], 1)
    fine_line = line_sums[unpadded] / patch_counts * (votes[unpadded] >= MIN_VOTE_FRACTION * patch_counts)
    kernel = np.ones((2 * round(rows / maps.line.shape[0] / 2) + 1,) * 2, np.uint8)
    map_size = (maps.line.shape[0], maps.line.shape[1])
    # A patch cannot distinguish a catheter from a cable, so it only rescales the first stage's output.
    return LineMaps(
        line=np.minimum(maps.line * (0.85 + 0.4 * resize_image(cv2.dilate(fine_line, kernel), map_size)), 1),
        tips=np.minimum(
            maps.tips * (0.8 + 0.6 * resize_image(tip_sums[unpadded] / patch_counts, map_size)), 1
        ),
        high_resolution_line=fine_line,
    )


def _select_patches(line: FloatImage) -> list[tuple[slice, slice]]:
    """Return the windows of up to `MAX_PATCHES` patches, in descending order of their maximum in `line`."""
    cells = line.reshape(-1, PATCH_STRIDE, line.shape[1] // PATCH_STRIDE, PATCH_STRIDE).max(axis=(1, 3))
    # A patch covers 2 by 2 cells, so four patches contain each pixel of a line.
    maxima = np.max([cells[:-1, :-1], cells[1:, :-1], cells[:-1, 1:], cells[1:, 1:]], axis=0)
    patch_count = min((maxima >= MIN_COARSE_PROBABILITY).sum(), MAX_PATCHES)
    order = np.argsort(-maxima, axis=None, kind="stable")[:patch_count]
    corners = np.column_stack(np.unravel_index(order, maxima.shape)) * PATCH_STRIDE
    return [(slice(top, top + PATCH_SIZE), slice(left, left + PATCH_SIZE)) for top, left in corners]


def join_fragments(joiner: nn.Module, maps: LineMaps) -> LineMaps:
    """Return `maps` with gaps between fragments filled by `joiner`, whose input is the mask (stage 3)."""
    mask = (maps.line > 0.5).astype(np.float32)
    if not mask.any():
        return maps
    rows, columns = mask.shape
    probabilities = predict_probabilities(joiner, [pad_to_multiple(mask, 16)[..., None]])
    return replace(maps, line=np.maximum(maps.line, probabilities[0, 0, :rows, :columns] * (1 - mask) * 0.7))


def build_refiner_input(patch: FloatImage, coarse_line: FloatImage) -> FloatImage:
    """Return the two input channels of `patch` and the first stage's map, with shape (height, width, 3)."""
    return np.dstack([build_input_channels(patch), 2 * coarse_line])
