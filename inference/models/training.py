"""The training entry point for every model family. It imports torch only when training starts."""

from collections.abc import Callable, Sequence
from pathlib import Path

from inference.imaging.types import GrayscaleImage
from inference.imaging.video.clips import Clip
from inference.models.core.config import PreviewCallback, StepCallback, TrainingConfig
from inference.models.core.recipe import Recipe
from inference.models.registry import load_model_family
from inference.procedure.recording import Recording
from inference.shapes.shape import AnnotationSet

ExampleLoader = Callable[[], tuple[GrayscaleImage | Clip | Recording, AnnotationSet]]
"""Loads one image of the protocol's media type, with its annotations. It may be called more than once."""


def train(
    *,
    protocol: str,
    examples: Sequence[ExampleLoader],
    out: Path,
    validation: Sequence[ExampleLoader] = (),
    recipe: str | Recipe | None = None,
    start: Path | None = None,
    seed: int = 0,
    steps: int | None = None,
    progress: StepCallback | None = None,
    checkpoints: Path | None = None,
    preview: PreviewCallback | None = None,
) -> Path:
    """Train a model for `protocol` on `examples`, write its weights to `out` and return `out`.

    Args:
        validation: Examples that select the interpolation between the initial and the trained weights of
            a chest model. The other model families ignore them.
        recipe: One of the protocol's recipes or its name. None selects the default.
        start: The weights file to fine-tune. None trains from scratch.
        steps: The number of steps for each network. None derives it from the number of examples.
        progress: Called after each step. It may raise to cancel the run.
        checkpoints: The directory for checkpoints. A call with the same arguments resumes from them.
        preview: Called periodically with the step and a temporary file with the current weights.
    """
    config = TrainingConfig(
        protocol=protocol,
        examples=examples,
        output_path=out,
        validation_examples=validation,
        recipe=recipe,
        initial_weights=start,
        seed=seed,
        step_count=steps,
        on_progress=progress,
        checkpoint_directory=checkpoints,
        on_preview=preview,
    )
    return load_model_family(protocol).train(config)
