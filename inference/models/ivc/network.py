"""The vein detector's network, its input preprocessing and its output decoding."""

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from inference.common.arrays import FloatImage
from inference.imaging.video.clips import FrameArray
from inference.models.core.weights import load_weights
from inference.models.ivc.config import IVC_RECIPES, IvcRecipe
from inference.shapes.geometry import Box
from inference.shapes.tracks import Detection
from inference.ultrasound.keyframes import VIEWS

OUTPUT_STRIDE = 8
FRAME_STRIDE = 10
"""The number of frames between the current frame and the earlier frame of the motion input."""
MIN_CONFIDENCE = 0.05
MAX_DETECTIONS = 4
NMS_IOU_THRESHOLD = 0.4


def _build_conv_block(in_channels: int, out_channels: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, 3, stride, 1, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(True),
    )


class VeinNetwork(nn.Module):
    """Predicts, for each 8-pixel cell, a logit per view and the log distances to the box's four edges."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _build_conv_block(1, 16, 2), _build_conv_block(16, 32, 2), _build_conv_block(32, 48, 2)
        )
        self.middle = nn.Sequential(_build_conv_block(48, 64, 2), _build_conv_block(64, 64))
        self.coarse = nn.Sequential(
            _build_conv_block(64, 96, 2), _build_conv_block(96, 96), _build_conv_block(96, 64)
        )
        self.merge = _build_conv_block(64, 48)
        self.head = _build_conv_block(48, 48)
        self.out = nn.Conv2d(48, len(VIEWS) + 4, 1)
        self.out.bias = nn.Parameter(torch.tensor([-4.0] * len(VIEWS) + [0.5] * 4))

    def forward(self, inputs: Tensor) -> Tensor:
        fine = self.fine(inputs)
        middle = self.middle(fine)
        middle = self.merge(middle + functional.interpolate(self.coarse(middle), scale_factor=2.0))
        output: Tensor = self.out(self.head(fine + functional.interpolate(middle, scale_factor=2.0)))
        return output.float()


def build_detector(recipe: IvcRecipe) -> nn.ModuleDict:
    return nn.ModuleDict({"vein": VeinNetwork()})


def load_detector(path: Path, protocol: str) -> tuple[nn.ModuleDict, IvcRecipe]:
    return load_weights(path, protocol, IVC_RECIPES, build_detector)


def resize_frame(frame: FrameArray, size: int) -> FrameArray:
    return np.asarray(cv2.resize(frame, (size, size), interpolation=cv2.INTER_AREA), np.uint8)


def build_input_channel(
    frame: NDArray[np.generic], earlier_frame: NDArray[np.generic], recipe: IvcRecipe
) -> FloatImage:
    """Return the frame (D1) or its motion image (D2, D3), standardised to remove the scanner's gain."""
    channel = frame.astype(np.float32)
    scale = float(channel.std()) + 8
    if recipe.motion_weight:
        channel = np.abs(recipe.motion_weight * channel - earlier_frame.astype(np.float32))
    return np.asarray((channel - channel.mean()) / scale, np.float32)[..., None]


def compute_cell_centres(grid_size: int) -> FloatImage:
    """Return each cell's (x, y) as fractions of the frame's size, with shape (rows, columns, 2)."""
    return np.asarray(
        (np.indices((grid_size, grid_size), np.float32)[::-1].transpose(1, 2, 0) + 0.5) / grid_size,
        np.float32,
    )


def decode_box_edges(output: Tensor) -> Tensor:
    """Return (left, top, right, bottom) as fractions of the frame, with shape (batch, rows, columns, 4)."""
    grid_size = output.shape[-1]
    distances = output[:, len(VIEWS) :].permute(0, 2, 3, 1).clamp(max=5).exp() / grid_size
    centres = torch.from_numpy(compute_cell_centres(grid_size)).to(output.device)
    # An offset of one cell per edge lets a cell predict an adjacent box that is thinner than itself.
    return torch.cat(
        [centres + 1 / grid_size - distances[..., :2], centres - 1 / grid_size + distances[..., 2:]], dim=-1
    )


def decode_detections(
    output: Tensor, frame_indices: list[int], size: tuple[int, int]
) -> list[list[Detection]]:
    """Return each frame's detections by descending confidence, in pixels of a frame of `size` (rows,
    columns).
    """
    probabilities, edges = (
        output[:, : len(VIEWS)].sigmoid(),
        decode_box_edges(output).clamp(0, 1).cpu().numpy(),
    )
    peaks = (
        (probabilities * (probabilities == functional.max_pool2d(probabilities, 3, 1, 1)))
        .flatten(1)
        .topk(2 * MAX_DETECTIONS)
    )
    frame_detections = []
    for frame_index, boxes, scores, flat_indices in zip(
        frame_indices, edges, peaks.values.tolist(), peaks.indices.tolist(), strict=True
    ):
        detections: list[Detection] = []
        for score, flat_index in zip(scores, flat_indices, strict=True):
            view_index, cell_index = divmod(flat_index, boxes.shape[0] * boxes.shape[1])
            box = Box(*(boxes.reshape(-1, 4)[cell_index] * (size[::-1] * 2) - 0.5).tolist())
            if score < MIN_CONFIDENCE or box.area <= 4:
                continue
            if all(box.compute_iou(detection.box) < NMS_IOU_THRESHOLD for detection in detections):
                detections.append(Detection(frame_index, box, VIEWS[view_index], score))
        frame_detections.append(detections[:MAX_DETECTIONS])
    return frame_detections
