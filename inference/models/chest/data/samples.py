"""The training sample: a resized radiograph with its labels."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from inference.models.chest.channels import OutputChannel
from inference.shapes.geometry import Polyline


@dataclass(frozen=True)
class LabelledPath:
    """The centreline of one device."""

    channel: OutputChannel
    path: Polyline
    """From entry to tip, in the sample's pixels."""
    is_tip_visible: bool = True
    tolerance_mm: float = 0.0
    """The maximum distance from this path to the true centreline."""
    unlabelled_length_mm: float = 30.0
    """The length by which the device may extend before the first point, if `tolerance_mm` is not 0."""


@dataclass(frozen=True)
class TrainingSample:
    pixels: NDArray[np.uint8]
    mm_per_px: float
    supervised_channels: frozenset[OutputChannel]
    """The channels whose labels are complete, so that unlabelled pixels are negatives."""
    device_paths: list[LabelledPath] = field(default_factory=list)
    carina: Polyline | None = None
    is_carina_visible: bool = True
    trachea_centreline: Polyline | None = None
    """The trachea's centreline, ending at the carina."""
    trachea_mask: NDArray[np.uint8] | None = None


SamplePicker = Callable[[Generator], TrainingSample]
