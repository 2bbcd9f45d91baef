"""Trains the orientation classifier: `python -m inference.models.orientation_training OUTPUT DATA...`."""

from pathlib import Path

import click
import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

from inference.common.arrays import FloatImage
from inference.models.chest.data.starter_dataset import read_labelled_radiographs
from inference.models.chest.networks.orientation import INPUT_SIZE, ORIENTATIONS, build_network, make_batch
from inference.models.chest.preprocessing import resize_for_network, resize_image

BATCH_SIZE = 64
SOURCE_SIZE = 80
INVERSION_PROBABILITY = 0.25


def augment_image(image: FloatImage, rng: np.random.Generator) -> FloatImage:
    """Return `image` at `INPUT_SIZE`, with a random tilt, zoom, shift, gamma and polarity."""
    centre = (SOURCE_SIZE / 2, SOURCE_SIZE / 2)
    zoom = rng.uniform(0.8, 1.3) * INPUT_SIZE / SOURCE_SIZE
    matrix = np.asarray(cv2.getRotationMatrix2D(centre, rng.normal(0, 6), zoom), np.float64)
    matrix[:, 2] += (INPUT_SIZE - SOURCE_SIZE) / 2 + rng.normal(0, 0.06 * INPUT_SIZE, 2)
    border = cv2.BORDER_CONSTANT if rng.random() < 0.5 else cv2.BORDER_REPLICATE
    warped = cv2.warpAffine(image, matrix, (INPUT_SIZE, INPUT_SIZE), borderMode=border)
    augmented = np.asarray(warped.clip(0, 1) ** np.exp(rng.normal(0, 0.4)), np.float32)
    return 1 - augmented if rng.random() < INVERSION_PROBABILITY else augmented


def train_network(upright_images: list[FloatImage], step_count: int) -> nn.Module:
    torch.manual_seed(0)
    rng, network = np.random.default_rng(0), build_network()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=step_count)
    for step in range(1, step_count + 1):
        labels = rng.integers(len(ORIENTATIONS), size=BATCH_SIZE)
        images = [
            ORIENTATIONS[label].inverse.transform_pixels(augment_image(upright_images[index], rng))
            for label, index in zip(labels, rng.integers(len(upright_images), size=BATCH_SIZE), strict=True)
        ]
        loss = nn.functional.cross_entropy(network(make_batch(images)), torch.from_numpy(labels))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        scheduler.step()
        if step % 250 == 0:
            click.echo(f"step={step} of {step_count}, loss={loss.item():.3f}", err=True)
    return network


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@click.argument(
    "data", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--steps", "step_count", default=3000, type=click.IntRange(10))
def main(output: Path, data: tuple[Path, ...], step_count: int) -> None:
    """Train on the `train` patients of the DATA directories, whose images are upright, and write OUTPUT."""
    images = [
        resize_image(resize_for_network(sample.load_image(), 256)[0], (SOURCE_SIZE, SOURCE_SIZE))
        for directory in data
        for sample in read_labelled_radiographs(directory)
        if sample.split == "train"
    ]
    save_file(train_network(images, step_count).state_dict(), output)
    click.echo(f"Wrote {output}, trained on {len(images)} images.")


if __name__ == "__main__":
    main()
