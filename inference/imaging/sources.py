"""Enumeration of input files in directories, nested ZIP archives and DICOMDIR trees."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import IO

from inference.common.errors import UserError
from inference.imaging import limits

_SYSTEM_FILES = {"dicomdir", "thumbs.db", "desktop.ini", "sha256sums"}
_DOCUMENT = re.compile(r"\.([ct]sv|txt|md|jsonl?|xml|ya?ml|xlsx?|ods|pdf|html?|inf)$", re.IGNORECASE)
_SUPPORTED_COMPRESSION = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, NotImplementedError)


@dataclass(frozen=True, slots=True)
class Source:
    """An input file. Its name may identify a patient, so only the uploader sees it."""

    name: str
    read: Callable[[], bytes]
    """Returns the content, or raises `UserError`."""
    is_document: bool = False
    """Whether it is a table or text file found among the images, which is skipped without an error."""
    stream: Callable[[], IO[bytes]] | None = None

    def open(self) -> IO[bytes]:
        """Return a stream, for content that may exceed memory."""
        try:
            if self.stream:
                return self.stream()
        except _ZIP_ERRORS:
            pass  # `read` says why.
        return BytesIO(self.read())


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise UserError("it is not a file")
        limits.check_file_size(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"it cannot be read: {(error.strerror or 'unknown cause').lower()}") from None


def find_sources(path: Path, archives: ExitStack, name: str | None = None) -> list[Source]:
    """Return each file at or under `path`. Archive members are readable until `archives` closes.

    Nothing is extracted to disk, so paths inside an archive cannot cause path traversal.
    """
    if name is None and path.name.upper() == "DICOMDIR" and path.is_file():
        # Walking finds every file that the index lists, whatever case the disc gave their names.
        path = path.parent
    display_name = name or str(path)
    sources = (
        _walk_directory(path, archives)
        if path.is_dir()
        else _expand_file(path, display_name, archives, is_discovered=bool(name))
    )
    return list(sources) or [_build_failing_source(display_name, "it holds no files")]


def _walk_directory(path: Path, archives: ExitStack) -> Iterator[Source]:
    visited = set()
    unreadable: list[OSError] = []
    for directory, subdirectories, files in os.walk(path, followlinks=True, onerror=unreadable.append):
        if (real_path := os.path.realpath(directory)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(entry for entry in subdirectories if not is_system_file(f"{entry}/"))
        for file in (Path(directory, entry) for entry in sorted(files) if not is_system_file(entry)):
            yield from _expand_file(file, str(file), archives, is_discovered=True)
    for error in unreadable:
        yield _build_failing_source(str(error.filename), "this folder cannot be read")


def is_system_file(path: str) -> bool:
    """Return whether `path` is a hidden or operating system file. A directory's path ends with a slash."""
    parts = path.casefold().split("/")
    hidden = any(part == "__macosx" or (part.startswith(".") and part not in (".", "..")) for part in parts)
    return hidden or parts[-1] in _SYSTEM_FILES


def _is_document(name: str) -> bool:
    return _DOCUMENT.search(name) is not None


def _expand_file(path: Path, name: str, archives: ExitStack, *, is_discovered: bool) -> Iterator[Source]:
    if not _is_document(name) and _has_zip_signature(path):
        yield from _expand_archive(path, path.stat().st_size, name, archives, depth=1)
    else:
        stream = (lambda: path.open("rb")) if path.is_file() else None
        yield Source(name, partial(read_bytes, path), is_discovered and _is_document(name), stream)


def _has_zip_signature(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as stream:
            return stream.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
    except OSError:
        return False


def _expand_archive(
    file: Path | IO[bytes], size: int, name: str, archives: ExitStack, depth: int
) -> list[Source]:
    try:
        archive = archives.enter_context(zipfile.ZipFile(file))
        members = sorted(archive.infolist(), key=lambda member: member.header_offset)
        uncompressed_size = sum(member.file_size for member in members)
        _check_compression_ratio(uncompressed_size, size)
        if uncompressed_size > limits.MAX_ARCHIVE_BYTES:
            raise UserError(f"it unpacks to more than the limit of {limits.MAX_ARCHIVE_BYTES // 10**9} GB")
        sources = []
        # Seeking backwards in a nested archive decompresses it again from the start, so serialise reads.
        read_lock = Lock() if depth > 1 else nullcontext()
        for member in members:
            member_path = member.filename.replace("\\", "/")
            if member_path.endswith("/") or is_system_file(member_path):
                continue
            if member.flag_bits & 1:
                raise UserError("it is protected by a password; unpack it first")
            if not member_path.casefold().endswith(".zip"):
                read = partial(_read_member, archive, member, read_lock)
                is_streamable = depth == 1 and member.compress_type in _SUPPORTED_COMPRESSION
                open_member = partial(archive.open, member) if is_streamable else None
                sources.append(Source(f"{name}/{member_path}", read, _is_document(member_path), open_member))
            elif depth == limits.MAX_ARCHIVE_DEPTH:
                raise UserError(f"archives are nested more than the limit of {depth} deep")
            else:
                stream = archives.enter_context(archive.open(member))
                # Apportion the outer archive's size, so that the compression limit applies across nesting
                # levels.
                compressed_size = size * member.file_size // max(uncompressed_size, 1)
                sources += _expand_archive(
                    stream, compressed_size, f"{name}/{member_path}", archives, depth + 1
                )
            if len(sources) > limits.MAX_ARCHIVE_FILES:
                raise UserError(f"it holds more than the limit of {limits.MAX_ARCHIVE_FILES:,} files")
        return sources
    except UserError as error:
        return [_build_failing_source(name, str(error))]
    except _ZIP_ERRORS:
        return [_build_failing_source(name, "it is a damaged or unfinished ZIP archive")]


def _check_compression_ratio(uncompressed_size: int, compressed_size: int) -> None:
    if uncompressed_size > max(limits.MAX_INFLATED_BYTES, compressed_size * limits.MAX_COMPRESSION_RATIO):
        raise UserError(f"it unpacks to more than the limit of {limits.MAX_COMPRESSION_RATIO} times its size")


def _read_member(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, read_lock: AbstractContextManager[object]
) -> bytes:
    limits.check_file_size(member.file_size)
    _check_compression_ratio(member.file_size, member.compress_size)
    if member.compress_type not in _SUPPORTED_COMPRESSION:
        raise UserError("its archive uses an unusual compression; unpack it first")
    try:
        with read_lock, archive.open(member) as stream:
            return stream.read(member.file_size)
    except _ZIP_ERRORS:
        raise UserError("it is damaged inside its archive") from None


def _build_failing_source(name: str, cause: str) -> Source:
    def raise_error() -> bytes:
        raise UserError(cause)

    return Source(name, raise_error)
