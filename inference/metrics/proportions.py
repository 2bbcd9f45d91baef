"""Proportions with Wilson confidence intervals."""

import math

import numpy as np

from inference.metrics.bootstrap import MEAN, Sample, Statistic
from inference.metrics.estimate import Estimate


def estimate_proportion(success_count: int, n: int, *, effective_n: float | None = None) -> Estimate:
    """Return `success_count` / `n`, with the Wilson interval of `effective_n` independent trials."""
    from statsmodels.stats.proportion import proportion_confint

    if not n:
        return Estimate(math.nan, None, None, 0)
    proportion, trial_count = success_count / n, effective_n or n
    low, high = proportion_confint(proportion * trial_count, trial_count, method="wilson")
    return Estimate(proportion, min(float(low), proportion), max(float(high), proportion), n)


class _Proportion(Statistic):
    def estimate(self, sample: Sample) -> Estimate:
        """Return the Wilson interval, widened by the design effect of several observations per patient."""
        success_count, n = int(sample.values.sum()), len(sample.values)
        if not n:
            return estimate_proportion(0, 0)
        cluster_sizes, proportion = np.bincount(sample.patient_indices), success_count / n
        # Constant data, or one patient's, cannot estimate the intracluster correlation, so 1 is assumed.
        design_effect = (cluster_sizes**2).sum() / n
        if 0 < success_count < n and sample.patient_count > 1:
            residuals = np.bincount(sample.patient_indices, sample.values) - proportion * cluster_sizes
            design_effect = (residuals**2).sum() / (n * proportion * (1 - proportion))
        return estimate_proportion(success_count, n, effective_n=n / max(float(design_effect), 1))


PROPORTION: Statistic = _Proportion(*MEAN)
"""The mean of observations that are 1 or 0."""
