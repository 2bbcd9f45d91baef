import pytest
from hypothesis import given
from hypothesis import strategies as st

from inference.coaching.checklist import ChecklistTracker
from inference.coaching.step_order import find_ordered_steps
from inference.procedure.event_detector import detect_events
from inference.procedure.phantom import SIMULATED_PHANTOM
from inference.procedure.vocabulary import NOTHING, STEPS, VIDEO_TASKS
from inference.simulate.attempts import simulate_attempt
from tests.support.factories.tracking import (
    ARTERY,
    LIFTED_POSE,
    LONG_AXIS_POSE,
    OUTSIDE,
    SHORT_AXIS_POSE,
    VEIN,
    build_tracking,
)

BOTH = ("video", "tracking")
TRACKED = [step.name for step in STEPS if step.source == "tracking"]


def run_checklist(tracking=None, tasks=(), sources=BOTH, until_s=1e9, sample_stride=1):
    checklist = ChecklistTracker(SIMULATED_PHANTOM, sources=sources)
    for index in range(0, len(tracking or ()), sample_stride):
        if tracking.times_s[index] < until_s:
            checklist.add_tracking_sample(float(tracking.times_s[index]), tracking.get_sample(index))
    for name, start_s, end_s in tasks:
        for time_s, task in ((start_s, name), (end_s, NOTHING)):
            if name in VIDEO_TASKS and time_s < until_s:
                checklist.set_task(time_s, task)
    return checklist


def build_final_summary(**mistakes):
    recording = simulate_attempt(3, seconds=30, **mistakes).recording
    return run_checklist(recording.tracking, recording.labels.tasks, sample_stride=2).build_summary(
        30, final=True
    )


def get_step_errors(summary):
    return {
        step.name: "out of order" if step.out_of_order else step.state
        for step in summary.steps
        if step.out_of_order or step.state not in ("done", "waiting")
    }


@pytest.mark.parametrize(
    ("mistakes", "expected"),
    [
        ({}, {}),
        ({"artery": True}, {}),
        ({"skip": "scan_long_axis"}, {"scan_long_axis": "missed"}),
        ({"skip": "scan_vessels"}, {"scan_vessels": "missed"}),
        ({"skip": "cut_skin"}, {"cut_skin": "not_seen"}),
        ({"skip": "remove_guidewire"}, {"remove_guidewire": "not_seen"}),
        ({"swap": "scan_long_axis"}, {"scan_long_axis": "out of order"}),
    ],
)
def test_checklist_flags_only_simulated_mistake(mistakes, expected):
    assert get_step_errors(build_final_summary(**mistakes)) == expected


def test_brief_guidewire_detection_is_not_removal():
    order = ["anesthetic", "insert_needle", "insert_guidewire", "remove_guidewire"]
    order += ["scalpel", "dilator", "insert_catheter", "remove_guidewire"]
    tasks = [(name, 3 * start_s + 1, 3 * start_s + 2) for start_s, name in enumerate(order)]
    stopped, wire_retained, removed = (
        run_checklist(tasks=tasks[:count], sources=["video"]) for count in (4, 7, 8)
    )
    assert wire_retained.build_summary(30).next == ["remove_guidewire"]
    states = [
        item.build_summary(30, final=True).steps[-1].state for item in (stopped, wire_retained, removed)
    ]
    assert states == ["not_seen", "not_seen", "done"]


def test_repeated_step_is_counted_without_error():
    summary = build_final_summary(repeat="apply_anesthetic")
    assert not get_step_errors(summary)
    assert {step.name: step.times for step in summary.steps if step.times != 1} == {"apply_anesthetic": 2}


def test_skipped_step_is_missed_and_prompt_advances():
    attempt = simulate_attempt(3, seconds=30, skip="scan_long_axis")
    cut_s = attempt.recording.labels.transitions["scalpel_found"]
    before, after = (
        run_checklist(
            attempt.recording.tracking, attempt.recording.labels.tasks, until_s=start_s, sample_stride=2
        ).build_summary(start_s)
        for start_s in (cut_s - 0.1, cut_s + 0.1)
    )
    assert (get_step_errors(before), before.next) == ({}, ["scan_long_axis"])
    assert (get_step_errors(after), after.next) == ({"scan_long_axis": "missed"}, ["insert_dilator"])


def test_early_long_axis_scan_marks_no_step_missed():
    summary = run_checklist(
        build_tracking([(1, SHORT_AXIS_POSE, OUTSIDE), (1, LONG_AXIS_POSE, OUTSIDE)])
    ).build_summary(2)
    assert (get_step_errors(summary), summary.next) == (
        {"scan_long_axis": "out of order"},
        ["apply_anesthetic"],
    )


