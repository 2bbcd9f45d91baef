"""Batch sampling and losses for the first-stage network and the tip position classifier."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from inference.models.chest.config import POSITION_CLASSES, ChestRecipe
from inference.models.chest.data.augmentation import AugmentationConfig, make_crop
from inference.models.chest.data.samples import SamplePicker, TrainingSample
from inference.models.chest.position_classifier import CLASSIFIER_INPUT_SIZE, build_classifier_input
from inference.models.chest.preprocessing import build_input_channels
from inference.models.core.device import to_batch

DISTILLATION_WEIGHT = 0.5
NO_SIMULATED_DEVICES = AugmentationConfig(line=0, tube=0, tracheostomy=0, distractors=0)


def compute_segmentation_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return soft Dice plus cross-entropy, each normalised per channel by the batch's foreground area.

    All three arguments have shape (batch, channels, height, width).
    """
    logits, axes = logits.float().contiguous(), (0, 2, 3)
    probabilities = logits.sigmoid()
    target_mass = (weights * targets * targets).sum(axes)
    squared_error = (weights * (probabilities - targets) ** 2).sum(axes)
    dice = squared_error / ((weights * probabilities * probabilities).sum(axes) + target_mass + 20)
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="none")
    return (dice + 0.15 * entropy.sum(axes) / ((weights * targets).sum(axes) + 150)).sum()


@dataclass(frozen=True)
class RadiographBatchLoss:
    """The segmentation loss of the first-stage network on a batch of augmented crops."""

    pick_sample: SamplePicker
    recipe: ChestRecipe
    augmentation: AugmentationConfig
    teacher: nn.Module | None = None
    """The network before fine-tuning. Its output is the target of unlabelled pixels, to avoid forgetting."""

    def __call__(self, network: nn.Module, rng: Generator) -> Tensor:
        recipe = self.recipe
        batch_size, rows, columns = recipe.batch_shapes[rng.integers(len(recipe.batch_shapes))]
        crops = [
            make_crop(rng, self.pick_sample(rng), recipe.input_size, (rows, columns), self.augmentation)
            for _ in range(batch_size)
        ]
        inputs = to_batch([build_input_channels(image, clahe=recipe.uses_clahe) for image, _ in crops])
        maps = to_batch([targets.maps.transpose(1, 2, 0) for _, targets in crops]).contiguous()
        weights = to_batch([targets.weights.transpose(1, 2, 0) for _, targets in crops]).contiguous()
        if self.teacher is not None:
            with torch.no_grad():
                maps = maps.where(weights > 0, self.teacher(inputs).float().sigmoid())
            weights = weights.where(weights > 0, DISTILLATION_WEIGHT)
        return compute_segmentation_loss(network(inputs), maps, weights)


@dataclass(frozen=True)
class ClassifierBatchLoss:
    """The cross-entropy of the tip position classifier on a batch of crops with their reference masks."""

    pick_sample: Callable[[Generator], tuple[TrainingSample, str]]
    """Returns a sample and its class in `POSITION_CLASSES`."""
    input_size: int = CLASSIFIER_INPUT_SIZE
    batch_size: int = 4

    def __call__(self, network: nn.Module, rng: Generator) -> Tensor:
        inputs, class_indices = [], []
        for _ in range(self.batch_size):
            sample, position = self.pick_sample(rng)
            image, targets = make_crop(rng, sample, 512, (512, 512), NO_SIMULATED_DEVICES)
            inputs.append(build_classifier_input(image, targets.maps, self.input_size))
            class_indices.append(POSITION_CLASSES.index(position))
        logits = network(to_batch(inputs)).float()
        return functional.cross_entropy(logits, torch.tensor(class_indices, device=logits.device))
