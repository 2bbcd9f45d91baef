"""Simulated central line attempts with exact labels. Frames are rendered on demand."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from inference.common.errors import UserError
from inference.procedure.recording import Recording, Stream
from inference.procedure.timeline import Interval, Timeline, get_names_at
from inference.procedure.tracking import Floats
from inference.procedure.video_transitions import TOOL_BY_TASK, find_task_transitions
from inference.procedure.vocabulary import STEPS, TRANSITIONS, Step
from inference.simulate.procedure.tool_motion import ARTERY, VEIN, ToolMotion
from inference.simulate.procedure.webcam import PROBE, Webcam

ACTS = {step.name: step for step in STEPS if step.name not in ("remove_syringe", "remove_dilator")}
"""The steps that can be skipped, repeated or swapped, by name. The other two end the preceding step."""
RELATIVE_PAUSE = 0.45
"""The pause between two steps, as a fraction of a typical step's duration."""
MIN_DURATION_S = 18.0
MAX_WIRE_REMOVAL_S = 3.0
TRACKING_RATE, ULTRASOUND_RATE = 25.0, 10.0


@dataclass(frozen=True)
class Attempt:
    recording: Recording
    """Its `labels` are the ground truth."""
    steps: list[Interval]
    """The steps that were performed, named as in `ACTS`."""
    artery_s: float | None
    """The time at which the needle tip entered the artery, if it did."""


def simulate_attempt(
    seed: int,
    *,
    user: int = 0,
    seconds: float | None = None,
    skip: str | None = None,
    repeat: str | None = None,
    swap: str | None = None,
    artery: bool = False,
    size: tuple[int, int] = (240, 320),
    rate: float = 15.0,
) -> Attempt:
    """Return a simulated attempt that is determined by `seed` and `user`.

    `skip` omits a step, `repeat` performs it twice and `swap` exchanges it with the next. `artery` adds an
    arterial puncture. `size` is the webcam's (rows, columns) and `rate` its frames per second. Without
    `seconds`, the duration is 30 to 60 seconds, depending on `user`.
    """
    rng = np.random.default_rng([user, seed, 0])
    default_duration_s = np.random.default_rng([user, 0]).uniform(34, 54) * rng.uniform(0.9, 1.1)
    seconds = seconds or default_duration_s
    if seconds < MIN_DURATION_S:
        raise UserError(
            f"seconds={seconds:g} is too short. An attempt takes at least {MIN_DURATION_S:.0f} seconds."
        )
    steps = _schedule_steps(_order_steps(skip, repeat, swap), seconds, artery, rng)
    motion, tools, tasks, transitions = ToolMotion(rng), [], [], dict[str, float]()
    artery_s, is_wire_inserted = None, False
    for name, start_s, end_s in steps:
        step, transition_s = ACTS[name], None
        if name == "insert_needle":
            retry_s = start_s
            if artery and artery_s is None:
                retry_s = (start_s + end_s) / 2
                artery_s = motion.add_puncture(start_s, retry_s, ARTERY)
            transition_s = motion.add_puncture(retry_s, end_s, VEIN)
        elif name == "remove_needle":
            transition_s = motion.add_withdrawal(start_s, end_s) if motion.is_needle_inserted else None
        elif step.source == "tracking":
            transition_s = motion.add_scan(start_s, end_s, is_long_axis=step.task == "long_axis")
        if transition_s and step.transition:
            transitions.setdefault(step.transition, transition_s)
        if step.task:
            tasks.append(Interval(step.task, start_s, end_s))
        if tool := _get_held_tool(step, is_wire_inserted):
            tools.append(Interval(tool, start_s, end_s))
        is_wire_inserted |= name == "insert_guidewire"
    transitions |= find_task_transitions(tasks)
    labels = Timeline(tools, tasks, {name: transitions[name] for name in TRANSITIONS if name in transitions})

    webcam, times = Webcam(user, seed, size), _sample_frame_times(seconds, rate, rng)
    ultrasound_times, held_tools = (
        _sample_frame_times(seconds, ULTRASOUND_RATE, rng),
        get_names_at(tools, times),
    )
    recording = Recording(
        Stream.from_frames(times, lambda index: webcam.render_frame(times[index], held_tools[index])),
        Stream.from_frames(ultrasound_times, lambda index: motion.render_ultrasound(ultrasound_times[index])),
        motion.simulate_tracking(np.arange(0, seconds, 1 / TRACKING_RATE), rng),
        labels,
    )
    return Attempt(recording, steps, artery_s)


def _order_steps(skip: str | None, repeat: str | None, swap: str | None) -> list[str]:
    names = [name for name in ACTS if name != skip]
    mistakes = (("skip", skip, list(ACTS)), ("repeat", repeat, names), ("swap", swap, names[:-1]))
    for parameter, name, valid_names in mistakes:
        if name and name not in valid_names:
            raise UserError(
                f"{parameter}={name!r} is not a valid step. Choose one of {', '.join(valid_names)}."
            )
    if swap:
        index = names.index(swap)
        names.insert(index + 1, names.pop(index))
    if repeat:
        names.insert(names.index(repeat), repeat)
    return names


def _schedule_steps(names: list[str], seconds: float, artery: bool, rng: Generator) -> list[Interval]:
    durations = np.full(2 * len(names) + 1, RELATIVE_PAUSE)
    puncture_length = 2.6 if artery else 1.6
    durations[1::2] = [puncture_length if name == "insert_needle" else 1 for name in names]
    durations[-1] *= 1.5
    durations *= rng.uniform(0.85, 1.25, len(durations))
    boundaries = (seconds * durations.cumsum() / durations.sum()).round(3).tolist()
    steps = [Interval(*fields) for fields in zip(names, boundaries[::2], boundaries[1::2], strict=False)]
    # The bare wire is held only briefly, whatever the attempt's duration.
    return [
        step._replace(end_s=min(step.end_s, step.start_s + MAX_WIRE_REMOVAL_S))
        if "remove" in step.name
        else step
        for step in steps
    ]


def _get_held_tool(step: Step, is_wire_inserted: bool) -> str | None:
    if step.task is None:
        # The wire is held while the needle is removed. Only the history distinguishes this from its removal.
        return "guidewire" if is_wire_inserted else None
    return TOOL_BY_TASK.get(step.task, PROBE)


def _sample_frame_times(seconds: float, rate: float, rng: Generator) -> Floats:
    """Return irregular frame times from 0 at about `rate` per second, with occasional stalls."""
    gaps = rng.uniform(0.3, 1.7, int(2 * seconds * rate)) / rate
    stalls = rng.random(len(gaps)) < 0.15 / rate
    gaps[stalls] = np.maximum(gaps[stalls], min(0.46, seconds / 90))
    times = np.concatenate([[0], gaps.cumsum()]).round(3)
    return np.asarray(times[times < seconds])
