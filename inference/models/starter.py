"""Training of the bundled chest weights: `python -m inference.models.starter DATA_FOLDER WORK_FOLDER`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import click
import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file
from torch import nn

from inference.models.chest.channels import OutputChannel
from inference.models.chest.config import CHEST_RECIPES, FAST, PRETRAINED_WEIGHTS, BatchShape
from inference.models.chest.data.augmentation import AugmentationConfig
from inference.models.chest.data.batches import RadiographBatchLoss
from inference.models.chest.data.copy_paste import deform_sample, paste_device
from inference.models.chest.data.refinement_batches import JoinerBatchLoss, RefinerBatchLoss
from inference.models.chest.data.samples import SamplePicker, TrainingSample
from inference.models.chest.data.starter_dataset import (
    LabelledRadiograph,
    read_labelled_radiographs,
    to_training_sample,
)
from inference.models.chest.networks.architectures import build_networks
from inference.models.chest.networks.unet import RadiographNetwork
from inference.models.core.config import StepCallback
from inference.models.core.imagenet import fetch_imagenet_weights
from inference.models.core.recipe import find_recipe
from inference.models.core.trainer import BatchLoss, Schedule, fit_network
from inference.models.core.weights import save_weights

CATEGORY_WEIGHTS = {
    "tube": 0.11,
    "tracheostomy": 0.09,
    "ward line": 0.13,
    "line": 0.17,
    "ward": 0.2,
    "plain": 0.3,
}
"""The sampling weight of each category. Radiographs with real devices are few, so they are oversampled."""
FULL_SUPERVISION_PROBABILITY, PASTE_PROBABILITY, DEFORMATION_PROBABILITY = 0.35, 0.35, 0.7
PASTED_CHANNELS = (
    OutputChannel.TUBE,
    OutputChannel.TUBE,
    OutputChannel.TRACHEOSTOMY,
    OutputChannel.CATHETER,
    OutputChannel.CATHETER,
)


@dataclass(frozen=True)
class Phase:
    """One training run of the first-stage network, which continues from the previous phase's weights."""

    schedule: Schedule
    batch_shapes: tuple[BatchShape, ...]
    augmentation: AugmentationConfig
    trains_stem: bool = False
    uses_geometric_augmentation: bool = False
    """Whether samples get elastic deformation and copy-paste of real devices."""
    splits: tuple[str, ...] = ("train",)


