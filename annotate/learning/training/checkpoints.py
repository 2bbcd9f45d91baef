"""Training checkpoints, kept in shared storage so that a worker on any host can resume."""

import shutil
from pathlib import Path

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage

from annotate.common.storage import delete_directory, is_local_storage, list_directory, walk_files
from annotate.learning.models import ModelVersion


class Checkpoints:
    """The checkpoints of one version. `directory` is in storage if that is local, and else a local copy."""

    def __init__(self, version: ModelVersion) -> None:
        self._project_prefix = f"training/{version.project_id}"
        self._version_id = str(version.pk)
        self.directory = Path(settings.MEDIA_ROOT, self._project_prefix, self._version_id)
        self._uploaded_mtimes: dict[Path, int] = {}

    def download(self) -> None:
        """Download this version's checkpoints. Delete the project's other checkpoints, which are large."""
        version_ids, _ = list_directory(self._project_prefix)
        for stale_id in set(version_ids) - {self._version_id}:
            delete_directory(f"{self._project_prefix}/{stale_id}")
        if is_local_storage():
            return
        shutil.rmtree(self.directory.parent, ignore_errors=True)
        for name in walk_files(f"{self._project_prefix}/{self._version_id}"):
            path = Path(settings.MEDIA_ROOT, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with default_storage.open(name) as source, path.open("wb") as destination:
                shutil.copyfileobj(source, destination)
            self._uploaded_mtimes[path] = path.stat().st_mtime_ns

    def upload_changes(self) -> None:
        if is_local_storage():
            return
        for path in self.directory.rglob("*.safetensors"):
            mtime_ns = path.stat().st_mtime_ns
            if self._uploaded_mtimes.get(path) != mtime_ns:
                with path.open("rb") as stream:
                    default_storage.save(path.relative_to(settings.MEDIA_ROOT).as_posix(), File(stream))
                self._uploaded_mtimes[path] = mtime_ns

    def delete(self) -> None:
        delete_directory(f"{self._project_prefix}/{self._version_id}")
        shutil.rmtree(self.directory, ignore_errors=True)
