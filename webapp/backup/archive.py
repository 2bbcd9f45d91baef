"""A backup is a ZIP archive of a SQLite database, the stored files that it names, and the encrypted keys.

The database is SQLite whatever the installation uses, so that a later version can migrate it.
"""

import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.loader import MigrationLoader
from django.db.models import F

from annotate.accounts.audit import record_audit_event
from annotate.common.locks import storage_write_lock
from annotate.common.temporary_directories import create_temporary_directory
from annotate.exchange.models import Upload
from annotate.exchange.privacy.orphans import iterate_stored_names
from annotate.images.models import MEDIA_TYPE_FIELDS, Image
from annotate.images.storage.backends import is_intact_copy
from annotate.images.storage.integrity import has_digest
from annotate.jobs.models import Job
from annotate.jobs.recovery import requeue_jobs
from annotate.learning.models import ModelVersion
from annotate.projects.models import Project
from inference.common.errors import UserError
from webapp.backup.databases import copy_sqlite, open_snapshot_database, replace_rows
from webapp.backup.keys import read_keys, save_recovery_key, write_keys

DATABASE_ENTRY = "tipline.sqlite3"
MAX_SNAPSHOT_ATTEMPTS = 3
_ARCHIVE_ERRORS = (BadZipFile, KeyError, zlib.error)

type ChecksumOwner = Image | ModelVersion | None
"""The row that records a stored file's checksum, or None if no row does."""


def _get_checksum_owners(alias: str = DEFAULT_DB_ALIAS) -> dict[str, ChecksumOwner]:
    """Return the checksum owner of every stored file in the database `alias`, by file name."""
    owners: dict[str, ChecksumOwner] = dict.fromkeys(iterate_stored_names(alias))
    images = Image.objects.using(alias).only("file", "checksum", "frames", *MEDIA_TYPE_FIELDS)
    versions = ModelVersion.objects.using(alias).exclude(weights="").only("weights", "checksum")
    owners.update((str(image.file.name), image) for image in images.iterator())
    owners.update((str(version.weights.name), version) for version in versions)
    return owners


def _verify_file(file: IO[bytes], owner: ChecksumOwner) -> bool:
    """Return whether `file` is readable and matches the checksum of `owner`."""
    with suppress(OSError, *_ARCHIVE_ERRORS):
        if isinstance(owner, Image):
            return is_intact_copy(file, owner)
        if owner:
            return has_digest(file, owner.checksum)
        # Reading a ZIP entry to its end verifies its CRC.
        while file.read(2**20):
            pass
        return True
    return False


def _is_intact_in_storage(name: str, owner: ChecksumOwner) -> bool:
    with suppress(FileNotFoundError), default_storage.open(name) as file:
        return _verify_file(file, owner)
    return False


def _is_intact_in_archive(archive: ZipFile, name: str, owner: ChecksumOwner) -> bool:
    with suppress(*_ARCHIVE_ERRORS), archive.open(f"files/{name}") as file:
        return _verify_file(file, owner)
    return False


def has_user_data() -> bool:
    return Project.objects.exists() or Image.objects.exists()


def write_backup(path: Path, *, encrypt_keys: bool = True) -> list[str]:
    """Write a backup to `path`, and return the names of stored files that are missing or corrupt.

    Those files are copied from the previous backup at `path`, if it has intact copies. The server can be
    running.
    """
    # Without the server's environment, as under cron, an empty backup would replace a valid one.
    if not has_user_data():
        raise UserError(
            f"Nothing was written, as the installation in {settings.DATA_DIR} has no project. "
            "Set TIPLINE_DATA, and DATABASE_URL if it is used, as for the server."
        )
    key_path = save_recovery_key() if encrypt_keys else None
    with TemporaryDirectory(dir=path.parent, prefix=".tipline-") as directory:
        database_path, temporary_path = Path(directory, DATABASE_ENTRY), Path(directory, "backup")
        temporary_path.touch(mode=0o600)
        with ZipFile(temporary_path, "w") as archive:
            copied_names: set[str] = set()
            # A file can be replaced or erased after the snapshot, in which case a new snapshot is taken.
            for _ in range(MAX_SNAPSHOT_ATTEMPTS):
                owners = _write_snapshot(database_path)
                for name in owners.keys() - copied_names:
                    if _add_file(archive, name, owners[name]):
                        copied_names.add(name)
                missing_files = {name: owners[name] for name in owners.keys() - copied_names}
                if not missing_files:
                    break
            _copy_from_previous_backup(missing_files, path, archive)
            archive.write(database_path, DATABASE_ENTRY, ZIP_DEFLATED, compresslevel=1)
            write_keys(archive, key_path)
        with temporary_path.open("rb") as archive_file:
            os.fsync(archive_file.fileno())
        temporary_path.replace(path)
    record_audit_event("made a backup", user=None)
    return sorted(missing_files)


