"""Stored files that no row references, and images that no case references. Interrupted work leaves both."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import DEFAULT_DB_ALIAS, connection
from django.db.models import FileField, QuerySet

from annotate.common.locks import get_oldest_writer_start, wait_for_writer_commits
from annotate.common.storage import walk_files
from annotate.exchange.models import ExportedFilm
from annotate.images.models import Image
from annotate.projects.models import Project

PATIENT_DIRECTORIES = ("images", "maps")
MAX_CLOCK_SKEW = timedelta(minutes=5)
"""The tolerated difference between a writer's clock and the storage's clock."""
POSTGRESQL_MARKER = "uses-postgresql"
"""A file in the data directory. It exists once a command there has used PostgreSQL."""


def iterate_stored_names(alias: str = DEFAULT_DB_ALIAS) -> Iterator[str]:
    """Yield the name of every file that the database `alias` references, except temporary exports."""
    for model in set(apps.get_models()) - {ExportedFilm}:
        for field in model._meta.fields:
            if isinstance(field, FileField):
                names = model._base_manager.using(alias).values_list(field.name, flat=True).distinct()
                yield from filter(None, names.iterator())


def database_owns_storage() -> bool:
    """Return False if the command may have opened the wrong database, to which every file is an orphan."""
    if connection.vendor == "sqlite" and (settings.DATA_DIR / POSTGRESQL_MARKER).exists():
        return False
    return Project.objects.exists()


def get_unused_embedded_database() -> Path | None:
    """Return the data directory's SQLite database, if it exists while PostgreSQL is in use."""
    path = Path(settings.DATA_DIR, "tipline.sqlite3")
    return path if connection.vendor != "sqlite" and path.exists() else None


def _read_embedded_database_names() -> set[str]:
    if not (path := get_unused_embedded_database()):
        return set()
    with closing(sqlite3.connect(path)) as database, suppress(sqlite3.OperationalError):
        query = "SELECT file FROM images_image UNION SELECT probability_map FROM reading_read"
        return {name for (name,) in database.execute(query)}
    return set()


def find_orphan_files(*, modified_after: datetime | None = None) -> list[str]:
    """Return the unreferenced files, except those that a running writer may still reference."""
    if not database_owns_storage():
        return []
    # The order matters: a listed file's writer either still holds its lock, or has saved its row.
    names = {name for directory in PATIENT_DIRECTORIES for name in walk_files(directory)}
    writer_start = get_oldest_writer_start()
    wait_for_writer_commits()
    candidates = sorted(names.difference(iterate_stored_names(), _read_embedded_database_names()))
    if not (writer_start or modified_after):
        return candidates
    earliest = modified_after - MAX_CLOCK_SKEW if modified_after else datetime.min.replace(tzinfo=UTC)
    latest = writer_start - MAX_CLOCK_SKEW if writer_start else datetime.max.replace(tzinfo=UTC)
    return [name for name in candidates if _is_modified_between(name, earliest, latest)]


def _is_modified_between(name: str, earliest: datetime, latest: datetime) -> bool:
    try:
        return earliest <= default_storage.get_modified_time(name) < latest
    except Exception:
        # Its writer may have deleted it since it was listed, which each storage backend reports differently.
        if default_storage.exists(name):
            raise
        return False


def find_orphan_images() -> QuerySet[Image]:
    """Return the imported images that have no case. Call it under `LockName.SUBJECTS`."""
    if get_oldest_writer_start():
        return Image.objects.none()
    return Image.objects.filter(cases=None, lookup_keys__isnull=False).distinct()
