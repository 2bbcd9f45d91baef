"""The predictor for recordings: it combines the recogniser's tools and tasks with events from tracking."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from inference.common.errors import UserError
from inference.models.core.prediction import Prediction
from inference.models.core.skip_reasons import SkipReason
from inference.models.core.warnings import PredictionWarning
from inference.models.procedure.network import get_tick_index
from inference.models.procedure.streaming import Recogniser, Recognition
from inference.procedure.event_detector import detect_events
from inference.procedure.phantom import Phantom
from inference.procedure.recording import Recording, Stream
from inference.procedure.timeline import Interval, Timeline, compute_end_time
from inference.procedure.video_transitions import find_task_transitions
from inference.procedure.vocabulary import NOTHING, TRANSITIONS
from inference.protocols import get_protocol
from inference.shapes.shape import MAX_SHAPES

MAX_INTERVALS = (MAX_SHAPES - 100) // 2
"""The limit for tools, and for tasks. It leaves room below `MAX_SHAPES` for a reader to add intervals."""
CONFIDENCE_THRESHOLD = 0.7


class RecordingPredictor:
    def __init__(self, protocol: str, weights: Path | str | None = None) -> None:
        """Load the recogniser from `weights`. Without `weights`, only the tracking rules are applied."""
        self.protocol = get_protocol(protocol)
        self.recogniser = Recogniser(weights, protocol) if weights else None

    def predict(self, recording: Recording, phantom: Phantom | None = None) -> Prediction:
        """Return the timeline of `recording`, which equals the streaming recogniser's live result."""
        transitions = (
            detect_events(phantom, recording.tracking).transitions if phantom and recording.tracking else {}
        )
        if self.recogniser and (video := recording.video):
            recognitions, end_s = _recognise_video(self.recogniser, video), compute_end_time(video.times_s)
            tools = _build_intervals(
                [(recognition.tool, recognition.tool_since_s) for recognition in recognitions], end_s
            )
            tasks = _build_intervals(
                [(recognition.task, recognition.since_s) for recognition in recognitions], end_s
            )
            video_transitions = find_task_transitions(tasks, float(video.times_s[-1]))
            confidences = np.array([recognition.confidence for recognition in recognitions])
            missing_fraction = np.mean(
                [
                    transition.name not in video_transitions
                    for transition in TRANSITIONS.values()
                    if transition.source == "video"
                ]
            )
            # The mean of two terms: the fraction of low-confidence ticks, which saturates at 0.25, and the
            # fraction of missing transitions.
            uncertainty = (
                min(4 * float(np.mean(confidences < CONFIDENCE_THRESHOLD)), 1) + float(missing_fraction)
            ) / 2
            transitions, confidence = transitions | video_transitions, float(confidences.mean())
        elif transitions:
            tools, tasks, uncertainty, confidence = [], [], 0.0, 1.0
        else:
            return Prediction(skip_reason=_get_skip_reason(recording, phantom))
        first_s, last_s = float(recording.times_s[0]), compute_end_time(recording.times_s)
        # Tracking may extend beyond the video, where annotations are not allowed.
        valid_transitions = {
            name: transitions[name]
            for name in TRANSITIONS
            if name in transitions and first_s <= transitions[name] <= last_s
        }
        warning = None
        if max(len(tools), len(tasks)) > MAX_INTERVALS:
            tools, tasks = _select_longest(tools), _select_longest(tasks)
            warning = PredictionWarning.TOO_MANY_INTERVALS
        annotations = Timeline(tools, tasks, valid_transitions).to_annotations("model")
        measurements = self.protocol.measure(annotations, recording.metadata)
        return Prediction(
            annotations,
            measurements,
            round(float(confidence), 3),
            round(float(uncertainty), 3),
            warning_code=warning,
        )

    def predict_each[T](
        self, items: Iterable[T], load: Callable[[T], tuple[Recording, Phantom | None]]
    ) -> Iterator[tuple[T, Prediction | UserError]]:
        """Yield each of `items` in order, with its prediction or with the `UserError` that it caused."""
        for item in items:
            try:
                result: Prediction | UserError = self.predict(*load(item))
            except UserError as error:
                result = error
            yield item, result


def _get_skip_reason(recording: Recording, phantom: Phantom | None) -> SkipReason:
    """Return the reason that neither the video nor the tracking of `recording` gave a result."""
    if not recording.tracking:
        return SkipReason.NO_MODEL_NO_TRACKING if recording.video else SkipReason.NO_VIDEO_NO_TRACKING
    if not phantom:
        return SkipReason.NO_MODEL_NO_PHANTOM if recording.video else SkipReason.NO_VIDEO_NO_PHANTOM
    return SkipReason.NO_MODEL_NO_STEPS if recording.video else SkipReason.NO_VIDEO_NO_STEPS


def _recognise_video(recogniser: Recogniser, video: Stream) -> list[Recognition]:
    """Return the recognition at each tick of `video`. Only the first frame of each tick is decoded."""
    recogniser.reset()
    times = video.times_s.tolist()
    frame_indices = np.unique([get_tick_index(time_s) for time_s in times], return_index=True)[1].tolist()
    return [
        recogniser.process_frame(pixels, times[index])
        for index, pixels in zip(frame_indices, video.select_frames(frame_indices), strict=True)
    ]


def _build_intervals(states: Sequence[tuple[str, float]], end_s: float) -> list[Interval]:
    """Return the intervals of `states`, which are each tick's label and that label's start time."""
    changes = [state for state, _ in groupby(states)]
    ends = [since_s for _, since_s in changes[1:]] + [end_s]
    return [Interval(*state, end) for state, end in zip(changes, ends, strict=True) if state[0] != NOTHING]


def _select_longest(intervals: Sequence[Interval]) -> list[Interval]:
    longest = sorted(intervals, key=lambda interval: interval.start_s - interval.end_s)[:MAX_INTERVALS]
    return sorted(longest, key=lambda interval: interval.start_s)
