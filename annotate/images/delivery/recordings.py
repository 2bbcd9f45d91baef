"""Encoding of recordings by time point, which keeps their streams synchronised in the browser."""

import json
import struct
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from annotate.images.models import Image
from annotate.images.storage.integrity import CorruptFileError
from annotate.images.storage.recordings import STREAMS, StoredRecording, open_stored_recording
from inference.procedure.phantom import Phantom
from inference.procedure.poses import compute_poses, find_uncalibrated_tools
from inference.procedure.recording import FrameArray, decode_jpeg
from inference.procedure.timeline import ROUNDING_S

STREAM_TIMEOUT_S = 0.5
"""A stream whose latest sample is older than this is shown as missing."""
PLACEHOLDER_FRAME = np.full((48, 64, 3), 32, np.uint8)


def serialize_recording(image: Image, phantom: Phantom | None) -> dict[str, object]:
    index = {}
    # A corrupt recording must still open, to be skipped or excluded. Frame requests report the error.
    with suppress(CorruptFileError), open_stored_recording(image) as stored:
        index = stored.index
    transforms = index.get("tracking", {}).get("poses", ())
    return {
        "streams": list(index),
        "vessels": phantom.model_dump(mode="json")["vessels"] if phantom else None,
        "uncalibrated": find_uncalibrated_tools(phantom, transforms) if phantom else [],
    }


def _find_sample_indices(stored: StoredRecording, stream: str, first: int, count: int) -> list[int | None]:
    """Return the index of the latest sample of `stream`, or None, for `count` time points from `first`."""
    primary_stream = next(iter(stored.index))
    time_points_s = stored.get_times_s(primary_stream)[first : first + count]
    if stream == primary_stream:
        return list(range(first, first + len(time_points_s)))
    if stream not in stored.index:
        return [None] * len(time_points_s)
    times = stored.get_times_s(stream)
    latest_indices = np.searchsorted(times, time_points_s + ROUNDING_S) - 1
    return [
        index if index >= 0 and time_s - times[index] < STREAM_TIMEOUT_S else None
        for index, time_s in zip(latest_indices.tolist(), time_points_s, strict=True)
    ]


def _iterate_jpegs(stored: StoredRecording, stream: str, first: int, count: int) -> Iterator[bytes]:
    for index in _find_sample_indices(stored, stream, first, count):
        yield b"" if index is None else next(stored.read_jpegs(stream, index, index + 1))


def encode_time_points(image: Image, phantom: Phantom | None, first: int, count: int) -> list[bytes]:
    """Return one record for each time point: two little-endian uint32 lengths, two JPEGs, and JSON poses."""
    with open_stored_recording(image) as stored:
        sample_indices = _find_sample_indices(stored, "tracking", first, count)
        poses: list[object] = [None] * len(sample_indices)
        if phantom and (valid_indices := [index for index in sample_indices if index is not None]):
            tool_poses = compute_poses(phantom, stored.read_tracking(valid_indices[0], valid_indices[-1] + 1))
            poses = [
                None if index is None else tool_poses.to_json(index - valid_indices[0])
                for index in sample_indices
            ]
        videos, ultrasounds = (_iterate_jpegs(stored, stream, first, count) for stream in STREAMS)
        return [
            struct.pack("<II", len(video), len(ultrasound)) + video + ultrasound + json.dumps(pose).encode()
            for video, ultrasound, pose in zip(videos, ultrasounds, poses, strict=True)
        ]


def render_streams(image: Image, frame: int = 0) -> FrameArray:
    """Return the video and ultrasound side by side at time point `frame`, as RGB."""
    if not image.rows:
        return PLACEHOLDER_FRAME
    composite, left = np.zeros((image.rows, image.columns, 3), np.uint8), 0
    with open_stored_recording(image) as stored:
        for stream in (name for name in STREAMS if name in stored.index):
            rows, columns = stored.index[stream]["rows"], stored.index[stream]["columns"]
            if jpeg := next(_iterate_jpegs(stored, stream, frame, 1)):
                composite[:rows, left : left + columns] = np.atleast_3d(decode_jpeg(jpeg))
            left += columns
    return composite
