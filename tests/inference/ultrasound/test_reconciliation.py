from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.imaging.video.clips import open_clip
from inference.protocols.ivc import IVC
from inference.shapes.shape import AnnotationSet
from inference.shapes.tracks import ClipAnnotationSet, Track, resample_contour
from inference.ultrasound.keyframes import extract_veins
from inference.ultrasound.measurement.calipers import compute_normals
from inference.ultrasound.tracking.contour_tracking import track_contours
from tests.inference.protocols.test_ivc import (
    BREATHING_WIDTHS,
    METADATA,
    build_interval,
    build_outline,
    build_vein_points,
)
from tests.inference.ultrasound.test_tracking import replace_shapes, simulate_frames
from tests.support.factories.vein_outlines import get_first_outline


def add_offset_keyframe(annotations, metadata, frame, offset_px):
    contour = resample_contour(IVC.get_all_shapes(annotations, metadata)[frame].points)
    return replace_shapes(
        annotations,
        [*annotations.shapes, build_outline(contour + offset_px * compute_normals(contour), frame, 1)],
    )


def build_read(widths, offsets, *extra_shapes):
    """Return a tracked read with a keyframe on each frame of `offsets`, drawn that many pixels too wide."""
    keyframes = [
        build_outline(build_vein_points(widths[frame] + offset), frame, 1)
        for frame, offset in offsets.items()
    ]
    annotations = AnnotationSet(shapes=[*keyframes, *extra_shapes])
    [vein], rows = extract_veins(annotations, METADATA), []
    for frame in vein.get_pending_frames().tolist():
        keyframe = vein.nearest_keyframes[frame]
        width = widths[frame] + offsets[keyframe] * min(widths[frame] / widths[keyframe], 1)
        rows.append((frame, resample_contour(build_vein_points(width)), 1.0, vein.origins[frame]))
    return ClipAnnotationSet.from_annotations(annotations, [Track.from_rows(1, rows)])


@settings(max_examples=10, derandomize=True)
@given(st.integers(1, 359), st.floats(-9, 12), st.sampled_from([0.1, 1]))
def test_keyframe_offset_changes_neither_index_nor_diameter(frame, offset, depth):
    widths = 40 - depth * (40 - BREATHING_WIDTHS)
    measured = IVC.measure(build_read(widths, {0: 0, frame: offset}), METADATA)
    assert measured["collapsibility"] == pytest.approx(0.4 * depth, abs=0.03)
    assert measured["max_px"] == pytest.approx(40, abs=2)


def test_median_keyframe_sets_the_diameter_and_consensus_has_no_step():
    widths = 40 - 0.1 * (40 - BREATHING_WIDTHS)
    assert IVC.measure(build_read(widths, {0: -9, 100: 8, 300: 0}), METADATA)["max_px"] == pytest.approx(
        40, abs=0.3
    )
    reads = [build_read(widths, {0: 0, 100: -10}), build_read(widths, {0: 0, 300: 10})]
    [curve] = IVC.compute_curves(IVC.build_consensus(reads, METADATA), METADATA)
    assert curve.sizes_px == pytest.approx(widths, abs=0.5)


def test_conflicting_keyframes_withhold_every_number():
    consistent = build_read(BREATHING_WIDTHS, {0: 0, 200: 0})
    [track] = consistent.tracks
    displaced = replace(
        track, outlines=track.outlines + np.float32([0, 90]) * (track.frames <= 100)[:, None, None]
    )
    for annotations in (
        build_read(BREATHING_WIDTHS, {0: 0, 200: -24}),
        ClipAnnotationSet.from_annotations(consistent, [displaced]),
    ):
        measured = IVC.measure(annotations, METADATA)
        assert (measured["collapsibility"], measured["max_px"]) == (None, None)
        assert "keyframes 0 and 200 disagree" in IVC.summarise_measurements(measured)[0]["text"]


def test_keyframes_across_a_gap_are_measured_separately_or_not_at_all():
    gap = build_interval("not_visible", 175, 185)
    measured = IVC.measure(build_read(BREATHING_WIDTHS, {0: 0, 359: 0}, gap), METADATA)
    assert measured["collapsibility"] == pytest.approx(0.4, abs=0.01)
    measured = IVC.measure(build_read(np.full(360, 40.0), {0: 0, 359: -12}, gap), METADATA)
    assert measured["collapsibility"] is None
    assert "keyframes 0 and 359 cannot be compared" in measured["note"]


@pytest.mark.parametrize(("view", "offset_px"), [("long", -3), ("short", 3)])
def test_true_collapse_is_measured_with_an_offset_second_keyframe(view, offset_px):
    clip, frames, truth = simulate_frames(view)
    single = track_contours(frames, AnnotationSet(shapes=[clip.build_shape(0)]), clip.metadata)
    annotations = track_contours(
        frames, add_offset_keyframe(single, clip.metadata, 35, offset_px), clip.metadata
    )
    expected, measured = IVC.compare(truth, annotations, clip.metadata).index
    assert measured == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("offset_px", [-7, 7])
def test_offset_keyframe_adds_no_collapse_to_a_real_plethoric_vein(samples, offset_px):
    clip = open_clip(samples / "ultrasound" / "ivc" / (name := "litfl005_ivc_plethoric.mp4"))
    frames = clip.as_frame_sequence()
    single = track_contours(frames, AnnotationSet(shapes=[get_first_outline(name)]), clip.metadata)
    annotations = track_contours(
        frames, add_offset_keyframe(single, clip.metadata, 40, offset_px), clip.metadata
    )
    assert IVC.measure(annotations, clip.metadata)["collapsibility"] == pytest.approx(0.07, abs=0.03)
