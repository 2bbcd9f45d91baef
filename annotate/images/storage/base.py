"""The interface of the storage backends, of which there is one for each media type."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import IO, NamedTuple

from annotate.images.models import Image
from inference.imaging.dicom.burned_in import Box
from inference.imaging.types import ImageMetadata


class StoredFile(NamedTuple):
    name: str
    checksum: str
    """The value for `Image.checksum`: a SHA-256 of the pixels or, for a recording, of the file."""


class StorageBackend[ContentT](ABC):
    """Reads, verifies and rewrites the stored files of one media type, whose content is a `ContentT`."""

    @abstractmethod
    def load_content(self, image: Image, metadata: ImageMetadata) -> ContentT:
        """Return the content of `image`. `metadata` may hold a project's calibration."""

    @abstractmethod
    def is_intact(self, image: Image) -> bool:
        """Return whether the stored content matches `image.checksum`. Raises if it cannot be read."""

    @abstractmethod
    def is_intact_copy(self, file: IO[bytes], image: Image) -> bool:
        """Return whether `file` is as the file of `image` was written. Faster than `is_intact`."""

    @abstractmethod
    def write_redacted(self, image: Image, boxes: Sequence[Box]) -> StoredFile:
        """Store a copy of `image` with `boxes` overwritten in every frame."""
