"""Writers for clips: JSON, CSV with per-frame curves, and image formats with one record per frame."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from inference.formats.exporting.base import ExportRecord, OutputDirectory, RenderedRecord, Writer
from inference.formats.exporting.coco import CocoWriter
from inference.formats.exporting.measurements import CsvWriter
from inference.formats.exporting.nnunet import PngWriter
from inference.formats.exporting.rasters import encode_display_png
from inference.formats.exporting.tipline_json import JsonWriter
from inference.formats.exporting.yolo import YoloWriter
from inference.imaging.video.clips import get_frame_times
from inference.protocols.base import Label
from inference.protocols.ivc import IVC, VIEW
from inference.protocols.ivc_comparison import infer_view
from inference.shapes.shape import AnnotationSet, Shape
from inference.tables.writing import format_csv_lines
from inference.ultrasound.keyframes import VEIN, extract_veins

CURVE_COLUMNS = (
    *("name", "subject", "object", "view", "frame", "time_s"),
    *("diameter_mm", "diameter_px", "area_mm2", "area_px2", "source", "unsure", "jump"),
)
NO_TIMESTAMPS_NOTE = "The clip's file has no times, so 30 frames a second is assumed."


def _iterate_frame_files(record: ExportRecord) -> Iterator[tuple[str, bytes]]:
    for frame in range(record.metadata.frames):
        yield (
            f"frames/{record.name}/{frame:06}.png",
            encode_display_png(replace(record, load_image=partial(record.load_frame, frame))),
        )


def _render_clip(record: ExportRecord, with_frames: bool) -> RenderedRecord:
    notes = set() if record.metadata.times_s or record.metadata.frames == 1 else {NO_TIMESTAMPS_NOTE}
    return RenderedRecord(notes=notes, streamed_files=_iterate_frame_files(record) if with_frames else ())


class ClipJsonWriter(JsonWriter):
    description = "Everything: keyframes, followed outlines, answers, measurements and curves."

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        annotations, metadata = record.annotations, record.metadata
        tracked_shapes = [
            shape for shape in IVC.get_all_shapes(annotations, metadata) if shape.source == "followed"
        ]
        entry = {
            **record.to_manifest_entry(),
            **annotations.to_json(),
            "measurements": record.measurements,
            "times_s": get_frame_times(metadata).tolist(),
            "followed": [shape.to_json() for shape in tracked_shapes],
            "curves": [curve.to_json() for curve in IVC.compute_curves(annotations, metadata)],
        }
        return replace(_render_clip(record, self.include_images), entries=[("reads", entry)])


class ClipCsvWriter(CsvWriter):
    description = (
        "One row for each vein, with its collapsibility, and a second table of its size on every frame."
    )

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        rendered = _render_clip(record, self.include_images)
        manifest_entry, measurements = record.to_manifest_entry(), record.measurements
        shared_cells = {name: measurements.get(name) for name in ("present", "breathing")}
        for vein_measurements in measurements["objects"] or [{self.protocol.main_measurement: None}]:
            rendered.entries.append(("rows", self.build_row(record, shared_cells | vein_measurements)))
        rendered.entries += [
            ("curves", [manifest_entry["name"], manifest_entry["subject"], *row])
            for row in _iterate_curve_rows(record)
        ]
        if record.annotations.shapes:
            rendered.notes.add("A table holds no shapes.")
        return rendered

    def finish(self, directory: OutputDirectory) -> None:
        super().finish(directory)
        rows = map(json.loads, directory.iterate_entries("curves"))
        directory.write("curves.csv", (line.encode() for line in format_csv_lines(CURVE_COLUMNS, rows)))


def _iterate_curve_rows(record: ExportRecord) -> Iterator[list[object]]:
    veins = {vein.object: vein for vein in extract_veins(record.annotations, record.metadata)}
    for curve in IVC.compute_curves(record.annotations, record.metadata):
        keyframes = veins[curve.object].outline_keyframes
        for row, frame in enumerate(curve.frames.tolist()):
            raw_sizes = (math.nan if curve.sizes_mm is None else curve.sizes_mm[row], curve.sizes_px[row])
            sizes = [None if math.isnan(size) else round(float(size), 2) for size in raw_sizes]
            yield [
                *(curve.object, curve.view, frame, float(curve.times_s[row])),
                *([None, None, *sizes] if curve.kind == "area" else [*sizes, None, None]),
                keyframes[frame].source if frame in keyframes else "followed",
                *(bool(curve.unsure[row]), bool(curve.jump[row])),
            ]


class FrameWriter(Writer):
    """Exports each outlined frame as an image whose name ends with the source of its outlines."""

    unit = "frame"
    limitations = (
        "This format has pictures, not clips: each outlined frame is one, and its name ends in drawn, "
        "followed or model. Every tenth frame without the vein is given as empty. Unsure frames, rulers, "
        "the site and the measurements are left out; JSON holds them."
    )

    @property
    def labels(self) -> tuple[Label, ...]:
        return tuple(
            Label(f"{VEIN}_{view}", title, ("mask", "outline", "box"), "")
            for view, title in VIEW.choices.items()
        )

    def split_record(self, record: ExportRecord) -> Iterator[ExportRecord]:
        annotations, metadata = record.annotations, record.metadata
        veins, times = (
            {vein.object: vein for vein in extract_veins(annotations, metadata)},
            get_frame_times(metadata),
        )
        labels = {object_id: f"{VEIN}_{infer_view(vein)}" for object_id, vein in veins.items()}
        frames: dict[int, dict[str | int, Shape]] = defaultdict(dict)
        frames |= {
            frame: {} for frame, boxes in IVC.get_reference_boxes(annotations, metadata).items() if not boxes
        }
        # Outlines sort last, so that each replaces the box that initialised it.
        for shape in sorted(
            IVC.get_all_shapes(annotations, metadata), key=lambda shape: shape.type == "outline"
        ):
            if (
                shape.label == VEIN
                and shape.object is not None
                and veins[shape.object].is_included[shape.frame]
            ):
                frames[shape.frame][shape.object] = shape
        for frame, shape_by_object in sorted(frames.items()):
            if any(shape.attributes.get("unsure") for shape in shape_by_object.values()):
                continue
            sources = {shape.source for shape in shape_by_object.values()}
            source = next((name for name in ("followed", "model", "drawn") if name in sources), "empty")
            shapes = [
                shape.model_copy(update={"label": labels[object_id], "attributes": {}})
                for object_id, shape in shape_by_object.items()
            ]
            yield replace(
                record,
                name=f"{record.name}_{frame:06}_{source}",
                annotations=AnnotationSet(shapes=shapes, answers=annotations.answers),
                load_image=partial(record.load_frame, frame),
                extra_fields={
                    "clip": record.name,
                    "frame": frame,
                    "time_s": float(times[frame]),
                    "source": source,
                },
            )


class PngFrameWriter(FrameWriter, PngWriter):
    description = "A label map for each outlined frame, in nnU-Net's layout."
    channel_name = "ultrasound"


class CocoFrameWriter(FrameWriter, CocoWriter):
    description = "The outlines of each frame, in one file for each split."


class YoloFrameWriter(FrameWriter, YoloWriter):
    description = "A box around the vein on each outlined frame, with a class for each view."


CLIP_WRITERS: dict[str, type[Writer]] = {
    "json": ClipJsonWriter,
    "csv": ClipCsvWriter,
    "png": PngFrameWriter,
    "coco": CocoFrameWriter,
    "yolo": YoloFrameWriter,
}
