import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import root_mean_squared_error

from inference.metrics import agreement
from inference.metrics.bootstrap import MEAN, MEDIAN, RMSE, Bootstrap
from inference.metrics.proportions import PROPORTION, estimate_proportion
from inference.metrics.radiographs import F1


def build_sample(values, patients=None, **options):
    patients = np.arange(len(values)) if patients is None else patients
    return Bootstrap(patients, **options).build_sample(patients, values)


@pytest.mark.parametrize(
    ("hits", "n", "interval"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611))],
)
def test_wilson_intervals_match_newcombe_1998(hits, n, interval):
    assert estimate_proportion(hits, n)[1:3] == pytest.approx(interval, abs=5e-5)
    assert PROPORTION.estimate(build_sample(np.arange(n) < hits))[1:3] == pytest.approx(interval, abs=5e-5)


@pytest.mark.parametrize("hits", [0, 12])
def test_duplicate_images_do_not_narrow_interval(hits):
    patients = np.arange(30)
    for statistic in (PROPORTION, MEAN):
        original = statistic.estimate(build_sample(patients < hits))
        copied = statistic.estimate(build_sample(np.repeat(patients < hits, 8), np.repeat(patients, 8)))
        assert copied[:3] == pytest.approx(original[:3])


@pytest.mark.parametrize(("statistic", "function"), [(MEAN, np.mean), (MEDIAN, np.median)])
def test_bootstrap_matches_scipy_with_one_image_per_patient(statistic, function):
    values = np.random.default_rng(1).gamma(2, 4, 300)
    expected = stats.bootstrap([values], function, method="percentile", rng=2).confidence_interval
    assert statistic.estimate(build_sample(values, resample_count=5000))[1:3] == pytest.approx(
        expected, abs=0.1
    )


def test_interval_coverage_is_95_percent_with_clustered_images():
    random, patients, covered = np.random.default_rng(3), np.repeat(np.arange(60), 5), np.zeros(2)
    bootstrap = Bootstrap(patients)
    for _ in range(400):
        values = random.normal(size=60)[patients] + random.normal(size=300) / 2
        mean = MEAN.estimate(bootstrap.build_sample(patients, values))
        proportion = PROPORTION.estimate(bootstrap.build_sample(patients, values > 0))
        covered += [mean.low < 0 < mean.high, proportion.low < 0.5 < proportion.high]
    assert covered / 400 == pytest.approx(0.95, abs=0.03)


STATISTICS = {
    "mean": (MEAN, lambda random, n: random.normal(size=n)),
    "median": (MEDIAN, lambda random, n: random.integers(50, size=n)),
    "rmse": (RMSE, lambda random, n: random.normal(size=n)),
    "f1": (F1, lambda random, n: random.random((n, 2)) < 0.7),
    "cohen": (agreement.COHEN_KAPPA, lambda random, n: random.integers(3, size=(n, 2))),
    "fleiss": (agreement.FLEISS_KAPPA, lambda random, n: random.multinomial(3, [0.4, 0.3, 0.3], n)),
    "one-way": (agreement.ICC_ONE_WAY, lambda random, n: random.normal(size=(n, 3))),
    "two-way": (agreement.ICC_TWO_WAY, lambda random, n: random.normal(size=(n, 3))),
    "limit": (agreement.UPPER_LIMIT, lambda random, n: random.normal(size=n)),
}


@pytest.mark.parametrize("name", STATISTICS)
@settings(max_examples=10)
@given(n=st.integers(40, 2000), patient_count=st.integers(2, 400))
def test_compute_resampled_equals_statistic_of_repeated_rows(name, n, patient_count):
    statistic, generate_rows = STATISTICS[name]
    random = np.random.default_rng(n)
    sample = build_sample(generate_rows(random, n), random.integers(patient_count, size=n), resample_count=4)
    repeated = [
        np.repeat(sample.values, draw_counts[sample.patient_indices], axis=0)
        for draw_counts in sample.draw_counts.T
    ]
    assert statistic.compute_resampled(sample) == pytest.approx(
        [statistic.compute_value(rows) for rows in repeated]
    )


def test_resampled_median_widens_search_window():
    sample = build_sample(np.arange(5000), np.arange(5000) // 1000, resample_count=50)
    expected = [
        np.median(np.repeat(sample.values, draw_counts[sample.patient_indices]))
        for draw_counts in sample.draw_counts.T
    ]
    assert MEDIAN.compute_resampled(sample).tolist() == expected


def test_rmse_matches_scikit_learn():
    errors = np.array([1.0, 4, 9, 30])
    assert RMSE.compute_value(errors) == pytest.approx(root_mean_squared_error(errors, 0 * errors))


def test_interval_depends_on_seed_not_on_image_order():
    values, patients = np.random.default_rng(0).normal(size=40), np.array([f"p{i // 2}" for i in range(40)])
    first = MEAN.estimate(build_sample(values, patients))
    assert MEAN.estimate(build_sample(values[::-1], patients[::-1])) == pytest.approx(first)
    assert MEAN.estimate(build_sample(values, patients, seed=1)).low != first.low


def test_estimate_has_no_interval_with_too_few_patients():
    assert MEAN.estimate(build_sample([1, 2, 3, 6] * 10, [1, 2, 3, 4] * 10)) == (3, None, None, 40)


def test_perfect_agreement_has_no_interval():
    assert agreement.COHEN_KAPPA.estimate(build_sample([[0, 0], [1, 1]] * 10)) == (1, None, None, 20)
