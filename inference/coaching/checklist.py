"""The checklist state machine of one attempt, updated causally from poses and recognised video tasks."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from numpy.typing import ArrayLike

from inference.coaching.step_order import find_ordered_steps
from inference.coaching.summary import State, StepResult, Summary
from inference.procedure.event_detector import LOST_S, EventDetector
from inference.procedure.geometry_rules import compute_observations
from inference.procedure.phantom import Phantom
from inference.procedure.poses import Poses, compute_sample_poses
from inference.procedure.video_transitions import ENDS, STARTS
from inference.procedure.vocabulary import NOTHING, STEPS, VIDEO_TASKS, Source, Step

VIDEO_STEP_INDICES = {index for index, step in enumerate(STEPS) if step.source == "video"}


def get_tracked_tool(step: Step) -> str:
    """Return the tracked tool that performs `step`, whose source is the tracker."""
    return "probe" if step.task and step.task not in VIDEO_TASKS else "needle"


class ChecklistTracker:
    """Records when each step is done. `sources` names the streams that are available."""

    def __init__(self, phantom: Phantom | None, *, sources: Collection[Source]) -> None:
        self.detector = EventDetector(phantom) if phantom and "tracking" in sources else None
        self.observable_indices = [index for index, step in enumerate(STEPS) if step.source in sources]
        self.task = NOTHING
        self.tool_seen_s: dict[str, float] = {}
        self.change_count = 0
        """Incremented when a step is completed, or the needle enters or leaves the artery."""
        self._completion_times: list[list[float]] = [[] for _ in STEPS]
        self._start_times: list[tuple[float, int]] = []
        self._gaps: dict[str, list[tuple[float, float]]] = defaultdict(list)
        """The (start_s, end_s) intervals in which each tool was not tracked."""
        self._ordered_steps: dict[int, float] | None = None

    @property
    def in_artery(self) -> bool:
        return bool(self.detector and self.detector.in_artery)

    def add_tracking_sample(self, time_s: float, transforms: Mapping[str, ArrayLike]) -> Poses | None:
        if not self.detector:
            return None
        poses = compute_sample_poses(self.detector.phantom, transforms)
        observation = compute_observations(self.detector.phantom, poses)[0]
        for tool, position in (("probe", observation.cross_section), ("needle", observation.tip)):
            if position is not None:
                if time_s - (last_s := self.tool_seen_s.get(tool, 0)) > LOST_S:
                    self._gaps[tool].append((last_s, time_s))
                self.tool_seen_s[tool] = time_s
        for event in self.detector.process_observation(time_s, observation):
            self.change_count += 1
            for index, step in enumerate(STEPS):
                if event.transition and step.transition == event.transition:
                    self._complete_step(index, event.time_s)
        return poses

    def set_task(self, time_s: float, task: str) -> None:
        """Record that the video shows `task` from `time_s` on."""
        transitions, self.task = (ENDS.get(self.task), STARTS.get(task)), task
        for index, step in enumerate(STEPS):
            if step.source == "video" and (
                step.transition in transitions if step.transition else step.task == task
            ):
                self._complete_step(index, time_s)
            elif step.task == task:
                self._start_times.append((time_s, index))

    def build_summary(self, now_s: float, *, final: bool = False) -> Summary:
        """Return the checklist at `now_s`. Unless `final`, only skipped steps are omitted."""
        if self._ordered_steps is None:
            pending = [index for index in self.observable_indices if not self._completion_times[index]]
            self._ordered_steps = find_ordered_steps(
                self._completion_times, pending=pending, video_steps=VIDEO_STEP_INDICES
            )
        ordered_steps = (
            find_ordered_steps(self._completion_times, video_steps=VIDEO_STEP_INDICES)
            if final
            else self._ordered_steps
        )
        # The guidewire is also handled at other times, so its removal counts only if it occurs in order.
        counted_times = [
            [] if step.required and not (index in ordered_steps and index in self._ordered_steps) else times
            for index, (step, times) in enumerate(zip(STEPS, self._completion_times, strict=True))
        ]
        last_index = len(STEPS) if final else max(ordered_steps, default=-1)
        durations_s: dict[int, float] = defaultdict(float)
        for (start_s, index), (end_s, _) in pairwise([*sorted(self._start_times), (now_s, -1)]):
            durations_s[index] += max(end_s - start_s, 0)
        steps = [
            StepResult(
                name=step.name,
                state="done"
                if times
                else self._get_incomplete_state(index, ordered_steps, last_index, now_s),
                times=len(times),
                out_of_order=bool(times) and index not in ordered_steps,
                at_s=round(ordered_steps.get(index, times[0]), 2) if times else None,
                seconds=round(durations_s[index], 2)
                if index in durations_s and (times or not step.required)
                else None,
            )
            for index, (step, times) in enumerate(zip(STEPS, counted_times, strict=True))
        ]
        needle_detector = self.detector if "needle" in self.tool_seen_s else None
        return Summary(
            steps=steps,
            next=self._get_next_steps(last_index, counted_times),
            seconds=round(now_s, 2),
            needle_path_mm=needle_detector.needle_path_mm if needle_detector else None,
            vein_punctures=needle_detector.vein_punctures if needle_detector else None,
            artery_punctures=needle_detector.artery_punctures if needle_detector else None,
        )

    def _complete_step(self, index: int, time_s: float) -> None:
        self._completion_times[index].append(time_s)
        self._start_times.append((time_s, index))
        self._ordered_steps = None
        self.change_count += 1

    def _get_incomplete_state(
        self, index: int, ordered_steps: Mapping[int, float], last_index: int, now_s: float
    ) -> State:
        if index not in self.observable_indices:
            return "unwatched"
        if index > last_index:
            return "waiting"
        if index in VIDEO_STEP_INDICES or (tool := get_tracked_tool(STEPS[index])) not in self.tool_seen_s:
            return "not_seen"
        from_s = max(
            (time_s for other_index, time_s in ordered_steps.items() if other_index < index), default=0
        )
        until_s = min(
            (time_s for other_index, time_s in ordered_steps.items() if other_index > index), default=now_s
        )
        gaps = [*self._gaps[tool], (self.tool_seen_s[tool], now_s)]
        was_tool_lost = any(min(end, until_s) - max(start, from_s) > LOST_S for start, end in gaps)
        return "not_seen" if was_tool_lost else "missed"

    def _get_next_steps(self, last_index: int, counted_times: Sequence[Sequence[float]]) -> list[str]:
        names = []
        for index, step in list(enumerate(STEPS))[last_index + 1 :]:
            # A premature scan confirms nothing and is requested again; a premature video step is not.
            if not (counted_times[index] and index in VIDEO_STEP_INDICES):
                names.append(step.name)
                if index in self.observable_indices:
                    break
        return names
