"""Training examples, augmentation, targets and loss of the vein detector."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from inference.common.arrays import FloatImage
from inference.imaging.video.clips import Clip, FrameArray
from inference.models.core.device import to_batch
from inference.models.ivc.config import IvcRecipe
from inference.models.ivc.network import (
    FRAME_STRIDE,
    OUTPUT_STRIDE,
    build_input_channel,
    compute_cell_centres,
    decode_box_edges,
    resize_frame,
)
from inference.protocols.ivc import IVC
from inference.shapes.geometry import Box
from inference.shapes.shape import AnnotationSet
from inference.ultrasound.keyframes import VIEWS

ClipExample = Callable[[], tuple[Clip, AnnotationSet]]
BATCH_SIZE = 16
CACHED_FRAME_SIZE = 224


@dataclass(frozen=True)
class TrainingExample:
    frame: FrameArray
    earlier_frame: FrameArray
    boxes: list[tuple[int, Box]]
    """Pairs of an index into `VIEWS` and a box in fractions of the frame's width and height."""


def build_training_examples(clip: Clip, annotations: AnnotationSet, max_count: int) -> list[TrainingExample]:
    """Return up to `max_count` examples: keyframes first, then tracked frames `FRAME_STRIDE` apart."""
    keyframe_boxes, all_boxes = (
        IVC.get_reference_boxes(annotations, clip.metadata, include_tracked=include_tracked)
        for include_tracked in (False, True)
    )
    selected_indices = _select_evenly(sorted(keyframe_boxes), max_count)
    selected_indices += _select_evenly(
        sorted(all_boxes.keys() - keyframe_boxes.keys())[FRAME_STRIDE // 2 :: FRAME_STRIDE],
        max_count - len(selected_indices),
    )
    frames, scale = clip.as_frame_sequence(), (clip.metadata.columns, clip.metadata.rows) * 2
    required_indices = sorted(
        {*selected_indices, *(max(frame_index - FRAME_STRIDE, 0) for frame_index in selected_indices)}
    )
    resized_frames = {
        frame_index: resize_frame(frames[frame_index], CACHED_FRAME_SIZE) for frame_index in required_indices
    }
    return [
        TrainingExample(
            resized_frames[frame_index],
            resized_frames[max(frame_index - FRAME_STRIDE, 0)],
            [
                (VIEWS.index(reference.view), Box(*(np.add(reference.box, 0.5) / scale).tolist()))
                for reference in all_boxes[frame_index]
            ],
        )
        for frame_index in selected_indices
    ]


def _select_evenly(frames: list[int], max_count: int) -> list[int]:
    return [
        frames[index] for index in np.linspace(0, len(frames) - 1, min(max_count, len(frames)), dtype=int)
    ]


class VeinBatchLoss:
    """The detector's loss on a batch. Clips are sampled uniformly, whatever their number of examples."""

    def __init__(self, clips: Sequence[Sequence[TrainingExample]], recipe: IvcRecipe) -> None:
        self.clips, self.recipe = clips, recipe

    def __call__(self, network: nn.Module, rng: Generator) -> Tensor:
        inputs, targets = [], []
        for _ in range(BATCH_SIZE):
            clip = self.clips[int(rng.integers(len(self.clips)))]
            example = _augment_example(clip[int(rng.integers(len(clip)))], self.recipe.input_size, rng)
            frame = resize_frame(example.frame, self.recipe.input_size)
            earlier_frame = resize_frame(example.earlier_frame, self.recipe.input_size)
            inputs.append(build_input_channel(frame, earlier_frame, self.recipe))
            targets.append(_build_target(example.boxes, self.recipe.input_size // OUTPUT_STRIDE))
        return _compute_loss(network(to_batch(inputs)), to_batch(targets))


def _augment_example(example: TrainingExample, input_size: int, rng: Generator) -> TrainingExample:
    """Return `example` with random depth, gain, contrast and mirroring, since scanners differ in all four."""
    scale = np.exp(rng.uniform(-0.3, 0.2) + rng.uniform(-0.15, 0.15, 2)) * (int(rng.choice([-1, 1])), 1)
    shift = 0.5 - 0.5 * scale + rng.uniform(-0.13, 0.13, 2)
    pixel_scale = scale * input_size / CACHED_FRAME_SIZE
    warp = np.column_stack([np.diag(pixel_scale), shift * input_size + pixel_scale / 2 - 0.5])
    earlier_frame = example.frame if rng.random() < 0.05 else example.earlier_frame
    frame_pair = cv2.warpAffine(np.dstack([example.frame, earlier_frame]), warp, (input_size, input_size))
    frame_pair = cv2.GaussianBlur(
        frame_pair, (0, 0), sigmaX=rng.uniform(0.2, 1.0), sigmaY=rng.uniform(0.2, 0.7)
    )
    black_level, gamma = max(rng.uniform(-0.15, 0.2), 0), np.exp(rng.uniform(-0.4, 0.5))
    curve = 255 * np.clip((np.arange(256) / 255 - black_level) / (1 - black_level), 0, 1) ** gamma
    gain = cv2.resize(np.exp(rng.normal(0, 0.25, (5, 5))).astype(np.float32), (input_size, input_size))
    frame_pair = np.minimum(cv2.LUT(frame_pair, curve.astype(np.float32)) * gain[..., None], 255).astype(
        np.uint8
    )
    boxes = [
        (view, Box.from_points(np.clip(np.reshape(box, (2, 2)) * scale + shift, 0, 1)))
        for view, box in example.boxes
    ]
    return TrainingExample(
        frame_pair[..., 0], frame_pair[..., 1], [(view, box) for view, box in boxes if box.area > 0]
    )


def _build_target(boxes: list[tuple[int, Box]], grid_size: int) -> FloatImage:
    """Return the channels of each grid cell: a heatmap per view, four box edges and the box's loss weight."""
    target, centres = (
        np.zeros((grid_size, grid_size, len(VIEWS) + 5), np.float32),
        compute_cell_centres(grid_size),
    )
    target[..., -3:-1] = 1
    for view, box in sorted(boxes, key=lambda view_and_box: -view_and_box[1].area):
        sigma = np.maximum(np.subtract(box[2:], box[:2]) / 7, 0.6 / grid_size)
        heatmap = np.exp(-0.5 * (((centres - box.centre) / sigma) ** 2).sum(axis=-1))
        heatmap /= heatmap.max()
        target[..., view] = np.maximum(target[..., view], heatmap)
        is_positive = heatmap > 0.2
        target[is_positive, len(VIEWS) : -1], target[is_positive, -1] = (
            box,
            heatmap[is_positive] / heatmap[is_positive].sum(),
        )
    return target


def _compute_loss(output: Tensor, target: Tensor) -> Tensor:
    logits, heatmaps = output[:, : len(VIEWS)], target[:, : len(VIEWS)]
    entropy = functional.binary_cross_entropy_with_logits(logits, heatmaps, reduction="none")
    # A short-axis view covers few cells and a long-axis view many, so each is normalised by its area.
    mass = heatmaps.sum((1, 2, 3), keepdim=True).clamp(min=3)
    classification_loss = (entropy * (logits.sigmoid() - heatmaps).abs() / mass).sum()
    target_boxes, weights = target[:, len(VIEWS) : -1].permute(0, 2, 3, 1), target[:, -1]
    sizes = (target_boxes[..., 2:] - target_boxes[..., :2]).repeat(1, 1, 1, 2) + 0.02
    box_loss = (
        torch.log1p(2 * (decode_box_edges(output) - target_boxes).abs() / sizes).mean(-1) * weights
    ).sum()
    return (3 * classification_loss + 3 * box_loss) / len(output)
