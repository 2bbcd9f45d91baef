"""The YOLO writer: one text file of normalised boxes for each image, and data.yaml."""

import yaml

from inference.formats.coordinates import to_fractions
from inference.formats.exporting.base import (
    SPLIT_DIRECTORIES,
    ExportRecord,
    OutputDirectory,
    RenderedRecord,
    Writer,
)
from inference.formats.exporting.folds import build_folds, build_split_entry
from inference.formats.exporting.rasters import encode_display_png
from inference.formats.readers.yolo import TITLE
from inference.shapes.geometry import Box, compute_bounds, has_geometry
from inference.shapes.shape import Shape

POINT_BOX_FRACTION = 0.05
"""The size of a point's box, as a fraction of the mean of the image's width and height."""


class YoloWriter(Writer):
    title = TITLE
    description = "A box around each shape, for training detectors."
    includes_images_by_default = True

    @property
    def classes(self) -> list[str]:
        return [label.name for label in self.labels if label.tools != ("ruler",)]

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        rendered, rows = RenderedRecord(entries=[build_split_entry(record)]), []
        for shape in record.annotations.shapes:
            if shape.label not in self.classes or not has_geometry(shape):
                rendered.notes.add("Rulers, and points that were not visible, are left out.")
                continue
            if shape.type != "box":
                rendered.notes.add(f"YOLO holds only boxes, so each {shape.type} is a box around it.")
            if shape.attributes.keys() - {"confidence"}:
                rendered.notes.add("Attributes, such as a line's kind or a point's visibility, are left out.")
            box = _compute_box(shape, record.size)
            (left, top), (right, bottom) = to_fractions([box[:2], box[2:]], record.size)
            left, top, right, bottom = (min(max(edge, 0), 1) for edge in (left, top, right, bottom))
            box_values = ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)
            rows.append(
                f"{self.classes.index(shape.label)} {' '.join(f'{value:.12f}' for value in box_values)}\n"
            )
        split = SPLIT_DIRECTORIES[record.split]
        rendered.files[f"labels/{split}/{record.name}.txt"] = "".join(rows).encode()
        if self.include_images:
            rendered.files[f"images/{split}/{record.name}.png"] = encode_display_png(record)
        return rendered

    def finish(self, directory: OutputDirectory) -> None:
        splits = _locate_splits(directory)
        text = yaml.safe_dump(splits | {"names": dict(enumerate(self.classes))}, sort_keys=False)
        directory.write("data.yaml", [text.encode()])


def _locate_splits(directory: OutputDirectory) -> dict[str, str]:
    """Return the split keys of data.yaml. Ultralytics needs `train` and `val`, and images under `val`."""
    locations = {"train": "images/train", "val": "images/val"}
    if directory.has_entries("test"):
        locations["test"] = "images/test"
    if directory.has_entries("validation"):
        return locations
    if not directory.has_entries("train"):
        return locations | {"val": "images/test"}
    fold = build_folds(directory)[0]
    if not fold.val:
        return locations | {"val": "images/train"}
    # There is no validation patient, so list files hold out a fold of the training patients.
    for split, names in fold._asdict().items():
        directory.write(f"{split}.txt", (f"./images/train/{name}.png\n".encode() for name in names))
    return locations | {"train": "train.txt", "val": "val.txt"}


def _compute_box(shape: Shape, size: tuple[int, int]) -> Box:
    if shape.type == "line":
        return Box.from_points(shape.points, (shape.width or 1) / 2)
    if shape.type != "point":
        return compute_bounds(shape)
    # Near an edge the box shrinks, so that its centre stays the point.
    x, y = shape.points[0]
    border_distance = min(x + 0.5, y + 0.5, size[1] - 0.5 - x, size[0] - 0.5 - y)
    return Box.from_points(shape.points, max(min(POINT_BOX_FRACTION * sum(size) / 4, border_distance), 0))
