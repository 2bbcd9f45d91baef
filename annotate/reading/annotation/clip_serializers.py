"""Serialisation of a clip read's tracked outlines and size curves."""

import math
from typing import cast

import numpy as np

from annotate.reading.annotation.schemas import FrameRun, TrackedOutline, TrackingProgress, VeinCurve
from annotate.reading.models import Read
from inference.shapes.tracks import Track
from inference.ultrasound.keyframes import extract_veins
from inference.ultrasound.measurement.curves import Curve, compute_curve


def serialize_tracking(read: Read, known_runs: list[FrameRun]) -> TrackingProgress:
    """Return the tracking state of `read`, without the outlines of `known_runs`."""
    metadata = read.case.metadata
    veins = extract_veins(read.annotations, metadata)
    curves = [compute_curve(vein, metadata) for vein in veins]
    pending_frame_count = 0
    if read.state == Read.State.DRAFT:
        pending_frame_count = sum(len(vein.get_pending_frames()) for vein in veins)
    return TrackingProgress(
        revision=read.revision,
        waiting=pending_frame_count,
        runs=[run for vein in veins for run in _find_runs(vein.track)],
        outlines=[outline for vein in veins for outline in _serialize_new_outlines(vein.track, known_runs)],
        curves=[_serialize_curve(curve) for curve in curves if curve],
        measurements=read.measurements,
        summary=read.case.project.protocol.summarise_measurements(read.measurements),
    )


def _serialize_curve(curve: Curve) -> VeinCurve:
    endpoints = curve.calipers.reshape(-1, 4).round(1).tolist()
    calipers = [caliper if all(map(math.isfinite, caliper)) else None for caliper in endpoints]
    return cast(VeinCurve, curve.to_json() | {"calipers": calipers})


def _find_runs(track: Track) -> list[FrameRun]:
    """Split `track` into runs of consecutive frames that were tracked from one keyframe."""
    if not len(track):
        return []
    boundaries = np.flatnonzero((np.diff(track.frames) > 1) | (np.diff(track.origins) != 0))
    frames, origins = track.frames.tolist(), track.origins.tolist()
    index_ranges = zip([0, *(boundaries + 1)], [*boundaries, len(track) - 1], strict=True)
    return [(track.object, frames[first], frames[last], origins[first]) for first, last in index_ranges]


def _serialize_new_outlines(track: Track, known_runs: list[FrameRun]) -> list[TrackedOutline]:
    is_new = np.ones(len(track), bool)
    for object_id, first_frame, last_frame, origin in known_runs:
        if object_id == track.object:
            is_new &= (track.frames < first_frame) | (track.frames > last_frame) | (track.origins != origin)
    new_track = track.select_frames(is_new)
    outlines = new_track.outlines.astype(float).round(1).tolist()
    return [
        {"object": track.object, "frame": frame, "points": points}
        for frame, points in zip(new_track.frames.tolist(), outlines, strict=True)
    ]
