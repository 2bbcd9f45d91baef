"""The COCO writer. Data that COCO has no field for is written under the key "tipline"."""

from inference.formats.coco_geometry import encode_geometry
from inference.formats.exporting.base import (
    SPLIT_DIRECTORIES,
    ExportRecord,
    OutputDirectory,
    RenderedRecord,
    Writer,
)
from inference.formats.exporting.rasters import encode_display_png
from inference.formats.readers.coco import TITLE
from inference.shapes.geometry import has_geometry
from inference.shapes.shape import MAX_SHAPES


class CocoWriter(Writer):
    title = TITLE
    description = "Masks, boxes, outlines and keypoints, in one file for each split."
    includes_images_by_default = True

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        rendered = RenderedRecord()
        categories = [label.name for label in self.labels]
        shapes_without_geometry = []
        for shape_index, shape in enumerate(record.annotations.shapes):
            native_shape = shape.to_json() | {"place": shape_index}
            if not has_geometry(shape):
                shapes_without_geometry.append(native_shape)
                rendered.notes.add("A point that was not visible is only in its image's “tipline” field.")
                continue
            if shape.type in ("line", "ruler"):
                rendered.notes.add(f"A {shape.type} is a mask; its points are in the “tipline” field.")
            native_shape.pop("rle", None)
            entry = {
                "id": (record_number - 1) * MAX_SHAPES + shape_index + 1,
                "image_id": record_number,
                "category_id": categories.index(shape.label) + 1,
                "iscrowd": 0,
                **encode_geometry(shape, record.size),
                "tipline": native_shape,
            }
            rendered.entries.append((f"annotations {record.split}", entry))
        image = {
            "id": record_number,
            "file_name": f"{record.name}.png",
            "height": record.metadata.rows,
            "width": record.metadata.columns,
            "tipline": record.to_manifest_entry()
            | {"protocol": self.protocol.name, "shapes": shapes_without_geometry},
        }
        rendered.entries.append((f"images {record.split}", image))
        if self.include_images:
            rendered.files[f"images/{SPLIT_DIRECTORIES[record.split]}/{record.name}.png"] = (
                encode_display_png(record)
            )
        return rendered

    def finish(self, directory: OutputDirectory) -> None:
        categories = [
            {"id": category_id, "name": label.name, "supercategory": ""}
            | ({"keypoints": [label.name], "skeleton": []} if "point" in label.tools else {})
            for category_id, label in enumerate(self.labels, 1)
        ]
        header = {"info": {"description": self.project}, "licenses": [], "categories": categories}
        for split, split_directory in SPLIT_DIRECTORIES.items():
            if directory.has_entries(f"images {split}"):
                lists = {key: f"{key} {split}" for key in ("images", "annotations")}
                directory.write_json(f"annotations/instances_{split_directory}.json", header, **lists)
