"""The `tipline restore` command."""

from pathlib import Path

import click
from django.conf import settings

from webapp.backup.archive import restore_backup


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--key-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="TIPLINE_BACKUP_KEY_FILE",
    help="The recovery key that `tipline backup` named. Not needed on the machine that made the backup.",
)
def command(file: Path, key_file: Path | None) -> None:
    """Fill an empty installation from a backup, with Tipline stopped.

    Set DATABASE_URL or TIPLINE_S3_BUCKET first to move to PostgreSQL or S3.
    """
    try:
        restore_backup(file, key_file)
    except OSError as error:
        raise click.ClickException(f"The backup was not restored: {error}") from None
    click.echo(f"Restored into the installation in {settings.DATA_DIR}. `tipline check` verifies every file.")
