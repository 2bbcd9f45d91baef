"""A recording's tool and task intervals and transition points, and their representation as shapes.

Each is an `interval` shape labelled `tool`, `task` or `transition`, with its name in the attribute `name`. A
transition point is an interval of zero length.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inference.common.errors import UserError
from inference.procedure.vocabulary import NOTHING, TRANSITIONS
from inference.shapes.shape import MAX_SHAPES, AnnotationSet, Shape

TOOL, TASK, TRANSITION = "tool", "task", "transition"
NAME = "name"
ROUNDING_S = 0.0005
"""Annotations are rounded to 1 ms, so a frame up to this long before one is considered simultaneous."""


class Interval(NamedTuple):
    """A named half-open interval [start_s, end_s)."""

    name: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Timeline:
    tools: Sequence[Interval] = ()
    tasks: Sequence[Interval] = ()
    transitions: Mapping[str, float] = field(default_factory=dict)
    """The time of each transition point that occurred."""

    def __bool__(self) -> bool:
        return bool(self.tools or self.tasks or self.transitions)

    @classmethod
    def from_annotations(cls, annotations: AnnotationSet) -> Timeline:
        def get_intervals(label: str) -> list[Interval]:
            intervals = (
                Interval(str(shape.attributes.get(NAME)), shape.start_s or 0, shape.end_s or 0)
                for shape in annotations.get_shapes_by_label(label)
            )
            return sorted(intervals, key=lambda interval: interval[1:])

        first_times = {point.name: point.start_s for point in reversed(get_intervals(TRANSITION))}
        return cls(
            get_intervals(TOOL),
            get_intervals(TASK),
            {name: first_times[name] for name in TRANSITIONS if name in first_times},
        )

    def to_annotations(self, source: Literal["drawn", "model"] = "drawn") -> AnnotationSet:
        points = [Interval(name, time_s, time_s) for name, time_s in self.transitions.items()]
        if (count := len(self.tools) + len(self.tasks) + len(points)) > MAX_SHAPES:
            raise UserError(
                f"There are {count:,} intervals and points, and a read holds {MAX_SHAPES} at most."
            )
        shapes = [
            Shape(
                label=label,
                type="interval",
                start_s=round(float(start), 3),
                end_s=round(float(end), 3),
                source=source,
                attributes={NAME: name},
            )
            for label, lane in ((TOOL, self.tools), (TASK, self.tasks), (TRANSITION, points))
            for name, start, end in lane
        ]
        return AnnotationSet(shapes=shapes)

    def clip_to_range(self, first_s: float, last_s: float) -> Timeline:
        """Return a copy clipped to [first_s, last_s], without intervals shorter than 1 ms."""

        def clip_intervals(lane: Sequence[Interval]) -> list[Interval]:
            parts = (Interval(name, max(start, first_s), min(end, last_s)) for name, start, end in lane)
            return [part for part in parts if part.end_s - part.start_s > 2 * ROUNDING_S]

        points = {name: min(max(time_s, first_s), last_s) for name, time_s in self.transitions.items()}
        return Timeline(clip_intervals(self.tools), clip_intervals(self.tasks), points)

    def shift_times(self, offset_s: float) -> Timeline:
        tools, tasks = (
            [Interval(name, start + offset_s, end + offset_s) for name, start, end in lane]
            for lane in (self.tools, self.tasks)
        )
        return Timeline(tools, tasks, {name: time_s + offset_s for name, time_s in self.transitions.items()})


def compute_end_time(times_s: ArrayLike) -> float:
    """Return the end time of the last frame, assuming that it has the mean frame duration."""
    times = np.asarray(times_s, np.float64)
    return float(times[-1] + ((times[-1] - times[0]) / max(len(times) - 1, 1) or 1))


def get_names_at(intervals: Sequence[Interval], times_s: ArrayLike) -> list[str]:
    """Return the interval name at each of the ascending `times_s`, or `NOTHING`."""
    times = np.asarray(times_s, np.float64) + ROUNDING_S
    names = [NOTHING] * len(times)
    for name, start, end in intervals:
        first, stop = np.searchsorted(times, (start, end)).tolist()
        names[first:stop] = [name] * (stop - first)
    return names


def build_intervals(names: Sequence[str], times_s: ArrayLike) -> list[Interval]:
    """Return the runs of equal per-frame `names` as intervals, each ending at the next frame's time."""
    if not names:
        return []
    edges = [*np.asarray(times_s, np.float64).tolist(), compute_end_time(times_s)]
    intervals, first = [], 0
    for name, run in groupby(names):
        stop = first + sum(1 for _ in run)
        if name != NOTHING:
            intervals.append(Interval(name, edges[first], edges[stop]))
        first = stop
    return intervals
