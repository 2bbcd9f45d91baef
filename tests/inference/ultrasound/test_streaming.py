import os
from io import BytesIO
from threading import Event

import pytest

from inference.common.errors import UserError
from inference.imaging.video.clips import Frame
from inference.ultrasound.streaming import iterate_latest_frames, read_stream_frames
from tests.support.factories.videos import build_numbered_frames, encode_video, read_frame_number


def test_slow_consumer_gets_latest_frame_and_stride_predecessor():
    consumed, sent = Event(), Event()

    def frames():
        yield Frame(0, 0, None)
        consumed.wait()
        yield from (Frame(index, 0, None) for index in range(1, 50))
        sent.set()
        raise UserError("the cable came out")

    stream = iterate_latest_frames(frames(), frame_stride=10)
    assert next(stream).frame.frame_index == 0
    consumed.set()
    sent.wait()
    latest = next(stream)
    assert (latest.frame.frame_index, latest.earlier.frame_index, latest.dropped_count) == (49, 39, 48)
    with pytest.raises(UserError, match="cable"):
        next(stream)


def test_stream_frames_are_yielded_before_pipe_closes():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb", buffering=0) as pipe, os.fdopen(writing, "wb", buffering=0) as sender:
        sender.write(encode_video(build_numbered_frames(40), "matroska"))
        frames = read_stream_frames(pipe)
        assert [read_frame_number(next(frames).grayscale) for _ in range(18)] == list(range(18))
        frames.close()


def test_playlist_is_rejected_as_stream(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(encode_video(build_numbered_frames(3)))
    with pytest.raises(UserError):
        next(read_stream_frames(BytesIO(b"ffconcat version 1.0\nfile other.mp4\n")))
