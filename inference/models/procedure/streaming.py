"""Streaming recognition of the tool and the task from video frames. No frame is retained."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from inference.models.core.device import enable_autocast, select_device
from inference.models.procedure.network import (
    TASK_CLASSES,
    TOOL_CLASSES,
    WINDOW_TICKS,
    get_tick_index,
    load_recogniser,
    resize_frame,
    to_input_tensor,
)
from inference.procedure.recording import FrameArray
from inference.procedure.vocabulary import NOTHING

DEBOUNCE_S = 0.18
"""A new tool or task is reported after this duration, so that one misclassified frame completes no step."""
STALE_TICKS = 10
"""A frame's output is repeated for up to this many missed ticks. After that, no tool is assumed."""


class Recognition(NamedTuple):
    tool: str = NOTHING
    task: str = NOTHING
    confidence: float = 0.0
    """The current probability of `task`, from 0 to 1."""
    since_s: float = 0.0
    """The time at which `task` was first detected, which precedes its first report by `DEBOUNCE_S`."""
    tool_since_s: float = 0.0


@dataclass
class _DebouncedLabel:
    """A label that changes only after a new value has persisted for `DEBOUNCE_S`."""

    name: str = NOTHING
    since_s: float = 0.0
    candidate: str = NOTHING
    candidate_since_s: float = 0.0

    def update_label(self, name: str, time_s: float) -> None:
        if name != self.candidate:
            self.candidate, self.candidate_since_s = name, time_s
        if name != self.name and time_s - self.candidate_since_s >= DEBOUNCE_S:
            self.name, self.since_s = name, self.candidate_since_s


class Recogniser:
    def __init__(self, weights: Path | str, protocol: str = "procedure") -> None:
        self.networks, self.recipe = load_recogniser(Path(weights), protocol)
        self.networks.to(select_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._no_tool_output = torch.eye(len(TOOL_CLASSES), device=select_device())[
            TOOL_CLASSES.index(NOTHING)
        ]
        self.reset()

    def reset(self) -> None:
        """Clear the state for a new attempt."""
        self._window: deque[Tensor] = deque([self._no_tool_output] * WINDOW_TICKS, WINDOW_TICKS)
        self._tick: int | None = None
        self._tool, self._task, self._latest = _DebouncedLabel(), _DebouncedLabel(), Recognition()

    def process_frame(self, pixels: FrameArray, time_s: float) -> Recognition:
        """Return the recognition after the RGB frame `pixels` at `time_s`.

        Only the first frame of each tick is classified. Frames that arrive out of order are ignored.
        """
        tick = get_tick_index(time_s)
        if self._tick is not None:
            missed_ticks = tick - self._tick - 1
            if missed_ticks < 0:
                return self._latest
            self._window.extend([self._window[-1]] * min(missed_ticks, STALE_TICKS))
            self._window.extend([self._no_tool_output] * min(missed_ticks - STALE_TICKS, WINDOW_TICKS))
        self._tick = tick
        with torch.inference_mode():
            with enable_autocast():
                tool_probabilities = (
                    self.networks["tool"](to_input_tensor([resize_frame(pixels, self.recipe)]))[0]
                    .float()
                    .softmax(0)
                )
            self._window.append(tool_probabilities)
            task_probabilities = self.networks["task"](torch.stack(tuple(self._window))[None])[0].softmax(0)
        tool, task = self._tool, self._task
        tool.update_label(TOOL_CLASSES[int(tool_probabilities.argmax())], time_s)
        task.update_label(TASK_CLASSES[int(task_probabilities.argmax())], time_s)
        confidence = float(task_probabilities[TASK_CLASSES.index(task.name)])
        self._latest = Recognition(tool.name, task.name, confidence, task.since_s, tool.since_s)
        return self._latest
