"""PLUS toolkit sequence files: MetaImage or NRRD, with a timestamp and transforms for each frame.

ITK and pynrrd decompress all frames at once, and a recording can exceed memory, so this module streams.
"""

import math
import re
import zlib
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.decoding import translate_decoder_errors
from inference.procedure.recording import MAX_TIME_POINTS, FrameArray, Recording, Stream, check_length
from inference.procedure.tracking import Floats, Tracking, parse_transform_name

MAX_TRANSFORMS = 24
MAX_FIELDS = 200
"""The limit on header fields, for the file and for each frame."""
MAX_LINE_BYTES = 16_384
TRUNCATED_MESSAGE = "it is damaged or cut short; export it again"
_FIELD = re.compile(r"(?:Seq_Frame(\d{1,9})_)?([^:=]+)(?::=|[:=])(.*)")
_BYTE_TYPES = ("met_uchar", "uint8", "uint8_t", "uchar", "unsigned char")


@dataclass(frozen=True)
class Layout:
    rows: int
    columns: int
    channels: int
    count: int
    compressed: bool
    orientation: str
    start: int
    """The byte offset of the pixel data."""

    @property
    def has_pixels(self) -> bool:
        """Whether frames contain images. PLUS may write one pixel per frame in a tracking-only file."""
        return self.rows * self.columns > 1


class _FrameFields:
    """The per-frame header fields, stored in compact arrays."""

    def __init__(self) -> None:
        self.times: dict[int, float] = {}
        self.invalid_frames: set[int] = set()
        self.matrices: dict[str, tuple[array[int], array[float]]] = {}
        self.untracked_frames: dict[str, list[int]] = {}
        self.field_count = 0

    def add_field(self, frame: int, name: str, value: str) -> None:
        check_length(frame + 1)
        self.field_count += 1
        if name == "Timestamp":
            self.times[frame] = _parse_numbers(value, 1, frame, "time")[0]
        elif name in ("ImageStatus", "Status") and value.upper() != "OK":
            self.invalid_frames.add(frame)
        elif name.endswith("TransformStatus") and value.upper() != "OK":
            self.untracked_frames.setdefault(name.removesuffix("TransformStatus"), []).append(frame)
        elif name.endswith("Transform") and parse_transform_name(name := name.removesuffix("Transform")):
            frames, numbers = self.matrices.setdefault(name, (array("i"), array("d")))
            frames.append(frame)
            numbers.extend(_parse_numbers(value, 16, frame, "transform"))
        if max(len(self.matrices), len(self.untracked_frames)) > MAX_TRANSFORMS:
            raise UserError(f"it has more than the limit of {MAX_TRANSFORMS} transforms a frame")
        if self.field_count > MAX_FIELDS * (len(self.times) + 1) and self.field_count > MAX_TIME_POINTS:
            raise UserError("its header is far longer than its frames need")

    def build_times(self, count: int) -> Floats:
        times = np.array([self.times.get(frame, math.nan if count > 1 else 0) for frame in range(count)])
        if len(untimed := np.flatnonzero(~np.isfinite(times))):
            raise UserError(f"frame {untimed[0]} has no Timestamp, so it cannot be lined up with the rest")
        if len(out_of_order := np.flatnonzero(np.diff(times) < 0)):
            raise UserError(f"frame {out_of_order[0] + 1} has an earlier Timestamp than the frame before it")
        return times

    def build_transforms(self, count: int) -> dict[str, Floats]:
        stacks = {}
        for name, (frames, numbers) in self.matrices.items():
            stacks[name] = stack = np.full((count, 4, 4), np.nan)
            stack[np.asarray(frames)] = np.reshape(numbers, (-1, 4, 4))
            stack[self.untracked_frames.get(name, [])] = np.nan
            stack[~(np.abs(stack) < 1e9).all(axis=(1, 2))] = np.nan
        return stacks


def _parse_numbers(text: str, count: int, frame: int, field_name: str) -> list[float]:
    try:
        # Windows formats NaN as 1.#QNAN, -1.#IND or -nan(ind).
        numbers = [math.nan if "#" in word or "(" in word else float(word) for word in text.split()]
    except ValueError:
        numbers = []
    if len(numbers) != count:
        raise UserError(
            f"a {field_name} of frame {frame} is not {'a number' if count == 1 else '16 numbers'}"
        )
    return numbers


