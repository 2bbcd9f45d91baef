"""Recording storage: one file of JPEGs and poses, followed by a JSON index for random access.

Its `Image` has the size of the video and ultrasound side by side, as they are reviewed and redacted.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from tempfile import TemporaryFile
from typing import IO, Any

import cv2
import numpy as np
from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from numpy.typing import NDArray

from annotate.images.models import Image
from annotate.images.storage.base import StorageBackend, StoredFile
from annotate.images.storage.integrity import CorruptFileError, generate_file_name, has_digest, open_file
from annotate.images.storage.rows import PendingImage, build_image, save_generated_image
from inference.imaging.dicom.burned_in import Box, redact_regions
from inference.imaging.dicom.deidentification import Identity, RetainedAttributes
from inference.imaging.types import ImageMetadata, MediaType
from inference.procedure.recording import FrameArray, Recording, Stream
from inference.procedure.tracking import Floats, Tracking

STREAMS = ("video", "ultrasound")
MAX_VIDEO_SIZE_PX = 1280
"""Webcam frames are downscaled to at most this width and height."""
_POSE_BYTES = 16 * 8


def _get_streams(recording: Recording) -> dict[str, Stream]:
    return {
        name: stream
        for name, stream in zip(STREAMS, (recording.video, recording.ultrasound), strict=True)
        if stream
    }


def to_stored_recording(recording: Recording) -> Recording:
    """Return `recording` shifted to start at 0 s, with its video limited to `MAX_VIDEO_SIZE_PX`."""
    recording, video = recording.shift_to_zero(), recording.video
    if not video or (scale := MAX_VIDEO_SIZE_PX / max(video.rows, video.columns)) >= 1:
        return recording
    columns, rows = (max(round(length * scale), 1) for length in (video.columns, video.rows))

    def iterate_resized_frames(start: int) -> Iterator[FrameArray]:
        for frame in video.iterate_frames(start):
            yield np.asarray(cv2.resize(frame, (columns, rows), interpolation=cv2.INTER_AREA), np.uint8)

    return replace(
        recording, video=Stream(recording.times_s, rows, columns, iterate_resized_frames, timed=video.timed)
    )


def get_composite_size(recording: Recording) -> tuple[int, int]:
    """Return the (rows, columns) of the streams of `recording` side by side."""
    streams = _get_streams(recording).values()
    return max((stream.rows for stream in streams), default=0), sum(stream.columns for stream in streams)


def redact_recording(recording: Recording, boxes: Sequence[Box]) -> Recording:
    """Return `recording` with `boxes` redacted. Their coordinates are in the side-by-side composite."""

    def iterate_redacted_frames(
        stream: Stream, stream_boxes: Sequence[Box], start: int
    ) -> Iterator[FrameArray]:
        return (
            np.asarray(redact_regions(frame, stream_boxes), np.uint8)
            for frame in stream.iterate_frames(start)
        )

    streams, left = _get_streams(recording), 0
    for name, stream in streams.items():
        stream_boxes = [
            (max(x0 - left, 0), y0, x1 - left, y1)
            for x0, y0, x1, y1 in boxes
            if x0 - stream.columns < left < x1
        ]
        if stream_boxes:
            streams[name] = replace(
                stream, iterate_frames=partial(iterate_redacted_frames, stream, stream_boxes), encoded=None
            )
        left += stream.columns
    return replace(recording, video=streams.get("video"), ultrasound=streams.get("ultrasound"))


def write_streams(recording: Recording, *, save: bool = True) -> StoredFile:
    """Write `recording` frame by frame. If `save` is False, only the file's checksum is computed."""
    with TemporaryFile(dir=settings.DATA_DIR) as file:
        digest = hashlib.sha256()

        def write_bytes(data: bytes) -> int:
            offset = file.tell()
            file.write(data)
            digest.update(data)
            return offset

        def write_array(values: Iterable[float], dtype: str) -> int:
            return write_bytes(np.asarray(values, dtype).tobytes())

        index: dict[str, Any] = {}
        for name, stream in _get_streams(recording).items():
            offsets = [
                *(write_bytes(jpeg) for jpeg, _ in zip(stream.iterate_jpegs(), stream.times_s, strict=True)),
                file.tell(),
            ]
            index[name] = {"rows": stream.rows, "columns": stream.columns, "timed": stream.timed}
            index[name] |= {"count": len(stream), "starts": write_array(offsets, "<u8")}
            index[name] |= {"times": write_array(stream.times_s, "<f8")}
        if tracking := recording.tracking:
            poses = {name: write_array(stack, "<f8") for name, stack in tracking.transforms.items()}
            index["tracking"] = {
                "count": len(tracking),
                "times": write_array(tracking.times_s, "<f8"),
                "poses": poses,
            }
        index_offset = write_bytes(json.dumps(index).encode())
        write_bytes(index_offset.to_bytes(8, "little"))
        if not save:
            return StoredFile("", digest.hexdigest())
        return StoredFile(
            default_storage.save(generate_file_name(".recording"), File(file)), digest.hexdigest()
        )


