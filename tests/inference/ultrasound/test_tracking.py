from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import open_clip
from inference.protocols.ivc import IVC
from inference.shapes.geometry import Box
from inference.shapes.shape import AnnotationSet, Shape
from inference.simulate.ultrasound.speckle import ScanParameters, SimulatedClip
from inference.ultrasound.tracking.contour_tracking import count_pending_frames, track_contours
from tests.support.factories.vein_outlines import REAL_OUTLINES, get_first_outline


@cache
def simulate_frames(view="long"):
    size = {"length": 0.2, "width": 0.14} if view == "short" else {}
    clip = SimulatedClip(
        ScanParameters(
            seed=4, view=view, side=200, frames=60, rate=15, collapsibility=0.6, breath_s=2.5, **size
        )
    )
    truth = AnnotationSet(shapes=[clip.build_shape(frame) for frame in range(60)])
    return clip, np.array([clip[frame] for frame in range(60)]), truth


def replace_shapes(annotations, shapes):
    return annotations.model_copy(update={"shapes": shapes})


@pytest.mark.parametrize("view", ["long", "short"])
def test_one_keyframe_tracks_clip_and_gives_collapsibility(view):
    clip, frames, truth = simulate_frames(view)
    tracked = track_contours(frames, AnnotationSet(shapes=[clip.build_shape(25)]), clip.metadata)
    difference = IVC.compare(truth, tracked, clip.metadata)
    assert tracked.tracks[0].frames.tolist() == [*range(25), *range(26, 60)]
    assert difference.pairs[0].dice > 0.9
    assert difference.index[1] == pytest.approx(difference.index[0], abs=0.05)
    assert not tracked.tracks[0].is_low_confidence.any()


@pytest.mark.parametrize(("scale", "shift"), [(0.6, 0), (1.4, 0), (1, 5)], ids=["tight", "loose", "beside"])
def test_rough_outline_keeps_shape_and_gives_true_index(scale, shift):
    clip, frames, truth = simulate_frames()
    widest = IVC.measure(truth, clip.metadata)["max_frame"]
    front, backward = np.split(clip.compute_outline(widest), 2)
    middle = np.vstack([(front + backward[::-1]) / 2, (front[::-1] + backward) / 2])
    rough = middle + scale * (clip.compute_outline(widest) - middle) + (0, shift)
    start = clip.build_shape(widest).model_copy(update={"points": rough.tolist()})
    tracked = track_contours(frames, AnnotationSet(shapes=[start]), clip.metadata)
    true, actual = (IVC.measure(item, clip.metadata) for item in (truth, tracked))
    assert actual["collapsibility"] == pytest.approx(true["collapsibility"], abs=0.07)
    assert actual["max_px"] == pytest.approx(scale * true["max_px"], rel=0.1)
    assert (actual["unsure_frames"], actual["jumps"]) == (0, 0)


@pytest.mark.parametrize("keyframe", ["max_frame", "min_frame"])
def test_collapsed_walls_reopen_from_any_keyframe(keyframe):
    clip = SimulatedClip(
        ScanParameters(seed=5, side=200, frames=30, rate=10, breath_s=2, collapsibility=0.99, heartbeat=0)
    )
    truth = AnnotationSet(shapes=[clip.build_shape(frame) for frame in range(30)])
    start = AnnotationSet(shapes=[clip.build_shape(IVC.measure(truth, clip.metadata)[keyframe])])
    difference = IVC.compare(truth, track_contours(clip, start, clip.metadata), clip.metadata)
    assert difference.pairs[0].dice > 0.88
    assert difference.index[1] > 0.85


@pytest.mark.parametrize(("factor", "added"), [(0.5, 0), (1, 50)])
def test_gain_change_does_not_affect_width(factor, added):
    clip, frames, _ = simulate_frames()
    gain_adjusted_frames = np.concatenate(
        [frames[:20], (factor * frames[20:].astype(float) + added).clip(0, 255).astype(np.uint8)]
    )
    before, after = (
        IVC.compute_curves(
            track_contours(item, AnnotationSet(shapes=[clip.build_shape(0)]), clip.metadata), clip.metadata
        )[0]
        for item in (frames, gain_adjusted_frames)
    )
    assert after.sizes_px == pytest.approx(before.sizes_px, abs=1)