def _iterate_header_fields(stream: IO[bytes]) -> Iterator[tuple[int | None, str, str]]:
    """Yield each field's frame index, name and value, leaving `stream` at the pixel data."""
    first = stream.readline(MAX_LINE_BYTES)
    is_nrrd = first.startswith(b"NRRD")
    if not (is_nrrd or re.match(rb"(\xef\xbb\xbf)?\w+\s*=", first)):
        raise UserError("it is not a MetaImage or NRRD file" if first else "it is empty")
    line = stream.readline(MAX_LINE_BYTES) if is_nrrd else first
    while line:
        if is_nrrd and not line.strip():
            return
        if not line.startswith(b"#") and (field := _FIELD.match(line.decode("latin-1"))):
            yield (int(field[1]) if field[1] else None), field[2].strip(), field[3].strip()
            if field[2].strip() == "ElementDataFile":
                return
        elif len(line) == MAX_LINE_BYTES:
            break
        line = stream.readline(MAX_LINE_BYTES)
    yield None, "unfinished", "true"


def _read_header(stream: IO[bytes], frames: _FrameFields | None) -> Layout:
    """Return the pixel layout, and fill `frames`. If `frames` is None, stop at the first per-frame field."""
    fields: dict[str, str] = {}
    for frame, name, value in _iterate_header_fields(stream):
        if frame is None:
            fields[name.lower().replace(" ", "")] = value.lower()
        elif frames:
            frames.add_field(frame, name, value)
        else:
            break
        if len(fields) > MAX_FIELDS:
            raise UserError("its header is far longer than a recording needs")
    if fields.get("elementdatafile", "local") != "local" or "datafile" in fields:
        raise UserError("its pixels are in a second file; save it as one .mha or .nrrd file")
    if "unfinished" in fields:
        raise UserError(TRUNCATED_MESSAGE)
    return _parse_layout(fields, stream.tell())


def _parse_layout(fields: dict[str, str], start: int) -> Layout:
    sizes = [int(size) for size in (fields.get("dimsize") or fields["sizes"]).split()]
    channels = int(fields.get("elementnumberofchannels", 1))
    if fields.get("kinds", "").startswith(("vector", "rgb", "3-color", "4-color")):
        channels = sizes.pop(0)
    columns, rows, *rest = sizes
    if min(sizes) < 0 or math.prod(rest[:-1]) > 1:
        raise UserError("it holds volumes, and only flat frames can be read")
    encoding = fields.get("encoding", "gz" if fields.get("compresseddata") == "true" else "raw")
    orientation = fields.get("ultrasoundimageorientation", "")
    layout = Layout(rows, columns, channels, rest[-1] if rest else 1, encoding != "raw", orientation, start)
    if not layout.count:
        raise UserError("it holds no frames")
    check_length(layout.count)
    if layout.has_pixels:
        if rows * columns > limits.MAX_CLIP_PIXELS or max(rows, columns) > limits.MAX_SIDE:
            raise UserError(f"its frames are {columns:,} x {rows:,} pixels, and the limit is 4K")
        if (fields.get("elementtype") or fields.get("type")) not in _BYTE_TYPES or channels not in (1, 3, 4):
            raise UserError("its pixels are not 8-bit greys or colours; record B-mode images, not RF data")
        if encoding not in ("raw", "gz", "gzip") or fields.get("binarydata") == "false":
            raise UserError("its pixels are stored in an unusual way; save it raw or with gzip")
    return layout


def has_pixels(open_stream: Callable[[], IO[bytes]]) -> bool:
    """Return whether the sequence contains images, reading only the start of its header."""
    with translate_decoder_errors(), open_stream() as stream:
        return _read_header(stream, None).has_pixels


