"""Local temporary directories. Each is locked while in use, so those of killed processes can be detected."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings


def get_temporary_root() -> Path:
    root = Path(settings.DATA_DIR, "scratch")
    root.mkdir(mode=0o700, exist_ok=True)
    return root


@contextmanager
def _lock_directory(directory: Path | str, operation: int = fcntl.LOCK_EX) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def create_temporary_directory(prefix: str = "") -> Iterator[Path]:
    """Yield a new directory under the temporary root, locked until the context exits and deletes it."""
    with ExitStack() as stack:
        with _lock_directory(root := get_temporary_root()):
            directory = TemporaryDirectory(prefix=prefix, dir=root, ignore_cleanup_errors=True)
            stack.enter_context(_lock_directory(directory.name))
        yield Path(stack.enter_context(directory))


def find_temporary_directories(*, in_use: bool) -> list[Path]:
    """Return the directories that a process holds or, if `in_use` is False, those that none holds."""
    matches = []
    with _lock_directory(root := get_temporary_root()):
        for directory in root.iterdir():
            try:
                with suppress(FileNotFoundError), _lock_directory(directory, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    if not in_use:
                        matches.append(directory)
            except BlockingIOError:
                if in_use:
                    matches.append(directory)
    return matches


def delete_stale_directories() -> list[str]:
    """Delete the temporary directories that no process has locked, and return their names."""
    directories = find_temporary_directories(in_use=False)
    for directory in directories:
        with suppress(FileNotFoundError):
            shutil.rmtree(directory)
    return [directory.name for directory in directories]
