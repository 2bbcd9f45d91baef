"""Batch sampling and losses for catheter stages 2 and 3, which train on simulated lines only."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from torch import Tensor, nn

from inference.common.arrays import FloatImage
from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.augmentation import augment_intensities, simulate_random_line
from inference.models.chest.data.batches import compute_segmentation_loss
from inference.models.chest.data.samples import SamplePicker
from inference.models.chest.data.targets import LINE_WIDTH_MM, draw_path, extend_path, make_gaussian_heatmap
from inference.models.chest.preprocessing import pad_to_multiple
from inference.models.chest.refinement import IMAGE_SIZE_RANGE, PATCH_SIZE, build_refiner_input
from inference.models.core.device import to_batch
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.shapes.geometry import Polyline, transform_points
from inference.simulate.chest.devices import Anatomy
from inference.simulate.chest.distractors import simulate_distractors
from inference.simulate.chest.fragments import fragment_mask
from inference.simulate.chest.rendering import apply_attenuation, render_strokes

COARSE_WIDTH_MM = LINE_WIDTH_MM[OutputChannel.CATHETER]


@dataclass(frozen=True)
class RefinerBatchLoss:
    """The loss of the stage 2 network on patches of real radiographs with a simulated catheter."""

    pick_sample: SamplePicker
    batch_size: int = 16

    def __call__(self, network: nn.Module, rng: Generator) -> Tensor:
        return _compute_loss(network, [self._simulate_example(rng) for _ in range(self.batch_size)])

    def _simulate_example(self, rng: Generator) -> tuple[FloatImage, FloatImage]:
        """Return one patch's input channels, and its centreline and tip targets."""
        sample, anatomy, size = self.pick_sample(rng), Anatomy(), (PATCH_SIZE, PATCH_SIZE)
        zoom = rng.uniform(*IMAGE_SIZE_RANGE) / max(sample.pixels.shape)
        px_per_mm, line = zoom / sample.mm_per_px, simulate_random_line(rng, anatomy)
        carina = np.array(sample.pixels.shape[::-1]) * (0.5, 0.35) if sample.carina is None else sample.carina
        anchor_index = -1 if rng.random() < 0.4 else rng.integers(len(line.path) // 4, len(line.path))
        origin = rng.uniform(10, PATCH_SIZE - 10, 2) - line.path[anchor_index] * px_per_mm
        mm_to_patch = np.column_stack([np.eye(2) * px_per_mm, origin])
        sample_to_patch = np.column_stack([np.eye(2) * zoom, origin - carina * zoom])
        background = cv2.warpAffine(sample.pixels, sample_to_patch, size, borderMode=cv2.BORDER_REFLECT)
        patch: FloatImage = np.divide(background, 255, dtype=np.float32)
        has_line = rng.random() < 0.9
        strokes = simulate_distractors(rng, anatomy, 0.4)
        if has_line:
            strokes += line.strokes
        attenuation = render_strokes(strokes, mm_to_patch, size)
        patch = apply_attenuation(patch, attenuation, px_per_mm * rng.uniform(0.15, 0.5))
        patch = augment_intensities(rng, patch)

        path = transform_points(line.path, mm_to_patch)
        centreline, tip_heatmap = np.zeros((2, *size), np.float32)
        if has_line:
            draw_path(centreline, path, max(min(line.width_mm, 2.5) * px_per_mm, 3))
            tip_heatmap = make_gaussian_heatmap(size, path[-1], 3 * px_per_mm)
        coarse_line = _simulate_coarse_line(rng, path, px_per_mm)
        return build_refiner_input(patch, coarse_line), np.dstack([centreline, tip_heatmap])


def _simulate_coarse_line(rng: Generator, path: Polyline, px_per_mm: float) -> FloatImage:
    """Return an imitation of the first stage's map of `path`: blurred, shifted, and too long or too short."""
    overshoot_mm = rng.normal(0, 6)
    if overshoot_mm > 0:
        path = np.vstack([path, extend_path(path, overshoot_mm * px_per_mm)])
    else:
        path = path[: int(overshoot_mm) - 1]
    line = np.zeros((PATCH_SIZE, PATCH_SIZE), np.float32)
    offset = rng.normal(0, 0.7 * px_per_mm, 2)
    draw_path(line, path + offset, COARSE_WIDTH_MM * px_per_mm, rng.uniform(0.3, 1))
    return np.asarray(cv2.GaussianBlur(line, (0, 0), px_per_mm * rng.uniform(0.5, 1.2)), np.float32)


@dataclass(frozen=True)
class JoinerBatchLoss:
    """The loss of the stage 3 network on simulated catheter masks with gaps and false positives."""

    map_size: int
    """The height and width in pixels of the first stage's maps."""
    batch_size: int = 6

    def __call__(self, network: nn.Module, rng: Generator) -> Tensor:
        return _compute_loss(network, [self._simulate_example(rng) for _ in range(self.batch_size)])

    def _simulate_example(self, rng: Generator) -> tuple[FloatImage, FloatImage]:
        """Return a fragmented mask and the complete mask."""
        px_per_mm = self.map_size / NOMINAL_IMAGE_SIZE_MM * rng.uniform(0.85, 1.2)
        mm_to_map = np.column_stack([np.eye(2) * px_per_mm, rng.normal((0.5, 0.4), 0.06) * self.map_size])
        width_px = COARSE_WIDTH_MM * px_per_mm
        target_mask, input_mask = np.zeros((2, self.map_size, self.map_size), np.float32)
        for _ in range(rng.integers(1, 3)):
            path = transform_points(simulate_random_line(rng, Anatomy()).path, mm_to_map)
            line_mask = np.zeros_like(target_mask)
            draw_path(line_mask, path, width_px)
            target_mask = np.maximum(target_mask, line_mask)
            input_mask = np.maximum(input_mask, fragment_mask(line_mask, path, rng, int(rng.integers(0, 5))))
        for start in rng.uniform(0, self.map_size, (rng.integers(0, 4), 2)):
            draw_path(input_mask, np.array([start, start + rng.normal(0, 8 * px_per_mm, 2)]), width_px)
        return pad_to_multiple(input_mask, 16)[..., None], pad_to_multiple(target_mask, 16)[..., None]


def _compute_loss(network: nn.Module, examples: list[tuple[FloatImage, FloatImage]]) -> Tensor:
    """Return the unweighted segmentation loss of `network` on pairs of input and target."""
    inputs = to_batch([channels for channels, _ in examples])
    targets = to_batch([target for _, target in examples]).contiguous()
    return compute_segmentation_loss(network(inputs), targets, targets.new_ones(targets.shape))
