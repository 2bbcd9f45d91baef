"""The public dataset of the bundled weights: a directory with `films.csv`, `labels.jsonl` and images."""

import csv
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from inference.imaging.decoding import read_image
from inference.imaging.types import GrayscaleImage, Spacing
from inference.models.chest.channels import OutputChannel
from inference.models.chest.data.samples import LabelledPath, TrainingSample
from inference.models.chest.preprocessing import resize_for_network
from inference.protocols.chest.annotations import rasterise_trachea
from inference.protocols.chest.base import NOMINAL_IMAGE_SIZE_MM
from inference.shapes.geometry import smooth_path, transform_points

AIRWAY_CHANNELS = {"ett": OutputChannel.TUBE, "tracheostomy": OutputChannel.TRACHEOSTOMY}


@dataclass(frozen=True)
class LabelledRadiograph:
    path: Path
    patient: str
    split: str
    spacing: Spacing | None
    labels: dict[str, Any]

    def load_image(self) -> GrayscaleImage:
        image = read_image(self.path)
        return replace(image, metadata=replace(image.metadata, spacing=self.spacing))


def read_labelled_radiographs(directory: Path) -> list[LabelledRadiograph]:
    """Return a record for each line of `labels.jsonl` in `directory`, without decoding the images."""
    with (directory / "films.csv").open(newline="", encoding="utf-8") as table:
        rows = {row["file"]: row for row in csv.DictReader(table)}
    radiographs = []
    for labels in map(json.loads, (directory / "labels.jsonl").read_text(encoding="utf-8").splitlines()):
        row = rows[labels["file"]]
        spacing_values = (row["row_spacing_mm"], row["column_spacing_mm"])
        spacing = Spacing(*map(float, spacing_values)) if all(spacing_values) else None
        radiographs.append(
            LabelledRadiograph(directory / row["file"], row["patient"], row["split"], spacing, labels)
        )
    return radiographs


def to_training_sample(radiograph: LabelledRadiograph, image_size: int) -> TrainingSample:
    """Load `radiograph`, and return it as a sample with a longer side of `image_size` pixels."""
    image, labels = radiograph.load_image(), radiograph.labels
    intensities, to_resized = resize_for_network(image, image_size)
    if "inverted greys" in labels["other"]:
        intensities = 1 - intensities
    mm_per_px = (
        radiograph.spacing.row_mm / to_resized[1, 1]
        if radiograph.spacing
        else NOMINAL_IMAGE_SIZE_MM / image_size
    )

    def build_path(
        channel: OutputChannel, points: list[list[float]], is_tip_visible: bool, tolerance_mm: float
    ) -> LabelledPath:
        return LabelledPath(
            channel, smooth_path(transform_points(points, to_resized), step=3), is_tip_visible, tolerance_mm
        )

    supervised_channels = {OutputChannel.CARINA}
    device_paths = [
        build_path(OutputChannel.CATHETER, line["path"], line["tip_seen"], 0.8) for line in labels["lines"]
    ]
    if labels["lines_complete"]:
        supervised_channels |= {OutputChannel.CATHETER, OutputChannel.CATHETER_TIP}
    if labels["airway"] != "unsure":
        supervised_channels |= {OutputChannel.TUBE, OutputChannel.TRACHEOSTOMY, OutputChannel.AIRWAY_TIP}
    if labels["airway"] in AIRWAY_CHANNELS:
        device_paths.append(
            build_path(
                AIRWAY_CHANNELS[labels["airway"]], labels["airway_path"], labels["airway_tip_seen"], 2.0
            )
        )
    carina, trachea_centreline, trachea = transform_points(labels["carina"], to_resized), None, None
    if labels.get("trachea"):
        trachea_centreline = np.vstack([transform_points(labels["trachea"], to_resized), carina])
        trachea = rasterise_trachea(trachea_centreline, mm_per_px, intensities.shape)
        supervised_channels.add(OutputChannel.TRACHEA)
    pixels = (intensities * 255).round().astype(np.uint8)
    return TrainingSample(
        pixels,
        mm_per_px,
        frozenset(supervised_channels),
        device_paths,
        carina,
        labels["carina_seen"],
        trachea_centreline,
        trachea,
    )