def _write_snapshot(database_path: Path) -> dict[str, ChecksumOwner]:
    """Write a database snapshot to `database_path`, and return the checksum owners of its files."""
    if connection.vendor == "sqlite":
        copy_sqlite(database_path)
    with open_snapshot_database(database_path) as alias:
        if connection.vendor != "sqlite":
            replace_rows(source=DEFAULT_DB_ALIAS, target=alias)
        _delete_credentials(alias)
        return _get_checksum_owners(alias)


def _delete_credentials(alias: str) -> None:
    """Overwrite the session keys and the keys of unfinished uploads in the snapshot `alias`."""
    with connections[alias].cursor() as cursor:
        cursor.execute("PRAGMA secure_delete=ON")
    Session.objects.using(alias).all().delete()
    Upload.objects.using(alias).update(spool_key="")


def _add_file(archive: ZipFile, name: str, owner: ChecksumOwner) -> bool:
    """Add the stored file `name` to `archive` if it is intact, and return whether it was added."""
    try:
        source = default_storage.open(name)
    except FileNotFoundError:
        return False
    with source:
        if not _verify_file(source, owner):
            return False
        source.seek(0)
        _write_entry(archive, name, source)
    return True


def _write_entry(archive: ZipFile, name: str, source: IO[bytes]) -> None:
    with archive.open(f"files/{name}", "w", force_zip64=True) as target:
        shutil.copyfileobj(source, target)


def _copy_from_previous_backup(
    missing_files: dict[str, ChecksumOwner], previous_path: Path, archive: ZipFile
) -> None:
    if missing_files and is_backup(previous_path):
        with ZipFile(previous_path) as previous_archive:
            for name, owner in missing_files.items():
                if _is_intact_in_archive(previous_archive, name, owner):
                    with previous_archive.open(f"files/{name}") as source:
                        _write_entry(archive, name, source)


def is_backup(path: Path) -> bool:
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return DATABASE_ENTRY in archive.namelist()
    return False


def repair_from_backup(backup_path: Path) -> int:
    """Restore each corrupt or missing file that is intact in `backup_path`, and return their count.

    Redaction gives a file a new name, so redacted text is never restored.
    """
    with ZipFile(backup_path) as archive:
        return sum(
            _repair_file(archive, name, owner)
            for name, owner in _get_checksum_owners().items()
            if not _is_intact_in_storage(name, owner) and _is_intact_in_archive(archive, name, owner)
        )


def _repair_file(archive: ZipFile, name: str, owner: ChecksumOwner) -> bool:
    _restore_file(archive, name)
    # Incrementing the version makes the model predict the image again.
    if isinstance(owner, Image) and not (
        Image.objects.filter(pk=owner.pk, file=name).update(version=F("version") + 1)
    ):
        # The image was erased or redacted concurrently.
        default_storage.delete(name)
        return False
    return True


@storage_write_lock()
def restore_backup(path: Path, key_file: Path | None = None) -> None:
    """Restore the backup `path`. Rows are written last and atomically, so a failure can be retried."""
    if has_user_data():
        raise UserError(
            "This installation already holds work. Restore into an empty TIPLINE_DATA or database."
        )
    try:
        with ZipFile(path) as archive, create_temporary_directory() as directory:
            keys = read_keys(archive, key_file)
            if os.environ.get("TIPLINE_PSEUDONYM_KEY", keys["pseudonym"]) != keys["pseudonym"]:
                raise UserError(
                    "TIPLINE_PSEUDONYM_KEY differs from the backup's. Unset it, or set the original."
                )
            with open_snapshot_database(Path(archive.extract(DATABASE_ENTRY, directory))) as alias:
                loader = MigrationLoader(connections[alias])
                if loader.applied_migrations.keys() - loader.graph.nodes.keys():
                    raise UserError("This backup was made by a newer Tipline. Upgrade, then restore it.")
                _restore_files(archive, alias)
                _restore_keys(keys)
                replace_rows(source=alias, target=DEFAULT_DB_ALIAS)
    except _ARCHIVE_ERRORS as error:
        raise UserError(f"This is not a whole Tipline backup: {error}") from None
    requeue_jobs(Job.objects.all(), stalled=False)
    record_audit_event("restored a backup", user=None)


def _restore_files(archive: ZipFile, alias: str) -> None:
    entry_names = set(archive.namelist())
    for name in iterate_stored_names(alias):
        if f"files/{name}" in entry_names:
            _restore_file(archive, name)


def _restore_file(archive: ZipFile, name: str) -> None:
    with archive.open(f"files/{name}") as source:
        default_storage.delete(name)
        default_storage.save(name, File(source))


def _restore_keys(keys: dict[str, str]) -> None:
    for name, key in keys.items():
        if (path := settings.DATA_DIR / "keys" / name).exists():
            path.write_text(key)
