"""The recogniser's networks: a per-frame tool classifier, and LSTMs that map its outputs to the task."""

from collections import OrderedDict
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from inference.models.chest.networks.unet import Encoder
from inference.models.core.device import to_batch
from inference.models.core.weights import load_weights
from inference.models.procedure.config import PROCEDURE_RECIPES, ProcedureRecipe
from inference.procedure.recording import FrameArray
from inference.procedure.vocabulary import NOTHING, TOOLS, VIDEO_TASKS

TOOL_CLASSES = (NOTHING, *TOOLS)
TASK_CLASSES = (NOTHING, *VIDEO_TASKS)
TICK_S = 0.1
"""The interval between the LSTMs' inputs, independent of the camera's frame rate."""
WINDOW_TICKS = 50
IMAGENET_MEAN, IMAGENET_STD = (124.0, 116.0, 104.0), (58.4, 57.1, 57.4)


def get_tick_index(time_s: float) -> int:
    return int((time_s + 1e-4) // TICK_S)


def resize_frame(pixels: FrameArray, recipe: ProcedureRecipe) -> FrameArray:
    """Return the grayscale or RGB `pixels` as RGB at the recipe's `frame_size`."""
    rows, columns = recipe.frame_size
    resized = cv2.resize(pixels, (columns, rows), interpolation=cv2.INTER_AREA)
    return np.asarray(resized if resized.ndim == 3 else cv2.cvtColor(resized, cv2.COLOR_GRAY2RGB), np.uint8)


def to_input_tensor(frames: list[FrameArray]) -> Tensor:
    batch = to_batch(frames).float()
    mean, std = (batch.new_tensor(values).view(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
    return batch.sub_(mean).div_(std)


def _build_conv_layers(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1
) -> list[nn.Module]:
    return [
        nn.Conv2d(in_channels, out_channels, kernel_size, stride, kernel_size // 2, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(),
    ]


class _MaxPoolingHead(nn.Sequential):
    """A classifier head with global max pooling, since average pooling would dilute a small tool."""

    def __init__(self, in_channels: int, width: int, dropout: float) -> None:
        super().__init__(
            nn.Dropout2d(dropout),
            *_build_conv_layers(in_channels, width, 1),
            *_build_conv_layers(width, width, 3),
            nn.AdaptiveMaxPool2d(1),
            nn.Flatten(),
            nn.BatchNorm1d(width),
            nn.Linear(width, len(TOOL_CLASSES)),
        )


def _build_resnet18() -> nn.Module:
    """Return the first three stages of ResNet-18, with the layer names of the ImageNet weights."""
    stages = Encoder()
    layers: dict[str, nn.Module] = {
        "conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        "bn1": nn.BatchNorm2d(64),
        "pool": nn.MaxPool2d(3, 2, 1),
        "relu": nn.ReLU(inplace=True),
    }
    return nn.Sequential(
        OrderedDict(layers | {f"layer{stage}": getattr(stages, f"layer{stage}") for stage in (1, 2, 3)})
    )


def _build_resnet50() -> nn.Module:
    from inference.models.core.monai_networks import ResNet

    # With MONAI's own defaults for these, the published weights would load and compute something else.
    return ResNet(
        "bottleneck",
        [3, 4, 6, 3],
        [64, 128, 256, 512],
        spatial_dims=2,
        conv1_t_stride=2,
        feed_forward=False,
        bias_downsample=False,
    )


def _build_tool_network(recipe: ProcedureRecipe) -> nn.Sequential:
    encoder: nn.Module
    head: nn.Module
    if recipe.name == "resnet50":
        encoder, head = (
            _build_resnet50(),
            nn.Sequential(nn.BatchNorm1d(2048), nn.Linear(2048, len(TOOL_CLASSES))),
        )
    elif recipe.name == "resnet18":
        encoder, head = _build_resnet18(), _MaxPoolingHead(256, 96, 0.15)
    else:
        blocks = (
            _build_conv_layers(in_channels, out_channels, 3, 2)
            for in_channels, out_channels in pairwise((3, 16, 32, 48))
        )
        encoder, head = (
            nn.Sequential(*(layer for block in blocks for layer in block)),
            _MaxPoolingHead(48, 48, 0.0),
        )
    return nn.Sequential(OrderedDict(encoder=encoder, head=head))


class TaskNetwork(nn.Module):
    """Maps windows of tool probabilities, oldest first, to the logits of the task at each window's end."""

    def __init__(self, lstm_count: int, width: int = 16) -> None:
        super().__init__()
        self.lstms = nn.ModuleList(
            nn.LSTM(len(TOOL_CLASSES), width, batch_first=True, bidirectional=True) for _ in range(lstm_count)
        )
        self.dense = nn.Sequential(
            nn.Linear(2 * width * lstm_count, 64),
            nn.ReLU(),
            nn.Linear(64, 32),
            nn.ReLU(),
            nn.Linear(32, len(TASK_CLASSES)),
        )

    def forward(self, windows: Tensor) -> Tensor:
        # The factor only speeds up learning: an LSTM's first weights are too small for inputs below 1.
        final_states = [state for lstm in self.lstms for state in lstm(4 * windows)[1][0]]
        logits: Tensor = self.dense(torch.cat(final_states, 1))
        return logits


def build_recogniser(recipe: ProcedureRecipe) -> nn.ModuleDict:
    return nn.ModuleDict({"tool": _build_tool_network(recipe), "task": TaskNetwork(recipe.lstm_count)})


def load_recogniser(path: Path, protocol: str) -> tuple[nn.ModuleDict, ProcedureRecipe]:
    return load_weights(path, protocol, PROCEDURE_RECIPES, build_recogniser)
