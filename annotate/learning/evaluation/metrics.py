"""Computation of an evaluation's metrics from its per-image comparisons."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from annotate.studies.gold_sets.selectors import ReferenceSample
from annotate.studies.gold_sets.strata import STRATA
from inference.metrics import noninferiority
from inference.metrics.estimate import Score, is_defined
from inference.metrics.scores import PatientComparison, compare_models, score_films
from inference.protocols.base import Protocol
from inference.protocols.comparison import Comparison, RadiographComparison
from inference.shapes.shape import AnnotationSet

SUBGROUP_FIELDS = {"view": "view", "age": "age_years", "sex": "sex", "scanner": "scanner"}
"""The `Image` field of each stratum that scores are broken down by."""
MAX_SUBGROUPS = 12
HEADLINE_METRICS = (
    "found",
    "falsely_found",
    "tip_within_10mm",
    "tip_error_median_mm",
    "tip_error_median_px",
    "distance_error_mean_mm",
    "map",
    "index_error_mean_share",
    "points_found",
    "points_invented",
    "delay_mean",
    "points_found_without_lstms",
    "delay_mean_without_lstms",
)
PUBLISHED_READER_COUNT = 3
"""The number of readers per image that the published non-inferiority test assumes."""


class EvaluatedSample(NamedTuple):
    reference: ReferenceSample
    annotations: AnnotationSet
    """The model's annotations."""
    comparison: Comparison
    """Compares the reference (first) with the model (second)."""
    failed: bool = False
    """Whether the model failed or was inconclusive, which counts as a wrong answer."""


def compute_metrics(
    protocol: Protocol, samples: Sequence[EvaluatedSample], baseline_samples: Sequence[EvaluatedSample] = ()
) -> dict[str, Any]:
    """Return the JSON of `Evaluation.figures`. `baseline_samples` covers the same images as `samples`."""
    comparisons = _get_patient_comparisons(samples)
    metrics = {
        "scores": score_films(protocol, comparisons).model_dump(mode="json"),
        "failed": [sum(sample.failed for sample in group) for group in (samples, baseline_samples)],
        "subgroups": _compute_subgroup_scores(protocol, samples),
        "against_readers": _test_noninferiority(protocol, samples) if protocol.main_unit == "mm" else [],
    }
    if baseline_samples:
        baseline_comparisons = _get_patient_comparisons(baseline_samples)
        model_comparison = compare_models(protocol, comparisons, baseline_comparisons)
        metrics["baseline"] = score_films(protocol, baseline_comparisons).model_dump(mode="json")
        metrics["comparison"] = model_comparison.model_dump(mode="json")
    return metrics


def _get_patient_comparisons(samples: Sequence[EvaluatedSample]) -> PatientComparison:
    return [(sample.reference.case.image.subject_id, sample.comparison) for sample in samples]


def _compute_subgroup_scores(protocol: Protocol, samples: Sequence[EvaluatedSample]) -> list[dict[str, Any]]:
    """Return the headline scores of the largest groups of each stratum that has more than one group."""
    rows = []
    for stratum_name, field_name in SUBGROUP_FIELDS.items():
        stratum = STRATA[stratum_name]
        groups = defaultdict(list)
        for sample in samples:
            groups[stratum.format_value(getattr(sample.reference.case.image, field_name))].append(sample)
        if len(groups) < 2:
            continue
        largest_titles = sorted(groups, key=lambda title: -len(groups[title]))[:MAX_SUBGROUPS]
        for title in sorted(largest_titles):
            scores = score_films(protocol, _get_patient_comparisons(groups[title]))
            scores.scores = [score for score in scores.scores if score.name in HEADLINE_METRICS]
            rows.append({"by": stratum.title, "title": title, "scores": scores.model_dump(mode="json")})
    return rows


def _measure_blind_reads(protocol: Protocol, reference: ReferenceSample) -> list[float]:
    """Return the main measurement of each blind read, in millimetres, omitting estimated ones."""
    distances_mm = []
    for read in reference.blind_reads:
        measurements = protocol.measure(read.annotations, reference.metadata)
        if not measurements.get("estimated") and measurements[protocol.main_measurement] is not None:
            distances_mm.append(measurements[protocol.main_measurement])
    return distances_mm


def _test_noninferiority(protocol: Protocol, samples: Sequence[EvaluatedSample]) -> list[dict[str, Any]]:
    """Return the non-inferiority tests, on the images that two or more readers measured blind."""
    images, errors_mm, ranges_mm = [], [], []
    for sample in samples:
        readers_mm = _measure_blind_reads(protocol, sample.reference)
        assert isinstance(sample.comparison, RadiographComparison)
        reference_mm, model_mm = sample.comparison.value_mm
        patient_id = sample.reference.case.image.subject_id
        images.append(noninferiority.MeasuredImage(patient_id, readers_mm, model_mm))
        if reference_mm is not None and model_mm is not None:
            errors_mm.append(abs(model_mm - reference_mm))
        if len(readers_mm) == PUBLISHED_READER_COUNT:
            ranges_mm.append(max(readers_mm) - min(readers_mm))
    tests = (
        ("paired", "Paired, counting missed devices", noninferiority.paired(images)),
        (
            "as_published",
            "As published, which flatters a model",
            noninferiority.as_published(errors_mm, ranges_mm),
        ),
    )
    rows = []
    for name, title, test in tests:
        if is_defined(test.excess_mm):
            excess = Score.from_estimate(test.excess_mm, name=name, title=title, unit="mm")
            rows.append(
                {
                    "excess": excess.model_dump(mode="json"),
                    "margin_mm": test.margin_mm,
                    "missed": test.missed_count,
                    "shown": test.is_noninferior,
                }
            )
    return rows
