import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inference.common.errors import UserError
from inference.procedure.event_detector import detect_events
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.vocabulary import TRANSITIONS
from inference.simulate.attempts import ACTS, simulate_attempt


def simulate_short_attempt(seed=0, **options):
    return simulate_attempt(seed, **{"seconds": 20, "size": (48, 64)} | options)


def get_frame_at(stream, time_s):
    return next(stream.iterate_frames(int(np.searchsorted(stream.times_s, time_s))))


def test_default_attempt_has_all_transitions_in_order():
    transitions = simulate_short_attempt().recording.labels.transitions
    assert sorted(transitions, key=transitions.get) == list(TRANSITIONS)


def test_attempt_is_determined_by_seed_and_user():
    first, repeated, other = (simulate_short_attempt(3, user=user).recording for user in (1, 1, 2))
    assert np.array_equal(get_frame_at(first.video, 5), get_frame_at(repeated.video, 5))
    assert first.labels == repeated.labels != other.labels
    assert np.abs(get_frame_at(first.video, 0).astype(int) - get_frame_at(other.video, 0)).mean() > 10


def test_attempt_has_irregular_frame_times_and_tracking_dropouts():
    recording = simulate_short_attempt(seconds=60).recording
    gaps = np.diff(recording.video.times_s)
    assert 0 < gaps.min() < 0.03 < 0.4 < gaps.max()
    for matrices in recording.tracking.transforms.values():
        assert 0 < np.isnan(matrices).any(axis=(1, 2)).mean() < 0.1


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(0, 20), st.sampled_from([18, 45]), st.booleans())
def test_detect_events_finds_labelled_transitions_despite_jitter_and_dropouts(seed, user, seconds, artery):
    attempt = simulate_short_attempt(seed, user=user, seconds=seconds, artery=artery)
    tracked, transitions = (
        detect_events(SIMULATED_PHANTOM, attempt.recording.tracking),
        attempt.recording.labels.transitions,
    )
    expected = {
        name: time_s for name, time_s in transitions.items() if TRANSITIONS[name].source == "tracking"
    }
    assert tracked.transitions == pytest.approx(expected, abs=0.3)
    punctures = [event.time_s for event in tracked.events if event.name == "needle_in_artery"]
    assert punctures == pytest.approx([attempt.artery_s] * artery, abs=0.3)


def test_attempt_skips_repeats_and_swaps_requested_steps():
    def get_step_names(**mistake):
        return [step.name for step in simulate_short_attempt(**mistake).steps]

    assert get_step_names(skip="cut_skin") == [name for name in ACTS if name != "cut_skin"]
    assert get_step_names(repeat="cut_skin")[-5:-3] == ["cut_skin", "cut_skin"]
    assert get_step_names(swap="cut_skin")[-4:-2] == ["insert_dilator", "cut_skin"]
    assert set(TRANSITIONS) - set(simulate_short_attempt(skip="cut_skin").recording.labels.transitions) == {
        "scalpel_found"
    }
    with pytest.raises(UserError, match="Choose one of scan_vessels"):
        simulate_short_attempt(skip="remove_dilator")


def test_ultrasound_shows_vein_at_phantom_position():
    attempt = simulate_short_attempt()
    scans = {
        name: get_frame_at(attempt.recording.ultrasound, (start + end) / 2)
        for name, start, end in attempt.steps
    }
    centre, lateral = np.s_[105:135, 145:175], np.s_[105:135, 20:50]
    assert scans["scan_vessels"][centre].mean() < 20 < 60 < scans["scan_vessels"][lateral].mean()
    assert scans["scan_long_axis"][lateral].mean() < 20