def test_tracking_steps_are_never_missed_without_tracker():
    checklist = run_checklist(tasks=[("anesthetic", 2, 4)], sources=["video"])
    assert checklist.build_summary(5).next == ["insert_needle", "remove_syringe"]
    summary = checklist.build_summary(5, final=True)
    assert [step.name for step in summary.steps if step.state == "unwatched"] == TRACKED
    assert (summary.needle_path_mm, summary.vein_punctures, summary.artery_punctures) == (None, None, None)


def test_step_is_not_missed_during_tracking_dropout():
    tracking = simulate_attempt(3, seconds=30).recording.tracking
    summary = run_checklist(tracking, until_s=5, sources=["tracking"]).build_summary(30, final=True)
    assert [get_step_errors(summary)[name] for name in TRACKED[1:]] == ["not_seen"] * 4


@pytest.mark.parametrize(("tip", "state"), [(OUTSIDE, "missed"), (None, "not_seen")])
def test_step_is_not_missed_while_its_tool_is_lost(tip, state):
    stages = [(1, SHORT_AXIS_POSE, OUTSIDE), (4, LIFTED_POSE, tip), (1, LONG_AXIS_POSE, OUTSIDE)]
    assert (
        get_step_errors(run_checklist(build_tracking(stages)).build_summary(6, final=True))["insert_needle"]
        == state
    )


def test_steps_of_untracked_tool_are_not_seen():
    summary = run_checklist(build_tracking([(2, LIFTED_POSE, None)])).build_summary(2, final=True)
    assert (get_step_errors(summary)["scan_vessels"], get_step_errors(summary)["insert_needle"]) == (
        "missed",
        "not_seen",
    )


def test_artery_puncture_warns_and_is_not_vein_entry():
    stages = [
        (1, LIFTED_POSE, OUTSIDE),
        (1, LIFTED_POSE, ARTERY),
        (1, LIFTED_POSE, OUTSIDE),
        (1, LIFTED_POSE, VEIN),
    ]
    tracking = build_tracking(stages)
    inside, later = run_checklist(tracking, until_s=2), run_checklist(tracking)
    assert (inside.in_artery, inside.build_summary(2).steps[2].state) == (True, "waiting")
    summary = later.build_summary(4)
    assert (later.in_artery, summary.vein_punctures, summary.artery_punctures) == (False, 1, 1)
    assert summary.needle_path_mm == pytest.approx(detect_events(SIMULATED_PHANTOM, tracking).needle_path_mm)


def test_step_duration_ends_at_next_step_start():
    tasks = [("scalpel", 2, 4), ("dilator", 7, 8), ("scalpel", 10, 11), ("insert_catheter", 14, 14)]
    steps = run_checklist(tasks=tasks, sources=["video"]).build_summary(14, final=True).steps
    assert {step.name: step.seconds for step in steps if step.seconds} == {
        "cut_skin": 9,
        "insert_dilator": 1,
        "remove_dilator": 2,
    }


def test_cross_source_steps_within_tolerance_are_unordered():
    assert len(find_ordered_steps([[5.5], [5.0]], video_steps={1})) == 2
    assert len(find_ordered_steps([[5.5], [5.0]])) == 1


@given(st.lists(st.integers(0, 12), max_size=24))
def test_find_ordered_steps_returns_longest_increasing_sequence(done):
    times = [
        [float(start_s) for start_s, step in enumerate(done) if step == expected_order]
        for expected_order in range(13)
    ]
    longest = []
    for start_s, step in enumerate(done):
        longest.append(1 + max((longest[k] for k in range(start_s) if done[k] < step), default=0))
    run = find_ordered_steps(times)
    assert len(run) == max(longest, default=0)
    assert list(run.values()) == sorted(run.values())


def test_summary_charges_no_step_with_the_time_of_unobservable_steps():
    recording = simulate_attempt(3, seconds=30).recording
    checklists = (
        run_checklist(recording.tracking, recording.labels.tasks, sample_stride=2),
        run_checklist(recording.tracking, sources=["tracking"], sample_stride=2),
        run_checklist(tasks=recording.labels.tasks, sources=["video"]),
    )
    expected, tracker_only, video_only = (
        {
            step.name: step.seconds
            for step in checklist.build_summary(30, final=True).steps
            if step.seconds is not None
        }
        for checklist in checklists
    )
    assert set(tracker_only) == {"remove_needle", "scan_guidewire"}
    assert set(expected) - set(video_only) == {*TRACKED, "apply_anesthetic", "insert_guidewire"}
    for seconds in (tracker_only, video_only):
        assert seconds.items() <= expected.items()
