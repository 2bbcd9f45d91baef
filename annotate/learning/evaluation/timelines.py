"""Display data that compares a recording's predicted timeline with its approved one."""

from typing import Any

from django.template.defaultfilters import pluralize

from inference.imaging.types import ImageMetadata
from inference.imaging.video.clips import get_frame_times
from inference.metrics.estimate import format_value
from inference.procedure.timeline import Timeline, compute_end_time
from inference.procedure.vocabulary import TRANSITIONS, VIDEO_TASKS
from inference.protocols.comparison import RecordingComparison
from inference.shapes.shape import AnnotationSet

# In the SVG units of `learning/timeline.html`.
LANE_WIDTH = 1000
BAR_HEIGHT = 4
REFERENCE_TOP = 1
MODEL_TOP = 6


def build_timeline_comparison(
    reference: AnnotationSet, predicted: AnnotationSet, metadata: ImageMetadata
) -> dict[str, Any]:
    """Return the context of `learning/timeline.html`.

    "lanes" has a title and two SVG paths for each task and for the transitions. "points" has the approved
    time, predicted time and delay of each transition.
    """
    duration_s = compute_end_time(get_frame_times(metadata))
    reference_timeline = Timeline.from_annotations(reference)
    model_timeline = Timeline.from_annotations(predicted)
    scale = LANE_WIDTH / duration_s

    def build_bar_path(timeline: Timeline, task: str, top: int) -> str:
        spans = ((start * scale, end * scale) for name, start, end in timeline.tasks if name == task)
        return "".join(f"M{left:.1f} {top}H{right:.1f}v{BAR_HEIGHT}H{left:.1f}Z" for left, right in spans)

    def build_tick_path(timeline: Timeline, top: int) -> str:
        return "".join(
            f"M{time_s * scale:.1f} {top}v{BAR_HEIGHT}" for time_s in timeline.transitions.values()
        )

    lanes = [
        (
            title,
            build_bar_path(reference_timeline, task, REFERENCE_TOP),
            build_bar_path(model_timeline, task, MODEL_TOP),
        )
        for task, title in VIDEO_TASKS.items()
    ]
    reference_ticks = build_tick_path(reference_timeline, REFERENCE_TOP)
    lanes.append(("Transition points", reference_ticks, build_tick_path(model_timeline, MODEL_TOP)))
    points = []
    for name, transition in TRANSITIONS.items():
        reference_s = reference_timeline.transitions.get(name)
        model_s = model_timeline.transitions.get(name)
        delay_s = None if reference_s is None or model_s is None else model_s - reference_s
        points.append(
            (transition.title, [_format_seconds(value) for value in (reference_s, model_s, delay_s)])
        )
    return {"length": format_value(duration_s, "s"), "lanes": lanes, "points": points}


def _format_seconds(value: float | None) -> str:
    return "" if value is None else format_value(value, "s")


def format_transition_errors(comparison: RecordingComparison) -> str:
    """Summarise the missed, falsely detected and mistimed transitions of `comparison`."""
    pairs = comparison.transitions.values()
    clauses = []
    if missed_count := sum(model_s is None for _, model_s in pairs):
        clauses.append(f"{missed_count} point{pluralize(missed_count)} missed")
    if false_positive_count := sum(reference_s is None for reference_s, _ in pairs):
        clauses.append(f"{false_positive_count} falsely found")
    errors_s = [
        abs(model_s - reference_s)
        for reference_s, model_s in pairs
        if reference_s is not None and model_s is not None
    ]
    if errors_s:
        clauses.append(f"up to {format_value(max(errors_s), 's')} off")
    return ", ".join(clauses).capitalize()
