"""Non-inferiority tests of a model's measurement error against the error between readers."""

import math
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inference.metrics.bootstrap import MEAN, Bootstrap, Floats
from inference.metrics.estimate import Z_95, Estimate
from inference.protocols.comparison import KIND_DIFFERENCE_MM

MARGIN_MM = 1.0
BISECTION_STEPS = 40


class MeasuredImage(NamedTuple):
    patient: int | str
    readers_mm: Sequence[float]
    model_mm: float | None
    """None if the model missed the device or could not measure it."""


class NonInferiority(NamedTuple):
    excess_mm: Estimate
    """The model's error minus the readers'."""
    missed_count: int = 0
    margin_mm: float = MARGIN_MM

    @property
    def is_noninferior(self) -> bool:
        """Whether the whole 95% interval of `excess_mm` is below `margin_mm`."""
        return self.excess_mm.high is not None and self.excess_mm.high < self.margin_mm


def paired(films: Sequence[MeasuredImage]) -> NonInferiority:
    """Compare model-to-reader with reader-to-reader error, on the `films` that two or more readers measured.

    A miss counts as an error of `KIND_DIFFERENCE_MM`, so that a model cannot pass by abstaining.
    """
    images = [image for image in films if len(image.readers_mm) > 1]
    excess_errors_mm = [_compute_model_error(image) - _compute_reader_error(image) for image in images]
    patients = [image.patient for image in images]
    estimate = MEAN.estimate(Bootstrap(patients).build_sample(patients, excess_errors_mm))
    return NonInferiority(estimate, sum(image.model_mm is None for image in images))


def _compute_model_error(image: MeasuredImage) -> float:
    if image.model_mm is None:
        return KIND_DIFFERENCE_MM
    return fmean([abs(image.model_mm - reader_mm) for reader_mm in image.readers_mm])


def _compute_reader_error(image: MeasuredImage) -> float:
    return fmean(abs(first - second) for first, second in combinations(image.readers_mm, 2))


def as_published(model_errors_mm: ArrayLike, reader_ranges_mm: ArrayLike) -> NonInferiority:
    """Return the Hodges-Lehmann shift between the unpaired samples, with the Mann-Whitney interval.

    The test is biased in the model's favour: a three-reader range is wider than a two-reader difference, and
    misses are excluded.
    """
    errors = np.sort(np.asarray(model_errors_mm, float))
    ranges = np.sort(np.asarray(reader_ranges_mm, float))
    count = len(errors) * len(ranges)
    if not count:
        return NonInferiority(Estimate(math.nan, None, None, 0))
    median_ranks = ((count + 1) // 2, count // 2 + 1)
    shift = fmean(_find_ranked_difference(errors, ranges, rank) for rank in median_ranks)
    lower_rank = round(count / 2 - Z_95 * math.sqrt(count * (len(errors) + len(ranges) + 1) / 12))
    low = high = None
    if lower_rank > 0:
        low = _find_ranked_difference(errors, ranges, lower_rank)
        high = _find_ranked_difference(errors, ranges, count + 1 - lower_rank)
    return NonInferiority(Estimate(shift, low, high, len(errors)))


def _find_ranked_difference(first: Floats, second: Floats, rank: int) -> float:
    """Return the `rank`-th smallest pairwise difference of two sorted arrays, by bisection."""
    low, high = first[0] - second[-1] - 1, first[-1] - second[0]
    for _ in range(BISECTION_STEPS):
        middle = (low + high) / 2
        if np.searchsorted(first, second + middle, side="right").sum() >= rank:
            high = middle
        else:
            low = middle
    return round(float(high), 6)
