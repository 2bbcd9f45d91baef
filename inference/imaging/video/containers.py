"""Reading MP4, MOV, AVI, WMV, Matroska and GIF. Frames are counted as they decode, not from a frame rate."""

import struct
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import pairwise
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.signatures import ASF_HEADER_GUID
from inference.imaging.video.geometry import DisplayGeometry, get_sample_aspect_ratio

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

# Only these are opened: a playlist, which FFmpeg would also take, can name other files and hosts.
_CONTAINERS = "mov,avi,asf,gif,matroska,mpeg,mpegts,mpegvideo,h264,hevc"
_ASF_FILE_PROPERTIES_GUID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_TRUNCATED_MESSAGE = "it is damaged or cut short; export it again"


def open_container(stream: BinaryIO, *, live: bool = False) -> InputContainer:
    import av

    # By default FFmpeg would listen to a stream for five seconds before giving its first frame.
    low_latency_options = {"probesize": "32768", "analyzeduration": "100000"} if live else {}
    container = av.open(
        stream, "r", container_options={"format_whitelist": _CONTAINERS, **low_latency_options}
    )
    try:
        if not container.streams.video:
            raise UserError("it holds no video")
        if (codec := container.streams.video[0].codec_context) is None:
            raise UserError("its video is compressed in a way that cannot be read; export it as MP4")
        if codec.width * codec.height > limits.MAX_CLIP_PIXELS:
            raise UserError(f"its frames are {codec.width:,} x {codec.height:,} pixels, and the limit is 4K")
    except UserError:
        container.close()
        raise
    codec.options = {"max_pixels": str(2 * limits.MAX_CLIP_PIXELS)}
    return container


def apply_display_transform(
    frames: Iterable[VideoFrame], sample_aspect_ratio: float
) -> Iterator[tuple[VideoFrame, NDArray[np.uint8]]]:
    """Yield each frame with its RGB pixels as displayed: square, rotated and mirrored."""
    geometry = None
    for frame, pixels in _convert_to_rgb(frames):
        # A matrix in the codec's own messages comes with the first frame only.
        geometry = geometry or DisplayGeometry.from_frame(frame, sample_aspect_ratio)
        yield frame, geometry.transform_pixels(pixels)


def _convert_to_rgb(frames: Iterable[VideoFrame]) -> Iterator[tuple[VideoFrame, NDArray[np.uint8]]]:
    from av.video.reformatter import VideoReformatter

    converter = VideoReformatter()
    for frame in frames:
        yield frame, np.asarray(converter.reformat(frame, format="rgb24").to_ndarray(), np.uint8)


def _is_truncated_asf(data: bytes) -> bool:
    """Compare the length with the File Properties Object's size, which a broadcast does not have."""
    if not data.startswith(ASF_HEADER_GUID):
        return False
    file_size, flags = struct.unpack_from("<40xQ40xI", data, data.index(_ASF_FILE_PROPERTIES_GUID))
    return bool(not flags & 1 and file_size > len(data))


class Video:
    """A video file. The constructor decodes it once to get frame times and to verify its integrity."""

    def __init__(
        self, data: bytes, max_frames: int = limits.MAX_FRAMES, *, apply_geometry: bool = True
    ) -> None:
        """With `apply_geometry=False`, frames have the coded size and orientation."""
        self._data = data
        self._check_integrity(max_frames)
        with open_container(BytesIO(data)) as container:
            stream = container.streams.video[0]
            stream.codec_context.options |= {"skip_loop_filter": "all"}
            self._timestamps: list[int | None] = []
            sizes = set()
            self.sample_aspect_ratio = get_sample_aspect_ratio(stream)
            self.geometry = DisplayGeometry()
            for frame in container.decode(stream):
                if apply_geometry and not self._timestamps:
                    self.geometry = DisplayGeometry.from_frame(frame, self.sample_aspect_ratio)
                self._timestamps.append(frame.pts)
                sizes.add((frame.height, frame.width))
                if frame.is_corrupt:
                    raise UserError(_TRUNCATED_MESSAGE)
            time_base_s = float(stream.time_base or 0)
            self._is_seekable = "mov" in container.format.name
        if len(sizes) != 1:
            raise UserError("its frames change size part of the way through" if sizes else _TRUNCATED_MESSAGE)
        self.rows, self.columns = self.geometry.transform_size(*sizes.pop())
        self.count = len(self._timestamps)
        # AVI stamps frames in the order they are stored, which is not always the order they are shown in.
        timestamps = sorted(timestamp for timestamp in self._timestamps if timestamp is not None)
        has_timestamps = (
            time_base_s > 0
            and len(timestamps) == self.count
            and all(earlier < later for earlier, later in pairwise(timestamps))
        )
        self.times_s = (
            tuple(round((timestamp - timestamps[0]) * time_base_s, 6) for timestamp in timestamps)
            if has_timestamps
            else ()
        )
        self._is_seekable &= has_timestamps and timestamps == self._timestamps

    def _check_integrity(self, max_frames: int) -> None:
        data = self._data
        with open_container(BytesIO(data)) as container:
            stream = container.streams.video[0]
            packets = sum(packet.size > 0 for packet in container.demux(stream))
            limits.check_size(1, 1, max(packets, 1), max_frames)
            entries = stream.index_entries if "mov" in container.format.name else ()
            if any(entry.pos + entry.size > len(data) for entry in entries):
                raise UserError(_TRUNCATED_MESSAGE)
        if data[8:12] == b"AVI " and 8 + struct.unpack_from("<I", data, 4)[0] in range(len(data) + 2, 2**32):
            raise UserError(_TRUNCATED_MESSAGE)
        if (data.startswith(b"GIF8") and b"\0;" not in data[-64:]) or _is_truncated_asf(data):
            raise UserError(_TRUNCATED_MESSAGE)

    def iterate_frames(self, start: int = 0) -> Iterator[NDArray[np.uint8]]:
        for _, pixels in _convert_to_rgb(self._decode_from(start)):
            yield self.geometry.transform_pixels(pixels)

    def _decode_from(self, start: int) -> Iterator[VideoFrame]:
        if start and self._is_seekable and (target_timestamp := self._timestamps[start]) is not None:
            with open_container(BytesIO(self._data)) as container:
                container.seek(target_timestamp, stream=container.streams.video[0])
                frames = container.decode(video=0)
                first = next((frame for frame in frames if (frame.pts or 0) >= target_timestamp), None)
                # A seek can land past a frame that is stored after the keyframe it is shown before.
                if first is not None and first.pts == target_timestamp:
                    yield first
                    yield from frames
                    return
        with open_container(BytesIO(self._data)) as container:
            yield from (frame for index, frame in enumerate(container.decode(video=0)) if index >= start)
