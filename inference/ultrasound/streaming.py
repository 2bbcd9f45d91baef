"""Real-time frame sources, and a ring buffer that drops frames when the consumer is slow."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from threading import Condition, Event, Thread
from typing import BinaryIO, NamedTuple

from inference.imaging.decoding import translate_decoder_errors
from inference.imaging.video.clips import NOMINAL_RATE, Frame
from inference.imaging.video.containers import apply_display_transform, open_container
from inference.imaging.video.geometry import get_sample_aspect_ratio


class LatestFrame(NamedTuple):
    frame: Frame
    earlier: Frame
    """The frame one `frame_stride` earlier, or the first frame at the start of the stream."""
    dropped_count: int
    """The number of frames dropped since the previous item."""


def read_stream_frames(stream: BinaryIO) -> Iterator[Frame]:
    """Yield the frames of `stream`, a pipe with MPEG-TS, Matroska, AVI or fragmented MP4."""
    with translate_decoder_errors(), open_container(stream, live=True) as container:
        first_time_s = None
        sample_aspect_ratio = get_sample_aspect_ratio(container.streams.video[0])
        decoded_frames = apply_display_transform(container.decode(video=0), sample_aspect_ratio)
        for frame_index, (frame, pixels) in enumerate(decoded_frames):
            seconds = frame_index / NOMINAL_RATE if frame.time is None else frame.time
            first_time_s = seconds if first_time_s is None else first_time_s
            yield Frame(frame_index, round(seconds - first_time_s, 6), pixels)


def replay_in_real_time(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Yield each of `frames` no earlier than its timestamp."""
    start_s = time.monotonic()
    for frame in frames:
        time.sleep(max(start_s + frame.time_s - time.monotonic(), 0))
        yield frame


def iterate_latest_frames(frames: Iterable[Frame], frame_stride: int) -> Iterator[LatestFrame]:
    """Yield the newest of `frames` on each iteration. A background thread reads `frames`."""
    ring_buffer: deque[Frame] = deque(maxlen=frame_stride + 1)
    frame_available, stream_ended, errors = Condition(), Event(), []

    def receive_frames() -> None:
        try:
            for frame in frames:
                if stream_ended.is_set():
                    break
                with frame_available:
                    ring_buffer.append(frame)
                    frame_available.notify()
        except Exception as error:
            errors.append(error)
        finally:
            with frame_available:
                stream_ended.set()
                frame_available.notify()

    last_yielded_index = -1

    def has_new_frame() -> bool:
        return bool(ring_buffer) and ring_buffer[-1].frame_index > last_yielded_index

    Thread(target=receive_frames, daemon=True).start()
    try:
        while True:
            with frame_available:
                frame_available.wait_for(lambda: has_new_frame() or stream_ended.is_set())
                if not has_new_frame():
                    break
                latest = LatestFrame(
                    ring_buffer[-1], ring_buffer[0], ring_buffer[-1].frame_index - last_yielded_index - 1
                )
            last_yielded_index = latest.frame.frame_index
            yield latest
    finally:
        stream_ended.set()
    if errors:
        raise errors[0]
