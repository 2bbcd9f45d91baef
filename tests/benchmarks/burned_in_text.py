"""How often the text check holds radiographs with and without a planted identifier, and its CPU cost.

Run from the repository's root: python -m tests.benchmarks.burned_in_text "$TIPLINE_SAMPLES/icu" --split test
The radiographs are real. The identifiers are invented, and drawn in the fonts under --fonts.
"""

import csv
import time
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from inference.imaging.text.detection import find_identifying_text
from inference.imaging.types import GrayscaleImage, ImageMetadata

FAMILY_NAMES = "Okafor Lee Nguyen Smith Wright Porter García Müller O'Brien Kowalski Wu Haddad Patel Doe"
GIVEN_NAMES = "Jane John Ann Wei María Mohammed Li Oluwaseun Tom Ingrid Priya Jo Robert Chloé"
POSITIONS = ("top left", "top right", "bottom left", "bottom right", "middle")
LARGE_SIDE_PX = 3000
MIN_CONTRAST = 40
"""Of 255. Text closer than this to its background is drawn in the opposite polarity."""


def make_identifier(rng):
    family, given_name = rng.choice(FAMILY_NAMES.split()), rng.choice(GIVEN_NAMES.split())
    number = "".join(map(str, rng.integers(0, 10, rng.integers(6, 11))))
    names = [f"{family}, {given_name}", f"{given_name} {family}", f"{family}^{given_name}"]
    return str(rng.choice([*names, *map(str.upper, names), number, f"MRN {number}", f"ID: A{number}"]))


def make_radiograph(pixels):
    return GrayscaleImage(
        pixels, (0, 255 if pixels.dtype == np.uint8 else 4095), ImageMetadata(*pixels.shape)
    )


def enlarge_to_16_bits(pixels, rng):
    """Simulate a detector's output: 12 bits stored in 16, with noise."""
    large = cv2.resize(pixels.astype(np.float32) * 16, (LARGE_SIDE_PX,) * 2, interpolation=cv2.INTER_CUBIC)
    return (large + 24 * rng.standard_normal(large.shape, np.float32)).clip(0, 4095).astype(np.uint16)


def plant_identifier(pixels, fonts, rng):
    """Return a copy of `pixels` with an identifier, the identifier's mask, and a description."""
    side, white = len(pixels), make_radiograph(pixels).window[1]
    size = round(np.exp(rng.uniform(np.log(12 if side <= 1024 else 20), np.log(48 * side / 1024))))
    text, font_path, position = make_identifier(rng), rng.choice(fonts), rng.choice(POSITIONS)
    font = ImageFont.truetype(font_path, size)
    _, _, width, height = font.getbbox(text)
    x, y = rng.integers(2, side // 20, 2)
    x, y = side - width - x if "right" in position else x, side - height - y if "bottom" in position else y
    if position == "middle":
        x, y = rng.uniform(0.2, 0.8, 2) * (side - width, side - height)
    canvas = Image.new("L", (side, side))
    ImageDraw.Draw(canvas).text((int(x), int(y)), text, 255, font)
    mask = np.asarray(canvas) > 0
    alpha, background = np.asarray(canvas)[mask] / 255, pixels[mask]
    value = rng.choice([0, white])
    if np.percentile(abs(background - float(value)), 25) < MIN_CONTRAST / 255 * white:
        value = white - value
    annotated_pixels = pixels.copy()
    annotated_pixels[mask] = np.round(background * (1 - alpha) + value * alpha)
    return annotated_pixels, mask, f"{text!r}, {font_path.stem} {size} px, value {value}, {position}"


@click.command()
@click.argument("directory", type=click.Path(exists=True, path_type=Path))
@click.option("--split", default="validation")
@click.option("--fonts", "font_directory", default="/usr/share/fonts", type=click.Path(path_type=Path))
@click.option("--large-every", default=6, help="Every nth image is also scored at 3000 px and 16 bits.")
@click.option("--limit", type=int, help="Use a random sample of this many images.")
@click.option("--seed", default=0)
def main(directory, split, font_directory, large_every, limit, seed):
    cv2.setNumThreads(1)
    rng, fonts = np.random.default_rng(seed), sorted(font_directory.rglob("*.ttf"))
    with (directory / "films.csv").open() as table:
        files = [row["file"] for row in csv.DictReader(table) if row["split"] == split]
    results = {"untouched": [], "planted": [], "large, untouched": [], "large, planted": []}
    for index, file in enumerate(rng.permutation(files)[:limit]):
        original = cv2.imread(directory / file, cv2.IMREAD_GRAYSCALE)
        variants = [(original, None, "untouched"), plant_identifier(original, fonts, rng)]
        if index % large_every == 0:
            large = enlarge_to_16_bits(original, rng)
            variants += [(large, None, "large, untouched"), plant_identifier(large, fonts, rng)]
        for rows, (pixels, mask, description) in zip(results.values(), variants, strict=False):
            started = time.process_time()
            boxes = find_identifying_text(make_radiograph(pixels))
            cpu_s = time.process_time() - started
            redacted = np.zeros(pixels.shape, bool)
            for left, top, right, bottom in boxes:
                redacted[top:bottom, left:right] = True
            coverage = 0 if mask is None else redacted[mask].mean()
            rows.append((bool(boxes), coverage > 0.99, cpu_s))
            if boxes if mask is None else coverage <= 0.99:
                print(f"{file}, {description}: {len(boxes)} boxes, coverage {coverage:.2f}", flush=True)
    for name, rows in results.items():
        held, covered, cpu_s = np.sum(rows, axis=0)
        print(
            f"{name}: {held:.0f} of {len(rows)} held, {covered:.0f} covered, {cpu_s / len(rows):.2f} s of CPU"
        )


if __name__ == "__main__":
    main()
