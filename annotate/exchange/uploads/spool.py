"""The spool of chunked, resumable uploads.

It holds the only identified copy of the files and their names, encrypted with a key for each upload, and is
deleted when the import ends. It is in shared storage, so that any web process or worker can use it.
"""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from annotate.accounts.models import User
from annotate.common.http import ConflictError
from annotate.common.storage import delete_directory, is_local_storage, list_directory
from annotate.common.temporary_directories import create_temporary_directory
from annotate.exchange.models import SpooledFile, Upload
from annotate.exchange.uploads.schemas import UploadedFile, UploadRequest
from annotate.images.pseudonyms import get_pseudonyms
from annotate.jobs.models import Job
from annotate.projects.models import Project
from inference.common.errors import UserError

ROOT = "spool"
UPLOAD_TIMEOUT = timedelta(hours=6)
COPIES_ON_DISK = 3
"""Peak disk use: the spool, the worker's decrypted copy and the stored images."""
NONCE_BYTES = 12
SPOOL_DELETED_MESSAGE = "This upload's files are gone. Send them again."


class Manifest(UploadRequest):
    key: str
    """Encrypts the names in the final report. After the import only the uploader has it."""


def _write_encrypted(upload: Upload, name: str, content: bytes) -> None:
    nonce = secrets.token_bytes(NONCE_BYTES)
    ciphertext = AESGCM(bytes.fromhex(upload.spool_key)).encrypt(nonce, content, name.encode())
    default_storage.save(f"{ROOT}/{upload.folder.hex}/{name}", ContentFile(nonce + ciphertext))


def _read_encrypted(upload: Upload, name: str) -> bytes:
    if not upload.spool_key:
        raise UserError(SPOOL_DELETED_MESSAGE)
    try:
        with default_storage.open(f"{ROOT}/{upload.folder.hex}/{name}") as stored:
            nonce, ciphertext = stored.read(NONCE_BYTES), stored.read()
        return AESGCM(bytes.fromhex(upload.spool_key)).decrypt(nonce, ciphertext, name.encode())
    except FileNotFoundError, InvalidTag:
        raise UserError(SPOOL_DELETED_MESSAGE) from None


def read_manifest(upload: Upload) -> Manifest:
    return Manifest.model_validate_json(_read_encrypted(upload, "manifest"))


def start_upload(*, project: Project, user: User, request: UploadRequest) -> Upload:
    """Create an upload for `request`, or return the unfinished upload of an identical request."""
    digest = get_pseudonyms().hash_value("upload", request.model_dump_json())
    for unfinished_upload in project.uploads.filter(user=user, digest=digest, job=None).exclude(spool_key=""):
        if default_storage.exists(f"{ROOT}/{unfinished_upload.folder.hex}/manifest"):
            return unfinished_upload
    required_bytes = COPIES_ON_DISK * sum(file.size for file in request.files)
    if is_local_storage() and required_bytes > (free_bytes := shutil.disk_usage(settings.DATA_DIR).free):
        raise UserError(
            f"These files need {required_bytes / 1e9:,.1f} GB, "
            f"and the server has {free_bytes / 1e9:,.1f} GB free."
        )
    with transaction.atomic():
        upload = project.uploads.create(user=user, digest=digest, spool_key=secrets.token_hex(32))
        SpooledFile.objects.bulk_create(
            SpooledFile(upload=upload, number=file_index, size=file.size)
            for file_index, file in enumerate(request.files)
        )
    manifest = Manifest(**dict(request), key=Fernet.generate_key().decode())
    _write_encrypted(upload, "manifest", manifest.model_dump_json().encode())
    return upload


def get_received_sizes(upload: Upload) -> list[int]:
    """Return the number of bytes received for each file of `upload`."""
    return list(upload.files.order_by("number").values_list("received", flat=True))


def append_chunk(*, upload: Upload, file_index: int, offset: int, chunk: bytes) -> int:
    """Store `chunk` at byte `offset` of a file, and return the file's received size. Idempotent."""
    if upload.job_id or not upload.spool_key:
        raise UserError("This upload is over. Start another.")
    end = offset + len(chunk)
    # The loop repeats only if a concurrent request stored the same byte range.
    while file := upload.files.filter(number=file_index, size__gte=end).first():
        if offset > file.received:
            raise ConflictError("An earlier piece of this file is missing.", received=file.received)
        if end <= file.received:
            return file.received
        name = secrets.token_hex(8)
        _write_encrypted(upload, name, chunk[file.received - offset :])
        with transaction.atomic():
            Upload.objects.filter(pk=upload.pk).update(touched_at=timezone.now())
            unchanged = upload.files.filter(pk=file.pk, received=file.received)
            if unchanged.update(received=end, pieces=[*file.pieces, name]):
                return end
    raise UserError("This piece lies outside the files that were announced.")


@contextmanager
def unpack_upload(upload: Upload) -> Iterator[list[tuple[Path, UploadedFile]]]:
    """Decrypt the files into a temporary directory. Extensions are kept, because they identify tables."""
    files, chunk_names = read_manifest(upload).files, dict(upload.files.values_list("number", "pieces"))
    if len(chunk_names) != len(files):
        raise UserError(SPOOL_DELETED_MESSAGE)
    with create_temporary_directory() as directory:
        unpacked_files = []
        for file_index, file in enumerate(files):
            extension = re.search(r"\.[a-z]{1,5}$", file.name.lower())
            path = directory / f"{file_index}{extension[0] if extension else ''}"
            with path.open("wb") as stream:
                stream.writelines(_read_encrypted(upload, name) for name in chunk_names[file_index])
            unpacked_files.append((path, file))
        yield unpacked_files


def delete_spool(upload: Upload) -> None:
    """Delete the files and the key of `upload`, so that versioned copies in a bucket are unreadable too."""
    try:
        with transaction.atomic():
            Upload.objects.filter(pk=upload.pk).update(spool_key="")
            upload.files.all().delete()
    finally:
        delete_directory(f"{ROOT}/{upload.folder.hex}")


def delete_stale_spools() -> None:
    """Delete identified files whose import has ended, was cancelled or never started."""
    # List directories before rows, because an upload's row is created before its directory.
    directories, active_uploads = list_directory(ROOT)[0], Upload.objects.exclude(spool_key="")
    is_expired = Q(job=None, touched_at__lt=timezone.now() - UPLOAD_TIMEOUT)
    for upload in active_uploads.filter(is_expired | Q(job__isnull=False) & ~Q(job__state__in=Job.OPEN)):
        delete_spool(upload)
    for directory in set(directories) - {
        directory_id.hex for directory_id in active_uploads.values_list("folder", flat=True)
    }:
        delete_directory(f"{ROOT}/{directory}")
