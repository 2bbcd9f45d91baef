"""A cluster bootstrap that resamples patients, because the images of one patient are not independent."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from inference.metrics.estimate import Estimate

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

RESAMPLE_COUNT = 1000
MIN_PATIENT_COUNT = 5
"""With fewer patients, resamples repeat one another and give no meaningful interval."""
PATIENT_BATCH_SIZE = 256


class Bootstrap:
    """One seeded set of resamples. Statistics that share it are paired."""

    def __init__(self, patients: ArrayLike, *, resample_count: int = RESAMPLE_COUNT, seed: int = 0) -> None:
        self._patients = np.unique(np.asarray(patients))
        patient_count, rng = len(self._patients), np.random.default_rng(seed)
        draw_counts = np.empty((resample_count, patient_count), np.uint8)
        if patient_count:
            for row in draw_counts:
                row[:] = np.bincount(rng.integers(patient_count, size=patient_count), minlength=patient_count)
        self.draw_counts = np.ascontiguousarray(draw_counts.T)
        """The number of times that each patient is drawn, with shape (patients, resamples)."""

    def build_sample(self, patients: ArrayLike, values: ArrayLike) -> Sample:
        """Return a sample of `values`, which has one observation for each item of `patients`."""
        patient_indices = np.searchsorted(self._patients, np.asarray(patients, self._patients.dtype))
        return Sample(self.draw_counts, patient_indices, np.asarray(values, float))


class Sample(NamedTuple):
    """Observations, with the row of `draw_counts` that each one's patient has."""

    draw_counts: NDArray[np.uint8]
    patient_indices: Indices
    values: Floats

    @property
    def patient_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.patient_indices)))

    def compute_sums(self, *terms: ArrayLike) -> Floats:
        """Return each term's sum in each resample, with shape (terms, resamples).

        A term is a scalar, or has one value for each observation.
        """
        indices, row_count = self.patient_indices, len(self.draw_counts)
        patient_sums = np.array(
            [np.bincount(indices, np.broadcast_to(term, indices.shape), row_count) for term in terms]
        )
        sums = np.zeros((len(terms), self.draw_counts.shape[1]))
        nonzero_patients = np.flatnonzero(patient_sums.any(axis=0))
        for start in range(0, len(nonzero_patients), PATIENT_BATCH_SIZE):
            batch = nonzero_patients[start : start + PATIENT_BATCH_SIZE]
            sums += patient_sums[:, batch] @ self.draw_counts[batch].astype(float)
        return sums


class Statistic(NamedTuple):
    compute_value: Callable[[Floats], float]
    compute_resampled: Callable[[Sample], Floats]
    """Computes every resample's value at once, which no library offers for clusters. NaN if undefined."""

    def estimate(self, sample: Sample) -> Estimate:
        """Return the statistic of `sample` with its 95% percentile interval."""
        if not len(sample.values):
            return Estimate(math.nan, None, None, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = float(self.compute_value(sample.values))
            low, high = _compute_interval(self.compute_resampled(sample), sample.patient_count)
        # Identical resamples, as for a kappa of 1, indicate too little variation rather than certainty.
        if low is not None and high is not None and math.isclose(low, high):
            low = high = None
        return Estimate(value, low, high, len(sample.values))

    def estimate_difference(self, first: Sample, second: Sample) -> Estimate:
        """Return the statistic of `first` minus that of `second`. Both must come from one `Bootstrap`."""
        count = min(len(first.values), len(second.values))
        if not count:
            return Estimate(math.nan, None, None, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            value = float(self.compute_value(first.values) - self.compute_value(second.values))
            differences = self.compute_resampled(first) - self.compute_resampled(second)
        low, high = _compute_interval(differences, min(first.patient_count, second.patient_count))
        return Estimate(value, low, high, count)


def build_sum_statistic(
    compute_terms: Callable[[Floats], list[Floats]], combine_sums: Callable[..., Floats]
) -> Statistic:
    """Return the statistic `combine_sums(count, *sums)` of the sums of `compute_terms(values)`."""

    def compute_value(values: Floats) -> float:
        return float(combine_sums(np.float64(len(values)), *(term.sum() for term in compute_terms(values))))

    def compute_resampled(sample: Sample) -> Floats:
        return combine_sums(*sample.compute_sums(1.0, *compute_terms(sample.values)))

    return Statistic(compute_value, compute_resampled)


def compute_standard_deviation(count: Floats, total: Floats, sum_of_squares: Floats) -> Floats:
    """Return the sample standard deviation of `count` values from their sum and sum of squares."""
    return np.asarray(np.sqrt(np.maximum(sum_of_squares - total**2 / count, 0) / (count - 1)))


def _compute_interval(resampled_values: Floats, patient_count: int) -> tuple[float | None, float | None]:
    finite_values = resampled_values[np.isfinite(resampled_values)]
    if patient_count < MIN_PATIENT_COUNT or not len(finite_values):
        return None, None
    low, high = np.percentile(finite_values, [2.5, 97.5])
    return float(low), float(high)


def _compute_resampled_median(sample: Sample) -> Floats:
    """Return each resample's median. For speed, only a window around the sample median is searched."""
    order = np.argsort(sample.values)
    patient_indices, values = sample.patient_indices[order], sample.values[order]
    ranks, middle, radius = np.argsort(order), len(order) // 2, 4 * math.isqrt(len(order))
    while True:
        start, stop = max(middle - radius, 0), middle + radius
        counts, counts_before_window = sample.compute_sums(1.0, ranks < start)
        cumulative_counts = sample.draw_counts[patient_indices[start:stop]].cumsum(axis=0, dtype=np.int32)
        median_ranks = np.array([(counts + 1) // 2, counts // 2 + 1]) - counts_before_window
        if np.all((counts == 0) | ((median_ranks[0] > 0) & (median_ranks[1] <= cumulative_counts[-1]))):
            break
        radius *= 2
    lower, upper = (
        values[start + (cumulative_counts >= rank).argmax(axis=0)] for rank in median_ranks.astype(np.int32)
    )
    return np.asarray(np.where(counts > 0, (lower + upper) / 2, np.nan))


MEAN = build_sum_statistic(lambda values: [values], lambda count, total: total / count)
RMSE = build_sum_statistic(lambda values: [values**2], lambda count, squares: np.sqrt(squares / count))
STANDARD_DEVIATION = build_sum_statistic(lambda values: [values, values**2], compute_standard_deviation)
MEDIAN = Statistic(lambda values: float(np.median(values)), _compute_resampled_median)
