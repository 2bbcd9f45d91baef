"""Builders of video files."""

from fractions import Fraction
from io import BytesIO

import av
import numpy as np


def build_numbered_frames(count, rows=48, columns=128):
    """Return frames that encode their own index as eight black or white bars."""
    bits = (np.arange(count)[:, None] >> np.arange(8)) & 1
    return np.repeat(np.repeat(bits[:, None] * 255, rows, axis=1), columns // 8, axis=2).astype(np.uint8)


def read_frame_number(grey):
    bars = grey[grey.shape[0] // 2, grey.shape[1] // 16 :: grey.shape[1] // 8]
    return int(((bars > 127) << np.arange(8)).sum())


def encode_video(
    frames, kind="mp4", codec="mpeg4", *, stamps=None, tick=Fraction(1, 30), options=None, turn=0, **settings
):
    file = BytesIO()
    with av.open(file, "w", format=kind, options=options or {}) as container:
        stream = container.add_stream(codec, rate=1 / tick if stamps is None else 30, options=settings)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = {"gif": "gray", "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
        stream.time_base = encoder.time_base = tick
        encoder.bit_rate = 4_000_000
        if turn:
            stream.set_display_rotation(turn)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(pixels), format="gray" if pixels.ndim == 2 else "rgb24"
            )
            frame.pts, frame.time_base = number if stamps is None else stamps[number], tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()
