"""The `procedure` protocol: tool and task intervals and 13 transition points of a line insertion."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import Any

from inference.common.errors import UserError
from inference.imaging.types import ImageMetadata, MediaType
from inference.imaging.video.clips import get_frame_times
from inference.procedure.comparison import build_consensus_timeline, compute_temporal_dice
from inference.procedure.timeline import NAME, TASK, TOOL, TRANSITION, Interval, Timeline, compute_end_time
from inference.procedure.video_transitions import ENDS, STARTS, find_tool_transitions
from inference.procedure.vocabulary import (
    MARKED_TOOLS,
    REQUIRED_ORDER,
    STEPS,
    TASKS,
    TOOLS,
    TRANSITIONS,
    VIDEO_TASKS,
)
from inference.protocols.base import (
    PRESENCE_QUESTION,
    Label,
    Protocol,
    Question,
    SummaryRow,
    Thresholds,
    build_summary_row,
    get_presence,
    is_answered_absent,
)
from inference.protocols.comparison import DICE_LOSS_WEIGHT_MM, KIND_DIFFERENCE_MM, RecordingComparison
from inference.protocols.measurements import RecordingMeasurements
from inference.protocols.voting import vote_answers
from inference.shapes.shape import AnnotationSet

PRESENCE = Question(PRESENCE_QUESTION, "Attempt", {"present": "Steps are done", "absent": "No step is done"})
POINT_TITLES = {name: transition.title for name, transition in TRANSITIONS.items()}
DELAY_WEIGHT_MM_PER_S = 2
"""Converts a delay to a ranking distance, so that half a second ranks like 1 mm on a radiograph."""
MAX_LISTED_POINTS = 3
MIN_LISTED_DELAY_S = 0.05


def _build_interval_label(name: str, title: str, colour: str, choices: dict[str, str]) -> Label:
    return Label(
        name, title, ("interval",), colour, many=True, attributes=(Question(NAME, title, choices, True),)
    )


def _get_order_errors(times_s: Mapping[str, float]) -> list[str]:
    """Return a message for each pair of `REQUIRED_ORDER` that the transition points in `times_s` reverse."""
    return [
        f"“{POINT_TITLES[second]}” at {times_s[second]:.2f} s cannot come before “{POINT_TITLES[first]}” "
        f"at {times_s[first]:.2f} s. Move or delete one."
        for first, second in REQUIRED_ORDER
        if first in times_s and second in times_s and times_s[second] < times_s[first]
    ]


class ProcedureProtocol(Protocol[RecordingMeasurements, RecordingComparison]):
    """Annotations are intervals in seconds from the first frame; see `inference.procedure.timeline`."""

    name = "procedure"
    title = "Central line training"
    instructions = (
        "Play the recording. Whenever the tool in hand or the task changes, press the key of the new one. "
        "Mark each transition point at the moment that it first happens, and leave out any that never does."
    )
    media_type = MediaType.RECORDING
    comparison_type = RecordingComparison
    noun = "recording"
    images_title = "recordings of central line training"
    subject_noun = "trainee"
    labels = (
        _build_interval_label(TOOL, "Tool", "#74c0fc", MARKED_TOOLS),
        _build_interval_label(TASK, "Task", "#4dd4ac", TASKS),
        _build_interval_label(TRANSITION, "Transition point", "#ffd43b", POINT_TITLES),
    )
    questions = (PRESENCE,)
    main_measurement = "attempt_s"
    main_title = "Time taken"
    main_unit = "s"

    def to_json(self, extra_questions: Iterable[Question] = ()) -> dict[str, Any]:
        """Add `task_edges`, which maps each task's start and end to the transition point derived from it."""
        return super().to_json(extra_questions) | {"task_edges": {"start_s": STARTS, "end_s": ENDS}}

    def assign_object_ids(self, annotations: AnnotationSet) -> AnnotationSet:
        """Use each interval's name as its object ID, as intervals are independent of one another."""
        shapes = [
            shape.model_copy(update={"object": shape.attributes.get(NAME)}) if shape.object is None else shape
            for shape in annotations.shapes
        ]
        return annotations.model_copy(update={"shapes": shapes})

    def validate_annotations(self, annotations: AnnotationSet, metadata: ImageMetadata) -> AnnotationSet:
        """Also clip intervals to the recording. Overlaps, as from two tabs, are only submission errors."""
        annotations = super().validate_annotations(annotations, metadata)
        duration_s = round(compute_end_time(get_frame_times(metadata)) + 0.001, 3)
        shapes = []
        for shape in annotations.shapes:
            label = self.get_label(shape.label)
            start_s, end_s = shape.start_s or 0, shape.end_s or 0
            if shape.attributes.get(NAME) is None:
                choices = ", ".join(label.attributes[0].choices)
                raise UserError(f"A {label.name} needs the attribute “{NAME}”, which is one of {choices}.")
            if end_s < 0 or start_s > duration_s:
                raise UserError(
                    f"A {label.name} at {start_s:g} s is outside the recording, which lasts {duration_s:g} s."
                )
            if (shape.label == TRANSITION) != (start_s == end_s):
                raise UserError("A transition starts and ends at once, and a tool or a task lasts some time.")
            shapes.append(
                shape.model_copy(update={"start_s": max(start_s, 0), "end_s": min(end_s, duration_s)})
            )
        return annotations.model_copy(update={"shapes": shapes})

    def measure(
        self, annotations: AnnotationSet, metadata: ImageMetadata, thresholds: Thresholds | None = None
    ) -> RecordingMeasurements:
        timeline = Timeline.from_annotations(annotations)
        times_s = list(timeline.transitions.values())
        for interval in (*timeline.tools, *timeline.tasks):
            times_s += [interval.start_s, interval.end_s]
        durations_s = {
            name: sum(task.end_s - task.start_s for task in timeline.tasks if task.name == name)
            for name in TASKS
        }
        return {
            "attempt_s": round(max(times_s) - min(times_s), 3) if times_s else None,
            "position": None,
            "present": get_presence(annotations, has_objects=bool(timeline)),
            "transitions": dict(timeline.transitions),
            "task_s": {name: round(duration_s, 3) for name, duration_s in durations_s.items() if duration_s},
            "objects": [],
        }

    def summarise_measurements(self, measurements: RecordingMeasurements) -> list[SummaryRow]:
        if measurements.get("present") is False:
            return [build_summary_row(PRESENCE.title, PRESENCE.choices["absent"])]
        attempt_s = measurements.get("attempt_s")
        if attempt_s is None:
            return []
        minutes, seconds = divmod(round(attempt_s), 60)
        rows = [
            build_summary_row(self.main_title, f"{minutes} min {seconds} s" if minutes else f"{seconds} s"),
            build_summary_row(
                "Transition points", f"{len(measurements['transitions'])} of {len(TRANSITIONS)}"
            ),
        ]
        for error in _get_order_errors(measurements["transitions"]):
            rows.append(build_summary_row("Impossible order", error, "warn"))
        for step in STEPS:
            if step.required and step.task not in measurements["task_s"]:
                rows.append(build_summary_row(step.title, "Not marked", "warn"))
        return rows

    def get_submission_errors(
        self, annotations: AnnotationSet, required_labels: Collection[str] = ()
    ) -> list[str]:
        is_absent = is_answered_absent(annotations)
        if not annotations.shapes:
            return [] if is_absent else ["Mark what happens, or answer that no step is done."]
        if is_absent:
            return ["Steps are marked, but the answer is that none is done. Remove one or the other."]
        timeline = Timeline.from_annotations(annotations)
        counts = Counter(
            str(shape.attributes.get(NAME)) for shape in annotations.get_shapes_by_label(TRANSITION)
        )
        errors = [
            f"“{POINT_TITLES[name]}” is marked twice. Delete the wrong one."
            for name, count in counts.items()
            if count > 1
        ]
        for label, intervals in ((TOOL, timeline.tools), (TASK, timeline.tasks)):
            for earlier, later in pairwise(intervals):
                if later.start_s < earlier.end_s:
                    errors.append(f"Two {label}s overlap at {later.start_s:.1f} s. Shorten or delete one.")
                    break
        errors += _get_order_errors(timeline.transitions)
        missing_labels = [name for name in required_labels if not annotations.get_shapes_by_label(name)]
        return errors + [
            f"Mark at least one {self.get_label(name).title.lower()}." for name in missing_labels
        ]

    def compare(
        self,
        first: AnnotationSet,
        second: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds | None = None,
    ) -> RecordingComparison:
        first_timeline, second_timeline = Timeline.from_annotations(first), Timeline.from_annotations(second)
        transitions = {
            name: (first_timeline.transitions.get(name), second_timeline.transitions.get(name))
            for name in TRANSITIONS
            if name in first_timeline.transitions or name in second_timeline.transitions
        }
        dice_by_label = _compute_dice_by_label(first_timeline.tools, first_timeline.tasks, second_timeline)
        differences_mm = [DICE_LOSS_WEIGHT_MM * (1 - dice) for dice in dice_by_label.values()]
        for first_s, second_s in transitions.values():
            if first_s is None or second_s is None:
                differences_mm.append(KIND_DIFFERENCE_MM)
            else:
                differences_mm.append(DELAY_WEIGHT_MM_PER_S * abs(first_s - second_s))
        return RecordingComparison(
            devices=(int(bool(first_timeline)), int(bool(second_timeline))),
            area_dice=dice_by_label,
            size=max([0.0, *differences_mm]),
            transitions=transitions,
        )

    def score_prediction(
        self,
        approved: AnnotationSet,
        readers: Sequence[AnnotationSet],
        model: AnnotationSet,
        metadata: ImageMetadata,
        thresholds: Thresholds,
    ) -> RecordingComparison:
        """Score the points of `approved`, at the mean time of `readers` where two or more annotated one."""
        comparison = self.compare(approved, model, metadata)
        reader_transitions = [Timeline.from_annotations(read).transitions for read in readers]
        for name, (reference_s, predicted_s) in comparison.transitions.items():
            reader_times_s = [transitions[name] for transitions in reader_transitions if name in transitions]
            if reference_s is not None and len(reader_times_s) > 1:
                comparison.transitions[name] = (fmean(reader_times_s), predicted_s)
        reference, prediction = Timeline.from_annotations(approved), Timeline.from_annotations(model)
        # Overlap is scored only on the classes that the model predicts.
        comparison.area_dice = _compute_dice_by_label(
            [interval for interval in reference.tools if interval.name in TOOLS],
            [interval for interval in reference.tasks if interval.name in VIDEO_TASKS],
            prediction,
        )
        last_frame_s = float(get_frame_times(metadata)[-1])
        comparison.points_by_tool = find_tool_transitions(prediction.tools, last_frame_s)
        return comparison

    def format_warnings(self, measurements: RecordingMeasurements) -> str:
        missing_count = len(TRANSITIONS) - len(measurements["transitions"])
        return f"{missing_count} of {len(TRANSITIONS)} points not found" if missing_count else ""

    def format_differences(self, comparison: RecordingComparison) -> list[SummaryRow]:
        overlap_rows = [self.format_overlap_row(label, dice) for label, dice in comparison.area_dice.items()]
        return format_transition_differences(comparison) + overlap_rows

    def build_consensus(self, reads: Sequence[AnnotationSet], metadata: ImageMetadata) -> AnnotationSet:
        timelines = [timeline for timeline in map(Timeline.from_annotations, reads) if timeline]
        if 2 * len(timelines) == len(reads):
            raise UserError("The readers do not agree on whether any step is done.")
        timeline = build_consensus_timeline(timelines) if 2 * len(timelines) > len(reads) else Timeline()
        if _get_order_errors(timeline.transitions):
            raise UserError(
                "The readers' median transition points are in an impossible order. Choose one read."
            )
        shapes = timeline.to_annotations().shapes
        answers = vote_answers(read.answers for read in reads)
        answers[PRESENCE.name] = "present" if shapes else "absent"
        return AnnotationSet(shapes=shapes, answers=answers)


