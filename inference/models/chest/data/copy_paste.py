"""Elastic deformation and copy-paste augmentation, to reduce overfitting on radiographs with real devices."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from inference.common.arrays import FloatImage
from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.augmentation import generate_smooth_noise
from inference.models.chest.data.samples import LabelledPath, TrainingSample
from inference.models.chest.data.targets import LINE_WIDTH_MM, draw_path, extend_path
from inference.shapes.geometry import Polyline

NEGATIVE_PATCH_PROBABILITY = 0.25
NEGATIVE_PATCH_OFFSET_MM = (70.0, 110.0)


def deform_sample(rng: Generator, sample: TrainingSample) -> TrainingSample:
    """Return `sample` with its pixels and labels displaced by a smooth random field of a few millimetres."""
    rows, columns = size = sample.pixels.shape
    displacements = [
        generate_smooth_noise(rng, size, round(80 / sample.mm_per_px)) * np.float32(3.5 / sample.mm_per_px)
        for _ in "xy"
    ]
    x, y = np.meshgrid(np.arange(columns, dtype=np.float32), np.arange(rows, dtype=np.float32))
    x, y = x + displacements[0], y + displacements[1]

    def deform_points(points: Polyline) -> Polyline:
        estimate = points
        for _ in range(4):
            indices = np.clip(estimate, 0, (columns - 1, rows - 1)).round().astype(int)
            estimate = points - np.stack(
                [displacement[indices[..., 1], indices[..., 0]] for displacement in displacements], axis=-1
            )
        return estimate

    pixels = cv2.remap(sample.pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    trachea = None if sample.trachea_mask is None else cv2.remap(sample.trachea_mask, x, y, cv2.INTER_NEAREST)
    return replace(
        sample,
        pixels=np.asarray(pixels, np.uint8),
        device_paths=[
            replace(device_path, path=deform_points(device_path.path)) for device_path in sample.device_paths
        ],
        carina=None if sample.carina is None else deform_points(sample.carina),
        trachea_centreline=None
        if sample.trachea_centreline is None
        else deform_points(sample.trachea_centreline),
        trachea_mask=None if trachea is None else np.asarray(trachea, np.uint8),
    )


def paste_device(
    rng: Generator, target: TrainingSample, source: TrainingSample, device_path: LabelledPath
) -> TrainingSample:
    """Return `target` with the high-frequency detail along `device_path` of `source`, aligned by carina.

    The pasted strip extends past the tip, and some strips contain no device, so the strip's own artefacts do
    not reveal the label.
    """
    if target.carina is None or source.carina is None:
        return target
    px_per_mm, is_catheter = 1 / target.mm_per_px, device_path.channel is OutputChannel.CATHETER
    angle, zoom = rng.normal(0, 0.05), source.mm_per_px * px_per_mm * rng.uniform(0.92, 1.08)
    linear = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    if not is_catheter and rng.random() < 0.5:
        linear = linear * (-1, 1)
    target_origin = target.carina + rng.normal(0, (3, 9)) * px_per_mm
    path = (device_path.path - source.carina) @ linear.T + target_origin
    is_negative = rng.random() < NEGATIVE_PATCH_PROBABILITY
    origin = source.carina
    offset_mm = np.multiply(NEGATIVE_PATCH_OFFSET_MM, (int(rng.choice([-1, 1])), 1))
    if is_negative:
        origin = origin + offset_mm / source.mm_per_px
    to_target, size = np.column_stack([linear, target_origin - linear @ origin]), target.pixels.shape[::-1]
    source_pixels = cv2.warpAffine(
        source.pixels, to_target, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )

    blend_mask = np.zeros(target.pixels.shape, np.float32)
    segments = [
        extend_path(path[::-1], 90 * px_per_mm)[1:],
        path,
        extend_path(path, rng.uniform(12, 70) * px_per_mm)[1:],
    ]
    width = LINE_WIDTH_MM[device_path.channel] + rng.uniform(7, 16)
    if device_path.channel is OutputChannel.TRACHEOSTOMY:
        width += 18
    draw_path(blend_mask, np.vstack(segments), width * px_per_mm)
    blend_mask = np.asarray(cv2.GaussianBlur(blend_mask, (0, 0), 2 * px_per_mm), np.float32)
    kernel_size = round((9 if is_catheter else 22) * px_per_mm)
    target_pixels = target.pixels.astype(np.float32)
    residual = rng.uniform(0.7, 1.25) * _apply_high_pass(
        source_pixels.astype(np.float32), kernel_size
    ) - 0.6 * _apply_high_pass(target_pixels, kernel_size)
    pixels = np.clip(target_pixels + blend_mask * residual, 0, 255).round().astype(np.uint8)
    device_paths = (
        target.device_paths if is_negative else [*target.device_paths, replace(device_path, path=path)]
    )
    return replace(
        target,
        pixels=pixels,
        device_paths=device_paths,
        is_carina_visible=target.is_carina_visible and is_catheter,
    )


def _apply_high_pass(pixels: FloatImage, kernel_size: int) -> FloatImage:
    return np.asarray(
        pixels - cv2.blur(cv2.blur(pixels, (kernel_size, kernel_size)), (kernel_size, kernel_size))
    )
