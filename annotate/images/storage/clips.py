"""Clip storage: one file of concatenated lossless PNG frames, followed by their offsets.

Any frame takes one read, and the browser shows exactly the pixels that are tracked and exported.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

import cv2
import numpy as np
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from numpy.typing import NDArray

from annotate.images.models import Image
from annotate.images.storage.base import StorageBackend, StoredFile
from annotate.images.storage.integrity import CorruptFileError, generate_file_name, open_file, verify_png
from annotate.images.storage.rows import build_image, save_generated_image
from inference.imaging.dicom.burned_in import Box, redact_regions
from inference.imaging.dicom.deidentification import Identity, RetainedAttributes
from inference.imaging.types import ImageMetadata, MediaType

if TYPE_CHECKING:
    from inference.imaging.video.clips import Clip

GrayscaleFrame = NDArray[np.uint8]
_OFFSET = np.dtype("<u8")


def encode_png(pixels: GrayscaleFrame) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def write_frames(frames: Iterable[GrayscaleFrame]) -> StoredFile:
    """Stream `frames` into a new stored file, followed by their maximum intensity projection."""
    digest, offsets, max_projection = hashlib.sha256(), [0], None
    with TemporaryFile(dir=settings.DATA_DIR) as stream:
        for frame in frames:
            digest.update(frame.tobytes())
            max_projection = frame if max_projection is None else np.maximum(max_projection, frame)
            offsets.append(offsets[-1] + stream.write(encode_png(frame)))
        assert max_projection is not None
        offsets.append(offsets[-1] + stream.write(encode_png(max_projection)))
        stream.write(np.array(offsets, _OFFSET).tobytes())
        return StoredFile(default_storage.save(generate_file_name(".clip"), File(stream)), digest.hexdigest())


class StoredFrames:
    """Random access to the frames of an open clip. Not thread-safe."""

    def __init__(self, stream: IO[bytes], count: int) -> None:
        self._stream, self._count = stream, count
        if (index_offset := stream.seek(0, 2) - (count + 2) * _OFFSET.itemsize) < 0:
            raise CorruptFileError
        stream.seek(index_offset)
        self._offsets: list[int] = np.frombuffer(stream.read(), _OFFSET).tolist()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, frame: int, /) -> GrayscaleFrame:
        if not 0 <= frame < self._count:
            raise IndexError(frame)
        return self._decode_frame(frame)

    def __iter__(self) -> Iterator[GrayscaleFrame]:
        return map(self._decode_frame, range(self._count))

    def read_max_projection(self) -> GrayscaleFrame:
        """Return the maximum intensity projection, which shows bright text from any frame."""
        return self._decode_frame(self._count)

    def read_png(self, frame: int) -> bytes:
        start, end = self._offsets[frame : frame + 2]
        if not start < end <= self._offsets[-1] <= self._stream.seek(0, 2):
            raise CorruptFileError
        self._stream.seek(start)
        return verify_png(self._stream.read(end - start))

    def verify(self) -> None:
        """Raise `CorruptFileError` if a PNG fails its CRC check. No frame is decoded."""
        for frame in range(self._count + 1):
            self.read_png(frame)

    def _decode_frame(self, frame: int) -> GrayscaleFrame:
        pixels = cv2.imdecode(np.frombuffer(self.read_png(frame), np.uint8), cv2.IMREAD_GRAYSCALE)
        if pixels is None:
            raise CorruptFileError
        return np.asarray(pixels, np.uint8)


@contextmanager
def open_frames(image: Image) -> Iterator[StoredFrames]:
    with open_file(image) as stream:
        yield StoredFrames(stream, image.frames)


def load_frame(image: Image, frame: int) -> GrayscaleFrame:
    with open_frames(image) as frames:
        return frames[frame]


def load_clip(image: Image, metadata: ImageMetadata | None = None) -> Clip:
    """Return a `Clip` that reads frames lazily. `metadata` may hold a project's calibration."""
    from inference.imaging.video.clips import Clip

    def iterate_frames(start: int) -> Iterator[GrayscaleFrame]:
        with open_frames(image) as frames:
            yield from (frames[index] for index in range(start, len(frames)))

    return Clip(metadata or image.metadata, iterate_frames)


def compute_frames_checksum(image: Image) -> str:
    digest = hashlib.sha256()
    with open_frames(image) as frames:
        frames.read_max_projection()  # Not in the checksum, but its CRC is verified too.
        for frame in frames:
            digest.update(frame.tobytes())
    return digest.hexdigest()


def store_clip(clip: Clip, *, patient: str, simulated: bool = False, split: str | None = None) -> Image:
    """Store a generated `clip` and return its row. Identical pixels for one `patient` are stored once."""
    stored_file = write_frames(frame.grayscale for frame in clip.iterate_frames())
    identity = Identity(patient=patient, instance_uid=patient)
    pending_image = build_image(clip.metadata, stored_file.checksum, identity, RetainedAttributes())
    pending_image.image.file, pending_image.image.media_type = stored_file.name, MediaType.CLIP
    return save_generated_image(pending_image, simulated, split)


class ClipStorage(StorageBackend["Clip"]):
    def load_content(self, image: Image, metadata: ImageMetadata) -> Clip:
        return load_clip(image, metadata)

    def is_intact(self, image: Image) -> bool:
        return compute_frames_checksum(image) == image.checksum

    def is_intact_copy(self, file: IO[bytes], image: Image) -> bool:
        try:
            StoredFrames(file, image.frames).verify()
        except CorruptFileError:
            return False
        return True

    def write_redacted(self, image: Image, boxes: Sequence[Box]) -> StoredFile:
        with open_frames(image) as frames:
            return write_frames(redact_regions(frame, boxes) for frame in frames)
