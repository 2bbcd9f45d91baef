"""Writers for recordings: JSON, CSV, and directories with the Central Line Challenge's label table."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inference.formats.exporting.base import ExportRecord, OutputDirectory, RenderedRecord, Writer
from inference.formats.exporting.measurements import CsvWriter
from inference.formats.exporting.tipline_json import JsonWriter
from inference.procedure.event_detector import detect_events
from inference.procedure.io.directories import iterate_recording_files
from inference.procedure.timeline import NAME, Timeline
from inference.procedure.vocabulary import TASKS, TRANSITIONS
from inference.tables.writing import format_csv_lines

ANNOTATION_COLUMNS = ("name", "subject", "kind", "mark", "start_s", "end_s", "source")
NO_TIMESTAMPS_NOTE = "The frames came with no times, so 30 a second is assumed."
NO_PHANTOM_NOTE = "The needle's path and punctures are left out until the project has a phantom."


class RecordingWriter(Writer):
    def split_record(self, record: ExportRecord) -> Iterator[ExportRecord]:
        """Yield `record` with the video's metadata and the needle measurements from tracking."""
        recording, events = record.load_recording(), None
        if recording.tracking and record.phantom:
            events = detect_events(record.phantom, recording.tracking)
        needle_events = events if events and events.needle_path_mm is not None else None
        needle_fields = {
            "needle_path_mm": needle_events and round(needle_events.needle_path_mm or 0, 1),
            "vein_punctures": needle_events and needle_events.vein_punctures,
            "artery_punctures": needle_events and needle_events.artery_punctures,
        }
        extra_fields = {"frames": len(recording.times_s), **needle_fields}
        yield replace(
            record, metadata=recording.metadata, extra_fields=extra_fields, load_recording=lambda: recording
        )

    def render_recording(self, record: ExportRecord, *, always_labels: bool = False) -> RenderedRecord:
        recording = replace(record.load_recording(), labels=Timeline.from_annotations(record.annotations))
        notes = {
            NO_TIMESTAMPS_NOTE: not record.metadata.times_s,
            NO_PHANTOM_NOTE: recording.tracking and not record.phantom,
        }
        rendered = RenderedRecord(notes={note for note, applies in notes.items() if applies})
        if self.include_images or always_labels:
            files = iterate_recording_files(recording, record.name, with_streams=self.include_images)
            rendered.streamed_files = ((f"{record.name}/{name}", chunks) for name, chunks in files)
        return rendered


class RecordingJsonWriter(RecordingWriter, JsonWriter):
    description = "Everything: tools, tasks, transition points, answers and measurements."

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        entry = (
            record.to_manifest_entry() | record.annotations.to_json() | {"measurements": record.measurements}
        )
        return replace(self.render_recording(record), entries=[("reads", entry)])


class RecordingCsvWriter(RecordingWriter, CsvWriter):
    description = (
        "One row for each read, with its transition points and times, and a second table of every mark."
    )

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        rendered, measurements = self.render_recording(record), record.measurements
        cells: dict[str, Any] = {name: measurements[name] for name in ("present", "attempt_s")}
        cells |= {f"{name}_at_s": measurements["transitions"].get(name) for name in TRANSITIONS}
        cells |= {f"{name}_total_s": measurements["task_s"].get(name) for name in TASKS}
        rendered.entries.append(("rows", self.build_row(record, cells)))
        for shape in sorted(record.annotations.shapes, key=lambda shape: (shape.start_s, shape.label)):
            shape_cells = [shape.label, shape.attributes[NAME], shape.start_s, shape.end_s, shape.source]
            rendered.entries.append(("marks", [record.name, record.subject, *shape_cells]))
        return rendered

    def finish(self, directory: OutputDirectory) -> None:
        super().finish(directory)
        rows = map(json.loads, directory.iterate_entries("marks"))
        directory.write("marks.csv", map(str.encode, format_csv_lines(ANNOTATION_COLUMNS, rows)))


class ChallengeWriter(RecordingWriter):
    title = "Central Line Challenge labels"
    description = "A folder for each read, with the tool and the task on every frame."
    includes_images_by_default = True
    limitations = "The column of bounding boxes is empty, as readers mark none."

    def render(self, record: ExportRecord, record_number: int) -> RenderedRecord:
        return self.render_recording(record, always_labels=True)


RECORDING_WRITERS: dict[str, type[Writer]] = {
    "json": RecordingJsonWriter,
    "csv": RecordingCsvWriter,
    "challenge": ChallengeWriter,
}
