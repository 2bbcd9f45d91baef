"""Tracked outlines and detections. A clip has thousands, so they are stored as arrays, not as shapes."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, InstanceOf
from safetensors.numpy import load, save

from inference.shapes.geometry import Box, Polyline, resample_path
from inference.shapes.shape import AnnotationSet, Shape

CONTOUR_POINT_COUNT = 64
MIN_TRACKING_CONFIDENCE = 0.5
_COLUMNS = ("frames", "outlines", "confidence", "origins")


def compute_signed_areas(contours: NDArray[Any]) -> NDArray[np.float64]:
    """Return the areas of `contours`, of shape (..., points, 2). Clockwise on screen is positive."""
    x, y = np.moveaxis(np.asarray(contours, float), -1, 0)
    return np.asarray((x * np.roll(y, -1, -1) - y * np.roll(x, -1, -1)).sum(-1) / 2)


def resample_contour(outline: ArrayLike, count: int = CONTOUR_POINT_COUNT) -> Polyline:
    """Return `count` equally spaced points along the closed `outline`, clockwise on screen."""
    points = np.asarray(outline, float)
    points = points if compute_signed_areas(points) >= 0 else np.roll(points[::-1], 1, axis=0)
    return resample_path(np.vstack([points, points[:1]]), count + 1)[:-1]


@dataclass(frozen=True, eq=False)
class Track:
    """The tracked frames of one object, in ascending order."""

    object: int | str
    frames: NDArray[np.int64]
    outlines: NDArray[np.float32]
    """Contours with shape (frames, `CONTOUR_POINT_COUNT`, 2)."""
    confidence: NDArray[np.float32]
    origins: NDArray[np.int64]
    """The checksum of the keyframe that each frame was tracked from, which identifies stale frames."""

    @classmethod
    def from_rows(cls, object_id: int | str, rows: Iterable[tuple[int, NDArray[Any], float, int]]) -> Self:
        """Build a track from `rows` of (frame index, outline, confidence, origin)."""
        frames, outlines, confidences, origins = [], [], [], []
        for frame, outline, confidence, origin in sorted(rows, key=itemgetter(0)):
            frames.append(frame)
            outlines.append(outline)
            confidences.append(confidence)
            origins.append(origin)
        return cls(
            object_id,
            np.array(frames, np.int64),
            np.array(outlines, np.float32).reshape(-1, CONTOUR_POINT_COUNT, 2),
            np.array(confidences, np.float32),
            np.array(origins, np.int64),
        )

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def is_low_confidence(self) -> NDArray[np.bool_]:
        return self.confidence < MIN_TRACKING_CONFIDENCE

    def select_frames(self, selection: NDArray[Any]) -> Self:
        return type(self)(self.object, *(getattr(self, name)[selection] for name in _COLUMNS))

    def merge_with(self, other: Track) -> Self:
        """Return the union with the frames of `other`, which take precedence."""
        columns = [np.concatenate([getattr(other, name), getattr(self, name)]) for name in _COLUMNS]
        return type(self)(self.object, *columns).select_frames(np.unique(columns[0], return_index=True)[1])


@dataclass(frozen=True)
class Detection:
    frame: int
    box: Box
    view: str
    confidence: float

    def to_shape(self, label: str) -> Shape:
        left, top, right, bottom = (round(edge, 1) for edge in self.box)
        return Shape(
            label=label,
            type="box",
            frame=self.frame,
            points=[(left, top), (right, bottom)],
            source="model",
            attributes={"view": self.view, "confidence": round(self.confidence, 3)},
        )


class ClipAnnotationSet(AnnotationSet):
    """A clip's annotations with their tracks and detections. `to_json` gives only shapes and answers."""

    tracks: tuple[InstanceOf[Track], ...] = Field((), exclude=True)
    detections: tuple[InstanceOf[Detection], ...] | None = Field(None, exclude=True)
    """A detector's boxes on every frame that it processed, for scoring. None in a reader's read."""
    is_provisional: bool = Field(False, exclude=True)
    """Whether no reader has yet accepted the shapes whose source is `model`."""

    @classmethod
    def from_annotations(
        cls, annotations: AnnotationSet, tracks: Iterable[Track] | None = None
    ) -> ClipAnnotationSet:
        """Convert `annotations`, and replace their tracks if `tracks` is given."""
        clip_annotations = (
            annotations
            if isinstance(annotations, ClipAnnotationSet)
            else cls(shapes=annotations.shapes, answers=annotations.answers)
        )
        return (
            clip_annotations
            if tracks is None
            else clip_annotations.model_copy(update={"tracks": tuple(tracks)})
        )


def iterate_tracked_shapes(track: Track, label: str, attributes: dict[str, Any]) -> Iterator[Shape]:
    outlines = track.outlines.astype(float).round(1).tolist()
    for frame, outline, confidence in zip(
        track.frames.tolist(), outlines, track.confidence.tolist(), strict=True
    ):
        yield Shape(
            label=label,
            type="outline",
            frame=frame,
            points=outline,
            object=track.object,
            source="followed",
            attributes=attributes
            | {"confidence": round(confidence, 2), "unsure": confidence < MIN_TRACKING_CONFIDENCE},
        )


def pack_tracks(tracks: Iterable[Track]) -> bytes:
    """Serialise `tracks` as safetensors, at about 530 bytes per frame."""
    return save(
        {
            f"{name}/{json.dumps(track.object)}": np.ascontiguousarray(getattr(track, name))
            for track in tracks
            for name in _COLUMNS
        }
    )


def unpack_tracks(data: bytes) -> tuple[Track, ...]:
    arrays = load(data) if data else {}
    object_keys = sorted({key.partition("/")[2] for key in arrays})
    return tuple(
        Track(json.loads(object_key), *(arrays[f"{name}/{object_key}"] for name in _COLUMNS))
        for object_key in object_keys
    )
