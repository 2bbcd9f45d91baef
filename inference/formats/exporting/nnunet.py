"""Label maps in nnU-Net's raw layout, as PNG or NIfTI."""

import json
from typing import ClassVar

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from inference.formats.exporting import rasters
from inference.formats.exporting.base import ExportRecord, OutputDirectory, RenderedRecord, Writer
from inference.formats.exporting.folds import build_folds, build_split_entry
from inference.shapes.geometry import has_geometry, rasterise_shape

RASTERISATION_NOTES = {
    "line": "Traced lines are painted at their width; their points and direction are not kept.",
    "box": "Boxes are filled in.",
    "outline": "Outlines are filled in.",
}


class LabelMapWriter(Writer):
    file_extension: ClassVar[str]
    channel_name: ClassVar[str] = "radiograph"
    includes_images_by_default = True

    def encode_labels(self, scanlines: NDArray[np.uint8], record: ExportRecord) -> bytes:
        raise NotImplementedError

    def encode_image(self, record: ExportRecord) -> bytes:
        raise NotImplementedError

    @property
    def label_values(self) -> dict[str, int]:
        names = [label.name for label in self.labels if "mask" in label.tools]
        return {name: value for value, name in enumerate(names, 1)}

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        rendered = RenderedRecord(entries=[build_split_entry(record)])
        scanlines = rasters.create_scanlines(*record.size)
        self._rasterise_shapes(scanlines[:, 1:], record, rendered.notes)
        directory_suffix = {"test": "Ts", "unassigned": "Unassigned"}.get(record.split, "Tr")
        rendered.files[f"labels{directory_suffix}/{record.name}{self.file_extension}"] = self.encode_labels(
            scanlines, record
        )
        if self.include_images:
            rendered.files[f"images{directory_suffix}/{record.name}_0000{self.file_extension}"] = (
                self.encode_image(record)
            )
        return rendered

    def _rasterise_shapes(self, label_map: NDArray[np.uint8], record: ExportRecord, notes: set[str]) -> None:
        values, rasterised_labels = self.label_values, set()
        # The device has the lowest value and is rasterised last, so that no other label overwrites it.
        for shape in sorted(record.annotations.shapes, key=lambda shape: -values.get(shape.label, 0)):
            if shape.label not in values or shape.type == "point":
                notes.add(f"A label map cannot hold a {shape.label} {shape.type}, so it is left out.")
            elif has_geometry(shape):
                x, y = rasterise_shape(shape, record.size).get_pixel_coordinates()
                if (label_map[y, x] > values[shape.label]).any():
                    notes.add(f"A pixel has one label, so the {shape.label} hides what lies under it.")
                label_map[y, x] = values[shape.label]
                if shape.label in rasterised_labels:
                    notes.add(f"Every {shape.label} on a film has the same value.")
                if shape.attributes.keys() - {"confidence"}:
                    notes.add("Attributes, such as a line's kind or a point's visibility, are left out.")
                if shape.type in RASTERISATION_NOTES:
                    notes.add(RASTERISATION_NOTES[shape.type])
                rasterised_labels.add(shape.label)

    def finish(self, directory: OutputDirectory) -> None:
        folds = build_folds(directory)
        dataset = {
            "name": self.project,
            "channel_names": {"0": self.channel_name},
            "labels": {"background": 0} | self.label_values,
            "numTraining": len(folds[0].train) + len(folds[0].val),
            "file_ending": self.file_extension,
        }
        directory.write_json("dataset.json", dataset)
        directory.write(
            "splits_final.json", [json.dumps([fold._asdict() for fold in folds], indent=1).encode()]
        )


class PngWriter(LabelMapWriter):
    title = "PNG masks"
    description = "One label map for each read, in nnU-Net's layout. No points."
    file_extension = ".png"

    def encode_labels(self, scanlines: NDArray[np.uint8], record: ExportRecord) -> bytes:
        return rasters.encode_scanlines(scanlines)

    def encode_image(self, record: ExportRecord) -> bytes:
        return bytes(imagecodecs.png_encode(record.load_image().pixels, level=1))


class NiftiWriter(LabelMapWriter):
    title = "NIfTI masks"
    description = "One label map for each read, with its spacing, in nnU-Net's layout. No points."
    file_extension = ".nii.gz"

    def encode_labels(self, scanlines: NDArray[np.uint8], record: ExportRecord) -> bytes:
        return rasters.encode_nifti(np.ascontiguousarray(scanlines[:, 1:]), record.metadata.spacing)

    def encode_image(self, record: ExportRecord) -> bytes:
        return rasters.encode_nifti(record.load_image().pixels, record.metadata.spacing)
