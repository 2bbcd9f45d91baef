"""Overlap and consensus of recording timelines."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from inference.procedure.timeline import Interval, Timeline, build_intervals, get_names_at
from inference.procedure.vocabulary import NOTHING, TRANSITIONS


def compute_temporal_dice(first: Sequence[Interval], second: Sequence[Interval]) -> float | None:
    """Return the Dice overlap in time of equally named intervals, or None if both sequences are empty."""
    total = sum(end - start for _, start, end in (*first, *second))
    overlap_s = sum(
        max(
            min(first_interval.end_s, second_interval.end_s)
            - max(first_interval.start_s, second_interval.start_s),
            0,
        )
        for first_interval in first
        for second_interval in second
        if first_interval.name == second_interval.name
    )
    return 2 * overlap_s / total if total else None


def build_consensus_timeline(timelines: Sequence[Timeline]) -> Timeline:
    """Return the majority timeline. A transition marked by at least half is placed at its median time."""
    times_by_name = {
        name: [timeline.transitions[name] for timeline in timelines if name in timeline.transitions]
        for name in TRANSITIONS
    }
    points = {
        name: median(times) for name, times in times_by_name.items() if 2 * len(times) >= len(timelines)
    }
    return Timeline(
        _vote_intervals([timeline.tools for timeline in timelines]),
        _vote_intervals([timeline.tasks for timeline in timelines]),
        points,
    )


def _vote_intervals(lanes: Sequence[Sequence[Interval]]) -> list[Interval]:
    """Return the majority name at each time. A tie between adjacent names is split at its midpoint."""
    edges = sorted({time_s for lane in lanes for interval in lane for time_s in interval[1:]})
    runs: list[tuple[float, frozenset[str]]] = []
    for time_s, votes in zip(
        edges, map(Counter, zip(*(get_names_at(lane, edges) for lane in lanes), strict=True)), strict=True
    ):
        winners = frozenset(name for name in votes if votes[name] == max(votes.values()))
        if not runs or runs[-1][1] != winners:
            runs.append((time_s, winners))
    names: list[str] = []
    times: list[float] = []
    for index, (time_s, winners) in enumerate(runs):
        previous_name = names[-1] if names else NOTHING
        if len(winners) == 1:
            segments = [(time_s, min(winners))]
        else:
            # The last run is never tied, as every reader's marks have ended by then.
            next_time_s, next_winners = runs[index + 1]
            marked_name = min(winners - {NOTHING})
            next_name = min(winners & next_winners, default=marked_name)
            segments = [
                (time_s, previous_name if previous_name in winners else next_name),
                ((time_s + next_time_s) / 2, next_name),
            ]
            if segments[0][1] == next_name == NOTHING:
                # Retain an interval that half of the readers marked, for the reviewer to decide.
                segments = [(time_s, marked_name)]
        times += [time for time, _ in segments]
        names += [name for _, name in segments]
    return build_intervals(names, times)
