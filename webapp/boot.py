"""Django setup and database migration at the start of a command."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import click
import django
from django.conf import settings
from django.core.management import call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from annotate.common.locks import LockName, exclusive_lock
from annotate.common.temporary_directories import create_temporary_directory
from webapp.backup.databases import copy_sqlite
from webapp.keys import compute_fingerprint


def acquire_startup_lock() -> AbstractContextManager[None]:
    """Return the lock that serialises migrations and first-start setup across processes and hosts."""
    return exclusive_lock(LockName.MIGRATE)


@contextmanager
def _convert_startup_errors() -> Iterator[None]:
    """Convert database and file system errors to `ClickException`, which prints no traceback."""
    try:
        yield
    except OperationalError as error:
        raise click.ClickException(f"The database could not be opened: {error}") from None
    except OSError as error:
        raise click.ClickException(f"The data directory (TIPLINE_DATA) cannot be used: {error}") from None


@_convert_startup_errors()
def start_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
    django.setup()


@_convert_startup_errors()
def open_database(*, check_key: bool = True) -> None:
    """Set up Django and apply pending migrations. If `check_key`, also verify the pseudonym key."""
    start_django()
    with acquire_startup_lock():
        executor = MigrationExecutor(connection)
        known_migrations, applied_migrations = executor.loader.graph.nodes, executor.loader.applied_migrations
        if any(
            key not in known_migrations
            for key in applied_migrations
            if key[0] in executor.loader.migrated_apps
        ):
            raise click.ClickException("A newer Tipline has upgraded this database. Upgrade this one too.")
        marker_path = settings.DATA_DIR / "migration-in-progress"
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            schema = json.dumps(sorted(applied_migrations))
            # The marker holds the schema at which an unfinished migration began. A database that has
            # moved on from it is half-migrated, and must not replace the rollback copy.
            if connection.vendor == "sqlite" and (
                not marker_path.exists() or marker_path.read_text() in (schema, "")
            ):
                if applied_migrations:
                    _write_rollback_copy()
                marker_path.write_text(schema)
            call_command("migrate", verbosity=0, skip_checks=True)
            _announce_pending_audit()
        marker_path.unlink(missing_ok=True)
        if connection.vendor == "postgresql":
            from annotate.exchange.privacy.orphans import POSTGRESQL_MARKER

            (settings.DATA_DIR / POSTGRESQL_MARKER).touch()
    if check_key:
        _check_pseudonym_key()


def _announce_pending_audit() -> None:
    from annotate.studies.models.upgrade import UpgradeAudit

    if UpgradeAudit.objects.filter(is_finished=False).exists():
        click.echo(
            "Upgraded. Run `tipline check` to list the cases whose stored values would change.", err=True
        )


def _write_rollback_copy() -> None:
    """Replace the copy atomically, so that a killed process leaves the previous one."""
    from annotate.exchange.privacy.rollback import get_rollback_path

    with create_temporary_directory() as directory:
        copy_sqlite(path := directory / "rollback.sqlite3")
        Path(f"{get_rollback_path()}-journal").unlink(missing_ok=True)
        path.replace(get_rollback_path())


def _check_pseudonym_key() -> None:
    """Fail if the pseudonym key is not the one that the database was created with.

    With another key, a returning patient would get a new pseudonym, and possibly another split.
    """
    from annotate.accounts.models import Installation

    has_shared_storage = os.environ.get("TIPLINE_S3_BUCKET") and os.environ.get("TIPLINE_PSEUDONYM_KEY")
    if has_shared_storage and not os.environ.get("TIPLINE_SECRET_KEY"):
        raise click.ClickException("Set TIPLINE_SECRET_KEY too, or a session is valid on one machine only.")
    fingerprint = compute_fingerprint(settings.PSEUDONYM_KEY)
    installation, _ = Installation.objects.get_or_create(pk=1, defaults={"key_fingerprint": fingerprint})
    if installation.key_fingerprint != fingerprint:
        raise click.ClickException(
            "This database was made with another pseudonym key. Set TIPLINE_DATA to its original "
            "directory, or set TIPLINE_PSEUDONYM_KEY to the content of that directory's keys/pseudonym."
        )
