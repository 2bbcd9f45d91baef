"""Grouping of single-transform messages into tracking samples."""

from collections.abc import Callable

import numpy as np

from inference.coaching.igtl.client import TransformMessage
from inference.procedure.tracking import Floats, parse_transform_name

MAX_SAMPLE_SPREAD_S = 0.02
CALIBRATIONS = ("ImageToProbe", "NeedleTipToNeedle")
"""Transforms that stay valid until they are resent. Any other one missing from a sample is untracked."""
MAX_TRANSFORM_NAMES = 16


class TransformBatcher:
    """Calls `on_sample` when a name repeats or the timestamp advances. `flush` emits the last batch."""

    def __init__(self, on_sample: Callable[[float, dict[str, Floats]], None]) -> None:
        self.on_sample = on_sample
        self._names: set[str] = set()
        self._calibrations: dict[str, Floats] = {}
        self._batch: dict[str, Floats] = {}
        self._stamp_s = 0.0

    def add(self, transform: TransformMessage) -> None:
        name, stamp_s, matrix = transform
        if not parse_transform_name(name) or len(self._names | {name}) > MAX_TRANSFORM_NAMES:
            return
        self._names.add(name)
        if name in self._batch or abs(stamp_s - self._stamp_s) > MAX_SAMPLE_SPREAD_S:
            self.flush()
        if not self._batch:
            self._stamp_s = stamp_s
        # A server configured to send untracked tools gives them the identity matrix, which no real sensor
        # reports.
        if name in CALIBRATIONS or not np.array_equal(matrix, np.eye(4)):
            self._batch[name] = matrix
        if name in CALIBRATIONS:
            self._calibrations[name] = matrix

    def flush(self) -> None:
        if self._batch:
            sample, self._batch = self._calibrations | self._batch, {}
            self.on_sample(self._stamp_s, sample)
