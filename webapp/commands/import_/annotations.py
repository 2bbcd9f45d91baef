"""The annotation options of `tipline import`, and the import that they start."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from annotate.accounts.audit import record_audit_event
from annotate.exchange.annotations.services import (
    IMPORT_STATUSES,
    AnnotationImportOptions,
    import_annotations,
)
from annotate.projects.models import Project
from annotate.reading.annotation.imported_reads import ImportStatus
from inference.formats.readers.label_mapping import format_labels


def _parse_label_mapping(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    mapping = {}
    for value in values:
        if "=" not in value:
            raise click.BadParameter("write THEIRS=OURS, or THEIRS= to leave a label out.")
        source_label, _, project_label = value.rpartition("=")
        mapping[source_label.strip()] = project_label.strip()
    return mapping


_OPTIONS = (
    click.option(
        "--annotations",
        type=click.Path(exists=True, path_type=Path),
        help="A file, folder or ZIP archive of annotations, for these films or earlier ones.",
    ),
    click.option(
        "--annotations-as",
        "standing",
        type=click.Choice(list(IMPORT_STATUSES)),
        default="unreviewed",
        show_default=True,
    ),
    click.option(
        "--annotations-by", "provenance", default="", help="Who or what made them: “model-labelled”."
    ),
    click.option(
        "--label",
        "labels",
        metavar="THEIRS=OURS",
        multiple=True,
        callback=_parse_label_mapping,
        help="What a label in the annotations becomes. THEIRS= leaves it out.",
    ),
    click.option("--empty-as-absent", is_flag=True, help="An annotated film with no device marked has none."),
)


def add_annotation_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def run_annotation_import(
    project: Project, *, annotations: Path | None, standing: ImportStatus, **options: Any
) -> bool:
    """Import `annotations`, if any, and print the result. Return False if any of them failed."""
    if not annotations:
        return True
    result = import_annotations(
        project=project, path=annotations, options=AnnotationImportOptions(standing, **options)
    )
    record_audit_event(
        "imported annotations", user=None, project_id=project.pk, detail=result.format_summary()[0]
    )
    for issue in result.problems:
        click.echo(click.format_filename(str(issue)), err=True)
    if unknown_labels := [label for label, mapping in result.label_mappings.items() if mapping is None]:
        project_labels = ", ".join(label.name for label in project.protocol.labels)
        remedy = "Give --label THEIRS=OURS for each, or --label THEIRS= to leave it out"
        click.echo(
            f"Labels that are not this project's ({project_labels}): "
            f"{format_labels(unknown_labels)}. {remedy}.",
            err=True,
        )
    for summary_line in result.format_summary():
        click.echo(summary_line)
    if result.counts["empty"]:
        remedy = "If a film with no device marked has none, import again with --empty-as-absent."
        click.echo(project.protocol.substitute_noun(remedy))
    return not result.failed