def _compute_dice_by_label(
    tools: Sequence[Interval], tasks: Sequence[Interval], other: Timeline
) -> dict[str, float]:
    """Return the temporal Dice of `tools` and of `tasks` with those of `other`, where it is defined."""
    dice_by_label = {
        TOOL: compute_temporal_dice(tools, other.tools),
        TASK: compute_temporal_dice(tasks, other.tasks),
    }
    return {label: dice for label, dice in dice_by_label.items() if dice is not None}


def format_transition_differences(comparison: RecordingComparison) -> list[SummaryRow]:
    """Return rows for the points that only one read has, the mean delay and the largest delays."""
    delays_s = {
        name: abs(first_s - second_s)
        for name, (first_s, second_s) in comparison.transitions.items()
        if first_s is not None and second_s is not None
    }
    unmatched_titles = [POINT_TITLES[name] for name in comparison.transitions if name not in delays_s]
    if len(unmatched_titles) > MAX_LISTED_POINTS:
        unmatched_titles = [f"{len(unmatched_titles)} transition points"]
    rows = [build_summary_row(title, "In one read", "warn") for title in unmatched_titles]
    if delays_s:
        mean_delay_s = sum(delays_s.values()) / len(delays_s)
        rows.append(build_summary_row("Transition points, mean", f"{mean_delay_s:.1f} s apart"))
    for name in sorted(delays_s, key=delays_s.__getitem__, reverse=True)[:MAX_LISTED_POINTS]:
        if delays_s[name] >= MIN_LISTED_DELAY_S:
            rows.append(build_summary_row(POINT_TITLES[name], f"{delays_s[name]:.1f} s apart"))
    return rows


PROCEDURE = ProcedureProtocol()
