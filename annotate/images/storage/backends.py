"""Selects the storage backend of an image by its media type."""

from typing import IO, Any

from annotate.images.models import Image
from annotate.images.storage.base import StorageBackend
from annotate.images.storage.clips import ClipStorage
from annotate.images.storage.radiographs import RadiographStorage
from annotate.images.storage.recordings import RecordingStorage
from inference.imaging.types import MediaType

STORAGE_BACKENDS: dict[MediaType, StorageBackend[Any]] = {
    MediaType.RADIOGRAPH: RadiographStorage(),
    MediaType.CLIP: ClipStorage(),
    MediaType.RECORDING: RecordingStorage(),
}


def get_storage_backend(image: Image) -> StorageBackend[Any]:
    return STORAGE_BACKENDS[image.media_type]


def is_intact(image: Image) -> bool:
    """Return whether the stored file of `image` is readable and matches `image.checksum`."""
    try:
        return get_storage_backend(image).is_intact(image)
    except OSError, RuntimeError, ValueError:
        return False


def is_intact_copy(file: IO[bytes], image: Image) -> bool:
    """Return whether `file`, in storage or in a backup, matches the checksum stored for `image`."""
    return get_storage_backend(image).is_intact_copy(file, image)
