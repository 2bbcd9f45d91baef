"""Assigns whole subjects to cross-validation folds."""

from collections.abc import Hashable, Mapping
from itertools import product

MAX_SUBJECTS_TO_SWAP = 200
"""With more subjects, the greedy assignment alone is nearly balanced."""


def assign_balanced_folds[Subject: Hashable](
    sizes: Mapping[Subject, int], fold_count: int
) -> dict[Subject, int]:
    """Return each subject's fold index, balancing the folds' total `sizes` (images or frames).

    Subjects are assigned greedily, largest first, and then swapped while a swap reduces an imbalance.
    """
    totals = [0] * fold_count
    folds: dict[Subject, int] = {}
    for subject in sorted(sizes, key=lambda subject: -sizes[subject]):
        folds[subject] = totals.index(min(totals))
        totals[folds[subject]] += sizes[subject]
    can_improve = len(sizes) <= MAX_SUBJECTS_TO_SWAP
    while can_improve:
        can_improve = False
        for first, second in product(sizes, repeat=2):
            size_difference = sizes[first] - sizes[second]
            if 0 < size_difference < totals[folds[first]] - totals[folds[second]]:
                totals[folds[first]] -= size_difference
                totals[folds[second]] += size_difference
                folds[first], folds[second] = folds[second], folds[first]
                can_improve = True
    return folds
