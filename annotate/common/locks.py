"""Installation-wide locks that a killed process releases at once.

They are advisory locks on PostgreSQL, where processes may run on several machines, and file locks on SQLite.
Acquire them in this order: `storage_write_lock`, `exclusive_lock`, then row locks (cases by ascending ID).
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from enum import Enum

from django.conf import settings
from django.db import Error, connection, transaction
from filelock import FileLock

from annotate.common.temporary_directories import create_temporary_directory, find_temporary_directories

_WRITER_PREFIX = "writer-"
_WRITER_NAMESPACE = int.from_bytes(b"tipw")
"""The high 32 bits of a writer's advisory lock key. The low 32 bits are its start time, in Unix seconds."""
_WRITER_COMMIT_KEY = int.from_bytes(b"tipc")


class LockName(Enum):
    """Each value is an advisory lock key."""

    MIGRATE = int.from_bytes(b"tipline")
    SUBJECTS = int.from_bytes(b"subject")
    """Held to create, join or erase subjects, images, reports and pending table rows."""
    CLEANUP = int.from_bytes(b"cleanup")


@contextmanager
def _advisory_lock(key: int, *, shared: bool = False) -> Iterator[None]:
    suffix = "_shared" if shared else ""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_lock{suffix}(%s)", [key])
    try:
        yield
    finally:
        # A lost connection has released the lock already.
        with suppress(Error), connection.cursor() as cursor:
            cursor.execute(f"SELECT pg_advisory_unlock{suffix}(%s)", [key])


@contextmanager
def exclusive_lock(name: LockName) -> Iterator[None]:
    """Block until no other thread or process holds `name`. Not reentrant; acquire it outside transactions."""
    if connection.vendor == "postgresql":
        with _advisory_lock(name.value):
            yield
    else:
        with FileLock(settings.DATA_DIR / f"{name.name.lower()}.lock"):
            yield


@contextmanager
def storage_write_lock() -> Iterator[None]:
    """Hold this shared lock from storing a file until its row is saved, or the file counts as an orphan."""
    started_s = int(time.time())
    if connection.vendor != "postgresql":
        with create_temporary_directory(f"{_WRITER_PREFIX}{started_s}-"):
            yield
        return
    with _advisory_lock(_WRITER_NAMESPACE << 32 | started_s, shared=True):
        if connection.in_atomic_block:
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock_shared(%s)", [_WRITER_COMMIT_KEY])
        yield


def get_oldest_writer_start() -> datetime | None:
    """Return the start time of the oldest holder of `storage_write_lock`, or None if it has no holder."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND classid::bigint = %s "
                "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
                [_WRITER_NAMESPACE],
            )
            start_times_s = [started_s for (started_s,) in cursor.fetchall()]
    else:
        names = [directory.name for directory in find_temporary_directories(in_use=True)]
        start_times_s = [int(name.split("-")[1]) for name in names if name.startswith(_WRITER_PREFIX)]
    return datetime.fromtimestamp(min(start_times_s), UTC) if start_times_s else None


def wait_for_writer_commits() -> None:
    """Block until the transactions in which `storage_write_lock` was acquired have ended."""
    # On SQLite, beginning a transaction waits for the one in progress.
    with transaction.atomic(), connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [_WRITER_COMMIT_KEY])
