"""The `tipline pacs` commands."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import click

from annotate.accounts.audit import record_audit_event
from annotate.exchange.pacs import transfers
from annotate.exchange.pacs.archive import Query
from annotate.projects.services import find_project
from inference.common.errors import UserError
from inference.tables.header import MissingColumnsError
from inference.tables.keys import KEY_COLUMNS
from inference.tables.rows import read_rows
from inference.tables.text import read_text

PROJECT_OPTION = click.option("--project", "slug", metavar="SLUG", required=True)
DATE_TYPE = click.DateTime(["%Y-%m-%d"])


@click.group()
def command() -> None:
    """Search a PACS, pull films from it and send reads to it. TIPLINE_PACS_… settings name the PACS."""


@command.command("search")
@click.option("--accession", default="")
@click.option("--patient", default="", help="A patient ID.")
@click.option("--since", type=DATE_TYPE)
@click.option("--until", type=DATE_TYPE)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def search_studies(
    accession: str, patient: str, since: datetime | None, until: datetime | None, as_json: bool
) -> None:
    """List the radiograph studies that match."""
    query = Query(accession.strip(), patient.strip(), since and since.date(), until and until.date())
    record_audit_event("searched the PACS", user=None)
    for match in transfers.search_all_pages(transfers.connect_archive(), query):
        for study in transfers.filter_radiograph_studies([match]):
            row = {
                "accession": study.accession,
                "date": str(study.study_date or ""),
                "description": study.description,
            }
            click.echo(json.dumps(row) if as_json else "\t".join(row.values()))


@command.command("pull")
@click.argument("accessions", metavar="[ACCESSION]...", nargs=-1)
@PROJECT_OPTION
@click.option(
    "--list",
    "list_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A table with a column of accession numbers, or a file of one on each line.",
)
def pull_studies(accessions: tuple[str, ...], slug: str, list_path: Path | None) -> None:
    """Import the radiographs of these accession numbers, de-identified."""
    if not (accession_numbers := [*accessions, *(_read_accession_numbers(list_path) if list_path else ())]):
        raise click.UsageError("Give accession numbers, or --list.")
    project = find_project(slug)
    result = transfers.pull_studies(project=project, accessions=accession_numbers)
    record_audit_event(
        "pulled films from the PACS", user=None, project_id=project.pk, detail=result.format_summary()[0]
    )
    for issue in result.problems:
        click.echo(str(issue), err=True)
    click.echo("\n".join(result.format_summary()))
    if result.failed:
        raise SystemExit(1)


def _read_accession_numbers(list_path: Path) -> list[str]:
    """Read accession numbers from a table's column, or else one per line."""
    with suppress(MissingColumnsError):
        rows = list(read_rows(list_path, {"accession": KEY_COLUMNS["accession"]}, [("accession",)]))
        if issue := next((row.problem for row in rows if row.problem), None):
            raise UserError(issue)
        return [row.cells["accession"] for row in rows if row.cells]
    return [line.strip() for line in read_text(list_path).splitlines() if line.strip()]


@command.command("send")
@PROJECT_OPTION
def send_reads(slug: str) -> None:
    """Send the approved reads, with their de-identified films, by STOW-RS."""
    click.echo(transfers.send_reads(project=find_project(slug), user=None))


@command.command("route")
@PROJECT_OPTION
@click.option("--modality", default="", help="Such as DX. Any, if left out.")
@click.option("--body-part", default="", help="Such as CHEST.")
@click.option("--view", default="", help="Such as AP.")
def add_route(slug: str, modality: str, body_part: str, view: str) -> None:
    """Add a rule: arriving films that fit it are imported into the project."""
    transfers.add_route(
        project=find_project(slug), user=None, modality=modality, body_part=body_part, view=view
    )
    click.echo(f"Arriving films that fit now go to {slug}.")