def build_recording_image(recording: Recording, stored_file: StoredFile, identity: Identity) -> PendingImage:
    rows, columns = get_composite_size(recording)
    pending_image = build_image(
        replace(recording.metadata, rows=rows, columns=columns),
        stored_file.checksum,
        identity,
        RetainedAttributes(),
    )
    pending_image.image.file, pending_image.image.media_type = stored_file.name, MediaType.RECORDING
    return pending_image


def store_recording(
    recording: Recording, *, trainee: str, simulated: bool = False, split: str | None = None
) -> Image:
    """Store a generated `recording` without its labels, shifted to start at 0 s."""
    recording = to_stored_recording(recording)
    identity = Identity(patient=trainee, instance_uid=trainee)
    return save_generated_image(
        build_recording_image(recording, write_streams(recording), identity), simulated, split
    )


class StoredRecording:
    """Random access to the streams of an open recording. Not thread-safe."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, 2)
        end = self._size - 8
        start = int.from_bytes(self._read_bytes(end, 8), "little")
        try:
            self.index: dict[str, Any] = json.loads(self._read_bytes(start, end - start))
            """The sample count and byte offsets of each stream, by stream name."""
        except ValueError:
            raise CorruptFileError from None
        self.get_times_s = cache(self._read_times_s)

    def _read_bytes(self, offset: int, size: int) -> bytes:
        if not 0 <= offset <= offset + size <= self._size:
            raise CorruptFileError
        self._file.seek(offset)
        return self._file.read(size)

    def _read_array(self, offset: int, count: int, dtype: str) -> NDArray[Any]:
        return np.frombuffer(self._read_bytes(offset, 8 * count), dtype)

    def _read_times_s(self, stream: str) -> Floats:
        return self._read_array(self.index[stream]["times"], self.index[stream]["count"], "<f8")

    def read_jpegs(self, stream: str, first: int, stop: int) -> Iterator[bytes]:
        offsets = self._read_array(self.index[stream]["starts"] + 8 * first, stop - first + 1, "<u8").tolist()
        return (self._read_bytes(start, end - start) for start, end in pairwise(offsets))

    def read_tracking(self, first: int, stop: int) -> Tracking:
        transforms = {
            name: self._read_array(offset + first * _POSE_BYTES, 16 * (stop - first), "<f8").reshape(-1, 4, 4)
            for name, offset in self.index["tracking"]["poses"].items()
        }
        return Tracking(self.get_times_s("tracking")[first:stop], transforms)


@contextmanager
def open_stored_recording(image: Image) -> Iterator[StoredRecording]:
    with open_file(image) as file:
        yield StoredRecording(file)


def load_recording(image: Image) -> Recording:
    """Return a `Recording` that decodes frames lazily. It has no labels, which are stored as reads.

    JPEGs and poses have no individual checksums, so the whole file is verified first.
    """

    def iterate_jpegs(name: str, start: int) -> Iterator[bytes]:
        with open_stored_recording(image) as stored:
            yield from stored.read_jpegs(name, start, stored.index[name]["count"])

    def load_stream(stored: StoredRecording, name: str) -> Stream | None:
        entry = stored.index.get(name)
        if not entry:
            return None
        return Stream.from_encoded(
            stored.get_times_s(name),
            entry["rows"],
            entry["columns"],
            partial(iterate_jpegs, name),
            entry["timed"],
        )

    with open_file(image) as file:
        if not has_digest(file, image.checksum):
            raise CorruptFileError
        stored = StoredRecording(file)
        video, ultrasound = (load_stream(stored, name) for name in STREAMS)
        tracking_entry = stored.index.get("tracking")
        return Recording(
            video, ultrasound, stored.read_tracking(0, tracking_entry["count"]) if tracking_entry else None
        )


class RecordingStorage(StorageBackend[Recording]):
    def load_content(self, image: Image, metadata: ImageMetadata) -> Recording:
        return load_recording(image)

    def is_intact(self, image: Image) -> bool:
        with open_file(image) as file:
            return self.is_intact_copy(file, image)

    def is_intact_copy(self, file: IO[bytes], image: Image) -> bool:
        return has_digest(file, image.checksum)

    def write_redacted(self, image: Image, boxes: Sequence[Box]) -> StoredFile:
        return write_streams(redact_recording(load_recording(image), boxes))
