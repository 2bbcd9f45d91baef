"""Detection of the steps that were done in order, allowing for repeated, skipped, early and late steps."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

CROSS_SOURCE_TOLERANCE_S = 1.0
"""Video and tracking have different latencies, so their steps have no certain order within this time."""
SKIP_COST = 0.4
"""Cost of each skipped step. Skipping more than two counts as an outlier until later steps confirm it."""
MAX_REPEATS = 12


class _StepSequence(NamedTuple):
    score: float
    steps: tuple[tuple[int, float], ...]


def find_ordered_steps(
    times: Sequence[Sequence[float]], *, pending: Collection[int] = (), video_steps: Collection[int] = ()
) -> dict[int, float]:
    """Return the longest in-order sequence of steps, as a time for each step index.

    `times` lists every completion time of each step. Skipping a `pending` step costs `SKIP_COST`. Of two
    swapped steps, the later one is excluded.
    """
    sequences = [_StepSequence(0, ((-1, -CROSS_SOURCE_TOLERANCE_S),))]
    for step, step_times in enumerate(times):
        previous_sequences = list(sequences)
        for time_s in (*step_times[:1], *step_times[1:][-MAX_REPEATS:]):
            extended = []
            for sequence in previous_sequences:
                last_step, last_s = sequence.steps[-1]
                if last_s <= time_s + CROSS_SOURCE_TOLERANCE_S * (
                    (last_step in video_steps) != (step in video_steps)
                ):
                    cost = SKIP_COST * sum(last_step < skipped_step < step for skipped_step in pending)
                    extended.append(
                        _StepSequence(round(sequence.score + 1 - cost, 6), (*sequence.steps, (step, time_s)))
                    )
            sequences.append(min(extended, key=_get_sort_key))
    return dict(min(sequences, key=_get_sort_key).steps[1:])


def _get_sort_key(sequence: _StepSequence) -> tuple[float, list[float]]:
    return -sequence.score, [time_s for _, time_s in reversed(sequence.steps)]
