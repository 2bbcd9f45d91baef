import numpy as np
import pytest
from scipy.stats import ttest_rel

from inference.imaging.types import ImageMetadata
from inference.metrics.scores import compare_models, score_films
from inference.procedure.timeline import Interval, Timeline
from inference.procedure.video_transitions import find_task_transitions
from inference.protocols.procedure import PROCEDURE

METADATA = ImageMetadata(8, 8, frames=2, times_s=(0, 100))
REFERENCE_TIMES = {"anesthetic_found": 10, "needle_in_vessel": 30, "scalpel_found": 50, "dilator_found": 60}


def build_read(times, tools=()):
    return Timeline(tools, transitions=times).to_annotations()


def score_prediction(model, readers=()):
    return PROCEDURE.score_prediction(
        build_read(REFERENCE_TIMES),
        [build_read(reader_times) for reader_times in readers],
        model,
        METADATA,
        {},
    )


def test_transition_scores_match_published_definitions():
    predicted_times = {
        "anesthetic_found": 11,
        "needle_in_vessel": 28,
        "scalpel_found": 57,
        "catheter_found": 80,
    }
    tools = [Interval("dilator", 5, 6), Interval("dilator", 60, 65)]
    scores = score_films(PROCEDURE, [(1, score_prediction(build_read(predicted_times, tools)))])
    reference_times, times = [10, 30, 50], [11, 28, 57]
    expected = {
        "points_found": 3 / 4,
        "video_points_found": 2 / 3,
        "points_near": 2 / 4,
        "points_invented": 1 / 9,
        "delay_mean": 2,
        "delay_sd": np.std([1, -2, 7], ddof=1),
        "delay_p": ttest_rel(times, reference_times).pvalue,
        # Mean squares by hand: 930.5 between points, 6 between raters and 10.5 of error.
        "points_icc": (930.5 - 10.5) / (930.5 + 10.5 + 2 * (6 - 10.5) / 3),
        "found_dilator_found": 0,
        "points_found_without_lstms": 2 / 4,
        "delay_mean_without_lstms": (-2 - 55) / 2,
    }
    assert {name: scores.get(name).value for name in expected} == pytest.approx(expected)


def test_score_uses_mean_time_of_readers():
    readers = [{"anesthetic_found": time_s, "catheter_found": 90} for time_s in (9, 10, 17)] + [
        {"scalpel_found": 1}
    ]
    pairs = score_prediction(build_read({"anesthetic_found": 13}), readers).transitions
    assert pairs["anesthetic_found"] == (12, 13)
    assert pairs["scalpel_found"] == (50, None)
    assert "catheter_found" not in pairs


def test_tool_dice_ignores_classes_that_model_does_not_predict():
    reference = build_read(REFERENCE_TIMES, [Interval("ultrasound", 0, 40), Interval("scalpel", 50, 54)])
    comparison = PROCEDURE.score_prediction(
        reference, [], build_read({}, [Interval("scalpel", 52, 56)]), METADATA, {}
    )
    assert score_films(PROCEDURE, [(1, comparison)]).get("tool_dice").value == 0.5


def test_reader_has_no_scores_without_lstms():
    scores = score_films(
        PROCEDURE,
        [(1, PROCEDURE.compare(build_read(REFERENCE_TIMES), build_read(REFERENCE_TIMES), METADATA))],
    )
    assert (scores.get("points_found").value, scores.get("points_found_without_lstms")) == (1, None)


def test_compare_models_rates_mistimed_points_as_worse():
    early, on_time = (
        [
            (
                trainee,
                score_prediction(
                    build_read(
                        {name: time_s - offset_s - trainee / 10 for name, time_s in REFERENCE_TIMES.items()}
                    )
                ),
            )
            for trainee in range(8)
        ]
        for offset_s in (8, 0)
    )
    comparison = compare_models(PROCEDURE, early, on_time)
    assert [change.name for change in comparison.regressions] == ["points_near"]
    assert next(change for change in comparison.changes if change.name == "delay_mean").verdict == "unclear"


def test_find_task_transitions_uses_first_repeat_and_skips_unfinished_end():
    tasks = [Interval("dilator", 9, 10.1), Interval("insert_needle", 5, 7), Interval("insert_needle", 1, 3)]
    assert find_task_transitions(tasks, 10) == {"syringe_found": 1, "syringe_removed": 3, "dilator_found": 9}