def read_plus(open_stream: Callable[[], IO[bytes]]) -> Recording:
    """Return the sequence as a recording, with any images as its ultrasound stream.

    The message of a raised `UserError` is a clause that follows the file's name.
    """
    frames = _FrameFields()
    with translate_decoder_errors(), open_stream() as stream:
        layout = _read_header(stream, frames)
        if not frames.field_count:
            raise UserError("it is an image or a volume, and not a sequence that PLUS recorded")
        times, transforms = frames.build_times(layout.count), frames.build_transforms(layout.count)
    iterate_frames = partial(_iterate_frames, open_stream, layout, frames.invalid_frames)
    return Recording(
        ultrasound=Stream(times, layout.rows, layout.columns, iterate_frames) if layout.has_pixels else None,
        tracking=Tracking(times, transforms) if transforms or not layout.has_pixels else None,
    )


def _iterate_frames(
    open_stream: Callable[[], IO[bytes]], layout: Layout, invalid_frames: set[int], start: int
) -> Iterator[FrameArray]:
    """Yield frames from `start` in MF orientation (marked side right, face up), which calibrations assume."""
    column_step, row_step = (-1 if letter in layout.orientation[:2] else 1 for letter in "un")
    with translate_decoder_errors(), open_stream() as stream:
        stream.seek(layout.start)
        for frame_index, data in enumerate(_iterate_frame_bytes(stream, layout)):
            if frame_index >= start:
                pixels = np.frombuffer(data, np.uint8).reshape(layout.rows, layout.columns, -1)[
                    ::row_step, ::column_step
                ]
                frame_pixels = pixels[..., 0] if layout.channels == 1 else pixels[..., :3]
                yield (
                    np.zeros_like(frame_pixels)
                    if frame_index in invalid_frames
                    else np.ascontiguousarray(frame_pixels)
                )


def _iterate_frame_bytes(stream: IO[bytes], layout: Layout) -> Iterator[bytes]:
    size = layout.rows * layout.columns * layout.channels
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)

    def read_inflated(count: int) -> bytes:
        data = bytearray()
        while len(data) < count and not inflater.eof:
            compressed = inflater.unconsumed_tail or stream.read(1 << 16)
            if not (chunk := inflater.decompress(compressed, count - len(data))) and not compressed:
                break
            data += chunk
        return bytes(data)

    for frame_index in range(layout.count):
        if len(data := read_inflated(size) if layout.compressed else stream.read(size)) < size:
            raise UserError(TRUNCATED_MESSAGE)
        if layout.compressed and frame_index == layout.count - 1:
            # Reading to the end of the stream makes zlib verify its checksum.
            read_inflated(1)
        yield data


def encode_plus_sequence(content: Stream | Tracking) -> Iterator[bytes]:
    """Yield `content` as chunks of an NRRD sequence file."""
    image_stream = content if isinstance(content, Stream) else None
    shape = next(image_stream.iterate_frames(0)).shape[::-1] if image_stream else (0, 0)
    lines = [
        "NRRD0004",
        "type: uint8",
        f"dimension: {len(shape) + 1}",
        f"sizes: {' '.join(map(str, shape))} {len(content)}",
        f"kinds: {'vector ' * (len(shape) - 2)}domain domain list",
        f"encoding: {'gzip' if image_stream else 'raw'}",
        "ultrasound image orientation:=MF",
    ]
    yield "".join(f"{line}\n" for line in lines).encode()
    for frame, time_s in enumerate(content.times_s.tolist()):
        fields = {"Timestamp": f"{time_s:.6f}", "Status": "OK" if image_stream else "INVALID"}
        for name, stack in content.transforms.items() if isinstance(content, Tracking) else ():
            valid = np.isfinite(stack[frame]).all()
            fields[f"{name}Transform"] = " ".join(
                f"{element:.9g}" for element in (stack[frame] if valid else np.eye(4)).flat
            )
            fields[f"{name}TransformStatus"] = "OK" if valid else "INVALID"
        yield "".join(f"Seq_Frame{frame:04}_{name}:={value}\n" for name, value in fields.items()).encode()
    yield b"\n"
    if image_stream:
        compressor = zlib.compressobj(1, wbits=zlib.MAX_WBITS | 16)
        yield from (compressor.compress(pixels.tobytes()) for pixels in image_stream.iterate_frames(0))
        yield compressor.flush()
