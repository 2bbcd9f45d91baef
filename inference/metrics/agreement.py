"""Inter-reader agreement statistics. Each takes an array with one row for each case."""

import numpy as np

from inference.metrics.bootstrap import (
    MEAN,
    Floats,
    Sample,
    Statistic,
    build_sum_statistic,
    compute_standard_deviation,
)
from inference.metrics.estimate import Z_95


def _compute_kappa(observed_agreement: Floats, expected_agreement: Floats) -> Floats:
    return (observed_agreement - expected_agreement) / (1 - expected_agreement)


def _compute_cohen_kappa(pairs: Floats) -> float:
    from statsmodels.stats.inter_rater import cohens_kappa, to_table

    return float(cohens_kappa(to_table(pairs)[0], return_results=False))


def _compute_resampled_cohen_kappa(sample: Sample) -> Floats:
    first, second = sample.values.T
    indicators = [ratings == category for ratings in (first, second) for category in np.unique(sample.values)]
    sums = sample.compute_sums(1.0, first == second, *indicators)
    first_marginals, second_marginals = np.split(sums[2:] / sums[0], 2)
    return _compute_kappa(sums[1] / sums[0], (first_marginals * second_marginals).sum(axis=0))


COHEN_KAPPA = Statistic(_compute_cohen_kappa, _compute_resampled_cohen_kappa)
"""Each row holds the class indices that two readers chose."""


def _compute_fleiss_terms(votes: Floats) -> list[Floats]:
    reader_counts = votes.sum(axis=1)
    agreement = (votes * (votes - 1)).sum(axis=1) / (reader_counts * (reader_counts - 1))
    return [agreement, *(votes.T / reader_counts)]


def _combine_fleiss_sums(case_count: Floats, agreement_sum: Floats, *class_sums: Floats) -> Floats:
    return _compute_kappa(agreement_sum / case_count, ((np.array(class_sums) / case_count) ** 2).sum(axis=0))


_UNBALANCED_FLEISS_KAPPA = build_sum_statistic(_compute_fleiss_terms, _combine_fleiss_sums)


def _compute_fleiss_kappa(votes: Floats) -> float:
    from statsmodels.stats.inter_rater import fleiss_kappa

    # statsmodels requires every case to have the same number of readers.
    if np.ptp(votes.sum(axis=1)) == 0:
        return float(fleiss_kappa(votes))
    return _UNBALANCED_FLEISS_KAPPA.compute_value(votes)


FLEISS_KAPPA = Statistic(_compute_fleiss_kappa, _UNBALANCED_FLEISS_KAPPA.compute_resampled)
"""Each row holds the number of readers who chose each class, and sums to 2 or more."""


def _compute_one_way_terms(values: Floats) -> list[Floats]:
    reader_counts = np.isfinite(values).sum(axis=1).astype(float)
    sums = np.nansum(values, axis=1)
    return [reader_counts, reader_counts**2, sums, sums**2 / reader_counts, np.nansum(values**2, axis=1)]


def _compute_one_way_icc(
    case_count: Floats,
    read_count: Floats,
    squared_reader_counts: Floats,
    total: Floats,
    case_squares: Floats,
    sum_of_squares: Floats,
) -> Floats:
    between_mean_square = (case_squares - total**2 / read_count) / (case_count - 1)
    within_mean_square = (sum_of_squares - case_squares) / (read_count - case_count)
    effective_reader_count = (read_count - squared_reader_counts / read_count) / (case_count - 1)
    denominator = between_mean_square + (effective_reader_count - 1) * within_mean_square
    return (between_mean_square - within_mean_square) / denominator


ICC_ONE_WAY = build_sum_statistic(_compute_one_way_terms, _compute_one_way_icc)
"""ICC(1,1), for cases with different readers. Each row holds two or more measurements, padded with NaN."""


def _compute_two_way_terms(values: Floats) -> list[Floats]:
    return [(values**2).sum(axis=1), values.sum(axis=1) ** 2 / values.shape[1], *values.T]


def _compute_two_way_icc(
    case_count: Floats, sum_of_squares: Floats, case_squares: Floats, *reader_sums: Floats
) -> Floats:
    reader_count, sums = len(reader_sums), np.array(reader_sums)
    correction = sums.sum(axis=0) ** 2 / (case_count * reader_count)
    reader_squares = (sums**2).sum(axis=0) / case_count
    case_mean_square = (case_squares - correction) / (case_count - 1)
    reader_mean_square = (reader_squares - correction) / (reader_count - 1)
    error_squares = sum_of_squares - case_squares - reader_squares + correction
    error_mean_square = error_squares / ((case_count - 1) * (reader_count - 1))
    reader_term = reader_count * (reader_mean_square - error_mean_square) / case_count
    denominator = case_mean_square + (reader_count - 1) * error_mean_square + reader_term
    return np.asarray((case_mean_square - error_mean_square) / denominator)


ICC_TWO_WAY = build_sum_statistic(_compute_two_way_terms, _compute_two_way_icc)
"""ICC(2,1), absolute agreement. Each row holds the measurements of the same readers, in the same order."""


def _build_agreement_limit(z_score: float) -> Statistic:
    def compute_limit(count: Floats, total: Floats, sum_of_squares: Floats) -> Floats:
        return total / count + z_score * compute_standard_deviation(count, total, sum_of_squares)

    return build_sum_statistic(lambda differences: [differences, differences**2], compute_limit)


# Bland-Altman statistics of the signed differences between two measurements.
BIAS = MEAN
LOWER_LIMIT = _build_agreement_limit(-Z_95)
UPPER_LIMIT = _build_agreement_limit(Z_95)


def compute_reader_range(values: Floats) -> Floats:
    """Return the maximum minus the minimum of each row of `values`, ignoring NaN."""
    return np.asarray(np.nanmax(values, axis=1) - np.nanmin(values, axis=1))
