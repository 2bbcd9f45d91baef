"""Agreement between first predictions and reports. Reports contain errors, so this is not accuracy."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

import numpy as np
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from pydantic_core import from_json

from annotate.learning.models import ModelVersion, Pick
from annotate.learning.reasons import ExclusionReason
from annotate.learning.selection.priority import compute_random_key
from annotate.learning.selection.report_queries import cast_to_text, is_reported_image, parse_findings
from annotate.learning.versions import get_seen_images
from annotate.projects.models import Project
from annotate.reading.models import Case
from inference.metrics.bootstrap import MEAN, MEDIAN, Bootstrap
from inference.metrics.estimate import Score, is_defined
from inference.metrics.proportions import PROPORTION
from inference.protocols.base import ADULT_YEARS, Assessment

RESEARCH_USE_NOTICE = "Research output, not a diagnosis."
QUESTION_TITLES = {"present": "Presence", "malpositioned": "Malposition", "severe": "Severe malposition"}
"""The title of each boolean field of `Assessment`."""
MAX_DAILY_RANGE = timedelta(days=45)
IS_TRAINED_VERSION = Q(prediction__arrival_version__number__gt=0)


class Rate(NamedTuple):
    """The fraction of images that agree, among those where the model or the reference gives `answer`."""

    title: str
    is_conditional_on_model: bool
    answer: bool


RATES = {
    "sensitivity": Rate("Sensitivity", is_conditional_on_model=False, answer=True),
    "specificity": Rate("Specificity", is_conditional_on_model=False, answer=False),
    "ppv": Rate("Positive predictive value", is_conditional_on_model=True, answer=True),
    "npv": Rate("Negative predictive value", is_conditional_on_model=True, answer=False),
}


class AssessmentPair(NamedTuple):
    patient_id: int
    import_date: date
    reference: Assessment
    model: Assessment


class AnswerPair(NamedTuple):
    patient_id: int
    reference: bool
    model: bool | None


class DistancePair(NamedTuple):
    patient_id: int
    reference_mm: float
    model_mm: float

    @property
    def difference_mm(self) -> float:
        return abs(self.model_mm - self.reference_mm)


class ContingencyCounts(NamedTuple):
    question: str
    both: int
    model_only: int
    reference_only: int
    neither: int
    unjudged: int
    """The reference has an answer and the model has none, as on an image with no scale."""


class PeriodSummary(NamedTuple):
    start: date
    films: int
    presence_agreement: float | None
    mean_difference_mm: float | None


def get_first_prediction_cases(
    project: Project, since: datetime | None
) -> tuple[QuerySet[Case], Counter[str]]:
    """Return the cases that test their first prediction without bias, and counts by `ExclusionReason`."""
    cases = project.cases.filter(
        prediction__arrival__isnull=False, prediction__problem_code="", image__held=False
    )
    if since:
        cases = cases.filter(created_at__gte=since)
    totals = cases.aggregate(
        filtered_count=Count("pk", filter=Q(filtered=True)),
        trained_count=Count("pk", filter=IS_TRAINED_VERSION),
    )
    exclusion_counts = Counter[str]({ExclusionReason.SELECTED_BY_REPORT: totals["filtered_count"]})
    eligible_cases = cases.filter(filtered=False)
    if totals["trained_count"]:
        version_ids = eligible_cases.filter(IS_TRAINED_VERSION).values("prediction__arrival_version")
        for version in ModelVersion.objects.filter(pk__in=version_ids).defer("curve", "sample_curve"):
            seen_cases = cases.filter(
                prediction__arrival_version=version, image__in=get_seen_images([version])
            )
            seen_count = seen_cases.filter(filtered=False).count()
            exclusion_counts[ExclusionReason.PREDICTED_AFTER_TRAINING] += seen_count
            eligible_cases = eligible_cases.exclude(pk__in=seen_cases.values("pk"))
    return eligible_cases, exclusion_counts


def list_model_names(cases: QuerySet[Case]) -> list[str]:
    """Return the names of the model versions that first predicted `cases`."""
    versions = ModelVersion.objects.filter(pk__in=cases.values("prediction__arrival_version"))
    return [version.author for version in versions.defer("curve", "sample_curve").order_by("number")]


def compare_with_reports(
    project: Project, cases: QuerySet[Case]
) -> tuple[list[AssessmentPair], Counter[str]]:
    """Pair each report with its first prediction, and count the other `cases` by `ExclusionReason`."""
    protocol = project.protocol
    time_zone = timezone.get_current_timezone()
    limits_mm = protocol.resolve_thresholds(project.thresholds)
    pairs = []
    exclusion_counts = Counter[str]()
    rows = cases.values_list(
        "image__subject",
        "created_at",
        "image__age_years",
        cast_to_text("prediction__arrival__measurements"),
        cast_to_text("image__report__findings"),
        is_reported_image(),
    )
    for patient_id, created_at, age_years, measurements_json, findings_json, is_reported in rows:
        if not findings_json:
            exclusion_counts[ExclusionReason.NO_REPORT] += 1
        elif not is_reported:
            exclusion_counts[ExclusionReason.NOT_REPORTED_IMAGE] += 1
        else:
            is_child = age_years is not None and age_years < ADULT_YEARS and not project.thresholds
            reference = protocol.assess_report(parse_findings(findings_json), None if is_child else limits_mm)
            model = protocol.assess_measurements(from_json(measurements_json))
            pairs.append(
                AssessmentPair(patient_id, created_at.astimezone(time_zone).date(), reference, model)
            )
    return pairs, exclusion_counts


def compare_with_readers(project: Project, cases: QuerySet[Case]) -> list[AssessmentPair]:
    """Pair approved reads with first predictions, for the `cases` in the random sample.

    A case is in the sample once random selection has reached its key, even if it was read earlier.
    """
    random_picks = Pick.objects.filter(round__project=project, at_random=True).order_by("created_at")
    picks = [*random_picks.values_list("created_at", "case", named=True)]
    if not picks:
        return []
    pick_times = [pick.created_at for pick in picks]
    # `max_keys[i]` is the largest random key among pick `i` and all later picks.
    max_keys = list(accumulate((compute_random_key(pick.case) for pick in reversed(picks)), max, initial=-1))
    max_keys.reverse()
    rows = cases.filter(state=Case.State.APPROVED, pick__isnull=False).values_list(
        "pk",
        "image__subject",
        "created_at",
        cast_to_text("gold__measurements"),
        cast_to_text("prediction__arrival__measurements"),
    )
    protocol = project.protocol
    pairs = []
    for case_id, patient_id, created_at, approved_json, predicted_json in rows:
        if compute_random_key(case_id) > max_keys[bisect_left(pick_times, created_at)]:
            continue
        measurements = from_json(approved_json)
        reference = (
            protocol.assess_measurements(measurements) if measurements["present"] else Assessment(False)
        )
        model = protocol.assess_measurements(from_json(predicted_json))
        pairs.append(AssessmentPair(patient_id, created_at.date(), reference, model))
    return pairs


def count_agreement(pairs: Sequence[AssessmentPair]) -> Iterator[ContingencyCounts]:
    """Yield the contingency table of each question that the reference answers."""
    for question, title in QUESTION_TITLES.items():
        if counts := Counter((pair.reference, pair.model) for pair in _get_answer_pairs(pairs, question)):
            yield ContingencyCounts(
                title,
                both=counts[True, True],
                model_only=counts[False, True],
                reference_only=counts[True, False],
                neither=counts[False, False],
                unjudged=counts[True, None] + counts[False, None],
            )


def compute_scores(pairs: Sequence[AssessmentPair]) -> Iterator[Score]:
    """Yield the `RATES` of each question, then the mean and median difference in distance."""
    # The interval of a proportion accounts for clustering by patient without resampling.
    bootstrap = Bootstrap([pair.patient_id for pair in pairs], resample_count=0)
    for question, group in QUESTION_TITLES.items():
        answers = [pair for pair in _get_answer_pairs(pairs, question) if pair.model is not None]
        patient_ids, reference, model = np.array(answers, int).reshape(-1, len(AnswerPair._fields)).T
        for rate_name, rate in RATES.items():
            mask = (model if rate.is_conditional_on_model else reference) == rate.answer
            if not mask.any():
                continue
            estimate = PROPORTION.estimate(
                bootstrap.build_sample(patient_ids[mask], (reference == model)[mask])
            )
            if is_defined(estimate):
                yield Score.from_estimate(
                    estimate, name=f"{question}_{rate_name}", title=rate.title, group=group, unit="share"
                )
    yield from _compute_distance_scores(get_distance_pairs(pairs))


def _compute_distance_scores(distances: Sequence[DistancePair]) -> Iterator[Score]:
    if not distances:
        return
    patient_ids = [pair.patient_id for pair in distances]
    sample = Bootstrap(patient_ids).build_sample(patient_ids, [pair.difference_mm for pair in distances])
    for name, statistic in (("mean", MEAN), ("median", MEDIAN)):
        yield Score.from_estimate(
            statistic.estimate(sample),
            name=f"difference_{name}_mm",
            title=f"Difference, {name}",
            group="Distance",
            unit="mm",
        )


def get_distance_pairs(pairs: Sequence[AssessmentPair]) -> list[DistancePair]:
    """Return the distances of the `pairs` in which both the reference and the model have one."""
    return [
        DistancePair(pair.patient_id, pair.reference.distance_mm, pair.model.distance_mm)
        for pair in pairs
        if pair.reference.distance_mm is not None and pair.model.distance_mm is not None
    ]


def group_by_period(pairs: Sequence[AssessmentPair]) -> list[PeriodSummary]:
    """Summarise `pairs` by import date, or by week if they span more than `MAX_DAILY_RANGE`."""
    dates = {pair.import_date for pair in pairs}
    is_weekly = bool(dates) and max(dates) - min(dates) > MAX_DAILY_RANGE
    pairs_by_period = defaultdict(list)
    for pair in pairs:
        offset = timedelta(days=pair.import_date.weekday() if is_weekly else 0)
        pairs_by_period[pair.import_date - offset].append(pair)
    return [
        PeriodSummary(
            start_date,
            len(group),
            _compute_mean([pair.reference == pair.model for pair in _get_answer_pairs(group, "present")]),
            _compute_mean([pair.difference_mm for pair in get_distance_pairs(group)]),
        )
        for start_date, group in sorted(pairs_by_period.items())
    ]


def _get_answer_pairs(pairs: Sequence[AssessmentPair], question: str) -> Iterator[AnswerPair]:
    """Yield both answers to `question` for the `pairs` whose reference answers it."""
    for pair in pairs:
        reference = getattr(pair.reference, question)
        if reference is not None:
            yield AnswerPair(pair.patient_id, reference, getattr(pair.model, question))


def _compute_mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
