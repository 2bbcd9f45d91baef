"""`tipline predict`: its options, and dispatch by the protocol's media type."""

from pathlib import Path

import click

from inference.imaging.types import MediaType
from inference.models.registry import ALL_RECIPES
from inference.protocols import get_protocol

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path, readable=False)
)
@click.option("--protocol", required=True, type=click.Choice(list(ALL_RECIPES)), help="What to look for.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.option(
    "--overlay",
    "overlay_directory",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write a picture of each film, with what was found, into this folder.",
)
@click.option(
    "--model", type=EXISTING_FILE, help="Weights from a project's training, in place of the starter weights."
)
@click.option(
    "--metadata", type=EXISTING_FILE, help="A table with the spacing or view of films that carry none."
)
@click.option("--stages", type=click.Choice(["1", "1,2", "1,3", "1,2,3"]), help="Which picc stages to run.")
@click.option(
    "--from", "outline_path", type=EXISTING_FILE, help='An outline to follow through a clip: {"shapes": […]}.'
)
@click.option("--live", is_flag=True, help="Play clips at their own rate, as a stream, dropping late frames.")
@click.option("--phantom", type=EXISTING_FILE, help="A phantom's JSON, for the tracking rules on recordings.")
def command(
    paths: tuple[Path, ...],
    protocol: str,
    as_json: bool,
    overlay_directory: Path | None,
    model: Path | None,
    metadata: Path | None,
    stages: str | None,
    outline_path: Path | None,
    live: bool,
    phantom: Path | None,
) -> None:
    """Find tubes or lines on films, the vein in clips, or the steps in recordings.

    It looks into folders and ZIP archives. For a live ultrasound stream, give - or a named pipe.
    """
    if get_protocol(protocol).media_type is MediaType.RECORDING:
        from webapp.commands.predict.recordings import predict_recordings

        if overlay_directory or metadata or stages or outline_path or live:
            raise click.UsageError("Recordings take only --model, --phantom and --json.")
        return predict_recordings(paths, protocol=protocol, as_json=as_json, model=model, phantom=phantom)
    if phantom:
        raise click.UsageError("--phantom is for recordings.")
    if get_protocol(protocol).media_type is MediaType.CLIP:
        from webapp.commands.predict.clips import predict_clips

        if metadata or stages:
            raise click.UsageError("--metadata and --stages are for films.")
        return predict_clips(
            paths,
            as_json=as_json,
            overlay_directory=overlay_directory,
            model=model,
            outline_path=outline_path,
            live=live,
        )
    if outline_path or live:
        raise click.UsageError("--from and --live are for clips.")
    from webapp.commands.predict.radiographs import predict_radiographs

    return predict_radiographs(
        paths,
        protocol=protocol,
        as_json=as_json,
        overlay_directory=overlay_directory,
        model=model,
        metadata=metadata,
        stages=stages,
    )
