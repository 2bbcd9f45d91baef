"""`tipline predict` for recordings."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from inference.common.errors import UserError
from inference.imaging.sources import find_sources
from inference.procedure.io.directories import read_recording
from inference.procedure.io.grouping import RecordingFiles, group_recordings
from inference.procedure.phantom import Phantom
from inference.procedure.timeline import Timeline
from inference.procedure.vocabulary import TRANSITIONS
from inference.tables.text import read_text
from webapp.commands.predict.formatting import format_prediction, serialize_prediction

if TYPE_CHECKING:
    from inference.models.core.prediction import Prediction

NO_MODEL_MESSAGE = (
    "No video model comes with this protocol. Give one that your team trained with --model, "
    "or the phantom with --phantom for the tracking rules, or both."
)


def predict_recordings(
    paths: tuple[Path, ...], *, protocol: str, as_json: bool, model: Path | None, phantom: Path | None
) -> None:
    if not (model or phantom):
        raise UserError(NO_MODEL_MESSAGE)
    phantom_geometry = _read_phantom(phantom) if phantom else None
    has_errors = False

    from inference.models.procedure.predictor import RecordingPredictor

    predictor = RecordingPredictor(protocol, model)
    with ExitStack() as archives:
        groups = group_recordings([source for path in paths for source in find_sources(path, archives)])
        inputs = [
            group for group in groups if isinstance(group, RecordingFiles) or not group.is_document
        ] or groups
        for files, result in predictor.predict_each(
            inputs, lambda recording_files: (read_recording(recording_files)[0], phantom_geometry)
        ):
            has_errors |= isinstance(result, UserError)
            if as_json:
                click.echo(json.dumps({"file": files.name, **serialize_prediction(result)}))
            else:
                summary = format_prediction(result, predictor.protocol)
                click.echo(
                    "\n".join(
                        [f"{click.format_filename(files.name)}: {summary}", *_format_transitions(result)]
                    )
                )
    if has_errors:
        raise SystemExit(1)


def _read_phantom(path: Path) -> Phantom:
    try:
        return Phantom.parse(json.loads(read_text(path)))
    except json.JSONDecodeError, RecursionError:
        raise click.BadParameter("it is not JSON.", param_hint="--phantom") from None
    except UserError as error:
        raise click.BadParameter(f"{str(error).rstrip('.')}.", param_hint="--phantom") from None


def _format_transitions(result: Prediction | UserError) -> list[str]:
    transition_times = (
        {} if isinstance(result, UserError) else Timeline.from_annotations(result.marks).transitions
    )
    return [
        f"{transition_times[name]:9.1f} s  {TRANSITIONS[name].title}"
        for name in sorted(transition_times, key=transition_times.__getitem__)
    ]
