"""The arguments of a training run, common to all model families. It does not import torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from inference.models.core.recipe import Recipe

StepCallback = Callable[[int, int, dict[str, float]], None]
"""Receives the completed step count, the total step count and the latest losses. It may raise to cancel."""
PreviewCallback = Callable[[int, Path], None]
"""Receives the completed step count and a temporary file with the current weights."""

MIN_DEFAULT_STEPS, MAX_DEFAULT_STEPS = 60, 3000
FROM_SCRATCH_STEP_FACTOR = 10


@dataclass(frozen=True, kw_only=True)
class TrainingConfig[E]:
    """The arguments of `inference.models.training.train`, which documents them."""

    protocol: str
    examples: Sequence[E]
    output_path: Path
    validation_examples: Sequence[E] = ()
    recipe: str | Recipe | None = None
    initial_weights: Path | None = None
    seed: int = 0
    step_count: int | None = None
    on_progress: StepCallback | None = None
    checkpoint_directory: Path | None = None
    on_preview: PreviewCallback | None = None

    @property
    def is_from_scratch(self) -> bool:
        return self.initial_weights is None

    def get_checkpoint_path(self, network_name: str) -> Path | None:
        """Return the checkpoint file of one network, or None if the run saves no checkpoints."""
        if self.checkpoint_directory is None:
            return None
        return self.checkpoint_directory / f"{network_name}.safetensors"

    def report_progress(self, step: int, step_count: int, losses: dict[str, float]) -> None:
        if self.on_progress:
            self.on_progress(step, step_count, losses)


def get_default_steps(case_count: int, *, from_scratch: bool = False) -> int:
    """Return a step count that gives about 12 epochs over `case_count` images, or 120 if `from_scratch`."""
    step_count = min(max(3 * case_count, MIN_DEFAULT_STEPS), MAX_DEFAULT_STEPS)
    return step_count * FROM_SCRATCH_STEP_FACTOR if from_scratch else step_count
