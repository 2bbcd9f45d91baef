"""The `tipline backup` command."""

from pathlib import Path

import click

from webapp.backup.archive import write_backup
from webapp.backup.keys import format_recovery_notice, save_recovery_key


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--unencrypted-keys", is_flag=True, help="Store the keys in clear, so that FILE needs no recovery key."
)
def command(file: Path, unencrypted_keys: bool) -> None:
    """Write the database, files and encrypted keys to FILE. Tipline may be running.

    Restoring on another machine needs the recovery key, whose path is printed. Keep a copy apart from FILE.
    """
    try:
        missing_names = write_backup(file, encrypt_keys=not unencrypted_keys)
    except OSError as error:
        raise click.ClickException(f"The backup was not written: {error.strerror}.") from None
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    if not unencrypted_keys:
        click.echo(format_recovery_notice(save_recovery_key()))
    if missing_names:
        raise click.ClickException(
            f"Stored files that are damaged or missing: {len(missing_names):,}. The backup has them only "
            f"if the one that it replaced did. Run `tipline check --mend {file}`."
        )
