"""`tipline predict` for radiographs."""

import gc
import json
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import click

from inference.common.errors import UserError
from inference.imaging.decoding import decode_image
from inference.imaging.sources import Source, find_sources
from inference.imaging.types import GrayscaleImage
from inference.models.chest.eligibility import apply_modality_hint
from inference.models.chest.overlay import render_overlay
from inference.protocols import get_protocol
from inference.tables.image_metadata import MetadataTable
from inference.tables.metadata import read_metadata
from webapp.commands.output.images import ImageDirectory
from webapp.commands.predict.formatting import format_prediction, serialize_prediction


def predict_radiographs(
    paths: tuple[Path, ...],
    *,
    protocol: str,
    as_json: bool,
    overlay_directory: Path | None,
    model: Path | None,
    metadata: Path | None,
    stages: str | None,
) -> None:
    rows = read_metadata(metadata) if metadata else []
    metadata_errors = [error for row in rows for error in row.errors]
    metadata_errors += [
        f"Row {row.row} names no file, accession number or study." for row in rows if not row.has_key
    ]
    for error in metadata_errors:
        click.echo(f"Not used from --metadata. {error}", err=True)

    # Importing torch allocates many long-lived objects. Collecting them, now and at exit, only adds latency.
    gc.disable()
    try:
        from inference.models.predictor import Predictor
    finally:
        gc.freeze()
        gc.enable()

    stage_numbers = [int(stage) for stage in stages.split(",")] if stages else None
    predictor = Predictor(protocol, model, stages=stage_numbers)
    protocol_definition = get_protocol(protocol)
    overlay_writer = ImageDirectory(overlay_directory) if overlay_directory else None
    has_errors = False
    with ExitStack() as stack:
        sources = []
        for path in paths:
            path_sources = list(find_sources(path, stack))
            sources += [source for source in path_sources if not source.is_document] or path_sources
        table = MetadataTable(rows, [source.name for source in sources])
        images_by_index: dict[int, GrayscaleImage] = {}

        def load_image(indexed_source: tuple[int, Source]) -> GrayscaleImage:
            index, source = indexed_source
            images_by_index[index] = table.apply_row(
                source.name, apply_modality_hint(decode_image(source.read()))
            )
            return images_by_index[index]

        # When stdout is a terminal, the results themselves show progress.
        hide_progress = len(sources) < 2 or sys.stdout.isatty() or not sys.stderr.isatty()
        progress_bar = stack.enter_context(
            click.progressbar(sources, show_pos=True, file=sys.stderr, hidden=hide_progress)
        )
        for (index, source), result in predictor.predict_each(enumerate(sources), load_image):
            fields = {"file": source.name, **serialize_prediction(result)}
            summary = format_prediction(result, protocol_definition)
            if isinstance(result, UserError):
                has_errors = True
            elif (image := images_by_index.pop(index)) and overlay_writer and not result.skipped:
                if result.detected_orientation:
                    image = replace(
                        image, metadata=replace(image.metadata, orientation=result.detected_orientation)
                    )
                overlay = render_overlay(image, result.marks, protocol_definition, summary)
                fields["overlay"] = str(overlay_writer.write(source.name, overlay))
            counter = f"[{index + 1}/{len(sources)}] " if len(sources) > 1 else ""
            click.echo(
                json.dumps(fields) if as_json else f"{counter}{click.format_filename(source.name)}: {summary}"
            )
            progress_bar.update(1)
    if has_errors or metadata_errors:
        raise SystemExit(1)
