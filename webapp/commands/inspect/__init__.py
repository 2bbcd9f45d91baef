"""The `tipline inspect` command."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from inference.common.errors import UserError
from inference.imaging.dicom.calibration import format_scale_note
from inference.imaging.display import render_upright
from inference.imaging.sources import Source, find_sources
from inference.imaging.video.clips import decode_first_frame, to_display_frame
from inference.imaging.video.numbered_frames import NumberedFrames, group_frames
from inference.procedure.io.grouping import RecordingFiles, group_recordings
from webapp.commands.output.images import ImageDirectory


@click.command()
@click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.option(
    "--png",
    "png_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each first frame, as a reader first sees it, into this folder.",
)
def command(paths: tuple[Path, ...], as_json: bool, png_directory: Path | None) -> None:
    """Describe films, clips and recordings, or those in folders and ZIP archives, without importing them."""
    has_errors = False
    image_directory = ImageDirectory(png_directory) if png_directory else None
    for path in paths:
        with ExitStack() as archives:
            for source in _group_sources(find_sources(path, archives)):
                try:
                    description = _inspect_source(source, image_directory)
                except UserError as error:
                    description, has_errors = {"file": source.name, "error": str(error)}, True
                click.echo(json.dumps(description) if as_json else _format_description(description))
    if has_errors:
        raise SystemExit(1)


def _group_sources(sources: list[Source]) -> list[Source | NumberedFrames | RecordingFiles]:
    """Group `sources` by recording or clip. Frames form a recording only with labels or tracking."""
    groups = group_recordings(sources)
    recordings = [
        candidate for candidate in groups if isinstance(candidate, RecordingFiles) and not candidate.is_plain
    ]
    recording_file_ids = {
        id(file) for candidate in recordings for part in candidate.parts.values() for file in part.files
    }
    return [
        *recordings,
        *group_frames(
            [candidate for candidate in sources if id(candidate) not in recording_file_ids],
            may_be_radiographs=True,
        ),
    ]


def _inspect_source(
    source: Source | NumberedFrames | RecordingFiles, image_directory: ImageDirectory | None
) -> dict[str, Any]:
    """Return the JSON description of `source`, and write its first frame to `image_directory`, if any."""
    if isinstance(source, RecordingFiles):
        from webapp.commands.inspect.recordings import serialize_recording

        return serialize_recording(source, image_directory)
    try:
        first_frame = decode_first_frame(source)
    except UserError as error:
        # A video that exceeds the length limit of a clip may still be a valid recording.
        (recording_files, *_) = group_recordings([source] if isinstance(source, Source) else source.files)
        if not isinstance(recording_files, RecordingFiles):
            raise
        try:
            return _inspect_source(recording_files, image_directory)
        except UserError:
            raise error from None
    metadata = first_frame.image.metadata
    description = {
        "file": source.name,
        "rows": metadata.rows,
        "columns": metadata.columns,
        "frames": metadata.frames,
        "spacing_mm": metadata.spacing and [metadata.spacing.row_mm, metadata.spacing.column_mm],
        "orientation": metadata.orientation.value,
        "at_detector": metadata.at_detector,
        "scale_doubtful": metadata.scale_doubtful,
        "scale_note": format_scale_note(metadata),
    }
    if metadata.frames > 1:
        description["last_frame_s"] = metadata.times_s[-1] if metadata.times_s else None
    if image_directory:
        display_pixels = to_display_frame(first_frame)
        description["png"] = str(image_directory.write(source.name, render_upright(display_pixels, metadata)))
    return description


def _format_description(description: dict[str, Any]) -> str:
    name = click.format_filename(description["file"])
    if "error" in description:
        return f"{name} was refused: {description['error']}."
    if "streams" in description:
        from webapp.commands.inspect.recordings import format_recording

        return f"{name}: {format_recording(description)}"
    parts = [f"{description['columns']} x {description['rows']} pixels"]
    if description["frames"] > 1:
        parts.append(f", {description['frames']} frames")
    if description.get("last_frame_s"):
        parts.append(f" over {description['last_frame_s']:.1f} s")
    if description["spacing_mm"]:
        row_mm, column_mm = description["spacing_mm"]
        parts.append(f", {row_mm:g} mm between rows and {column_mm:g} mm between columns")
    return f"{name}: {''.join(parts)}. {description['scale_note']}".rstrip()
