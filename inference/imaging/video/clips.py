"""Clips as lazy frame streams. Only the source file and the current frame are held in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.decoding import DecodedFile, decode_image, translate_decoder_errors
from inference.imaging.dicom import files as dicom
from inference.imaging.dicom.burned_in import get_banner_boxes, redact_regions
from inference.imaging.dicom.calibration import read_ultrasound_regions
from inference.imaging.dicom.header import read_numbers
from inference.imaging.intensities import Pixels, Window, to_luminance
from inference.imaging.rasters import iterate_raster_pages
from inference.imaging.signatures import looks_like_video
from inference.imaging.sources import Source, read_bytes
from inference.imaging.types import GrayscaleImage, ImageMetadata
from inference.imaging.video.containers import Video
from inference.imaging.video.numbered_frames import NumberedFrames

FrameArray = NDArray[np.uint8]
NOMINAL_RATE = 30.0
"""The frame rate in Hz assumed for playback and breath detection if a file has no timing."""
BLOCK_BYTES = 64_000_000


class FrameSequence(Protocol):
    """Random access to a clip's 8-bit grayscale frames. An array or a list of arrays satisfies it."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> FrameArray: ...


class Frame(NamedTuple):
    frame_index: int
    time_s: float
    pixels: FrameArray
    """Shape (rows, columns) for grayscale, or (rows, columns, 3) for RGB."""

    @property
    def grayscale(self) -> FrameArray:
        return np.asarray(to_luminance(self.pixels), np.uint8) if self.pixels.ndim == 3 else self.pixels


def get_frame_times(metadata: ImageMetadata) -> NDArray[np.float64]:
    """Return the frame times in seconds, using `NOMINAL_RATE` if `metadata` has none."""
    return np.array(metadata.times_s) if metadata.times_s else np.arange(metadata.frames) / NOMINAL_RATE


@dataclass(frozen=True)
class Clip:
    metadata: ImageMetadata
    decode_frames: Callable[[int], Iterator[FrameArray]]
    """Yields the decoded frames from a start index."""
    header: Dataset = field(default_factory=Dataset)
    """The file's own header, which still identifies the patient. Empty unless the file is DICOM."""

    def iterate_frames(self, start: int = 0) -> Iterator[Frame]:
        """Yield the frames from index `start`. Raises `UserError` at a corrupt frame."""
        times = get_frame_times(self.metadata)
        with translate_decoder_errors():
            for index, pixels in zip(range(start, len(times)), self.decode_frames(start), strict=True):
                if pixels.shape[:2] != (self.metadata.rows, self.metadata.columns):
                    raise UserError(f"frame {index} is not the size of the first")
                yield Frame(index, float(times[index]), pixels)

    def as_frame_sequence(self) -> FrameSequence:
        return _BlockCache(self)


class _BlockCache:
    """Caches two blocks of frames, because video decodes only forwards and tracking runs both ways."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.size = max(BLOCK_BYTES // (clip.metadata.rows * clip.metadata.columns), 1)
        self.blocks: dict[int, tuple[list[FrameArray], Iterator[Frame]]] = {}

    def __len__(self) -> int:
        return self.clip.metadata.frames

    def __getitem__(self, index: int, /) -> FrameArray:
        if not 0 <= index < len(self):
            raise IndexError(index)
        block_index, offset = divmod(index, self.size)
        previous_block = self.blocks.get(block_index - 1)
        if block_index in self.blocks:
            cached_frames, decoder = self.blocks.pop(block_index)
        elif previous_block and len(previous_block[0]) == self.size:
            cached_frames, decoder = [], previous_block[1]
            self.blocks[block_index - 1] = (previous_block[0], iter(()))
        else:
            cached_frames, decoder = [], self.clip.iterate_frames(block_index * self.size)
        self.blocks = dict(list(self.blocks.items())[-1:]) | {block_index: (cached_frames, decoder)}
        cached_frames += (
            frame.grayscale for frame in islice(decoder, max(offset + 1 - len(cached_frames), 0))
        )
        if offset >= len(cached_frames):
            # The decoder had advanced into the next block, which has since been evicted.
            self.blocks.clear()
            return self[index]
        return cached_frames[offset]


def open_clip(source: Source | NumberedFrames | Path | bytes) -> Clip:
    """Open a DICOM file, a video or numbered frames. A single image is a clip of one frame.

    The message of a raised `UserError` is a clause, such as "it is empty", that follows the file's name.
    """
    with translate_decoder_errors():
        if isinstance(source, NumberedFrames):
            return _open_numbered_frames(source.files)
        data = source.read() if isinstance(source, Source) else source
        data = read_bytes(data) if isinstance(data, Path) else data
        limits.check_file_size(len(data))
        if dicom.looks_like_dicom(data):
            return _open_dicom_clip(dicom.open_dicom(data))
        if looks_like_video(data):
            video = Video(data)
            metadata = ImageMetadata(video.rows, video.columns, frames=video.count, times_s=video.times_s)
            return Clip(metadata, video.iterate_frames)
        first = decode_image(data)
        metadata = replace(first.image.metadata, scale_doubtful=False)
        if metadata.frames == 1:
            return Clip(metadata, lambda _: iter([to_display_frame(first)]))
        apply_window = partial(_apply_window, window=first.image.window)
        return Clip(metadata, lambda start: map(apply_window, iterate_raster_pages(data, start)))


def decode_first_frame(source: Source | NumberedFrames) -> DecodedFile:
    """Return a radiograph, or a clip's first frame with the metadata of the whole clip."""
    data = source if isinstance(source, NumberedFrames) else source.read()
    if isinstance(data, bytes) and not looks_like_video(data):
        with translate_decoder_errors():
            if not dicom.looks_like_dicom(data) or dicom.read_frame_count(dicom.parse_dicom(data)) == 1:
                return decode_image(data)
    clip = open_clip(data)
    frame = next(clip.iterate_frames())
    colour = frame.pixels if frame.pixels.ndim == 3 else None
    return DecodedFile(GrayscaleImage(frame.grayscale, (0, 255), clip.metadata), clip.header, colour)


