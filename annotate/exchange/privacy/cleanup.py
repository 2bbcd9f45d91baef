"""Deletion of patient data outside the live tables. Every step is idempotent."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from django.apps import apps
from django.core.files.storage import default_storage
from django.db import OperationalError, connection, transaction
from django.db.models import Exists, Min, OuterRef

from annotate.common.locks import LockName, exclusive_lock, get_oldest_writer_start
from annotate.common.temporary_directories import find_temporary_directories
from annotate.exchange.exports.tasks import delete_expired_exports
from annotate.exchange.models import Erasure, UnfinishedImport, Upload
from annotate.exchange.privacy import rollback
from annotate.exchange.privacy.deletion import delete_images
from annotate.exchange.privacy.orphans import database_owns_storage, find_orphan_files, find_orphan_images
from annotate.exchange.uploads.spool import delete_stale_spools
from annotate.jobs.recovery import recover_local_jobs

MAX_VACUUM_BYTES = 2**30
"""VACUUM blocks every writer, and those of a larger SQLite database could time out."""


def describe_leftovers() -> Iterator[str]:
    """Yield one message for each kind of data that `delete_leftovers` would delete."""
    if not database_owns_storage():
        return
    yield from (f"The stored file {name} is an orphan: no row references it." for name in find_orphan_files())
    with exclusive_lock(LockName.SUBJECTS):
        image_count = find_orphan_images().count()
    if image_count:
        yield f"Images that an interrupted import left without a case: {image_count:,}."
    for directory in find_temporary_directories(in_use=False):
        if any(path.is_file() for path in directory.rglob("*")):
            yield f"The temporary directory {directory} holds the files of a killed process."
    if image_count := rollback.count_erased_images():
        yield f"Erased images whose rows are still in {rollback.get_rollback_path()}: {image_count:,}."


def delete_leftovers() -> None:
    """Delete what erasures and interrupted work left. `resume_cleanup` deletes what is still in use now."""
    with exclusive_lock(LockName.CLEANUP):
        erasures = list(Erasure.objects.filter(cleaned_up=False))
        had_writers = get_oldest_writer_start() is not None
        recover_local_jobs()
        _delete_orphan_images()
        rollback.apply_erasures(erasures)
        _delete_orphan_files()
        delete_expired_exports()
        delete_stale_spools()
        if _compact_sqlite() and not (had_writers or get_oldest_writer_start()):
            Erasure.objects.filter(pk__in=[erasure.pk for erasure in erasures]).update(cleaned_up=True)
            _delete_expired_erasures()


def resume_cleanup() -> None:
    """Finish the cleanup of erasures and interrupted imports, once no process is writing to storage."""
    # Read before the writers: an import holds its lock for as long as it has a row here.
    imports = list(UnfinishedImport.objects.values_list("pk", flat=True))
    erasure_states = set(Erasure.objects.values_list("cleaned_up", flat=True))
    if not (imports or erasure_states) or get_oldest_writer_start():
        return
    if False in erasure_states:
        delete_leftovers()
    elif erasure_states:
        _delete_expired_erasures()
    interrupted = UnfinishedImport.objects.filter(pk__in=imports)
    if started_at := interrupted.aggregate(earliest=Min("started_at"))["earliest"]:
        _delete_orphan_images()
        _delete_orphan_files(modified_after=started_at)
        if not get_oldest_writer_start():
            interrupted.delete()


def _delete_orphan_images() -> None:
    with exclusive_lock(LockName.SUBJECTS), transaction.atomic():
        delete_images(apps, list(find_orphan_images().values_list("pk", flat=True)))


def _delete_orphan_files(modified_after: datetime | None = None) -> None:
    for name in find_orphan_files(modified_after=modified_after):
        default_storage.delete(name)


def _delete_expired_erasures() -> None:
    """Delete the records that no spooled upload needs. The caller has checked that no import is running."""
    earlier_uploads = Upload.objects.exclude(spool_key="").filter(created_at__lte=OuterRef("erased_at"))
    Erasure.objects.filter(~Exists(earlier_uploads), cleaned_up=True).delete()


def _compact_sqlite() -> bool:
    """Remove deleted rows from unused page space and the write-ahead log. False if a reader prevents it."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return True
    with connection.cursor() as cursor:
        cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        if cursor.fetchone()[0] <= MAX_VACUUM_BYTES:
            # It needs free disk space. Without it, secure_delete has still overwritten the freed pages.
            with suppress(OperationalError):
                cursor.execute("VACUUM")
        is_blocked, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_blocked
