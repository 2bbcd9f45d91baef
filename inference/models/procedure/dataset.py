"""Training batches from reads of recordings: frames for the tool classifier and windows for the LSTMs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from inference.models.core.device import select_device
from inference.models.procedure.config import ProcedureRecipe
from inference.models.procedure.network import (
    TASK_CLASSES,
    TICK_S,
    TOOL_CLASSES,
    WINDOW_TICKS,
    resize_frame,
    to_input_tensor,
)
from inference.procedure.recording import FrameArray, Recording
from inference.procedure.timeline import Interval, Timeline, get_names_at
from inference.procedure.video_transitions import TOOL_BY_TASK
from inference.procedure.vocabulary import NOTHING
from inference.shapes.shape import AnnotationSet

RecordingExample = Callable[[], tuple[Recording, AnnotationSet]]
IndexArray = NDArray[np.intp]

WINDOW_BATCH_SIZE = 64
"""The number of windows in a training batch of the LSTMs."""
LABEL_SMOOTHING = 0.05


@dataclass(frozen=True)
class TrainingExample:
    """A sample of one recording's frames, and its complete sequence of tasks."""

    frames: Sequence[FrameArray] | Sequence[Tensor]
    """RGB frames, or their features from a frozen encoder."""
    tools: IndexArray
    """The tool class of each of `frames`."""
    tick_frame_indices: IndexArray
    """For each tick, the index of the nearest of `frames` that shows the same tool."""
    tasks: IndexArray
    """The task class at each tick."""


def _get_class_indices(
    intervals: Sequence[Interval], times_s: NDArray[np.float64], class_names: Sequence[str]
) -> IndexArray:
    names = get_names_at([interval for interval in intervals if interval.name in class_names], times_s)
    return np.array([class_names.index(name) for name in names], np.intp)


