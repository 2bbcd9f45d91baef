"""HTTP responses with clip frames and M-mode strips. The caller checks permissions."""

import math
from collections.abc import Callable
from itertools import accumulate

import cv2
import numpy as np
from django.http import Http404, HttpResponse

from annotate.images.delivery.radiographs import QUARANTINED_MESSAGE, build_no_store_response
from annotate.images.delivery.recordings import encode_time_points
from annotate.images.models import Image
from annotate.images.storage.clips import encode_png, open_frames
from inference.imaging.types import MediaType
from inference.imaging.video.clips import get_frame_times
from inference.procedure.phantom import Phantom
from inference.shapes.shape import Point

MAX_FRAMES_PER_REQUEST = 32
STRIP_COLUMNS = 400
MAX_STRIP_ROWS = 400


def _require_frame(image: Image, frame: int, *, has_frames: bool) -> None:
    if image.held:
        raise Http404(QUARANTINED_MESSAGE)
    if not has_frames or frame >= image.frames:
        raise Http404("There is no such frame.")


def _read_clip_frames(image: Image, _phantom: Phantom | None, first: int, count: int) -> list[bytes]:
    with open_frames(image) as frames:
        return [frames.read_png(index) for index in range(first, min(first + count, len(frames)))]


_FRAME_ENCODERS: dict[MediaType, Callable[[Image, Phantom | None, int, int], list[bytes]]] = {
    MediaType.CLIP: _read_clip_frames,
    MediaType.RECORDING: encode_time_points,
}


def build_frames_response(
    image: Image, first: int, count: int, phantom: Phantom | None = None
) -> HttpResponse:
    """Return `count` concatenated frames from index `first`. The `Frame-Ends` header has end offsets."""
    _require_frame(image, first, has_frames=image.media_type in _FRAME_ENCODERS)
    files = _FRAME_ENCODERS[image.media_type](image, phantom, first, count)
    is_png = count == 1 and image.media_type is MediaType.CLIP
    response = build_no_store_response(b"".join(files), "image/png" if is_png else "application/octet-stream")
    response["Frame-Ends"] = ",".join(map(str, accumulate(map(len, files))))
    return response


def build_m_mode_response(
    image: Image, line: tuple[Point, Point], start_s: float, end_s: float
) -> HttpResponse:
    """Return a PNG of the intensities along `line` (rows) from `start_s` to `end_s` (columns)."""
    _require_frame(image, 0, has_frames=image.media_type is MediaType.CLIP)
    times = start_s + (np.arange(STRIP_COLUMNS) + 0.5) / STRIP_COLUMNS * (end_s - start_s)
    frame_indices = np.maximum(np.searchsorted(get_frame_times(image.metadata), times, "right") - 1, 0)
    rows = min(max(round(math.dist(*line)), 2), MAX_STRIP_ROWS)
    sample_points = (line[0] + ((np.arange(rows) + 0.5) / rows)[:, None] * np.subtract(line[1], line[0]))[
        :, None
    ]
    unique_indices, columns = np.unique(frame_indices, return_inverse=True)
    with open_frames(image) as frames:
        profiles = [
            cv2.remap(frames[int(index)], sample_points.astype(np.float32), None, cv2.INTER_LINEAR)
            for index in unique_indices
        ]
    return build_no_store_response(encode_png(np.hstack(profiles).astype(np.uint8)[:, columns]), "image/png")
