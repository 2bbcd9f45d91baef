"""The `tipline export` command."""

from pathlib import Path

import click

from annotate.accounts.audit import record_audit_event
from annotate.exchange.exports.services import APPROVED, GOLD, SUBMITTED, export_reads, select_reads
from annotate.projects.services import find_project
from inference.formats.exporting.registry import FORMATS


@click.command()
@click.option("--project", "slug", metavar="SLUG", required=True)
@click.option(
    "--format", "format_name", type=click.Choice(list(FORMATS), case_sensitive=False), required=True
)
@click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="A new or empty folder.",
)
@click.option(
    "--reads", "read_selection", type=click.Choice([APPROVED, SUBMITTED]), default=APPROVED, show_default=True
)
@click.option("--gold", metavar="NAME", help="A frozen gold set, in place of --reads.")
@click.option(
    "--films/--no-films",
    "include_images",
    default=None,
    help="Write the de-identified films too. The default is yes, except for json and csv.",
)
@click.option(
    "--checked",
    is_flag=True,
    help="You have seen that no image shows who the patient is: skip the text check. Held images stay out.",
)
def command(
    slug: str,
    format_name: str,
    output_directory: Path,
    read_selection: str,
    gold: str | None,
    include_images: bool | None,
    checked: bool,
) -> None:
    """Write a project's reads in a standard format, with a manifest and checksums."""
    project = find_project(slug)
    selection = select_reads(project, GOLD + gold if gold else read_selection, checked=checked)
    summary_lines = export_reads(
        selection=selection,
        format_name=format_name,
        output_directory=output_directory,
        include_images=include_images,
    )
    detail = f"{selection.title} as {FORMATS[format_name].title}"
    if checked:
        detail += ", with --checked"
    record_audit_event("exported reads", user=None, project_id=project.pk, detail=detail)
    click.echo("\n".join(summary_lines))
    if include_images is None and not FORMATS[format_name].includes_images_by_default:
        click.echo("--films adds the de-identified films, which another tool needs to train or to show them.")