def build_training_example(
    recording: Recording, annotations: AnnotationSet, recipe: ProcedureRecipe, max_frames: int
) -> TrainingExample | None:
    """Return an example of about `max_frames` frames, oversampling rare tools.

    Return None if the recording has no video or no annotated tasks.
    """
    timeline = Timeline.from_annotations(annotations)
    video = recording.video
    if not video or not any(task.name in TASK_CLASSES for task in timeline.tasks):
        return None
    if not timeline.tools:
        implied_tools = [task._replace(name=TOOL_BY_TASK.get(task.name, NOTHING)) for task in timeline.tasks]
        timeline = replace(timeline, tools=implied_tools)
    ticks_s = np.arange(video.times_s[0], video.times_s[-1] + TICK_S, TICK_S)
    # Each tick has the latest frame and that frame's labels, as it would live.
    frame_indices = np.searchsorted(video.times_s, ticks_s, "right") - 1
    tools = _get_class_indices(timeline.tools, video.times_s[frame_indices], TOOL_CLASSES)
    counts = np.bincount(tools)
    quotas = np.ceil(max_frames * np.sqrt(counts) / np.sqrt(counts).sum()).astype(int)
    representative_indices = np.empty_like(frame_indices)
    for tool in np.flatnonzero(counts):
        tool_frame_indices = frame_indices[tools == tool]
        groups = np.array_split(tool_frame_indices, min(quotas[tool], len(tool_frame_indices)))
        representative_indices[tools == tool] = np.concatenate(
            [np.full(len(group), group[len(group) // 2]) for group in groups]
        )
    selected_indices, first_ticks, tick_frame_indices = np.unique(
        representative_indices, return_index=True, return_inverse=True
    )
    frames = [resize_frame(frame, recipe) for frame in video.select_frames(selected_indices.tolist())]
    return TrainingExample(
        frames,
        tools[first_ticks],
        tick_frame_indices,
        _get_class_indices(timeline.tasks, video.times_s[frame_indices], TASK_CLASSES),
    )


def augment_frame(frame: FrameArray, rng: Generator) -> FrameArray:
    """Return `frame` with a random affine transform, lighting and mirroring."""
    rows, columns = frame.shape[:2]
    matrix = cv2.getRotationMatrix2D((columns / 2, rows / 2), rng.uniform(-15, 15), rng.uniform(0.85, 1.15))
    matrix[:, 2] = matrix[:, 2] + rng.uniform(-0.06, 0.06, 2) * (columns, rows)
    warped = cv2.warpAffine(frame, matrix, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
    gains = np.diag(rng.uniform(0.7, 1.3) * rng.uniform(0.85, 1.15, 3))
    adjusted = cv2.transform(warped, np.column_stack([gains, np.full(3, rng.uniform(-20, 20))]))
    return np.asarray(cv2.flip(adjusted, 1) if rng.random() < 0.5 else adjusted, np.uint8)


def build_frame_batch(frames: Sequence[FrameArray | Tensor], rng: Generator | None = None) -> Tensor:
    """Stack `frames` into a batch, augmented if `rng` is given. Features were augmented before encoding."""
    if features := [frame.float() for frame in frames if isinstance(frame, Tensor)]:
        return torch.stack(features).to(select_device(), memory_format=torch.channels_last)
    return to_input_tensor(
        [augment_frame(np.asarray(frame), rng) if rng else np.asarray(frame) for frame in frames]
    )


def _compute_sampling_probabilities(classes: IndexArray) -> NDArray[np.float64]:
    """Return each example's sampling probability, proportional to its class frequency to the power -0.5."""
    weights = np.bincount(classes)[classes] ** -0.5
    return np.asarray(weights / weights.sum())


def _compute_loss(logits: Tensor, classes: IndexArray) -> Tensor:
    targets = torch.from_numpy(classes).to(logits.device)
    return functional.cross_entropy(logits.float(), targets, label_smoothing=LABEL_SMOOTHING)


class ToolBatchLoss:
    def __init__(self, examples: Sequence[TrainingExample], recipe: ProcedureRecipe) -> None:
        self.frames: list[FrameArray | Tensor] = [frame for example in examples for frame in example.frames]
        self.tools, self.batch_size = (
            np.concatenate([example.tools for example in examples]),
            recipe.batch_size,
        )
        self.sampling_probabilities = _compute_sampling_probabilities(self.tools)

    def __call__(self, network: nn.Module, rng: Generator) -> Tensor:
        indices = rng.choice(len(self.frames), self.batch_size, p=self.sampling_probabilities)
        return _compute_loss(
            network(build_frame_batch([self.frames[index] for index in indices], rng)), self.tools[indices]
        )


class TaskBatchLoss:
    def __init__(self, examples: Sequence[TrainingExample], outputs: Sequence[NDArray[np.float32]]) -> None:
        """Build the window source from `outputs`, the tool probabilities of each example's frames."""
        padding = np.tile(
            np.eye(len(TOOL_CLASSES), dtype=np.float32)[TOOL_CLASSES.index(NOTHING)], (WINDOW_TICKS, 1)
        )
        sequences = [
            np.vstack([padding, frame_outputs[example.tick_frame_indices]])
            for example, frame_outputs in zip(examples, outputs, strict=True)
        ]
        self.outputs, self.tasks = (
            np.vstack(sequences),
            np.concatenate([example.tasks for example in examples]),
        )
        self.window_ends = np.flatnonzero(
            np.concatenate([np.arange(len(sequence)) >= WINDOW_TICKS for sequence in sequences])
        )
        self.sampling_probabilities = _compute_sampling_probabilities(self.tasks)

    def __call__(self, network: nn.Module, rng: Generator) -> Tensor:
        indices, ages = (
            rng.choice(len(self.window_ends), WINDOW_BATCH_SIZE, p=self.sampling_probabilities),
            np.arange(WINDOW_TICKS)[::-1],
        )
        windows = self.outputs[self.window_ends[indices, None] - ages]
        # Some windows get another window's history, so that a task is not recognised by its usual order
        # alone.
        splice_ages = np.where(
            rng.random(WINDOW_BATCH_SIZE) < 0.3,
            rng.integers(5, WINDOW_TICKS, WINDOW_BATCH_SIZE),
            WINDOW_TICKS,
        )
        other_windows = self.outputs[rng.choice(self.window_ends, WINDOW_BATCH_SIZE)[:, None] - ages]
        windows = np.where((ages >= splice_ages[:, None])[..., None], other_windows, windows)
        # The classifier overfits these frames, so the brief errors that it makes on new ones are simulated.
        for _ in range(3):
            offsets = ages - rng.integers(-2, WINDOW_TICKS, (WINDOW_BATCH_SIZE, 1))
            error_mask = ((offsets >= 0) & (offsets < rng.integers(1, 5, (WINDOW_BATCH_SIZE, 1))))[..., None]
            error_outputs = self.outputs[
                rng.choice(self.window_ends, (WINDOW_BATCH_SIZE, 1), p=self.sampling_probabilities)
            ]
            windows += (
                error_mask
                * rng.uniform(0.4, 1, (WINDOW_BATCH_SIZE, 1, 1)).astype(np.float32)
                * (error_outputs - windows)
            )
        with torch.autocast(select_device().type, enabled=False):
            return _compute_loss(network(torch.from_numpy(windows).to(select_device())), self.tasks[indices])
