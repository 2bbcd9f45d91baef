"""Reading a recording from its files, and writing a directory that imports identically."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from inference.common.errors import UserError
from inference.imaging import limits
from inference.imaging.decoding import translate_decoder_errors
from inference.imaging.sources import Source, find_sources
from inference.imaging.video.clips import NOMINAL_RATE, open_clip
from inference.imaging.video.containers import Video
from inference.procedure.io.grouping import FileRole, RecordingFile, RecordingFiles, group_recordings
from inference.procedure.io.label_tables import (
    LabelTable,
    format_label_table,
    format_transition_table,
    normalize_file_name,
    parse_labels,
)
from inference.procedure.io.plus import encode_plus_sequence, read_plus
from inference.procedure.recording import MAX_TIME_POINTS, FrameArray, Recording, Stream, encode_jpeg
from inference.procedure.timeline import Timeline, compute_end_time
from inference.procedure.tracking import Tracking

NOTES = {
    "assumed_rate": "no times for the frames, so 30 a second is assumed",
    "assumed_start": "a video that has no clock, and is taken to start with the other streams",
    "unlisted_frames": "frames that the label table does not list, which are left out",
    "lacking_frames": "rows of the label table whose frames are not there",
    "boxes": "bounding boxes in the label table, which are not kept",
}
"""Import caveats by code. Each is a phrase that follows the word "with"."""
CLOCK_TOLERANCE_S = 1.0
NO_RECORDING = "it is not a video, numbered frames, a label table or a PLUS .mha or .nrrd file"
_ROLE_TITLES: dict[FileRole, str] = {"labels": "label table", "transitions": "table of transition points"}


@contextmanager
def open_recording(paths: Iterable[Path]) -> Iterator[Recording]:
    """Yield the single recording in `paths` (files, directories or ZIPs), readable within the context."""
    with ExitStack() as archives:
        grouped = group_recordings([source for path in paths for source in find_sources(path, archives)])
        recordings = [item for item in grouped if isinstance(item, RecordingFiles)]
        if len(recordings) > 1:
            raise UserError(f"These files hold {len(recordings)} recordings. Give one.")
        try:
            recording, _ = read_recording(recordings[0] if recordings else grouped[0])
        except UserError as error:
            raise UserError(f"The recording cannot be read: {str(error).rstrip('.')}.") from None
        yield recording


def read_recording(files: RecordingFiles | Source) -> tuple[Recording, set[str]]:
    """Return the recording, shifted to start at 0 s, and its `NOTES` codes.

    The message of a raised `UserError` is a clause that follows the recording's name.
    """
    if isinstance(files, Source):
        files.open().close()
        is_bundle = files.name.lower().endswith((".sqbr", ".mrb"))
        raise UserError(
            "it is a 3D Slicer bundle; export its sequences as .mha files" if is_bundle else NO_RECORDING
        )
    tables: dict[FileRole, LabelTable] = {}
    streams: dict[FileRole, Stream] = {}
    tracking: Tracking | None = None
    timed_streams: list[Stream | Tracking] = []
    notes: set[str] = set()
    primary_role = "video" if "video" in files.parts else "ultrasound"
    # Tables are read first because they time the frames. A tracking-only file is last, so its poses take
    # precedence.
    for role in ("labels", "transitions", "video", "ultrasound", "tracking"):
        if not (part := files.parts.get(role)):
            continue
        with _prefix_errors_with_role(role, part, files):
            if part.kind == "table":
                tables[role] = parse_labels(part.files[0].read())
                continue
            if part.kind == "plus":
                sequence = read_plus(part.files[0].open)
                stream, has_clock, tracking = (
                    sequence.ultrasound,
                    True,
                    _merge_tracking(tracking, sequence.tracking),
                )
                timed_streams += filter(None, [sequence.tracking])
            else:
                table = tables.get("labels") if role == primary_role else None
                stream, has_clock = (_open_numbered_frames if part.kind == "frames" else _open_video)(
                    part, table, notes
                )
            if stream:
                streams[role] = stream
                if has_clock:
                    timed_streams.append(stream)
    if not (streams or tracking):
        raise UserError("it is a table of labels with no video; give it with its frames, in one folder")
    streams = _align_streams(streams, timed_streams, notes)
    recording = Recording(streams.get("video"), streams.get("ultrasound"), tracking)
    if any(table.has_boxes for table in tables.values()):
        notes.add("boxes")
    labels = _merge_label_tables(tables, recording).clip_to_range(
        recording.times_s[0], compute_end_time(recording.times_s)
    )
    return replace(recording, labels=labels).shift_to_zero(), notes


@contextmanager
def _prefix_errors_with_role(role: FileRole, part: RecordingFile, files: RecordingFiles) -> Iterator[None]:
    try:
        with translate_decoder_errors():
            yield
    except UserError as error:
        if len(files.parts) == 1 and part.kind != "table":
            raise
        raise UserError(f"its {_ROLE_TITLES.get(role, role)} cannot be read: {error}") from None


def _merge_tracking(earlier: Tracking | None, later: Tracking | None) -> Tracking | None:
    """Return the poses of `later`, with any constant calibration that only `earlier` has."""
    if not (earlier and later):
        return later or earlier
    calibrations = {
        name: np.broadcast_to(valid[0], (len(later), 4, 4))
        for name, stack in earlier.transforms.items()
        if len(valid := stack[earlier.get_validity(name)]) and (valid == valid[0]).all()
    }
    return Tracking(later.times_s, {**calibrations, **later.transforms})


def _open_video(part: RecordingFile, table: LabelTable | None, notes: set[str]) -> tuple[Stream, bool]:
    """Return the video stream, and whether its times are on the shared clock."""
    video = Video(part.files[0].read(), max_frames=MAX_TIME_POINTS)
    has_clock = table is not None and len(table.times_s) == video.count
    times = table.times_s if table and has_clock else video.times_s

    def iterate_frames(start: int) -> Iterator[FrameArray]:
        with translate_decoder_errors():
            yield from video.iterate_frames(start)

    nominal = np.arange(video.count) / NOMINAL_RATE
    return Stream(
        np.array(times) if times else nominal, video.rows, video.columns, iterate_frames, timed=bool(times)
    ), has_clock


def _open_numbered_frames(
    part: RecordingFile, table: LabelTable | None, notes: set[str]
) -> tuple[Stream, bool]:
    files: Sequence[Source] = part.files
    times = np.arange(len(files)) / NOMINAL_RATE
    if table and any(table.files):
        files_by_stem = {Path(normalize_file_name(file.name)).stem: file for file in files}
        listed_frames = [
            (files_by_stem.get(Path(name).stem), time_s)
            for name, time_s in zip(table.files, table.times_s, strict=True)
        ]
        index_by_file = {id(file): index for index, file in enumerate(files)}
        matched_frames = sorted((index_by_file[id(file)], time_s) for file, time_s in listed_frames if file)
        files, times = (
            [files[index] for index, _ in matched_frames],
            np.array([time_s for _, time_s in matched_frames]),
        )
        if len(out_of_order := np.flatnonzero(np.diff(times) < 0)):
            raise UserError(
                f"the label table gives frame {out_of_order[0] + 1} an earlier time than the frame before it"
            )
        if not files:
            raise UserError("the label table's FileName column names none of the frames beside it")
        if len(files) < len(files_by_stem):
            notes.add("unlisted_frames")
        if len(files) < len(listed_frames):
            notes.add("lacking_frames")
    elif table:
        if len(table.times_s) != len(files):
            raise UserError("the label table needs a FileName column, or one row for each frame")
        times = np.array(table.times_s)
    size: tuple[int, int] | None = None

    def read_jpeg(index: int) -> bytes:
        nonlocal size
        try:
            with translate_decoder_errors():
                data, frame_size = _strip_image_metadata(files[index].read())
        except UserError as error:
            raise UserError(f"frame {index} cannot be read: {error}") from None
        if frame_size != (size := size or frame_size):
            raise UserError(f"frame {index} is not the size of the first")
        return data

    return replace(Stream.from_jpegs(times, read_jpeg), timed=table is not None), table is not None


def _strip_image_metadata(data: bytes) -> tuple[bytes, tuple[int, int]]:
    """Return `data` as a JPEG without metadata, and its size. A metadata-free JPEG is not re-encoded."""
    if data.startswith(b"\xff\xd8\xff") and data.find(b"\xff\xd9") == len(data) - 2:
        image = Image.open(BytesIO(data), formats=("JPEG",))
        size, segments = image.size, getattr(image, "applist", [])
        has_no_metadata = all(
            name == "APP0" and content[:5] == b"JFIF\0" and len(content) == 14 for name, content in segments
        )
        is_baseline = image.mode in ("L", "RGB") and "progressive" not in image.info
        if has_no_metadata and is_baseline and size[0] * size[1] <= limits.MAX_CLIP_PIXELS:
            # Decoding at an eighth of the size still finds damage.
            image.draft("L", (1, 1))
            image.load()
            return data, size
    pixels = next(open_clip(data).iterate_frames()).pixels
    return encode_jpeg(pixels), (pixels.shape[1], pixels.shape[0])


def _align_streams(
    streams: dict[FileRole, Stream], timed_streams: list[Stream | Tracking], notes: set[str]
) -> dict[FileRole, Stream]:
    if (
        timed_streams
        and max(item.times_s[0] for item in timed_streams)
        > min(item.times_s[-1] for item in timed_streams) + CLOCK_TOLERANCE_S
    ):
        spans = dict.fromkeys(f"{item.times_s[0]:.1f} to {item.times_s[-1]:.1f} s" for item in timed_streams)
        raise UserError(
            f"its streams do not overlap in time ({' and '.join(spans)}); give them one clock, "
            "or put each recording in a folder of its own"
        )
    unsynchronised_roles = [role for role, stream in streams.items() if stream not in timed_streams]
    has_other_streams = bool(unsynchronised_roles) and len(unsynchronised_roles) + len(timed_streams) > 1
    if not all(stream.timed for stream in streams.values()):
        if has_other_streams:
            raise UserError(
                "its frames have no times to line them up with its other streams; "
                "add a label table with the columns FileName and Time Recorded"
            )
        notes.add("assumed_rate")
    if has_other_streams:
        notes.add("assumed_start")
    start = min((float(item.times_s[0]) for item in timed_streams), default=0.0)
    return streams | {role: streams[role].shift_times(start) for role in unsynchronised_roles}


def _merge_label_tables(tables: dict[FileRole, LabelTable], recording: Recording) -> Timeline:
    frames, points = (tables.get(role, LabelTable()) for role in ("labels", "transitions"))
    labels = replace(frames.labels, transitions={**frames.labels.transitions, **points.labels.transitions})
    first = float(recording.times_s[0])
    if frames.times_s[:1] == [first] or (any(frames.files) and first in frames.times_s):
        # The frames have their times from this table, so only the points can be on another clock.
        aligned = _align_labels(Timeline(transitions=labels.transitions), recording)
        return replace(labels, transitions=aligned.transitions)
    return _align_labels(labels, recording)


def _align_labels(labels: Timeline, recording: Recording) -> Timeline:
    """Return `labels` on the recording's clock, treating times outside its range as relative to its start."""
    label_times = [time_s for item in (*labels.tools, *labels.tasks) for time_s in item[1:2]] + [
        *labels.transitions.values()
    ]
    first, last = float(recording.times_s[0]), compute_end_time(recording.times_s)
    if not label_times:
        return labels
    for offset in (0, first):
        if (
            first - CLOCK_TOLERANCE_S <= min(label_times) + offset
            and max(label_times) + offset <= last + CLOCK_TOLERANCE_S
        ):
            return labels.shift_times(offset)
    raise UserError(
        f"its labels run from {min(label_times):.1f} to {max(label_times):.1f} s, and its frames "
        f"from {first:.1f} to {last:.1f} s; give them one clock"
    )


def iterate_recording_files(
    recording: Recording, name: str, *, with_streams: bool = True
) -> Iterator[tuple[str, Iterable[bytes]]]:
    """Yield the name and byte chunks of each file, in the Central Line Challenge's layout."""
    times, labels = recording.times_s, recording.labels
    frames = [f"{name}_{index:06}.jpg" if recording.video else "" for index in range(len(times))]
    yield f"{name}_Labels.csv", map(str.encode, format_label_table(frames, times, labels))
    if labels.transitions:
        yield f"{name}_Transitions.csv", map(str.encode, format_transition_table(labels))
    if not with_streams:
        return
    if recording.video:
        yield from (
            (file, [jpeg_bytes])
            for file, jpeg_bytes in zip(frames, recording.video.iterate_jpegs(), strict=True)
        )
    for role, content in (("Ultrasound", recording.ultrasound), ("Tracking", recording.tracking)):
        if content:
            yield f"{name}_{role}.igs.nrrd", encode_plus_sequence(content)
