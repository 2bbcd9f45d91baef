"""Training of the vein detector on reads of ultrasound clips."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from inference.common.errors import UserError
from inference.models.core.config import TrainingConfig, get_default_steps
from inference.models.core.device import select_device
from inference.models.core.previews import build_step_callback
from inference.models.core.trainer import Schedule, fit_network
from inference.models.core.weights import load_initial_networks, save_weights
from inference.models.ivc.config import IVC_RECIPES
from inference.models.ivc.dataset import ClipExample, TrainingExample, VeinBatchLoss, build_training_examples
from inference.models.ivc.network import build_detector

FINE_TUNING_RATE = 1.5e-3
FROM_SCRATCH_RATE = 5e-3
MAX_FRAMES = 5000
"""The limit across all clips, which takes about 500 MB."""
MAX_FRAMES_PER_CLIP = 60


def train_detector(config: TrainingConfig[ClipExample]) -> Path:
    """Train the detector and return the weights file."""
    networks, recipe = load_initial_networks(config, IVC_RECIPES, build_detector)
    networks.to(select_device())
    report_step = build_step_callback(config, networks, recipe)
    from_scratch = config.is_from_scratch
    step_count = config.step_count or get_default_steps(3 * len(config.examples), from_scratch=from_scratch)
    clips = _load_clips(config.examples, lambda: report_step(0, step_count, {}))
    if not any(example.boxes for clip in clips for example in clip):
        raise UserError("There are no outlines to learn from.")
    learning_rate = FROM_SCRATCH_RATE if from_scratch else FINE_TUNING_RATE
    fit_network(
        networks["vein"],
        VeinBatchLoss(clips, recipe),
        Schedule(step_count, learning_rate, config.seed, warmup_fraction=0.1),
        on_progress=report_step,
        checkpoint_path=config.get_checkpoint_path("vein"),
    )
    save_weights(config.output_path, networks, recipe, [config.protocol])
    return config.output_path


def _load_clips(
    loaders: Sequence[ClipExample], send_heartbeat: Callable[[], None]
) -> list[list[TrainingExample]]:
    """Return the training examples of each clip that has any."""
    frames_per_clip = int(np.clip(MAX_FRAMES // max(len(loaders), 1), 1, MAX_FRAMES_PER_CLIP))
    clips = []
    for load_clip in loaders:
        clips.append(build_training_examples(*load_clip(), frames_per_clip))
        send_heartbeat()
    return [clip for clip in clips if clip]
