"""Incremental tracking of a read's veins through a clip, forwards and backwards from each keyframe."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import FrameSequence
from inference.shapes.geometry import Box
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet, Track, resample_contour
from inference.ultrasound.keyframes import Vein, assign_veins, extract_veins, hash_keyframe
from inference.ultrasound.tracking.initialisation import segment_box
from inference.ultrasound.tracking.wall_tracker import TrackingResult, WallTracker


def count_pending_frames(annotations: AnnotationSet, metadata: ImageMetadata) -> int:
    return sum(len(vein.get_pending_frames()) for vein in extract_veins(annotations, metadata))


def track_contours(
    clip_frames: FrameSequence,
    annotations: AnnotationSet,
    metadata: ImageMetadata,
    max_frames: int | None = None,
) -> ClipAnnotationSet:
    """Return `annotations` with up to `max_frames` more tracked frames, nearest to a keyframe first.

    Stale frames are removed. The function is stateless, and several calls give the same outlines as one.
    """
    annotations = assign_veins(annotations)
    veins = extract_veins(annotations, metadata)
    pending_frames = [vein.get_pending_frames() for vein in veins]
    keyframe_distances = [
        np.abs(frames - vein.nearest_keyframes[frames])
        for vein, frames in zip(veins, pending_frames, strict=True)
    ]
    work_items = sorted(
        (distance, vein_index, frame)
        for vein_index in range(len(veins))
        for distance, frame in zip(
            keyframe_distances[vein_index].tolist(), pending_frames[vein_index].tolist(), strict=True
        )
    )
    requested_frames: list[set[int]] = [set() for _ in veins]
    for _, vein_index, frame in islice(work_items, max_frames):
        requested_frames[vein_index].add(frame)
    return ClipAnnotationSet.from_annotations(
        annotations,
        [_track_vein(clip_frames, *arguments) for arguments in zip(veins, requested_frames, strict=True)],
    )


def _track_vein(clip_frames: FrameSequence, vein: Vein, requested_frames: set[int]) -> Track:
    rows = []
    for keyframe_index in np.unique(vein.nearest_keyframes[list(requested_frames)]).tolist():
        origin = hash_keyframe(vein.keyframes[keyframe_index])
        rows += [
            (frame, *result, origin)
            for frame, result in _track_from_keyframe(clip_frames, vein, keyframe_index, requested_frames)
        ]
    return vein.track.merge_with(Track.from_rows(vein.object, rows))


def _track_from_keyframe(
    clip_frames: FrameSequence, vein: Vein, keyframe_index: int, requested_frames: set[int]
) -> Iterator[tuple[int, TrackingResult]]:
    keyframe, keyframe_pixels = vein.keyframes[keyframe_index], clip_frames[keyframe_index]
    is_box = keyframe.type == "box"
    contour = (
        segment_box(keyframe_pixels, Box.from_points(keyframe.points))
        if is_box
        else resample_contour(keyframe.points)
    )
    tracker = WallTracker(keyframe_pixels, contour)
    keyframe_result = TrackingResult(contour.astype(np.float32), tracker.wall_confidence)
    if keyframe_index in requested_frames:
        yield keyframe_index, keyframe_result
    assigned_frames, track = np.flatnonzero(vein.nearest_keyframes == keyframe_index), vein.track
    rows = dict(zip(track.frames.tolist(), range(len(track)), strict=True))
    for frame_indices in (
        assigned_frames[assigned_frames < keyframe_index][::-1].tolist(),
        assigned_frames[assigned_frames > keyframe_index].tolist(),
    ):
        previous_index, previous_result, previous_pixels = keyframe_index, keyframe_result, None
        for frame in frame_indices:
            if frame in requested_frames:
                previous_pixels, pixels = (
                    clip_frames[previous_index] if previous_pixels is None else previous_pixels,
                    clip_frames[frame],
                )
                previous_result, previous_pixels = (
                    tracker.track_frame(previous_pixels, previous_result, pixels),
                    pixels,
                )
                yield frame, previous_result
            elif (row := rows.get(frame)) is not None:
                previous_result, previous_pixels = (
                    TrackingResult(track.outlines[row], float(track.confidence[row])),
                    None,
                )
            else:
                break
            previous_index = frame
