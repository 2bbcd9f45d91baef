"""Training of the bundled vein detector on simulated clips: `python -m inference.models.vein_starter OUT`."""

from functools import partial
from pathlib import Path

import click

from inference.imaging.video.clips import Clip
from inference.models.ivc.network import FRAME_STRIDE
from inference.models.training import train
from inference.protocols.ivc import IVC
from inference.shapes.shape import AnnotationSet
from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip

FIRST_SEED = 1_000_000
"""The lowest seed of a training clip. Lower seeds are reserved for evaluation."""


def simulate_example(seed: int) -> tuple[Clip, AnnotationSet]:
    """Return a clip whose last frame is outlined. Only the two frames that training reads are rendered."""
    simulator = SimulatedClip(
        ScanParameters.from_seed(seed, side=256, frames=FRAME_STRIDE + 1, rate=12.0 + seed % 25)
    )
    frames = [simulator[0]] * FRAME_STRIDE + [simulator[FRAME_STRIDE]]
    clip = Clip(simulator.metadata, lambda start: iter(frames[start:]))
    return clip, AnnotationSet(shapes=[simulator.build_shape(FRAME_STRIDE)])


@click.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--recipe", default="d3", show_default=True)
@click.option("--clips", "clip_count", default=2000, show_default=True)
@click.option("--steps", "step_count", default=2500, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(out: Path, recipe: str, clip_count: int, step_count: int, seed: int) -> None:
    """Train the vein detector on simulated clips, and write its weights to OUT."""

    def log_step(step: int, total_steps: int, losses: dict[str, float]) -> None:
        if losses and step % 100 == 0:
            click.echo(f"Step {step} of {total_steps}: loss {losses['loss']:.3f}")

    examples = [partial(simulate_example, FIRST_SEED * (seed + 1) + index) for index in range(clip_count)]
    train(
        protocol=IVC.name,
        examples=examples,
        out=out,
        recipe=recipe,
        seed=seed,
        steps=step_count,
        progress=log_step,
    )


if __name__ == "__main__":
    main()
