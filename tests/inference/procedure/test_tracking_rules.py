import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from inference.common.errors import UserError
from inference.procedure.event_detector import EventDetector, Odometer, detect_events
from inference.procedure.geometry_rules import _compute_edge_distances, compute_observations
from inference.procedure.phantom import SIMULATED_PHANTOM, Phantom
from inference.procedure.poses import compute_poses, compute_sample_poses
from inference.procedure.tracking import Tracking, chain_transforms
from tests.support.factories.tracking import (
    ARTERY,
    ATTEMPT_POINTS,
    LIFTED_POSE,
    LONG_AXIS_POSE,
    OUTSIDE,
    SHORT_AXIS_POSE,
    VEIN,
    build_needle_pose,
    build_probe_pose,
    build_tracking,
)

SEEDS = st.integers(0, 2**32 - 1)
QUICK = settings(max_examples=20)


def observe_sample(phantom=SIMULATED_PHANTOM, **transforms):
    return compute_observations(phantom, compute_sample_poses(phantom, transforms))[0]


def sample_rigid_transform(random, count=None):
    matrix = np.tile(np.eye(4), (count or 1, 1, 1))
    matrix[:, :3, :3] = Rotation.random(count or 1, rng=random).as_matrix()
    matrix[:, :3, 3] = random.uniform(-2000, 2000, (count or 1, 3))
    return matrix if count else matrix[0]


def build_phantom(lines):
    vessels = [
        v.model_dump() | {"centre_line": line}
        for v, line in zip(SIMULATED_PHANTOM.vessels, lines, strict=True)
    ]
    return Phantom.parse(SIMULATED_PHANTOM.model_dump() | {"vessels": vessels})


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        (SHORT_AXIS_POSE, (True, False)),
        (build_probe_pose(30), (True, False)),
        (LONG_AXIS_POSE, (False, True)),
        (build_probe_pose(90, (5.9, 0, 0)), (False, True)),
        (build_probe_pose(90, (-6.1, 0, 0)), (False, False)),
        (build_probe_pose(90, (14, 0, 0)), (False, False)),
        (build_probe_pose(at=(-12, 0, 0)), (False, False)),
        (build_probe_pose(at=(0, 61, 0)), (False, False)),
        (LIFTED_POSE, (False, False)),
    ],
)
def test_scan_rules_require_vessels_within_image_bounds(pose, expected):
    assert observe_sample(ProbeToReference=pose)[:2] == expected


@pytest.mark.parametrize(
    ("tip", "expected"),
    [
        ((2.9, 0, -18), (True, False)),
        ((3.1, 0, -18), (False, False)),
        (ARTERY, (False, True)),
        ((17.9, 0, -24), (False, True)),
        ((18.1, 0, -24), (False, False)),
    ],
)
def test_vein_threshold_is_half_radius_and_artery_full_radius(tip, expected):
    assert observe_sample(NeedleToReference=build_needle_pose(tip))[2:4] == expected


def test_lost_or_uncalibrated_tool_gives_no_observation():
    vessels_only_phantom = Phantom(vessels=SIMULATED_PHANTOM.vessels)
    assert (
        set(observe_sample())
        == set(
            observe_sample(
                vessels_only_phantom,
                ProbeToReference=SHORT_AXIS_POSE,
                NeedleToReference=build_needle_pose(VEIN),
            )
        )
        == {None}
    )


def test_recorded_calibration_takes_precedence():
    shifted = np.array(SIMULATED_PHANTOM.image_to_probe) + np.outer((100, 0, 0, 0), (0, 0, 0, 1))
    assert observe_sample(ProbeToReference=SHORT_AXIS_POSE, ImageToProbe=shifted).cross_section is False


def test_singular_transform_gives_nan_and_missing_one_no_chain():
    assert np.isnan(
        chain_transforms({"ProbeToTracker": SHORT_AXIS_POSE, "ReferenceToTracker": np.zeros((4, 4))}, "Probe")
    ).all()
    assert chain_transforms({"ProbeToTracker": SHORT_AXIS_POSE}, "Probe") is None


@QUICK
@given(SEEDS)
def test_edge_distance_matches_dense_sampling(seed):
    random = np.random.default_rng(seed)
    line, (top, bottom) = random.uniform(-30, 30, (3, 3)), random.uniform(-30, 30, (2, 3))
    vessel = build_phantom([line.tolist()] * 2).vessels[0]
    dense = np.vstack([np.linspace(line[0], line[1], 300), np.linspace(line[1], line[2], 300)])
    nearest = np.linalg.norm(np.linspace(top, bottom, 300)[:, None] - dense, axis=2).min()
    assert nearest - 0.25 <= _compute_edge_distances(top[None], bottom[None], vessel)[0] <= nearest + 1e-9


@QUICK
@given(SEEDS)
def test_events_are_detected_once_despite_jitter_and_dropouts(seed):
    summary = detect_events(SIMULATED_PHANTOM, build_tracking(jitter_mm=0.5, lost=0.2, seed=seed))
    assert [event.transition for event in summary.events] == list(ATTEMPT_POINTS)
    assert summary.transitions == pytest.approx(ATTEMPT_POINTS, abs=0.3)
    assert (summary.vein_punctures, summary.artery_punctures) == (1, 0)


