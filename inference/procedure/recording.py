"""A recorded attempt: image and tracking streams on one clock."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata
from inference.procedure.timeline import Timeline
from inference.procedure.tracking import Floats, Tracking

FrameArray = NDArray[np.uint8]
"""Shape (rows, columns) for grayscale, or (rows, columns, 3) for RGB."""

JPEG_QUALITY = 90
MAX_TIME_POINTS = 250_000
"""The limit for each stream: over an hour at 60 Hz."""


def check_length(time_points: int) -> None:
    if time_points > MAX_TIME_POINTS:
        raise UserError(f"it has more than the limit of {MAX_TIME_POINTS:,} time points")


def encode_jpeg(frame: FrameArray) -> bytes:
    pixels = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR) if frame.ndim == 3 else frame
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def decode_jpeg(data: bytes) -> FrameArray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED) if data else None
    if pixels is None:
        raise UserError("a frame is damaged")
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels, np.uint8)


@dataclass(frozen=True, eq=False)
class Stream:
    """Timestamped frames that are decoded lazily, one at a time."""

    times_s: Floats
    """Frame times in ascending order."""
    rows: int
    columns: int
    iterate_frames: Callable[[int], Iterator[FrameArray]]
    """Yields the frames from a start index."""
    encoded: Callable[[int], Iterator[bytes]] | None = None
    """Yields the same frames as metadata-free JPEGs, if they are stored that way."""
    timed: bool = True
    """False if the source has no timestamps and `times_s` is nominal."""

    def __len__(self) -> int:
        return len(self.times_s)

    @classmethod
    def from_frames(cls, times_s: ArrayLike, get_frame: Callable[[int], FrameArray]) -> Stream:
        """Build a stream from `get_frame`, which returns the frame at an index."""
        times, (rows, columns) = np.asarray(times_s, np.float64), get_frame(0).shape[:2]
        return cls(times, rows, columns, lambda start: map(get_frame, range(start, len(times))))

    @classmethod
    def from_jpegs(cls, times_s: ArrayLike, get_jpeg: Callable[[int], bytes]) -> Stream:
        stream = cls.from_frames(times_s, lambda index: decode_jpeg(get_jpeg(index)))
        return replace(stream, encoded=lambda start: map(get_jpeg, range(start, len(stream))))

    @classmethod
    def from_encoded(
        cls, times_s: Floats, rows: int, columns: int, jpegs: Callable[[int], Iterator[bytes]], timed: bool
    ) -> Stream:
        return cls(times_s, rows, columns, lambda start: map(decode_jpeg, jpegs(start)), jpegs, timed)

    def iterate_jpegs(self, start: int = 0) -> Iterator[bytes]:
        return self.encoded(start) if self.encoded else map(encode_jpeg, self.iterate_frames(start))

    def select_frames(self, indices: Sequence[int]) -> Iterator[FrameArray]:
        """Yield the frames at the ascending `indices`, without decoding the JPEGs between them."""
        if not len(indices):
            return
        frames = self.encoded(indices[0]) if self.encoded else self.iterate_frames(indices[0])
        for skipped in np.diff(indices, prepend=indices[0] - 1).tolist():
            frame = next(islice(frames, skipped - 1, None))
            yield decode_jpeg(frame) if isinstance(frame, bytes) else np.asarray(frame)

    def shift_times(self, offset_s: float) -> Stream:
        return replace(self, times_s=self.times_s + offset_s)


@dataclass(frozen=True, eq=False)
class Recording:
    """The streams of one attempt. At least one is present."""

    video: Stream | None = None
    ultrasound: Stream | None = None
    tracking: Tracking | None = None
    labels: Timeline = field(default_factory=Timeline)
    """The imported labels, or a simulation's ground truth."""

    def __post_init__(self) -> None:
        streams = [stream for stream in (self.video, self.ultrasound, self.tracking) if stream]
        if not streams:
            raise UserError("it holds no frames")
        check_length(max(map(len, streams)))

    @property
    def primary_stream(self) -> Stream | None:
        """The video or, without one, the ultrasound."""
        return self.video or self.ultrasound

    @property
    def times_s(self) -> Floats:
        """The times of the primary stream or, without one, of the tracking."""
        stream = self.primary_stream or self.tracking
        assert stream
        return stream.times_s

    @property
    def metadata(self) -> ImageMetadata:
        """The image metadata. Rows and columns are 0 for a tracking-only recording."""
        rows, columns = (
            (self.primary_stream.rows, self.primary_stream.columns) if self.primary_stream else (0, 0)
        )
        times = (self.times_s - self.times_s[0]).round(6)
        timed = not self.primary_stream or self.primary_stream.timed
        return ImageMetadata(rows, columns, frames=len(times), times_s=tuple(times.tolist()) if timed else ())

    def shift_to_zero(self) -> Recording:
        """Return a copy whose first time point is 0 s. Other streams may then have negative times."""
        offset_s = -float(self.times_s[0])
        return Recording(
            self.video.shift_times(offset_s) if self.video else None,
            self.ultrasound.shift_times(offset_s) if self.ultrasound else None,
            self.tracking.shift_times(offset_s) if self.tracking else None,
            self.labels.shift_times(offset_s),
        )
