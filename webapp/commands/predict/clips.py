"""`tipline predict` for clips and live streams."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inference.common.errors import UserError
from inference.formats.readers.tipline_json import drop_tracked_shapes
from inference.imaging.sources import Source, find_sources
from inference.imaging.video.clips import Clip, Frame, open_clip
from inference.imaging.video.numbered_frames import NumberedFrames, group_frames
from inference.metrics.detection import MIN_CONFIDENCE
from inference.models.ivc.contact_sheet import render_contact_sheet
from inference.protocols.ivc import IVC, VIEW
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet
from inference.tables.text import read_text
from inference.ultrasound.keyframes import VEIN
from inference.ultrasound.streaming import read_stream_frames, replay_in_real_time
from inference.ultrasound.suggestions import mark_accepted, mark_provisional
from inference.ultrasound.tracking.contour_tracking import track_contours
from webapp.commands.output.images import ImageDirectory

if TYPE_CHECKING:
    from inference.models.ivc.predictor import VeinPredictor

OutputLine = tuple[dict[str, Any], str]
"""One result, as JSON fields and as text."""


def predict_clips(
    paths: tuple[Path, ...],
    *,
    as_json: bool,
    overlay_directory: Path | None,
    model: Path | None,
    outline_path: Path | None,
    live: bool,
) -> None:
    if outline_path and (model or live):
        raise click.UsageError("--from follows an outline through a recording, without --model or --live.")
    initial_annotations = _read_initial_annotations(outline_path) if outline_path else None
    overlay_writer = ImageDirectory(overlay_directory) if overlay_directory else None
    has_errors = False

    @cache
    def load_predictor() -> VeinPredictor:
        from inference.models.ivc.predictor import VeinPredictor

        return VeinPredictor(IVC.name, model)

    def predict_source(source: Source | NumberedFrames | Path, archives: ExitStack) -> Iterator[OutputLine]:
        if isinstance(source, Path):
            if initial_annotations:
                raise UserError("it is a stream, and --from follows an outline through a recording")
            stream = sys.stdin.buffer if str(source) == "-" else archives.enter_context(source.open("rb"))
            # A buffered reader would delay frames until its buffer is full.
            stream = getattr(stream, "raw", stream)
            yield from _predict_stream(load_predictor, read_stream_frames(stream))
        elif live:
            yield from _predict_stream(
                load_predictor, replay_in_real_time(open_clip(source).iterate_frames())
            )
        else:
            clip = open_clip(source)
            annotations, extra_fields = _annotate_clip(clip, initial_annotations, load_predictor)
            if overlay_writer:
                extra_fields["overlay"] = str(
                    overlay_writer.write(source.name, render_contact_sheet(clip, annotations))
                )
            yield _build_output_line(clip, annotations, extra_fields)

    if model:
        load_predictor()
    for path in paths:
        with ExitStack() as archives:
            for source in _find_clip_sources(path, archives):
                name = str(source) if isinstance(source, Path) else source.name
                try:
                    for line in predict_source(source, archives):
                        _print_line(name, line, as_json)
                except UserError as error:
                    has_errors = True
                    _print_line(name, ({"error": str(error)}, f"Refused: {error}."), as_json)
    if has_errors:
        raise SystemExit(1)


def _find_clip_sources(path: Path, archives: ExitStack) -> list[Source | NumberedFrames] | list[Path]:
    """Return the clips under `path`, or `[path]` if it is stdin or a named pipe."""
    if str(path) == "-" or path.is_fifo():
        return [path]
    sources = group_frames(find_sources(path, archives))
    return [source for source in sources if not source.is_document] or sources


def _print_line(name: str, line: OutputLine, as_json: bool) -> None:
    click.echo(
        json.dumps({"file": name, **line[0]}) if as_json else f"{click.format_filename(name)}: {line[1]}"
    )


def _read_initial_annotations(path: Path) -> AnnotationSet:
    """Read the `--from` file. Tracked shapes in `predict --json` output are dropped, to be tracked again."""
    try:
        annotations = AnnotationSet.parse(drop_tracked_shapes(json.loads(read_text(path))))
        if not annotations.get_shapes_by_label(VEIN):
            raise UserError(f'it holds no outline or box with the label "{VEIN}"')
    except json.JSONDecodeError, RecursionError:
        raise click.BadParameter('it is not JSON, such as {"shapes": […]}.', param_hint="--from") from None
    except UserError as error:
        raise click.BadParameter(f"{error}.", param_hint="--from") from None
    return annotations


def _annotate_clip(
    clip: Clip, initial_annotations: AnnotationSet | None, load_predictor: Callable[[], VeinPredictor]
) -> tuple[AnnotationSet, dict[str, Any]]:
    """Track `initial_annotations`, or else run the model. Return the annotations and extra JSON fields."""
    if initial_annotations:
        # A drawn outline replaces the model's. Passing any other to --from confirms its vessel.
        accepted_annotations = mark_accepted(
            IVC.validate_annotations(mark_provisional(initial_annotations), clip.metadata)
        )
        return track_contours(clip.as_frame_sequence(), accepted_annotations, clip.metadata), {}
    prediction = load_predictor().predict(clip)
    boxes = [
        detection
        for detection in ClipAnnotationSet.from_annotations(prediction.marks).detections or ()
        if detection.confidence >= MIN_CONFIDENCE
    ]
    warning = (
        {"warning": prediction.warning, "warning_code": prediction.warning_code}
        if prediction.warning_code
        else {}
    )
    return prediction.marks, {
        **warning,
        "confidence": prediction.confidence,
        "uncertainty": prediction.uncertainty,
        "boxes": [detection.to_shape(VEIN).to_json() for detection in boxes],
    }


def _build_output_line(clip: Clip, annotations: AnnotationSet, extra_fields: dict[str, Any]) -> OutputLine:
    measurements = IVC.measure(annotations, clip.metadata)
    fields = {
        "frames": clip.metadata.frames,
        "measurements": measurements,
        "shapes": [shape.to_json() for shape in IVC.get_all_shapes(annotations, clip.metadata)],
        "answers": annotations.answers,
        "curves": [curve.to_json() for curve in IVC.compute_curves(annotations, clip.metadata)],
        "times_assumed": not clip.metadata.times_s,
    }
    text = IVC.format_summary(measurements)
    if ClipAnnotationSet.from_annotations(annotations).is_provisional:
        text += " Check the outline with --overlay, then pass the --json output to --from to measure it."
    if "warning" in extra_fields:
        text = f"{text or 'No result.'} Warning: {extra_fields['warning']}."
    return fields | extra_fields, text


def _predict_stream(
    load_predictor: Callable[[], VeinPredictor], frames: Iterator[Frame]
) -> Iterator[OutputLine]:
    for (frame, _, dropped_count), detections in load_predictor().detect_live(frames):
        shapes = [detection.to_shape(VEIN).to_json() for detection in detections]
        descriptions = []
        for detection in detections:
            x, y = detection.box.centre
            descriptions.append(f"{VIEW.choices[detection.view].lower()} at {x:.0f}, {y:.0f}")
        fields = {
            "frame": frame.frame_index,
            "time_s": frame.time_s,
            "dropped": dropped_count,
            "shapes": shapes,
        }
        yield fields, f"Frame {frame.frame_index}: {'; '.join(descriptions) or 'no vein'}."