MIXED_BATCH_SHAPES = ((5, 352, 288), (5, 352, 288), (4, 384, 384), (3, 352, 672), (2, 544, 704))
"""Narrow crops contain the most tips per pixel. Wide crops include the arm and the course of a cable."""
WARD_AUGMENTATION = AugmentationConfig(
    line=0.64, tube=0.46, high_contrast=0.3, adjacent_device=0.35, domain_shift=0.35
)
REFINER_SCHEDULE = Schedule(900, 5e-3, seed=11, uses_muon=True)
JOINER_SCHEDULE = Schedule(400, 6e-3, seed=12, uses_muon=True)
PHASES = (
    Phase(
        Schedule(2000, 2e-3, seed=1, warmup_fraction=0.02, decay_fraction=0, uses_muon=True),
        ((4, 320, 288), (4, 320, 288), (3, 384, 448)),
        AugmentationConfig(),
        trains_stem=True,
    ),
    Phase(
        Schedule(
            2624,
            1.6e-3,
            seed=2,
            warmup_fraction=22 / 3400,
            decay_fraction=0.75,
            deferred_steps=776,
            uses_muon=True,
        ),
        MIXED_BATCH_SHAPES,
        AugmentationConfig(),
    ),
    Phase(
        Schedule(1250, 7e-4, seed=3, warmup_fraction=0.02, decay_fraction=0.9, uses_muon=True),
        MIXED_BATCH_SHAPES,
        AugmentationConfig(line=0.68, tube=0.44, high_contrast=0.3),
    ),
    Phase(
        Schedule(2800, 1.3e-3, seed=4, warmup_fraction=0.02, decay_fraction=0, uses_muon=True),
        MIXED_BATCH_SHAPES,
        WARD_AUGMENTATION,
        uses_geometric_augmentation=True,
    ),
    Phase(
        Schedule(
            2400, 1.1e-3, seed=5, warmup_fraction=0.02, decay_fraction=1, deferred_steps=3600, uses_muon=True
        ),
        MIXED_BATCH_SHAPES,
        replace(WARD_AUGMENTATION, tube=0.42, long_cannula=0.4),
        uses_geometric_augmentation=True,
    ),
    Phase(
        Schedule(3400, 7e-4, seed=6, warmup_fraction=0.01, decay_fraction=0.95, uses_muon=True),
        (*MIXED_BATCH_SHAPES, (3, 320, 736)),
        replace(WARD_AUGMENTATION, tube=0.44, long_cannula=0.3),
        uses_geometric_augmentation=True,
        splits=("train", "validation"),
    ),
    Phase(
        Schedule(2400, 5e-4, seed=7, warmup_fraction=0.02, decay_fraction=0.95, uses_muon=True),
        ((5, 352, 288), (4, 352, 416), (3, 352, 672), (3, 352, 672), (2, 544, 704)),
        replace(WARD_AUGMENTATION, tube=0.44, long_cannula=0.3, pacemaker=0.15),
        uses_geometric_augmentation=True,
        splits=("train", "validation"),
    ),
)


def build_imagenet_network() -> RadiographNetwork:
    """Return a first-stage network whose encoder is ImageNet's ResNet-18, adapted to two input channels."""
    weights = load_file(fetch_imagenet_weights("timm/resnet18.a1_in1k"))
    weights = {name: tensor for name, tensor in weights.items() if not name.startswith(("layer4", "fc"))}
    grayscale_kernel = weights["conv1.weight"].sum(1, keepdim=True)
    weights["conv1.weight"] = torch.cat([0.7 * grayscale_kernel, 0.4 * grayscale_kernel], 1)
    network = RadiographNetwork(len(OutputChannel))
    network.encoder.load_state_dict(weights)
    return network


def _get_category(radiograph: LabelledRadiograph) -> str:
    if radiograph.labels["airway"] in ("ett", "tracheostomy"):
        return "tube" if radiograph.labels["airway"] == "ett" else "tracheostomy"
    if radiograph.spacing is None:
        return "ward line" if radiograph.labels["lines"] else "ward"
    return "line" if radiograph.labels["lines"] else "plain"


def build_sample_picker(radiographs: list[LabelledRadiograph], image_size: int) -> SamplePicker:
    """Return a sampler that follows `CATEGORY_WEIGHTS` and down-weights patients with many radiographs."""
    samples = [to_training_sample(radiograph, image_size) for radiograph in radiographs]
    categories = np.array([_get_category(radiograph) for radiograph in radiographs])
    patient_counts = Counter((radiograph.patient, _get_category(radiograph)) for radiograph in radiographs)
    probabilities = np.array(
        [patient_counts[radiograph.patient, _get_category(radiograph)] ** -0.5 for radiograph in radiographs]
    )
    for category in sorted(set(categories)):
        probabilities[categories == category] *= (
            CATEGORY_WEIGHTS[category] / probabilities[categories == category].sum()
        )
    probabilities /= probabilities.sum()
    return lambda rng: samples[rng.choice(len(samples), p=probabilities)]


