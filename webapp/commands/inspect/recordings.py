"""The output of `tipline inspect` for recordings."""

from typing import Any

import numpy as np

from inference.imaging.sources import Source
from inference.procedure.event_detector import measure_raw_path_mm
from inference.procedure.io.directories import NOTES, read_recording
from inference.procedure.io.grouping import RecordingFiles
from inference.procedure.tracking import REFERENCE, Tracking, parse_transform_name
from webapp.commands.output.images import ImageDirectory


def serialize_recording(
    files: RecordingFiles | Source, image_directory: ImageDirectory | None
) -> dict[str, Any]:
    recording, notes = read_recording(files)
    metadata, labels = recording.metadata, recording.labels
    streams: dict[str, Any] = {}
    for name, stream in (("video", recording.video), ("ultrasound", recording.ultrasound)):
        if stream:
            # Decoding the last frame detects a truncated file.
            next(stream.iterate_frames(len(stream) - 1))
            streams[name] = {"frames": len(stream), "rows": stream.rows, "columns": stream.columns}
    if tracking := recording.tracking:
        streams["tracking"] = {"frames": len(tracking), "transforms": _summarize_transforms(tracking)}
    description = {
        "file": files.name,
        "rows": metadata.rows,
        "columns": metadata.columns,
        "frames": metadata.frames,
        "spacing_mm": None,
        "last_frame_s": metadata.times_s[-1] if metadata.times_s else None,
        "streams": streams,
        "labels": {
            "tools": len(labels.tools),
            "tasks": len(labels.tasks),
            "transitions": len(labels.transitions),
        },
        "notes": [note_text for note, note_text in NOTES.items() if note in notes],
    }
    if image_directory and recording.primary_stream:
        description["png"] = str(
            image_directory.write(files.name, next(recording.primary_stream.iterate_frames(0)))
        )
    return description


def _summarize_transforms(tracking: Tracking) -> dict[str, Any]:
    """Return each transform's valid sample count and unsmoothed path length in millimetres."""
    description = {}
    for name in tracking.transforms:
        tool = (parse_transform_name(name) or (REFERENCE,))[0]
        poses = None if tool == REFERENCE else tracking.get_transform(tool)
        path_length_mm = None if poses is None else measure_raw_path_mm(poses[:, :3, 3])
        description[name] = {
            "valid": int(np.sum(tracking.get_validity(name))),
            "path_mm": path_length_mm and round(path_length_mm, 2),
        }
    return description


def format_recording(description: dict[str, Any]) -> str:
    contents = []
    for name, stream in description["streams"].items():
        if "rows" in stream:
            contents.append(f"{name} of {stream['columns']} x {stream['rows']} pixels")
        else:
            contents.append(f"tracking of {_format_transforms(stream)}")
    if label_count := sum(description["labels"].values()):
        contents.append(f"{label_count:,} labelled intervals and points")
    contents += description["notes"]
    duration = f" over {description['last_frame_s']:.1f} s" if description["last_frame_s"] else ""
    noun = "time points" if description["frames"] > 1 else "time point"
    return f"a recording of {description['frames']:,} {noun}{duration}, with {'; '.join(contents)}."


def _format_transforms(tracking: dict[str, Any]) -> str:
    return (
        ", ".join(f"{name} ({summary['valid']:,} valid)" for name, summary in tracking["transforms"].items())
        or "nothing"
    )