@QUICK
@given(SEEDS)
def test_results_are_invariant_to_rigid_transform(seed):
    random = np.random.default_rng(seed)
    stages = [
        (
            0.8,
            build_probe_pose(random.choice([0, 45, 90]), random.normal(0, 4, 3)),
            tuple(tip + random.normal(0, 2, 3)),
        )
        for tip in random.choice([VEIN, ARTERY, OUTSIDE], 8)
    ]
    tracking, move = (
        build_tracking(stages, jitter_mm=0.5, lost=0.1, seed=seed),
        sample_rigid_transform(random),
    )
    moved = build_phantom(
        [(v.centre_line @ move[:3, :3].T + move[:3, 3]).tolist() for v in SIMULATED_PHANTOM.vessels]
    )
    # The phantom's sensor is put elsewhere, and the table is carried about the room while all this goes on.
    room = sample_rigid_transform(random, len(tracking))
    tools = {name.replace("Reference", "Tracker"): room @ move @ m for name, m in tracking.transforms.items()}
    transformed_tracking = Tracking(tracking.times_s, tools | {"ReferenceToTracker": room})

    pairs = ((SIMULATED_PHANTOM, tracking), (moved, transformed_tracking))
    before, after = ([s[:4] for s in compute_observations(p, compute_poses(p, t))] for p, t in pairs)
    assert before == after
    original_events, other = (detect_events(*pair) for pair in pairs)
    assert original_events.events == other.events
    assert (original_events.vein_punctures, original_events.artery_punctures) == (
        other.vein_punctures,
        other.artery_punctures,
    )
    assert original_events.needle_path_mm == pytest.approx(other.needle_path_mm)


def test_streaming_detection_matches_batch():
    tracking, live = build_tracking(jitter_mm=0.5, lost=0.2), EventDetector(SIMULATED_PHANTOM)
    events = [
        e
        for n, time_s in enumerate(tracking.times_s)
        for e in live.process_observation(time_s, observe_sample(**tracking.get_sample(n)))
    ]
    batch_summary = detect_events(SIMULATED_PHANTOM, tracking)
    assert (events, live.needle_path_mm) == (
        batch_summary.events,
        pytest.approx(batch_summary.needle_path_mm),
    )


def test_outlier_sample_causes_no_event():
    stages = [
        (1, LIFTED_POSE, OUTSIDE),
        (0.1, SHORT_AXIS_POSE, ARTERY),
        (1, LIFTED_POSE, OUTSIDE),
        (0.05, LONG_AXIS_POSE, VEIN),
    ]
    assert detect_events(SIMULATED_PHANTOM, build_tracking([*stages, stages[0]])).events == []


def test_artery_warning_persists_until_needle_exit():
    summary = detect_events(
        SIMULATED_PHANTOM, build_tracking([(1, None, ARTERY), (5, None, None), (1, None, OUTSIDE)])
    )
    assert [event[:2] for event in summary.events] == [("needle_in_artery", 0), ("needle_out_of_artery", 6)]
    assert (summary.transitions, summary.artery_punctures) == ({}, 1)


def test_needle_lost_in_vein_is_not_removed():
    summary = detect_events(
        SIMULATED_PHANTOM, build_tracking([(1, None, VEIN), (9, None, None), (1, None, VEIN)])
    )
    assert (list(summary.transitions), summary.vein_punctures) == (["needle_in_vessel"], 1)


def test_jitter_at_wall_counts_one_puncture():
    assert (
        detect_events(
            SIMULATED_PHANTOM, build_tracking([(20, None, (6, 0, -18))], jitter_mm=0.5)
        ).vein_punctures
        == 1
    )


@QUICK
@given(SEEDS)
def test_outlier_sample_does_not_add_path_length(seed):
    random, odometer = np.random.default_rng(seed), Odometer()
    points = np.linspace((0, 0, 0), (120, 0, 0), 41)
    points[random.integers(1, 40)] += (0, *random.uniform(15, 500, 2))
    for point in points.tolist():
        odometer.update(point)
    assert odometer.length_mm == pytest.approx(120)


def test_jitter_does_not_add_path_length():
    summary = detect_events(
        SIMULATED_PHANTOM, build_tracking([(30, None, OUTSIDE), (30, None, VEIN)], jitter_mm=0.2)
    )
    assert summary.needle_path_mm == pytest.approx(math.dist(OUTSIDE, VEIN), abs=1)
    assert (
        detect_events(SIMULATED_PHANTOM, build_tracking([(1, SHORT_AXIS_POSE, None)])).needle_path_mm is None
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"vessels": [SIMULATED_PHANTOM.vessels[1]]}, "needs a vein"),
        ({"image_size": None}, "size of the ultrasound"),
        ({"image_to_probe": np.array(SIMULATED_PHANTOM.image_to_probe).T.tolist()}, "row by row"),
    ],
)
def test_invalid_phantom_is_rejected(change, cause):
    with pytest.raises(UserError, match=cause):
        Phantom.parse(SIMULATED_PHANTOM.model_dump() | change)
