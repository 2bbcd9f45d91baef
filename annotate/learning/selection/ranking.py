"""Computation and storage of each open case's priority."""

import hashlib
from collections.abc import Sequence
from typing import Any

from django.db import connection, transaction
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Sum
from pydantic_core import from_json

from annotate.learning.models import LearningSettings, Pick, Prediction, Round
from annotate.learning.selection.priority import (
    MAX_UNCERTAINTY_SCORE_MM,
    NO_PREDICTION_SCORE,
    Candidate,
    RankedCase,
    compute_acquisition_score,
    order_candidates,
)
from annotate.learning.selection.report_queries import cast_to_text, is_reported_image, parse_findings
from annotate.learning.versions import get_current_round
from annotate.projects.models import Project
from annotate.reading.models import Case, Read
from inference.models.core.warnings import UNINTERPRETABLE, format_warning
from inference.protocols.base import Disagreement, Protocol

UPDATE_BATCH_SIZE = 5000
MAX_REASON_LENGTH = 200


def rank_cases(*, project: Project) -> int:
    """Rank the cases that need a reader, and return the number whose priority or reason changed."""
    options = LearningSettings.get_for_project(project)
    current_round = get_current_round(project)
    protocol = project.protocol
    # Computed first, so that any later change invalidates this ranking.
    input_digest = _compute_input_digest(project, options)
    record_picks(current_round=current_round)
    cases = _get_rankable_cases(project)
    Prediction.objects.filter(case__in=cases, ranked=False).update(ranked=True)
    rows = (
        cases.filter(prediction__isnull=False)
        .annotate(
            measurements_json=cast_to_text("prediction__read__measurements"),
            findings_json=cast_to_text("image__report__findings"),
            is_reported=is_reported_image(),
        )
        .values_list(
            "pk",
            "image__subject",
            "priority",
            "reason",
            "at_random",
            "prediction__uncertainty",
            "prediction__problem",
            "prediction__read__warning",
            "measurements_json",
            "findings_json",
            "is_reported",
            named=True,
        )
    )
    candidates = []
    previous_ranking = {}
    for row in rows:
        previous_ranking[row.pk] = RankedCase(row.pk, row.priority, row.reason, row.at_random)
        acquisition = _score_row(protocol, row)
        candidates.append(Candidate(row.pk, row.image__subject, acquisition, bool(row.measurements_json)))
    pick_counts = dict(current_round.picks.values_list("case__image__subject").annotate(Count("pk")))
    ranking = order_candidates(
        candidates,
        random_percent=options.random_percent,
        patient_cap=options.patient_cap,
        pick_counts=pick_counts,
    )
    ranking = [entry._replace(reason=protocol.substitute_noun(entry.reason)) for entry in ranking]
    changes = sorted(entry for entry in ranking if entry != previous_ranking[entry.case_id])
    for offset in range(0, len(changes), UPDATE_BATCH_SIZE):
        _save_ranking(changes[offset : offset + UPDATE_BATCH_SIZE])
    LearningSettings.objects.filter(pk=options.pk).update(ranked_for=input_digest)
    return len(changes)


def _score_row(protocol: Protocol, row: Any) -> Disagreement:
    """Return the acquisition score of one `row` of the query in `rank_cases`."""
    if not row.measurements_json:
        return Disagreement(NO_PREDICTION_SCORE, f"not pre-annotated: {row.prediction__problem}")
    measurements = from_json(row.measurements_json)
    uncertainty, warning = row.prediction__uncertainty, row.prediction__read__warning
    if warning in UNINTERPRETABLE and measurements["present"] is None:
        reason = f"the model has no result: {format_warning(warning)}"
        return Disagreement(MAX_UNCERTAINTY_SCORE_MM * uncertainty, reason)
    if row.findings_json and not row.is_reported:
        message = "the report is about another film of this study"
        return compute_acquisition_score(protocol, measurements, uncertainty, None, message)
    findings = parse_findings(row.findings_json) if row.findings_json else None
    return compute_acquisition_score(protocol, measurements, uncertainty, findings)


def needs_ranking(project: Project) -> bool:
    options = LearningSettings.get_for_project(project)
    if options.ranked_for != _compute_input_digest(project, options):
        return True
    return _get_rankable_cases(project).filter(prediction__ranked=False).exists()


def record_picks(*, current_round: Round) -> None:
    """Create a `Pick` for each case that a reader has claimed since the last call."""
    reads = Read.objects.filter(case=OuterRef("pk"), origin=Read.Origin.PERSON, practice=False)
    cases = Case.objects.filter(Exists(reads), project=current_round.project_id, pick=None, blind=False)
    picks = [
        Pick(round=current_round, case_id=case_id, reason=reason, at_random=at_random)
        for case_id, reason, at_random in cases.values_list("pk", "reason", "at_random")
    ]
    Pick.objects.bulk_create(picks, ignore_conflicts=True)


def _get_rankable_cases(project: Project) -> QuerySet[Case]:
    """Return the cases that need a reader, except gold set members and partly read random picks.

    The order of a gold set's cases must not depend on a model.
    """
    cases = project.cases.filter(wants_reader=True, blind=False, image__held=False)
    return cases.exclude(pick__at_random=True)


def _compute_input_digest(project: Project, options: LearningSettings) -> str:
    """Return a digest that changes whenever an input of the ranking changes."""
    # The keys of this dictionary are part of the stored digest.
    aggregates = project.cases.filter(prediction__isnull=False).aggregate(
        Max("prediction__updated_at"),
        Max("measured_at"),
        Max("image__report__updated_at"),
        Max("image__report__corrected_at"),
        Sum("image__report"),
        Sum("image__subject"),
        Count("image__acquired_at"),
        shown=Count("pk", filter=Q(image__held=False)),
    )
    if not aggregates["shown"]:
        return ""
    inputs = (aggregates, get_current_round(project).number, options.random_percent, options.patient_cap)
    return hashlib.sha256(repr(inputs).encode()).hexdigest()


@transaction.atomic
def _save_ranking(ranking: Sequence[RankedCase]) -> None:
    """Write `ranking` to the case table. A case that was claimed in the meantime is left unchanged."""
    # `bulk_update` is far slower than `executemany`.
    statement = (
        f"UPDATE {Case._meta.db_table} SET priority = %s, reason = %s, at_random = %s "
        "WHERE id = %s AND wants_reader"
    )
    parameters = [
        (entry.priority, entry.reason[:MAX_REASON_LENGTH], entry.at_random, entry.case_id)
        for entry in ranking
    ]
    with connection.cursor() as cursor:
        cursor.executemany(statement, parameters)