def test_box_keyframe_initialises_tracking():
    clip, frames, truth = simulate_frames()
    box = Shape(
        label="ivc", type="box", points=np.reshape(Box.from_points(clip.compute_outline(0)), (2, 2)).tolist()
    )
    assert (
        IVC.compare(truth, track_contours(frames, AnnotationSet(shapes=[box]), clip.metadata), clip.metadata)
        .pairs[0]
        .dice
        > 0.85
    )


def test_chunked_tracking_starts_at_keyframe_and_matches_single_call():
    clip, frames, _ = simulate_frames()
    start = AnnotationSet(shapes=[clip.build_shape(25)])
    annotations = track_contours(frames, start, clip.metadata, max_frames=4)
    assert annotations.tracks[0].frames.tolist() == [23, 24, 26, 27]
    while count_pending_frames(annotations, clip.metadata):
        annotations = track_contours(frames, annotations, clip.metadata, max_frames=17)
    assert np.array_equal(
        annotations.tracks[0].outlines, track_contours(frames, start, clip.metadata).tracks[0].outlines
    )


def test_keyframe_edit_retracks_only_adjacent_frames():
    clip, frames, _ = simulate_frames()
    complete = track_contours(
        frames, AnnotationSet(shapes=[clip.build_shape(frame) for frame in (10, 30, 50)]), clip.metadata
    )
    first, middle, last = complete.shapes
    moved = middle.model_copy(update={"points": [(x, y + 1) for x, y in middle.points]})
    assert count_pending_frames(replace_shapes(complete, [first, moved, last]), clip.metadata) == 19
    assert count_pending_frames(replace_shapes(complete, [first, last]), clip.metadata) == 20
    deleted = track_contours(frames, replace_shapes(complete, [first, last]), clip.metadata)
    assert IVC.compute_curves(deleted, clip.metadata)[0].to_json()["keyframe"] == [10, 50]
    undone = track_contours(frames, replace_shapes(deleted, complete.shapes), clip.metadata)
    assert np.array_equal(undone.tracks[0].outlines, complete.tracks[0].outlines)


@pytest.mark.parametrize("instead", ["black", "tissue"])
def test_lost_vein_has_low_confidence_and_is_reacquired(instead):
    clip, frames, _ = simulate_frames()
    frames = frames.copy()
    tissue = np.random.default_rng(0).normal(130, 20, frames[20:30].shape)
    frames[20:30] = 0 if instead == "black" else tissue.clip(0, 255)
    frames[30:] = np.roll(frames[30:], -35, axis=1)
    track = track_contours(frames, AnnotationSet(shapes=[clip.build_shape(0)]), clip.metadata).tracks[0]
    assert set(range(20, 30)) <= set(track.frames[track.is_low_confidence]) <= set(range(20, 36))
    assert track.outlines[-1, :, 1].mean() == pytest.approx(clip.compute_outline(59)[:, 1].mean() - 35, abs=3)


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(*[st.sampled_from([-9000, -3, 0, 10, 10.5, 31, 60, 9000])] * 2), min_size=2, max_size=6
    ),
    st.sampled_from([(1, 1), (8, 90), (64, 64)]),
)
def test_tracking_is_finite_for_arbitrary_input(points, size):
    frames = np.random.default_rng(0).integers(0, 255, (3, *size), np.uint8)
    metadata, kind = ImageMetadata(*size, frames=3), "box" if len(points) == 2 else "outline"
    annotations = track_contours(
        frames, AnnotationSet(shapes=[Shape(label="ivc", type=kind, points=points)]), metadata
    )
    assert count_pending_frames(annotations, metadata) == 0
    assert np.isfinite(annotations.tracks[0].outlines).all()
    assert 0 <= (IVC.measure(annotations, metadata)["collapsibility"] or 0) <= 1
    assert len(IVC.get_all_shapes(annotations, metadata)) >= 3


@pytest.mark.parametrize("name", REAL_OUTLINES)
def test_real_clip_tracks_forward_and_back_consistently(samples, name):
    clip, start = (
        open_clip(samples / "ultrasound" / "ivc" / name),
        AnnotationSet(shapes=[get_first_outline(name)]),
    )
    frames = clip.as_frame_sequence()
    forward = track_contours(frames, start, clip.metadata)
    backward = track_contours(
        frames, AnnotationSet(shapes=IVC.get_all_shapes(forward, clip.metadata)[-1:]), clip.metadata
    )
    assert IVC.compare(start, backward, clip.metadata).pairs[0].dice > 0.85
    assert forward.tracks[0].is_low_confidence.mean() < 0.1
