"""A second pass on a region of interest at higher resolution. Few false positives occur at both scales."""

from collections.abc import Callable

import cv2
import numpy as np

from inference.common.arrays import FloatImage
from inference.models.chest.channels import OutputChannel
from inference.models.chest.preprocessing import resize_image
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM

ROI_THRESHOLD = 0.25
MIN_ROI_MM = ((-60, -100), (40, 70))
"""Corners relative to the carina. The region always includes the trachea and the vena cava."""
MAX_ROI_MM = ((-85, -110), (85, 110))
"""Corners relative to the carina. The arm and neck beyond them are slow to process and contain few tips."""
MARGIN_MM, BLEND_WIDTH_MM = 26, 12


def refine_roi(
    maps: FloatImage,
    device_channel: OutputChannel,
    image: FloatImage,
    predict_maps: Callable[[FloatImage], FloatImage],
) -> FloatImage:
    """Return `maps` averaged with the output of `predict_maps` on a region of the larger `image`."""
    map_size, image_size = np.array(maps.shape[:0:-1]), np.array(image.shape[::-1])
    px_per_mm, zoom = map_size.max() / NOMINAL_IMAGE_SIZE_MM, image_size / map_size
    _, _, _, carina = cv2.minMaxLoc(maps[OutputChannel.CARINA])
    min_roi, max_roi = carina + px_per_mm * np.array([MIN_ROI_MM, MAX_ROI_MM])
    points = np.vstack(
        [np.clip(np.argwhere(maps[device_channel] > ROI_THRESHOLD)[:, ::-1], *max_roi), min_roi]
    )
    start = np.maximum((points.min(axis=0) - MARGIN_MM * px_per_mm) * zoom // 2 * 2, 0).astype(int)
    roi_size = (points.max(axis=0) + MARGIN_MM * px_per_mm) * zoom - start
    end = np.minimum(start + np.ceil(roi_size / 32).astype(int) * 32, image_size)
    roi_maps = predict_maps(image[start[1] : end[1], start[0] : end[0]])

    (left, top), (right, bottom) = start // 2, end // 2
    canvas = np.zeros((len(maps) + 1, *(image_size[::-1] // 2)), np.float32)
    canvas[:-1, top:bottom, left:right] = roi_maps[:, : bottom - top, : right - left]
    canvas[-1, top:bottom, left:right] = 1
    *second_maps, roi_mask = (resize_image(channel, (map_size[1], map_size[0])) for channel in canvas)
    # The network lacks context near the region's border, so the second pass's weight falls to 0 there.
    kernel_size = 2 * round(BLEND_WIDTH_MM * px_per_mm) + 1
    blend_weight = np.maximum(cv2.blur(roi_mask, (kernel_size, kernel_size)) - 0.5, 0)
    return np.asarray(maps + blend_weight * (np.stack(second_maps) - maps), np.float32)
