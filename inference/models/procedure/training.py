"""Training of the tool classifier and the task LSTMs on reads of recordings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from inference.common.errors import UserError
from inference.models.core.config import TrainingConfig, get_default_steps
from inference.models.core.device import enable_autocast, select_device
from inference.models.core.imagenet import load_imagenet_weights
from inference.models.core.trainer import Schedule, fit_network
from inference.models.core.weights import load_initial_networks, save_weights
from inference.models.procedure.config import PROCEDURE_RECIPES, ProcedureRecipe
from inference.models.procedure.dataset import (
    RecordingExample,
    TaskBatchLoss,
    ToolBatchLoss,
    TrainingExample,
    build_frame_batch,
    build_training_example,
)
from inference.models.procedure.network import build_recogniser

MAX_FRAMES = 5000
"""The limit across all recordings, which takes 500 MB with the default recipe."""
MIN_FRAMES_PER_RECORDING = 24
INFERENCE_BATCH_SIZE = 16
FINE_TUNING_RATE, FROM_SCRATCH_RATE, LSTM_RATE = 1e-3, 6e-3, 2e-2


def train_recogniser(config: TrainingConfig[RecordingExample]) -> Path:
    """Train the tool classifier, then the LSTMs on its outputs for as many steps. Return the weights file.

    Validation examples are ignored. There are no previews, since tasks need both networks to be trained.
    """
    networks, recipe = load_initial_networks(config, PROCEDURE_RECIPES, build_recogniser)
    encoder = networks.get_submodule("tool.encoder")
    from_scratch = config.is_from_scratch
    if recipe.imagenet_model and from_scratch:
        load_imagenet_weights(encoder, recipe.imagenet_model)
    networks.to(select_device(), memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    step_count = config.step_count or get_default_steps(3 * len(config.examples), from_scratch=from_scratch)

    def report_step(step: int, losses: dict[str, float] | None = None) -> None:
        config.report_progress(step, 2 * step_count, losses or {})

    examples = _load_examples(config, recipe, encoder, lambda: report_step(0))
    if not examples:
        raise UserError("None of these recordings has both webcam video and marked tasks to learn from.")

    classifier = networks.get_submodule("tool.head" if recipe.freezes_encoder else "tool")
    fine_tunes_encoder = bool(recipe.imagenet_model) and not recipe.freezes_encoder
    learning_rate = FINE_TUNING_RATE if fine_tunes_encoder else FROM_SCRATCH_RATE
    fit_network(
        classifier,
        ToolBatchLoss(examples, recipe),
        Schedule(step_count, learning_rate, config.seed, warmup_fraction=0.1),
        on_progress=lambda step, _, losses: report_step(step, losses),
        checkpoint_path=config.get_checkpoint_path("tool"),
    )

    rng = np.random.default_rng(config.seed)
    tool_probabilities = []
    for example in examples:
        logits = torch.cat(list(_iterate_outputs(classifier, example, rng, lambda: report_step(step_count))))
        tool_probabilities.append(logits.float().softmax(1).cpu().numpy())
    fit_network(
        networks["task"],
        TaskBatchLoss(examples, tool_probabilities),
        Schedule(step_count, LSTM_RATE / recipe.lstm_count**0.5, config.seed, warmup_fraction=0.1),
        on_progress=lambda step, _, losses: report_step(step_count + step, losses),
        checkpoint_path=config.get_checkpoint_path("task"),
    )
    save_weights(config.output_path, networks, recipe, [config.protocol])
    return config.output_path


def _load_examples(
    config: TrainingConfig[RecordingExample],
    recipe: ProcedureRecipe,
    encoder: nn.Module,
    send_heartbeat: Callable[[], None],
) -> list[TrainingExample]:
    """Return an example for each usable recording. A frozen `encoder`'s features replace the frames."""
    frames_per_recording = max(MAX_FRAMES // max(len(config.examples), 1), MIN_FRAMES_PER_RECORDING)
    examples = []
    for index, load_recording in enumerate(config.examples):
        send_heartbeat()
        example = build_training_example(*load_recording(), recipe, frames_per_recording)
        if example is None:
            continue
        if recipe.freezes_encoder:
            rng = np.random.default_rng([config.seed, index])
            batches = _iterate_outputs(encoder, example, rng, send_heartbeat)
            example = replace(
                example, frames=[features for batch in batches for features in batch.half().cpu()]
            )
        examples.append(example)
    return examples


def _iterate_outputs(
    network: nn.Module, example: TrainingExample, rng: Generator, send_heartbeat: Callable[[], None]
) -> Iterator[Tensor]:
    """Yield the outputs of `network` for the augmented frames of `example`, one batch at a time."""
    for start in range(0, len(example.frames), INFERENCE_BATCH_SIZE):
        with torch.no_grad(), enable_autocast():
            outputs = network(build_frame_batch(example.frames[start : start + INFERENCE_BATCH_SIZE], rng))
        yield outputs
        send_heartbeat()
