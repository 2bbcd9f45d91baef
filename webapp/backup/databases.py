"""Copying of whole databases, including between SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.models import Field, Model

from annotate.common.batching import split_into_batches

BATCH_SIZE = 200
SNAPSHOT_ALIAS = "snapshot"


def copy_sqlite(path: Path) -> None:
    """Write a consistent snapshot of the SQLite database to `path`, without blocking writers."""
    connection.ensure_connection()
    path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as target:
        connection.connection.backup(target)
        target.execute("PRAGMA journal_mode=DELETE")


@contextmanager
def open_snapshot_database(path: Path) -> Iterator[str]:
    """Register the SQLite file `path` as a second database, migrate it, and yield its alias."""
    database_settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    connections.settings[SNAPSHOT_ALIAS] = connections.configure_settings(
        {DEFAULT_DB_ALIAS: database_settings}
    )[DEFAULT_DB_ALIAS]
    try:
        call_command("migrate", database=SNAPSHOT_ALIAS, verbosity=0, skip_checks=True)
        yield SNAPSHOT_ALIAS
    finally:
        connections[SNAPSHOT_ALIAS].close()
        del connections[SNAPSHOT_ALIAS]
        del connections.settings[SNAPSHOT_ALIAS]


def replace_rows(*, source: str, target: str) -> None:
    """Atomically replace all rows of the database `target` with a consistent snapshot of `source`."""
    models = apps.get_models(include_auto_created=True)
    target_connection = connections[target]
    with transaction.atomic(source), transaction.atomic(target), target_connection.cursor() as cursor:
        if connections[source].vendor == "postgresql":
            with connections[source].cursor() as source_cursor:
                source_cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        for statement in target_connection.ops.sql_flush(
            no_style(), [model._meta.db_table for model in models]
        ):
            cursor.execute(statement)
        for model in models:
            _copy_table(model, source, target)
        for statement in target_connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)


def _copy_table(model: type[Model], source: str, target: str) -> None:
    """Copy the rows of `model` with SQL, since `bulk_create` would reset every `auto_now_add` field."""
    target_connection = connections[target]
    fields = [field for field in model._meta.get_fields(include_parents=False) if isinstance(field, Field)]
    fields = [field for field in fields if field.column and not field.many_to_many]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    placeholders = ", ".join(["%s"] * len(fields))
    statement = f'INSERT INTO "{model._meta.db_table}" ({columns}) VALUES ({placeholders})'
    rows = model._base_manager.using(source).order_by("pk").iterator(BATCH_SIZE)
    with target_connection.cursor() as cursor:
        for batch in split_into_batches(rows, BATCH_SIZE):
            parameters = [
                [field.get_db_prep_save(field.value_from_object(row), target_connection) for field in fields]
                for row in batch
            ]
            cursor.executemany(statement, parameters)
