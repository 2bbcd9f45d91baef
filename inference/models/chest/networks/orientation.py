"""A small network that estimates the orientation of a frontal chest radiograph from its pixels."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from inference.common.arrays import FloatImage
from inference.imaging.orientation import Orientation
from inference.models.chest.preprocessing import resize_image
from inference.models.core.pretrained import WEIGHTS_DIRECTORY

ORIENTATION_WEIGHTS = WEIGHTS_DIRECTORY / "orientation.safetensors"
ORIENTATIONS = tuple(Orientation)
"""The network's classes, in output order."""
INPUT_SIZE = 64


def build_network() -> nn.Sequential:
    network, in_channels = nn.Sequential(), 1
    for out_channels in (16, 32, 48, 48):
        network.append(nn.Conv2d(in_channels, out_channels, 3, stride=2, padding=1, bias=False))
        network.extend([nn.BatchNorm2d(out_channels), nn.ReLU()])
        in_channels = out_channels
    feature_count = in_channels * (INPUT_SIZE // 16) ** 2
    return network.extend([nn.Flatten(), nn.Dropout(0.2), nn.Linear(feature_count, len(ORIENTATIONS))])


@cache
def load_network(weights: Path = ORIENTATION_WEIGHTS) -> nn.Sequential:
    network = build_network()
    network.load_state_dict(load_file(weights))
    return network.eval()


def make_batch(images: list[FloatImage]) -> torch.Tensor:
    """Return `images`, each `INPUT_SIZE` square, standardised, with shape (batch, 1, height, width)."""
    batch = torch.from_numpy(np.stack(images))[:, None]
    return (batch - batch.mean((2, 3), keepdim=True)) / (batch.std((2, 3), keepdim=True) + 1e-3)


def predict_orientation(image: FloatImage, weights: Path = ORIENTATION_WEIGHTS) -> dict[Orientation, float]:
    """Return the probability of each orientation of `image`, whose intensities run from 0 to 1.

    Each candidate's transform is applied and scored as upright, so rotating `image` permutes the result.
    """
    thumbnail = resize_image(image, (INPUT_SIZE, INPUT_SIZE))
    batch = make_batch([orientation.transform_pixels(thumbnail) for orientation in ORIENTATIONS])
    with torch.inference_mode():
        scores = load_network(weights)(batch).log_softmax(1)[:, ORIENTATIONS.index(Orientation.UPRIGHT)]
    return dict(zip(ORIENTATIONS, scores.softmax(0).tolist(), strict=True))
