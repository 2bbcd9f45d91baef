"""The `tipline erase` command."""

import click

from annotate.exchange.lookup import filter_images_by_identifier
from annotate.exchange.models import Erasure
from annotate.exchange.privacy.erasure import erase_pending_rows, erase_subject
from annotate.images.models import Image
from inference.common.errors import UserError


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def command(name: str, yes: bool) -> None:
    """Erase a patient's films, reports and reads from every project. This cannot be undone.

    NAME is the patient's ID or pseudonym, or an accession number of theirs.
    """
    subjects = {image.subject for image in filter_images_by_identifier(Image.objects.all(), name)}
    if not subjects:
        if not (yes or click.confirm("No film has that number. Erase any reports and metadata that do?")):
            raise click.Abort
        if not (row_count := erase_pending_rows(name=name)):
            raise UserError("Nothing has that patient ID, pseudonym or accession number.")
        click.echo(f"Erased rows that waited for a film: {row_count}.")
        return
    if len(subjects) > 1:
        pseudonyms = ", ".join(sorted(subject.pseudonym for subject in subjects))
        raise UserError(f"That names several patients: {pseudonyms}. Give one of these pseudonyms.")
    subject = subjects.pop()
    if not yes:
        click.confirm(f"Erase {subject.pseudonym}? Films: {subject.images.count()}", abort=True)
    click.echo(f"Erased {subject.pseudonym}. Films: {erase_subject(subject=subject, user=None)}.")
    if Erasure.objects.filter(cleaned_up=False).exists():
        click.echo("Other work is running. Temporary copies that it holds are deleted when it ends.")
