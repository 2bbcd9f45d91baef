import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from inference.metrics import agreement
from inference.metrics.noninferiority import MeasuredImage, as_published, paired

SHROUT_FLEISS_1979 = np.array(
    [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float
)


def test_icc_matches_shrout_and_fleiss():
    assert agreement.ICC_ONE_WAY.compute_value(SHROUT_FLEISS_1979) == pytest.approx(0.17, abs=0.005)
    assert agreement.ICC_TWO_WAY.compute_value(SHROUT_FLEISS_1979) == pytest.approx(0.29, abs=0.005)


def test_one_way_icc_with_unequal_reader_counts_matches_scipy_anova():
    values = SHROUT_FLEISS_1979.copy()
    values[0, 1] = values[3, 0] = values[3, 1] = np.nan
    groups = [row[np.isfinite(row)] for row in values]
    ratio, sizes = stats.f_oneway(*groups).statistic, np.array([len(group) for group in groups])
    readers = (sizes.sum() - (sizes**2).sum() / sizes.sum()) / 5
    assert agreement.ICC_ONE_WAY.compute_value(values) == pytest.approx((ratio - 1) / (ratio + readers - 1))


def test_cohen_kappa_matches_scikit_learn():
    random = np.random.default_rng(0)
    first = random.integers(4, size=200)
    second = np.where(random.random(200) < 0.6, first % 3, random.integers(3, size=200))
    pairs = np.column_stack([first, second]).astype(float)
    assert agreement.COHEN_KAPPA.compute_value(pairs) == pytest.approx(cohen_kappa_score(first, second))


def test_fleiss_kappa_with_unequal_reader_counts_matches_manual_calculation():
    votes = np.array([[2, 0], [0, 3], [2, 1], [0, 2]], float)
    observed, expected = (1 + 1 + 1 / 3 + 1) / 4, (5 / 12) ** 2 + (7 / 12) ** 2
    assert agreement.FLEISS_KAPPA.compute_value(votes) == pytest.approx(
        (observed - expected) / (1 - expected)
    )


def test_limits_of_agreement_match_bland_and_altman_1986():
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    differences = np.subtract(large, mini, dtype=float)
    statistics = [
        statistic.compute_value(differences)
        for statistic in (agreement.BIAS, agreement.LOWER_LIMIT, agreement.UPPER_LIMIT)
    ]
    assert statistics == pytest.approx([-2.1, -2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8], abs=0.1)


def test_compute_reader_range_returns_max_minus_min():
    assert agreement.compute_reader_range(np.array([[40, 47, 42], [-3, np.nan, 2]])).tolist() == [7, 5]


def test_as_published_interval_matches_scipy_mann_whitney():
    random = np.random.default_rng(0)
    errors, ranges = random.gamma(2, 3.5, 200), random.gamma(2, 3.5, 197)
    shift, low, high, _ = as_published(errors, ranges).excess_mm
    assert shift == pytest.approx(np.median(np.subtract.outer(errors, ranges)), abs=1e-5)
    for end in (low, high):
        assert stats.mannwhitneyu(errors - end, ranges).pvalue == pytest.approx(0.05, abs=0.001)


def simulate_measurements(model_noise_mm, count=600):
    random = np.random.default_rng(0)
    return [
        MeasuredImage(patient, random.normal(40, 4, 3).tolist(), random.normal(40, model_noise_mm))
        for patient in range(count)
    ]


def test_paired_accepts_model_with_reader_level_error():
    assert paired(simulate_measurements(4)).is_noninferior


def test_as_published_accepts_worse_model_that_paired_rejects():
    images = simulate_measurements(7)
    errors = [abs(image.model_mm - image.readers_mm[0]) for image in images]
    assert as_published(errors, [np.ptp(image.readers_mm) for image in images]).is_noninferior
    assert not paired(images).is_noninferior


def test_paired_penalises_missed_devices():
    images = [
        image._replace(model_mm=None) if image.patient % 15 == 0 else image
        for image in simulate_measurements(4)
    ]
    assert (paired(images).missed_count, paired(images).is_noninferior) == (40, False)


@pytest.mark.parametrize("count", [0, 2])
def test_noninferiority_is_not_shown_with_too_few_images(count):
    assert not paired(simulate_measurements(0.1, count)).is_noninferior
    assert not as_published([0] * count, [9] * count).is_noninferior
