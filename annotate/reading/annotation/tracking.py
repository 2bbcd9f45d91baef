"""Contour tracking from a clip's keyframes. Tracked outlines are stored in `Read.tracks`, not `shapes`."""

import time

from annotate.images.storage.clips import open_frames
from annotate.reading.annotation.measurements import measure_annotations
from annotate.reading.models import Case, Read
from inference.imaging.types import MediaType
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet, pack_tracks

MIN_BATCH_SIZE = 16


def track_annotations(
    case: Case, annotations: AnnotationSet, time_limit_s: float | None = None
) -> AnnotationSet:
    """Return `annotations` with the frames tracked in about `time_limit_s`, or with all if it is None."""
    if case.image.media_type is not MediaType.CLIP:
        return annotations
    from inference.ultrasound.tracking.contour_tracking import count_pending_frames, track_contours

    metadata, start_time = case.metadata, time.monotonic()
    annotations = ClipAnnotationSet.from_annotations(annotations)
    # Each call has an overhead proportional to the clip's length, so longer clips use larger batches.
    batch_size = None if time_limit_s is None else max(MIN_BATCH_SIZE, metadata.frames // 50)
    with open_frames(case.image) as frames:
        while count_pending_frames(annotations, metadata):
            annotations = track_contours(frames, annotations, metadata, batch_size)
            if time_limit_s is not None and time.monotonic() - start_time > time_limit_s:
                break
    return annotations


def track_draft(*, read: Read, time_limit_s: float | None = None) -> Read:
    """Track more frames of the draft `read`, and store them.

    No lock is needed: each tracked frame stores its keyframe's hash, so stale frames are detected.
    """
    if read.case.image.media_type is not MediaType.CLIP or read.state != Read.State.DRAFT:
        return read
    annotations = ClipAnnotationSet.from_annotations(
        track_annotations(read.case, read.annotations, time_limit_s)
    )
    read.tracks = pack_tracks(annotations.tracks)
    read.measurements = measure_annotations(read.case, annotations)
    draft = Read.objects.filter(pk=read.pk, state=Read.State.DRAFT)
    unchanged_draft = draft.filter(revision=read.revision, case__measured_at=read.case.measured_at)
    if not unchanged_draft.update(tracks=read.tracks, measurements=read.measurements):
        draft.update(tracks=read.tracks)
    return read
