"""Training and fine-tuning of the chest radiograph models on reads."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from inference.common.errors import UserError
from inference.models.chest.config import CHEST_RECIPES, FAST, POSITION_CLASSES, ChestRecipe
from inference.models.chest.data.augmentation import AugmentationConfig
from inference.models.chest.data.batches import NO_SIMULATED_DEVICES, ClassifierBatchLoss, RadiographBatchLoss
from inference.models.chest.data.conversion import RadiographExample, to_training_sample
from inference.models.chest.data.refinement_batches import JoinerBatchLoss, RefinerBatchLoss
from inference.models.chest.data.samples import TrainingSample
from inference.models.chest.networks.architectures import build_networks
from inference.models.core.config import StepCallback, TrainingConfig, get_default_steps
from inference.models.core.device import enable_autocast, select_device
from inference.models.core.previews import build_step_callback
from inference.models.core.trainer import BatchLoss, Schedule, fit_network
from inference.models.core.weights import load_initial_networks, save_weights
from inference.protocols import get_protocol, require_chest_protocol

FINE_TUNING_LEARNING_RATE = 1.5e-4
FROM_SCRATCH_RATE = 2e-3
AUGMENTATION = AugmentationConfig(line=0.35, tube=0.25, tracheostomy=0.08, distractors=0.5, high_contrast=0.3)
SAMPLE_CACHE_SIZE = 600
MAX_VALIDATION_BATCHES = 24
INTERPOLATION_WEIGHTS = (1.0, 0.6, 0.3)
"""Candidate positions between the initial (0) and trained (1) weights. The validation loss selects one."""


class _SampleDataset:
    """Training samples that are loaded on first use and kept in an LRU cache."""

    def __init__(self, examples: Sequence[RadiographExample], protocol: str, recipe: ChestRecipe) -> None:
        self.examples = examples
        self.protocol = require_chest_protocol(get_protocol(protocol))
        self.sample_size = round(recipe.input_size * 12 / 11)
        self.get_sample = lru_cache(SAMPLE_CACHE_SIZE)(self._load_sample)

    def _load_sample(self, index: int) -> tuple[TrainingSample, str | None]:
        """Return the sample at `index` and the position class of its tip."""
        image, annotations = self.examples[index]()
        sample = to_training_sample(image, annotations, self.protocol, self.sample_size)
        return sample, self.protocol.measure(annotations, image.metadata)["position"]

    def pick_sample(self, rng: Generator) -> TrainingSample:
        sample, _ = self.get_sample(int(rng.integers(len(self.examples))))
        return sample

    def pick_classified_sample(self, rng: Generator) -> tuple[TrainingSample, str]:
        """Return a random sample whose position is in `POSITION_CLASSES`, with that position."""
        for index in rng.permutation(len(self.examples)).tolist():
            sample, position = self.get_sample(index)
            if position is not None and position in POSITION_CLASSES:
                return sample, position
        raise UserError(
            "This recipe needs reads with a depth class: a line and the carina on a film with a scale."
        )


def train_chest_model(config: TrainingConfig[RadiographExample]) -> Path:
    """Train each of the recipe's networks in turn, and return the weights file."""
    if not config.examples:
        raise UserError("There are no reads to learn from.")
    networks, recipe = load_initial_networks(config, CHEST_RECIPES, build_networks)
    networks.to(select_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    from_scratch = config.is_from_scratch
    initial_network = None if from_scratch else copy.deepcopy(networks["film"]).eval()
    if not from_scratch and recipe.name == FAST.name:
        # The first layers are the slowest to train, and a few hundred radiographs cannot improve them.
        for layer_name in ("conv1", "bn1", "layer1"):
            networks.get_submodule(f"film.encoder.{layer_name}").requires_grad_(False)

    batch_losses = _build_batch_losses(config, recipe, initial_network)
    step_count = config.step_count or get_default_steps(len(config.examples), from_scratch=from_scratch)
    total_steps = step_count * len(batch_losses)
    learning_rate = FROM_SCRATCH_RATE if from_scratch else FINE_TUNING_LEARNING_RATE
    report_step = build_step_callback(config, networks, recipe)
    for index, (network_name, batch_loss) in enumerate(batch_losses.items()):
        fit_network(
            networks[network_name],
            batch_loss,
            Schedule(step_count, learning_rate, config.seed, warmup_fraction=0.1),
            on_progress=_offset_callback(report_step, index * step_count, total_steps),
            checkpoint_path=config.get_checkpoint_path(network_name),
            freeze_batch_norm=not from_scratch,
        )

    if config.validation_examples and initial_network:
        dataset = _SampleDataset(config.validation_examples, config.protocol, recipe)
        compute_loss = _build_validation_loss(
            dataset, recipe, step_count, lambda: report_step(total_steps, total_steps, {})
        )
        _load_best_interpolation(networks["film"], initial_network, compute_loss)
    save_weights(config.output_path, networks, recipe, [config.protocol])
    return config.output_path


def _build_batch_losses(
    config: TrainingConfig[RadiographExample], recipe: ChestRecipe, teacher: nn.Module | None
) -> dict[str, BatchLoss]:
    """Return the batch loss of each network that the run trains, by network name."""
    dataset = _SampleDataset(config.examples, config.protocol, recipe)
    batch_losses: dict[str, BatchLoss] = {
        "film": RadiographBatchLoss(dataset.pick_sample, recipe, AUGMENTATION, teacher)
    }
    if recipe.has_refinement_stages and config.is_from_scratch:
        batch_losses["refiner"] = RefinerBatchLoss(dataset.pick_sample)
        batch_losses["joiner"] = JoinerBatchLoss(recipe.input_size // 2)
    if recipe.has_position_classifier:
        # This raises before any training if no read has a position class.
        dataset.pick_classified_sample(np.random.default_rng(config.seed))
        batch_losses["classifier"] = ClassifierBatchLoss(dataset.pick_classified_sample)
    return batch_losses


def _offset_callback(callback: StepCallback, step_offset: int, total_steps: int) -> StepCallback:
    """Return a callback that reports one network's steps as steps of the whole run."""
    return lambda step, _, losses: callback(step_offset + step, total_steps, losses)


def _build_validation_loss(
    dataset: _SampleDataset, recipe: ChestRecipe, step_count: int, send_heartbeat: Callable[[], None]
) -> Callable[[nn.Module], float]:
    """Return a function that computes the mean loss on fixed crops of `dataset` with no simulated devices."""
    batch_loss = RadiographBatchLoss(
        dataset.pick_sample, replace(recipe, batch_shapes=recipe.batch_shapes[:1]), NO_SIMULATED_DEVICES
    )
    batch_count = min(len(dataset.examples), MAX_VALIDATION_BATCHES, math.ceil(step_count / 10))

    def compute_loss(network: nn.Module) -> float:
        total_loss = 0.0
        for seed in range(batch_count):
            with torch.no_grad(), enable_autocast():
                total_loss += batch_loss(network, np.random.default_rng(seed)).item()
            send_heartbeat()
        return total_loss / batch_count

    return compute_loss


def _load_best_interpolation(
    network: nn.Module, initial_network: nn.Module, compute_loss: Callable[[nn.Module], float]
) -> None:
    """Load into `network` the interpolation with `initial_network` that minimises `compute_loss`."""
    initial_state, trained_state = initial_network.state_dict(), copy.deepcopy(network.state_dict())

    def load_interpolation(weight: float) -> nn.Module:
        network.load_state_dict(
            {
                name: initial_state[name].lerp(tensor, weight) if tensor.is_floating_point() else tensor
                for name, tensor in trained_state.items()
            }
        )
        return network

    best_weight = min(INTERPOLATION_WEIGHTS, key=lambda weight: compute_loss(load_interpolation(weight)))
    load_interpolation(best_weight)
