from fractions import Fraction
from io import BytesIO
from itertools import product

import av
import cv2
import numpy as np
import pytest

from inference.common.errors import UserError
from inference.imaging.video.clips import open_clip
from inference.ultrasound.streaming import read_stream_frames
from tests.support.factories.videos import build_numbered_frames, encode_video, read_frame_number


def encode_display_video(
    pixels, kind="mp4", codec="mpeg4", *, codec_ratio=None, container_ratio=None, rotation=None
):
    file = BytesIO()
    with av.open(file, "w", format=kind) as container:
        stream = container.add_stream(codec, rate=30)
        stream.codec_context.height, stream.codec_context.width = pixels.shape
        if codec_ratio:
            stream.codec_context.sample_aspect_ratio = codec_ratio
        if container_ratio:
            stream.sample_aspect_ratio = container_ratio
        if rotation:
            stream.set_display_rotation(*rotation)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="gray")))
        container.mux(stream.encode())
    return file.getvalue()


def draw_ellipse(half_width, half_height):
    return cv2.ellipse(np.zeros((96, 128), np.uint8), (64, 48), (half_width, half_height), 0, 0, 360, 255, -1)


def measure_bounds(frame):
    return cv2.boundingRect((frame.grayscale > 127).astype(np.uint8))[2:]


@pytest.mark.parametrize(
    ("kind", "options", "half_axes"),
    [
        ("mp4", {"codec_ratio": Fraction(4, 3)}, (18, 24)),
        ("mp4", {"codec_ratio": Fraction(3, 4)}, (24, 18)),
        ("mp4", {"codec_ratio": Fraction(4, 3), "rotation": (90,)}, (18, 24)),
        ("avi", {"codec_ratio": Fraction(4, 3), "container_ratio": Fraction(4, 3)}, (18, 24)),
        ("matroska", {"codec_ratio": Fraction(1), "container_ratio": Fraction(4, 3)}, (18, 24)),
    ],
)
def test_sample_aspect_ratio_restores_circle(kind, options, half_axes):
    data = encode_display_video(draw_ellipse(*half_axes), kind, **options)
    for frames in (open_clip(data).iterate_frames(), read_stream_frames(BytesIO(data))):
        assert [measure_bounds(frame) for frame in frames] == [pytest.approx((49, 49), abs=1)] * 3


@pytest.mark.parametrize(("degrees", "is_mirrored"), list(product((0, 90, 180, 270), (False, True))))
def test_display_matrix_is_applied(degrees, is_mirrored):
    pixels = np.zeros((32, 48), np.uint8)
    pixels[:16, :16] = 255
    expected = np.rot90(pixels, degrees // 90)[:, :: -1 if is_mirrored else 1]
    data = encode_display_video(pixels, rotation=(degrees, is_mirrored))
    for frames in (open_clip(data).iterate_frames(2), read_stream_frames(BytesIO(data))):
        assert np.array_equal(next(frames).grayscale > 127, expected > 127)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"rotation": (30,)}, "only quarter turns"), ({"codec_ratio": Fraction(9)}, "aspect ratio is 9")],
)
def test_unsupported_geometry_is_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        open_clip(encode_display_video(draw_ellipse(9, 9), **options))


def test_nearly_square_pixels_are_not_resampled():
    assert (
        open_clip(encode_display_video(draw_ellipse(9, 9), codec_ratio=Fraction(129, 128))).metadata.columns
        == 128
    )


def test_wmv_is_read_and_refused_when_truncated():
    data = encode_video(build_numbered_frames(20), "asf", "wmv2")
    clip = open_clip(data)
    assert [read_frame_number(frame.grayscale) for frame in clip.iterate_frames()] == list(range(20))
    assert clip.metadata.times_s[-1] == pytest.approx(19 / 30, abs=0.002)
    with pytest.raises(UserError, match="cut short"):
        open_clip(data[: len(data) * 2 // 3])
