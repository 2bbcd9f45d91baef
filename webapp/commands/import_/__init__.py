"""The `tipline import` command."""

import sys
from pathlib import Path
from typing import Any

import click

from annotate.accounts.audit import record_audit_event
from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.imports.result import ImportResult
from annotate.projects.models import MAX_READERS, Project
from annotate.projects.services import create_project, find_project
from inference.common.errors import UserError
from inference.protocols import PROTOCOLS
from webapp.commands.import_.annotations import add_annotation_options, run_annotation_import

EXISTING_PATH = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--project", "slug", metavar="SLUG", required=True)
@click.option("--protocol", metavar="P", help=f"Make the project if it is new: {', '.join(PROTOCOLS)}.")
@click.option(
    "--readers", type=click.IntRange(1, MAX_READERS), help="Readers for each case of a new project."
)
@click.option(
    "--metadata", type=EXISTING_PATH, help="A table of patient, spacing and split for films that carry none."
)
@click.option(
    "--reports", type=EXISTING_PATH, help="A table of reports, or a folder or ZIP of tables or texts."
)
@click.option("--cohort", is_flag=True, help="Import only films whose report has a tube or line in place.")
@click.option(
    "--checked",
    is_flag=True,
    help="You have seen that no image shows who the patient is: skip the text check, and hold none.",
)
@add_annotation_options
def command(
    paths: tuple[Path, ...],
    slug: str,
    protocol: str | None,
    readers: int | None,
    metadata: Path | None,
    reports: Path | None,
    cohort: bool,
    checked: bool,
    **annotation_options: Any,
) -> None:
    """Import films, clips or recordings from files, folders and ZIP archives, which are never changed.

    What is stored is de-identified.

    Reports and metadata may come before their films or after them. The exit status is 1 if a file or a row
    was refused; the rest go in.
    """
    if not (paths or metadata or reports or protocol or annotation_options["annotations"]):
        raise click.UsageError("Give films, --reports, --metadata or --annotations to import.")
    project = _get_or_create_project(slug, protocol, readers)
    result = import_images(
        project=project,
        paths=[path.absolute() for path in paths],
        metadata=metadata or (),
        reports=reports or (),
        annotations=annotation_options["annotations"],
        cohort=cohort,
        checked=checked,
        text_check_timeout_s=None,
        import_status=annotation_options["standing"],
        provenance=annotation_options["provenance"],
        progress=_show_progress if sys.stderr.isatty() else None,
    )
    record_audit_event("imported files", user=None, project_id=project.pk, detail=result.format_summary()[0])
    if paths or metadata or reports or not annotation_options["annotations"]:
        _print_result(result)
    if not run_annotation_import(project, **annotation_options) or result.failed:
        raise SystemExit(1)


def _get_or_create_project(slug: str, protocol: str | None, readers: int | None) -> Project:
    if protocol and not Project.objects.filter(slug=slug).exists():
        project = create_project(slug=slug, protocol=protocol, readers=readers or 1)
        click.echo(f"Made the project {slug}. `tipline user add` gives people a role in it.")
        return project
    project = find_project(slug)
    if protocol not in (None, project.protocol_name):
        raise UserError(f"The project {slug} exists, and its protocol is {project.protocol_name}.")
    if readers not in (None, project.readers_per_case):
        raise UserError(
            f"The project {slug} exists, with {project.readers_per_case} for --readers. "
            "Change that on its settings page."
        )
    return project


def _show_progress(done: int, total: int) -> None:
    click.echo("\r\x1b[K" + (f"{done:,} of {total:,} files" if done < total else ""), nl=False, err=True)


def _print_result(result: ImportResult) -> None:
    # Unmatched rows can be numerous, so errors are printed last, where they stay visible.
    for issue in sorted(result.problems, key=lambda issue: issue.kind != "waiting"):
        click.echo(click.format_filename(str(issue)), err=True)
    for summary_line in result.format_summary():
        click.echo(summary_line)
