"""Erasure in unused SQLite databases: the rollback copy, and one that PostgreSQL replaced."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from django.apps.registry import Apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connections, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.loader import MigrationLoader

from annotate.exchange.models import Erasure
from annotate.exchange.privacy.deletion import delete_images, delete_pending_rows, delete_rows
from annotate.exchange.privacy.orphans import get_unused_embedded_database
from annotate.images.models import Image
from annotate.projects.models import Project

ALIAS = "rollback"


def get_rollback_path() -> Path:
    return Path(settings.DATA_DIR, "before-upgrade.sqlite3")


@contextmanager
def _open_database(path: Path) -> Iterator[Apps]:
    """Connect this thread to `path` as `ALIAS`, and yield the models of the release that wrote it."""
    options = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    configured = connections.configure_settings({DEFAULT_DB_ALIAS: options})[DEFAULT_DB_ALIAS]
    connections[ALIAS] = database = DatabaseWrapper(configured, ALIAS)
    try:
        loader = MigrationLoader(database)
        yield loader.project_state([key for key in loader.applied_migrations if key in loader.graph]).apps
    finally:
        database.close()
        del connections[ALIAS]


def _find_erased_image_ids(registry: Apps) -> set[int]:
    copied = registry.get_model("images.Image").objects.using(ALIAS).values_list("pk", "instance_uid")
    return {pk for pk, _ in set(copied) - set(Image.objects.values_list("pk", "instance_uid"))}


def count_erased_images() -> int:
    """Return how many images the copy holds that the live database no longer has."""
    if not get_rollback_path().exists():
        return 0
    try:
        with _open_database(get_rollback_path()) as registry:
            return len(_find_erased_image_ids(registry))
    except DatabaseError, LookupError:
        return 0


def _erase_in_database(path: Path, erasures: Sequence[Erasure], *, is_rollback_copy: bool) -> None:
    pseudonyms = [erasure.pseudonym for erasure in erasures]
    with _open_database(path) as registry:
        images = registry.get_model("images.Image").objects.using(ALIAS)
        image_ids = set(images.filter(subject__pseudonym__in=pseudonyms).values_list("pk", flat=True))
        if is_rollback_copy:
            # Also finds the images that got their patient after the upgrade.
            image_ids |= _find_erased_image_ids(registry)
        with transaction.atomic(ALIAS):
            for erasure in erasures:
                delete_pending_rows(registry, erasure, ALIAS)
            delete_images(registry, image_ids, ALIAS)
            subjects = registry.get_model("images.Subject").objects.using(ALIAS)
            delete_rows(subjects.filter(pseudonym__in=pseudonyms))
        with connections[ALIAS].cursor() as cursor:
            cursor.execute("VACUUM")


def apply_erasures(erasures: Sequence[Erasure]) -> None:
    """Remove erased patients from the copies, which keep their schemas and so open in their own releases."""
    if not Project.objects.exists():
        return
    if erasures and (embedded_path := get_unused_embedded_database()):
        with suppress(LookupError):  # It was never migrated, so it holds no patient.
            _erase_in_database(embedded_path, erasures, is_rollback_copy=False)
    if not (path := get_rollback_path()).exists():
        return
    try:
        _erase_in_database(path, erasures, is_rollback_copy=True)
    except (DatabaseError, LookupError) as error:
        # A corrupt or incomplete copy is of no use for a rollback, and may still hold the patient.
        error_name = getattr(error.__cause__, "sqlite_errorname", "")
        if not (isinstance(error, LookupError) or error_name in ("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise
        for file in path.parent.glob(f"{path.name}*"):
            file.unlink()
