"""Classification of disk, database and object storage failures."""

import errno
import shutil
import sqlite3
from enum import StrEnum

from django.conf import settings
from django.db import InterfaceError, OperationalError

POSTGRESQL_DISK_FULL_SQLSTATE = "53100"


class InfrastructureFailure(StrEnum):
    DISK_FULL = "disk_full"
    DATABASE_UNAVAILABLE = "database_unavailable"
    STORAGE_UNAVAILABLE = "storage_unavailable"

    @property
    def message(self) -> str:
        """The explanation that is shown to users."""
        return _MESSAGES[self]

    @property
    def is_transient(self) -> bool:
        """Whether a job that fails with this cause should be retried."""
        return self is not InfrastructureFailure.DISK_FULL


_MESSAGES = {
    InfrastructureFailure.DISK_FULL: (
        "The server's disk is full, so this was not saved. Tell your IT team; earlier work is safe."
    ),
    InfrastructureFailure.DATABASE_UNAVAILABLE: (
        "The database is not answering, so this was not saved. Try again in a moment."
    ),
    InfrastructureFailure.STORAGE_UNAVAILABLE: (
        "The file storage is not answering. Try again in a moment, then tell your IT team."
    ),
}


def classify_infrastructure_error(error: BaseException) -> InfrastructureFailure | None:
    """Return the infrastructure failure that `error` indicates, or None for any other error."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return InfrastructureFailure.DISK_FULL
    if isinstance(error, OperationalError | InterfaceError):
        # SQLite reports some writes to a full disk as plain I/O errors.
        if _has_disk_full_code(error.__cause__) or not shutil.disk_usage(settings.DATA_DIR).free:
            return InfrastructureFailure.DISK_FULL
        return InfrastructureFailure.DATABASE_UNAVAILABLE
    # Matched by module name, because boto3 is an optional dependency.
    if type(error).__module__.startswith(("botocore", "boto3")):
        return InfrastructureFailure.STORAGE_UNAVAILABLE
    return None


def _has_disk_full_code(driver_error: BaseException | None) -> bool:
    return (
        getattr(driver_error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(driver_error, "sqlstate", None) == POSTGRESQL_DISK_FULL_SQLSTATE
    )
