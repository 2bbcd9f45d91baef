"""Grouping of source files into recordings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from inference.common.errors import UserError
from inference.imaging.sources import Source

Kind = Literal["frames", "movie", "plus", "table"]
FileRole = Literal["video", "ultrasound", "tracking", "labels", "transitions"]

_KINDS: dict[Kind, tuple[str, ...]] = {
    "frames": (".jpg", ".jpeg", ".png", ".tif", ".tiff"),
    "movie": (".mp4", ".m4v", ".mov", ".avi", ".wmv", ".mkv", ".webm", ".gif"),
    "plus": (".mha", ".mhd", ".nrrd", ".nhdr"),
    "table": (".csv", ".tsv", ".xlsx", ".xls", ".ods"),
}
_ULTRASOUND, _WEBCAM = {"ultrasound", "us"}, {"webcam", "camera", "rgb"}
_ROLE_WORDS = {"video", "frame", "frames", "image", "images", "tracking", "tracker", "labels", "transitions"}
_ROLE_WORDS |= {"igs", "seq"} | _ULTRASOUND | _WEBCAM
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_LAST_NUMBER = re.compile(r"(\d{1,18})\)?$")


@dataclass(frozen=True)
class RecordingFile:
    role: FileRole
    kind: Kind
    files: tuple[Source, ...]
    """One file, or numbered frames in order."""
    stem: str
    is_recording_specific: bool = False
    """Whether this kind of file occurs only in recordings."""

    @property
    def key(self) -> tuple[str, ...]:
        """The words of the file's stem, without role words such as `Tracking`."""
        return tuple(word for word in _split_words(self.stem) if word not in _ROLE_WORDS)


@dataclass(frozen=True)
class RecordingFiles:
    name: str
    """The primary file's name, or the directory of numbered frames. It may contain an identifier."""
    parts: dict[FileRole, RecordingFile]
    is_document: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the files could equally be a clip or radiographs."""
        return not any(part.is_recording_specific for part in self.parts.values())


def group_recordings(sources: Sequence[Source]) -> list[Source | RecordingFiles]:
    """Return the recordings in `sources`, followed by the files that belong to none.

    A directory with one video and at most one file of each other role is one recording. Otherwise files are
    grouped if their names differ only in role words such as `Tracking` and `Labels`.
    """
    parts_by_directory: dict[PurePosixPath, list[RecordingFile]] = defaultdict(list)
    frames: dict[tuple[PurePosixPath, str], list[tuple[int, Source]]] = defaultdict(list)
    ungrouped = []
    for source in sources:
        path = PurePosixPath(source.name)
        kind = next((kind for kind, suffixes in _KINDS.items() if path.suffix.lower() in suffixes), None)
        if kind == "frames" and (number := _LAST_NUMBER.search(path.stem)):
            frames[path.parent, path.stem[: number.start()]].append((int(number[1]), source))
        elif kind and kind != "frames" and (part := _classify_files(kind, (source,), path.stem)):
            parts_by_directory[_get_recording_directory(path.parent)].append(part)
        else:
            ungrouped.append(source)
    for (directory, stem), numbered in frames.items():
        files = tuple(source for _, source in sorted(numbered, key=lambda pair: pair[0]))
        if len(files) > 1 and (part := _classify_files("frames", files, stem)):
            parts_by_directory[_get_recording_directory(directory)].append(part)
        else:
            ungrouped += files
    return [
        *(
            recording
            for directory, parts in parts_by_directory.items()
            for recording in _group_directory(directory, parts)
        ),
        *ungrouped,
    ]


def _split_words(name: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(name)]


def _get_recording_directory(directory: PurePosixPath) -> PurePosixPath:
    """Return `directory`, or its parent if it is named for a role, such as `webcam`."""
    return directory.parent if directory.name.casefold() in _ROLE_WORDS else directory


def _classify_files(kind: Kind, files: tuple[Source, ...], stem: str) -> RecordingFile | None:
    """Return the role of `files`. An unreadable file keeps a role, so its whole recording is rejected."""
    words = {*_split_words(stem), PurePosixPath(files[0].name).parent.name.casefold()}
    role: FileRole | None = None
    if kind == "table":
        # Imported lazily, so that inspecting a radiograph starts quickly.
        from inference.procedure.io.label_tables import detect_table_type

        with suppress(UserError):
            role = detect_table_type(files[0].read())
        if role:
            return RecordingFile(role, kind, files, stem, is_recording_specific=True)
        if "transitions" in words:
            return RecordingFile("transitions", kind, files, stem)
        return RecordingFile("labels", kind, files, stem) if "labels" in words else None
    if kind == "plus":
        from inference.procedure.io.plus import has_pixels

        with suppress(UserError):
            role = ("video" if words & _WEBCAM else "ultrasound") if has_pixels(files[0].open) else None
        return RecordingFile(role or "tracking", kind, files, stem, is_recording_specific=True)
    return RecordingFile(
        "ultrasound" if words & _ULTRASOUND and not words & _WEBCAM else "video", kind, files, stem
    )


def _group_directory(directory: PurePosixPath, parts: list[RecordingFile]) -> Iterator[RecordingFiles]:
    parts_by_key: dict[tuple[str, ...], list[RecordingFile]] = defaultdict(list)
    is_single_recording = _has_unique_roles(parts) and any(part.role == "video" for part in parts)
    for part in parts:
        parts_by_key[() if is_single_recording else part.key].append(part)
    groups = [
        group
        for same_key_parts in parts_by_key.values()
        for group in (
            [same_key_parts]
            if _has_unique_roles(same_key_parts)
            else [[single_part] for single_part in same_key_parts]
        )
    ]
    for group in groups:
        roles = {part.role: part for part in group}
        primary_part = roles.get("video") or roles.get("ultrasound") or roles.get("tracking") or group[0]
        name = primary_part.files[0].name
        if primary_part.kind == "frames":
            name = str(
                directory
                if is_single_recording and directory.name
                else directory / (primary_part.stem.strip("_-( ") or "frames")
            )
        yield RecordingFiles(name, roles)


def _has_unique_roles(parts: list[RecordingFile]) -> bool:
    return len({part.role for part in parts}) == len(parts)
