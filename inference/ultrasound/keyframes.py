"""Grouping of a read's shapes into veins, and assignment of each frame to a keyframe."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import get_frame_times
from inference.shapes.geometry import Box, compute_distance
from inference.shapes.shape import AnnotationSet, Shape
from inference.shapes.tracks import ClipAnnotationSet, Track

VEIN, SITE, SPAN, NOT_VISIBLE = "ivc", "site", "span", "not_visible"
LONG, SHORT = VIEWS = ("long", "short")


def get_view(shape: Shape) -> str | None:
    return str(view) if (view := shape.attributes.get("view")) else None


def hash_keyframe(keyframe: Shape) -> int:
    """Return a hash of `keyframe`'s geometry, which identifies the frames that were tracked from it."""
    return zlib.crc32(
        repr(
            (keyframe.frame, keyframe.type, [(float(x) + 0.0, float(y) + 0.0) for x, y in keyframe.points])
        ).encode()
    )


def assign_veins(annotations: AnnotationSet) -> AnnotationSet:
    """Return `annotations` with an object id for every vein shape and site.

    A shape with no id joins the nearest vein of its view that has no such shape on that frame. Shapes with no
    view inherit their vein's.
    """
    shapes = list(annotations.shapes)
    veins: dict[int | str, list[Shape]] = {}
    for shape in annotations.get_shapes_by_label(VEIN):
        if shape.object is not None:
            veins.setdefault(shape.object, []).append(shape)

    def get_vein_view(object_id: int | str) -> str | None:
        return next(filter(None, map(get_view, veins[object_id])), None)

    def compute_centre_distance(object_id: int | str, shape: Shape) -> float:
        nearest = min(veins[object_id], key=lambda member: abs(member.frame - shape.frame))
        return compute_distance(
            Box.from_points(nearest.points).centre, Box.from_points(shape.points).centre, None
        )

    def can_join(object_id: int | str, shape: Shape) -> bool:
        is_frame_occupied = any(
            (member.frame, member.type) == (shape.frame, shape.type) for member in veins[object_id]
        )
        return not is_frame_occupied and len({get_vein_view(object_id), get_view(shape)} - {None}) < 2

    for label in (VEIN, SITE):
        for index, shape in enumerate(shapes):
            if shape.label != label or shape.object is not None:
                continue
            if label == SITE:
                candidate_ids = [member for member in veins if get_vein_view(member) != SHORT]
            else:
                candidate_ids = [member for member in veins if can_join(member, shape)]
            object_id = min(
                candidate_ids, key=lambda member: compute_centre_distance(member, shape), default=None
            )
            if label == VEIN:
                object_id = (
                    min(set(range(1, len(veins) + 2)) - veins.keys()) if object_id is None else object_id
                )
                veins.setdefault(object_id, []).append(shape)
            shapes[index] = shape.model_copy(update={"object": object_id})
    views = {object_id: get_vein_view(object_id) for object_id in veins}
    for index, shape in enumerate(shapes):
        if shape.label == VEIN and shape.object is not None and views[shape.object] and not get_view(shape):
            shapes[index] = shape.model_copy(
                update={"attributes": shape.attributes | {"view": views[shape.object]}}
            )
    return annotations.model_copy(update={"shapes": shapes})


def get_frame_slice(interval: Shape, times: NDArray[np.float64]) -> slice:
    """Return the frames nearest to `interval`'s start and end, inclusive, so rounding cannot shift them."""
    first, last = (int(np.abs(times - (edge or 0)).argmin()) for edge in (interval.start_s, interval.end_s))
    return slice(first, last + 1)


