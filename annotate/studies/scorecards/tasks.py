"""Computation and caching of each read's comparison with the approved read."""

from contextlib import suppress

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotate.jobs.runner import JobRun, task
from annotate.projects.models import Project
from annotate.reading.cases import CaseErasedError, get_independent_reads, lock_case
from annotate.reading.models import Case, Read
from annotate.studies.models.quality import ReadScore
from inference.metrics.measures import (
    TOLERANCE_MM,
    compute_distance_error_mm,
    is_landmark_missing,
    is_within_tolerance,
)
from inference.protocols.comparison import Comparison, RadiographComparison

MAX_CASES_PER_REQUEST = 15
"""The number of cases that a page scores inline. A worker scores the rest."""
# Smaller differences come from rounding when saving, not from an edit.
UNCHANGED_TOLERANCE = 0.05


def compare_reads(case: Case, first: Read, second: Read) -> Comparison:
    return case.project.protocol.compare(
        first.annotations, second.annotations, case.metadata, case.project.thresholds
    )


def get_human_reads() -> QuerySet[Read]:
    return Read.objects.filter(origin=Read.Origin.PERSON, state__in=Read.FINISHED, author__isnull=False)


def get_unscored_cases(project: Project) -> list[int]:
    """Return the ids of cases with a missing score, or one that predates their approved read or scale."""
    since = Coalesce(OuterRef("case__measured_at"), OuterRef("case__created_at"))
    current_scores = ReadScore.objects.filter(
        read=OuterRef("pk"), gold=OuterRef("case__gold"), made_at__gte=since
    )
    reads = get_human_reads().filter(
        ~Exists(current_scores), case__project=project, case__state=Case.State.APPROVED
    )
    return sorted(set(reads.values_list("case_id", flat=True)))


def _build_read_score(case: Case, gold: Read, read: Read) -> ReadScore:
    comparison = compare_reads(case, gold, read)
    score = ReadScore(read=read, gold=gold, against_gold=comparison.model_dump())
    score.close, score.distance_error_mm = (
        is_within_tolerance(comparison),
        compute_distance_error_mm(comparison),
    )
    if read.suggestion:
        change = compare_reads(case, read.suggestion, read)
        record = change.to_record()
        overlaps = [
            *record.area_dice.values(),
            *(overlap for pair in record.pairs for overlap in (pair.dice, pair.box_iou)),
        ]
        same_areas = all(overlap is None or overlap > 0.999 for overlap in overlaps)
        score.unchanged = change.size < UNCHANGED_TOLERANCE and same_areas and not is_landmark_missing(change)
        if isinstance(change, RadiographComparison) and change.unit == "mm":
            score.tip_moved_mm = max(
                (pair.tip_error for pair in change.pairs if pair.tip_error is not None), default=None
            )
        if not is_within_tolerance(compare_reads(case, gold, read.suggestion)):
            score.error_left_in = change.size < TOLERANCE_MM and not score.close
    return score


def score_case(case_id: int) -> None:
    started = timezone.now()
    case = Case.objects.select_related("project", "image", "gold").filter(pk=case_id).first()
    if not (case and case.gold):
        return
    independent = get_independent_reads(case)
    scores = [
        _build_read_score(case, case.gold, read)
        for read in get_human_reads().filter(case=case).select_related("suggestion")
    ]
    for score in scores:
        score.made_at, score.independent = started, score.read.practice or score.read in independent
    # Compare before taking the lock, which on SQLite blocks every other writer.
    with suppress(CaseErasedError), transaction.atomic():
        lock_case(case_id)
        ReadScore.objects.filter(read__case=case).delete()
        ReadScore.objects.bulk_create(scores)


def score_pending_reads(project: Project) -> int:
    """Score up to `MAX_CASES_PER_REQUEST` cases, and return the number that remain."""
    case_ids = get_unscored_cases(project)
    for case_id in case_ids[:MAX_CASES_PER_REQUEST]:
        score_case(case_id)
    return len(case_ids[MAX_CASES_PER_REQUEST:])


@task(name="scorecards.score_project", title="Scoring readers")
def score_project(run: JobRun) -> None:
    case_ids = get_unscored_cases(run.job.project) if run.job.project else []
    for done_count, case_id in enumerate(case_ids, 1):
        score_case(case_id)
        run.report_progress(done_count, len(case_ids))
