"""The directories that hold attempts until they are stored as recordings."""

from pathlib import Path

from django.conf import settings


def get_attempts_root() -> Path:
    return Path(settings.DATA_DIR, "attempts")


def list_pending_directories() -> list[Path]:
    return sorted(get_attempts_root().glob("*/"))
