"""The result that every model family's predictor returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from inference.imaging.orientation import Orientation
from inference.models.core.skip_reasons import SkipReason
from inference.models.core.warnings import UNINTERPRETABLE, PredictionWarning
from inference.protocols.measurements import Measurements
from inference.shapes.shape import AnnotationSet


@dataclass(frozen=True)
class Prediction:
    """The annotations, measurements and confidence that a model gives for one image."""

    marks: AnnotationSet = field(default_factory=AnnotationSet)
    """In stored pixel coordinates. With no device found, the answer is "absent", unless `is_inconclusive`."""
    measurements: Measurements = field(default_factory=dict)
    """Computed with the protocol's default thresholds."""
    confidence: float = 0.0
    """The confidence that the image shows the device, from 0 to 1."""
    uncertainty: float = 0.0
    """From 0 to 1. It is high if the device's presence, a tip or the carina is uncertain."""
    line_map: NDArray[np.uint8] | None = None
    """The device's probability map, from 0 to 255. Resize it to the image's size to align it."""
    skip_reason: SkipReason | None = None
    warning_code: PredictionWarning | None = None
    detected_orientation: Orientation | None = None
    """The orientation that was used, if it is not the one in the image's metadata."""

    @property
    def skipped(self) -> str | None:
        """The message of `skip_reason`, or None if the input was processed."""
        return self.skip_reason.message if self.skip_reason else None

    @property
    def warning(self) -> str | None:
        """The message of `warning_code`, as a clause, or None."""
        return self.warning_code.message if self.warning_code else None

    @property
    def is_inconclusive(self) -> bool:
        """Whether the model found no device and cannot say that there is none."""
        return self.warning_code in UNINTERPRETABLE and not self.marks.shapes
