"""Periodic snapshots of the weights during training, from which the caller makes sample predictions."""

import math
import time
from typing import Any

from torch import nn

from inference.models.core.config import StepCallback, TrainingConfig
from inference.models.core.recipe import Recipe
from inference.models.core.weights import save_weights

PREVIEW_INTERVAL_S = 20.0
MAX_PREVIEWS = 10


def build_step_callback(config: TrainingConfig[Any], networks: nn.ModuleDict, recipe: Recipe) -> StepCallback:
    """Return a callback that reports each step to `config.on_progress` and some to `config.on_preview`."""
    last_step, last_time = -math.inf, time.monotonic()

    def report_step(step: int, step_count: int, losses: dict[str, float]) -> None:
        nonlocal last_step, last_time
        config.report_progress(step, step_count, losses)
        is_due = (
            step - last_step >= step_count / MAX_PREVIEWS
            and time.monotonic() - last_time >= PREVIEW_INTERVAL_S
        )
        if config.on_preview and losses and is_due:
            preview_path = config.output_path.with_suffix(".preview")
            save_weights(preview_path, networks, recipe, [config.protocol])
            config.on_preview(step, preview_path)
            preview_path.unlink()
            last_step, last_time = step, time.monotonic()

    return report_step
