"""Helpers for the file storage that all processes share: the local disk by default, or an S3 bucket."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage


class DiskStorage(FileSystemStorage):
    """File system storage that syncs each file to disk before returning, and deletes a partial write."""

    def _save(self, name: str, content: File[Any]) -> str:
        try:
            name = str(super()._save(name, content))  # type: ignore[misc]
            with Path(self.path(name)).open("rb") as file:
                os.fsync(file.fileno())
        except OSError:
            self.delete(name)
            raise
        return name


def is_local_storage() -> bool:
    return isinstance(default_storage, FileSystemStorage)


def list_directory(directory: str) -> tuple[list[str], list[str]]:
    """Return the subdirectory names and file names in the storage `directory`, which need not exist."""
    try:
        return default_storage.listdir(directory)
    except FileNotFoundError:
        return [], []


def walk_files(directory: str) -> Iterator[str]:
    subdirectories, files = list_directory(directory)
    yield from (f"{directory}/{name}" for name in files)
    for name in subdirectories:
        yield from walk_files(f"{directory}/{name}")


def delete_directory(directory: str) -> None:
    subdirectories, files = list_directory(directory)
    for name in subdirectories:
        delete_directory(f"{directory}/{name}")
    for name in files:
        default_storage.delete(f"{directory}/{name}")
    if is_local_storage():
        with suppress(OSError):
            default_storage.delete(directory)