def add_geometric_augmentation(pick_sample: SamplePicker) -> SamplePicker:
    """Return `pick_sample` with random copy-paste of devices and elastic deformation."""

    def pick_augmented_sample(rng: Generator) -> TrainingSample:
        sample = pick_sample(rng)
        # An unlabelled catheter would be faint, and these radiographs have the most cables, so they are
        # sometimes used as negatives.
        if (
            OutputChannel.CATHETER not in sample.supervised_channels
            and rng.random() < FULL_SUPERVISION_PROBABILITY
        ):
            sample = replace(
                sample,
                supervised_channels=sample.supervised_channels
                | {OutputChannel.CATHETER, OutputChannel.CATHETER_TIP},
            )
        if not sample.device_paths and rng.random() < PASTE_PROBABILITY:
            channel = PASTED_CHANNELS[rng.integers(len(PASTED_CHANNELS))]
            sources = (pick_sample(rng) for _ in range(200))
            candidates = (
                (source, path)
                for source in sources
                for path in source.device_paths
                if path.channel is channel and path.is_tip_visible
            )
            if candidate := next(candidates, None):
                sample = paste_device(rng, sample, *candidate)
        return deform_sample(rng, sample) if rng.random() < DEFORMATION_PROBABILITY else sample

    return pick_augmented_sample


def _build_step_logger(name: str) -> StepCallback:
    loss_history: list[float] = []

    def log_step(step: int, step_count: int, losses: dict[str, float]) -> None:
        loss_history.append(losses["loss"])
        if step % 100 == 0:
            click.echo(
                f"{name}: step {step} of {step_count}, loss {np.mean(loss_history[-100:]):.3f}", err=True
            )

    return log_step


def _fit_with_checkpoint(
    network: nn.Module, batch_loss: BatchLoss, schedule: Schedule, work_directory: Path, name: str
) -> None:
    fit_network(
        network,
        batch_loss,
        schedule,
        on_progress=_build_step_logger(name),
        checkpoint_path=work_directory / f"{name}.safetensors",
    )


def train_radiograph_network(
    radiographs: list[LabelledRadiograph], phases: Sequence[Phase], work_directory: Path
) -> RadiographNetwork:
    """Train the first-stage network through `phases`, with checkpoints in `work_directory`."""
    torch.manual_seed(0)
    network = build_imagenet_network()
    get_picker = cache(
        lambda splits: build_sample_picker(
            [radiograph for radiograph in radiographs if radiograph.split in splits], 768
        )
    )
    for phase_number, phase in enumerate(phases, 1):
        pick_sample = get_picker(phase.splits)
        network.encoder.conv1.requires_grad_(phase.trains_stem)
        batch_loss = RadiographBatchLoss(
            add_geometric_augmentation(pick_sample) if phase.uses_geometric_augmentation else pick_sample,
            replace(FAST, batch_shapes=phase.batch_shapes),
            phase.augmentation,
        )
        _fit_with_checkpoint(network, batch_loss, phase.schedule, work_directory, f"phase{phase_number}")
    return network


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
def main(data: Path, work: Path) -> None:
    """Train on all but the `test` patients in DATA. Checkpoints and the weights are written to WORK."""
    radiographs = read_labelled_radiographs(data)
    recipe = find_recipe(CHEST_RECIPES, "picc")
    torch.manual_seed(0)
    networks = build_networks(recipe)
    backgrounds = [
        radiograph
        for radiograph in radiographs
        if radiograph.split == "train" and not radiograph.labels["lines"]
    ]
    _fit_with_checkpoint(
        networks["refiner"],
        RefinerBatchLoss(build_sample_picker(backgrounds[::2], 1280)),
        REFINER_SCHEDULE,
        work,
        "refiner",
    )
    _fit_with_checkpoint(
        networks["joiner"], JoinerBatchLoss(recipe.input_size // 2), JOINER_SCHEDULE, work, "joiner"
    )
    networks["film"] = train_radiograph_network(radiographs, PHASES, work)
    save_weights(work / PRETRAINED_WEIGHTS.name, networks, recipe, CHEST_RECIPES)
    click.echo(f"Wrote {work / PRETRAINED_WEIGHTS.name}")


if __name__ == "__main__":
    main()