def _apply_window(pixels: Pixels, window: Window) -> FrameArray:
    return GrayscaleImage(pixels, window, ImageMetadata(*pixels.shape[:2])).apply_window()


def to_display_frame(decoded: DecodedFile) -> FrameArray:
    return decoded.image.apply_window() if decoded.colour is None else np.asarray(decoded.colour, np.uint8)


def _open_numbered_frames(files: Sequence[Source]) -> Clip:
    first = decode_image(files[0].read()).image
    limits.check_size(first.metadata.rows, first.metadata.columns, len(files))

    def decode_frames(start: int) -> Iterator[FrameArray]:
        for index, file in enumerate(files[start:], start):
            try:
                decoded = decode_image(file.read())
            except UserError as error:
                raise UserError(f"frame {index} cannot be read: {error}") from None
            yield to_display_frame(replace(decoded, image=replace(decoded.image, window=first.window)))

    ratio = first.metadata.pixel_aspect_ratio
    metadata = ImageMetadata(
        first.metadata.rows, first.metadata.columns, frames=len(files), stated_aspect_ratio=ratio
    )
    return Clip(metadata, decode_frames)


def _open_dicom_clip(header: Dataset) -> Clip:
    metadata = replace(dicom.read_dicom_metadata(header), regions=tuple(read_ultrasound_regions(header)))
    if header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes:
        # The header's regions and banner refer to the coded pixels, so those are not resampled or rotated.
        stream = b"".join(islice(generate_fragments(header.PixelData), 1, None))
        video, boxes = Video(stream, apply_geometry=False), get_banner_boxes(header)
        if metadata.stated_aspect_ratio == 1:
            metadata = replace(metadata, stated_aspect_ratio=1 / video.sample_aspect_ratio)
        metadata = replace(
            metadata,
            frames=video.count,
            times_s=_read_dicom_frame_times(header, video.count) or video.times_s,
        )
        return Clip(
            metadata,
            lambda start: (
                np.asarray(redact_regions(pixels, boxes), np.uint8) for pixels in video.iterate_frames(start)
            ),
            header,
        )
    # One window for all frames, so that the clip does not flicker.
    window = next(dicom.iterate_dicom_frames(header)).window
    return Clip(
        replace(metadata, times_s=_read_dicom_frame_times(header, metadata.frames)),
        lambda start: (
            _apply_window(frame.pixels, window) for frame in dicom.iterate_dicom_frames(header, start)
        ),
        header,
    )


def _read_dicom_frame_times(header: Dataset, frames: int) -> tuple[float, ...]:
    steps_ms = read_numbers(header, "FrameTimeVector")
    rates = read_numbers(header, "CineRate") + read_numbers(header, "RecommendedDisplayFrameRate")
    uniform_steps_ms = read_numbers(header, "FrameTime") + [1000 / rate for rate in rates if rate > 0]
    for steps in (steps_ms[1:], *([step] * (frames - 1) for step in uniform_steps_ms)):
        times = tuple(round(ms / 1000, 6) for ms in accumulate(steps, initial=0.0))
        if 1 < len(times) == frames and all(0 < later - earlier < 3600 for earlier, later in pairwise(times)):
            return times
    return ()
