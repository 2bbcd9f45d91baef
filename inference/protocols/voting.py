"""The majority vote and median point that the consensus of every protocol uses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from inference.shapes.shape import Point


def vote_answers(answer_sets: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Return each answer given by more than half of the readers who answered. A tie stays unanswered."""
    votes: dict[str, Counter[Any]] = defaultdict(Counter)
    for answers in answer_sets:
        for name, value in answers.items():
            if value is not None:
                votes[name][value] += 1
    return {
        name: value
        for name, counts in votes.items()
        for value, count in counts.items()
        if 2 * count > counts.total()
    }


def compute_median_point(points: ArrayLike) -> Point:
    """Return the median of each coordinate of `points`, which has shape (count, 2)."""
    x, y = np.median(np.asarray(points, float), axis=0).tolist()
    return x, y
