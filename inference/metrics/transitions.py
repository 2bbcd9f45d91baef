"""The measures of a recording's transition points, as published by Hisey et al."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from inference.metrics.agreement import ICC_TWO_WAY
from inference.metrics.bootstrap import MEAN, STANDARD_DEVIATION, Floats, Statistic
from inference.metrics.estimate import Unit
from inference.metrics.measures import OVERLAP_GROUP, Measure, Observer
from inference.metrics.proportions import PROPORTION
from inference.procedure.timeline import TASK, TOOL
from inference.procedure.vocabulary import TRANSITIONS
from inference.protocols.base import Protocol
from inference.protocols.comparison import RecordingComparison, ValuePair

TOLERANCE_S = 5.0

type TransitionTimes = dict[str, ValuePair]
"""The reference time and the predicted time of each transition point, in seconds."""


def _compute_paired_p_value(delays: Floats) -> float:
    from scipy.stats import ttest_1samp

    return float(ttest_1samp(delays, 0).pvalue) if np.ptp(delays) > 1e-9 else math.nan


PAIRED_P_VALUE = Statistic(_compute_paired_p_value, lambda sample: np.array([]))
"""The p-value of a paired t-test, computed from the differences. It has no confidence interval."""


def get_task_transition_times(comparison: RecordingComparison) -> TransitionTimes:
    """Return the times of every transition point, with the video points derived from the predicted tasks."""
    return {name: comparison.transitions.get(name, (None, None)) for name in TRANSITIONS}


def get_tool_transition_times(comparison: RecordingComparison) -> TransitionTimes:
    """Return the times of every transition point, with the video points derived from the tools alone."""
    tool_times_s = comparison.points_by_tool or {}
    return {
        name: (reference_s, tool_times_s.get(name) if TRANSITIONS[name].source == "video" else predicted_s)
        for name, (reference_s, predicted_s) in get_task_transition_times(comparison).items()
    }


def build_recording_measures(
    _protocol: Protocol, comparisons: Sequence[RecordingComparison]
) -> list[Measure]:
    """Return the measures for `comparisons` in display order. Only a model has those without the LSTMs."""

    def get_detections(name: str, comparison: RecordingComparison) -> list[bool]:
        reference_s, predicted_s = get_task_transition_times(comparison)[name]
        return [] if reference_s is None else [predicted_s is not None]

    def get_dice(label: str, comparison: RecordingComparison) -> list[float | None]:
        return [comparison.area_dice.get(label)]

    measures = list(_build_timing_measures(get_task_transition_times, "Transition points"))
    if any(comparison.points_by_tool is not None for comparison in comparisons):
        measures += _build_timing_measures(
            get_tool_transition_times, "Without the LSTMs", "_without_lstms", " without the LSTMs"
        )
    for label in (TOOL, TASK):
        title = f"Dice of the {label}s over time, mean"
        measures.append(Measure(f"{label}_dice", title, OVERLAP_GROUP, "", MEAN, partial(get_dice, label)))
    for name, point in TRANSITIONS.items():
        observer = partial(get_detections, name)
        measures.append(
            Measure(f"found_{name}", point.title, "Each point found", "share", PROPORTION, observer)
        )
    return measures


def _build_timing_measures(
    get_times: Callable[[RecordingComparison], TransitionTimes],
    group: str,
    name_suffix: str = "",
    qualifier: str = "",
) -> Iterator[Measure[RecordingComparison]]:
    """Yield the measures of the times from `get_times`. `qualifier` is inserted into each title."""

    def get_detections(comparison: RecordingComparison, source: str = "") -> list[bool]:
        return [
            predicted_s is not None
            for name, (reference_s, predicted_s) in get_times(comparison).items()
            if reference_s is not None and source in ("", TRANSITIONS[name].source)
        ]

    def get_false_positives(comparison: RecordingComparison) -> list[bool]:
        times = get_times(comparison).values()
        return [predicted_s is not None for reference_s, predicted_s in times if reference_s is None]

    def get_time_pairs(comparison: RecordingComparison) -> list[tuple[float, float]]:
        return [
            (reference_s, predicted_s)
            for reference_s, predicted_s in get_times(comparison).values()
            if reference_s is not None and predicted_s is not None
        ]

    def get_delays(comparison: RecordingComparison) -> list[float]:
        return [predicted_s - reference_s for reference_s, predicted_s in get_time_pairs(comparison)]

    def get_hits(comparison: RecordingComparison) -> list[bool]:
        hits = [abs(delay) <= TOLERANCE_S for delay in get_delays(comparison)]
        return hits + [False] * get_detections(comparison).count(False)

    get_video_detections = partial(get_detections, source="video")
    hits_title = f"Points within {TOLERANCE_S:.0f} s{{}}, counting missed ones"
    false_positives_title = "Points falsely found{}, of those that did not happen"
    rows: tuple[tuple[str, str, Unit, Statistic, Observer[RecordingComparison], bool | None], ...] = (
        ("points_found", "Points found{}", "share", PROPORTION, get_detections, False),
        ("video_points_found", "Video points found{}", "share", PROPORTION, get_video_detections, False),
        ("points_near", hits_title, "share", PROPORTION, get_hits, False),
        ("points_invented", false_positives_title, "share", PROPORTION, get_false_positives, True),
        ("delay_mean", "Signed delay{}, mean", "s", MEAN, get_delays, None),
        ("delay_sd", "Signed delay{}, standard deviation", "s", STANDARD_DEVIATION, get_delays, True),
        ("points_icc", "Absolute ICC with the readers{}", "", ICC_TWO_WAY, get_time_pairs, False),
        ("delay_p", "Paired t-test against the readers{}, p", "p", PAIRED_P_VALUE, get_delays, None),
    )
    for name, title, unit, statistic, observer, lower_is_better in rows:
        yield Measure(
            name + name_suffix, title.format(qualifier), group, unit, statistic, observer, lower_is_better
        )