@dataclass(frozen=True)
class Vein:
    """The keyframes and tracked outlines of one vein in one view."""

    object: int | str
    view: str | None
    keyframes: dict[int, Shape]
    """Keyframes on included frames, by ascending frame index."""
    is_included: NDArray[np.bool_]
    """For each frame, whether it is within the measured span and the vein is visible."""
    site: Shape | None
    stored_track: Track
    drawing_order: tuple[int, ...]
    """Frame indices of the keyframes in the order of the read's shapes, a person's before a model's."""
    is_unconfirmed: bool
    """Every keyframe is a model's, and no person has confirmed that the vessel is the vena cava."""

    @cached_property
    def nearest_keyframes(self) -> NDArray[np.int64]:
        """Each frame's nearest keyframe, preferring one in the same included run; -1 for excluded frames."""
        frames, keyframe_indices = np.arange(len(self.is_included)), np.array(list(self.keyframes), int)
        if not len(keyframe_indices):
            return np.full(len(frames), -1)
        next_indices = np.searchsorted(keyframe_indices, frames)
        neighbours = keyframe_indices[np.clip([next_indices - 1, next_indices], 0, len(keyframe_indices) - 1)]
        segment_ids = np.cumsum(~self.is_included)
        cost = np.abs(neighbours - frames) + len(frames) * (segment_ids[neighbours] != segment_ids)
        return np.asarray(np.where(self.is_included, neighbours[cost.argmin(axis=0), frames], -1))

    @cached_property
    def origins(self) -> NDArray[np.int64]:
        """For each frame, the keyframe hash that its tracked outline must have, or -1 if it needs none."""
        hash_by_keyframe = np.full(len(self.is_included) + 1, -1)
        hash_by_keyframe[list(self.keyframes)] = [hash_keyframe(shape) for shape in self.keyframes.values()]
        origins = hash_by_keyframe[self.nearest_keyframes]
        origins[list(self.outline_keyframes)] = -1
        return np.asarray(origins)

    @cached_property
    def outline_keyframes(self) -> dict[int, Shape]:
        return {frame: shape for frame, shape in self.keyframes.items() if shape.type == "outline"}

    @cached_property
    def track(self) -> Track:
        """The tracked frames that are still valid. Moving or deleting a keyframe invalidates its frames."""
        in_range = self.stored_track.select_frames(self.stored_track.frames < len(self.is_included))
        return in_range.select_frames(in_range.origins == self.origins[in_range.frames])

    def get_pending_frames(self) -> NDArray[np.int64]:
        """Return the indices of the frames that have yet to be tracked."""
        return np.setdiff1d(np.flatnonzero(self.origins >= 0), self.track.frames)


def extract_veins(annotations: AnnotationSet, metadata: ImageMetadata) -> list[Vein]:
    """Return the veins in `annotations`, long-axis views first."""
    clip_annotations, times = (
        ClipAnnotationSet.from_annotations(assign_veins(annotations)),
        get_frame_times(metadata),
    )
    tracks = {track.object: track for track in clip_annotations.tracks}
    veins = []
    for object_id in dict.fromkeys(shape.object for shape in clip_annotations.get_shapes_by_label(VEIN)):
        assert object_id is not None
        vein_shapes = [
            shape
            for shape in clip_annotations.shapes
            if shape.object == object_id or (shape.object is None and shape.type == "interval")
        ]
        spans = [shape for shape in vein_shapes if shape.label == SPAN]
        is_included = np.full(metadata.frames, not spans)
        for interval in (*spans, *(shape for shape in vein_shapes if shape.label == NOT_VISIBLE)):
            is_included[get_frame_slice(interval, times)] = interval.label == SPAN
        # An outline takes precedence over a box on the same frame.
        vein_keyframes = sorted(
            (shape for shape in vein_shapes if shape.label == VEIN),
            key=lambda shape: (shape.frame, shape.type == "outline"),
        )
        keyframes = {
            shape.frame: shape
            for shape in vein_keyframes
            if shape.frame < metadata.frames and is_included[shape.frame]
        }
        site = next((shape for shape in reversed(vein_shapes) if shape.label == SITE and shape.points), None)
        stored_track = tracks.get(object_id) or Track.from_rows(object_id, [])
        ordered = sorted(
            (shape for shape in vein_shapes if shape.label == VEIN), key=lambda shape: shape.source == "model"
        )
        drawing_order = tuple(shape.frame for shape in ordered)
        is_unconfirmed = clip_annotations.is_provisional and ordered[0].source == "model"
        veins.append(
            Vein(
                object_id,
                get_view(vein_keyframes[0]),
                keyframes,
                is_included,
                site,
                stored_track,
                drawing_order,
                is_unconfirmed,
            )
        )
    return sorted(veins, key=lambda vein: vein.view == SHORT)
