"""Creating and locking cases, and deriving their state and reader comparisons from their reads."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from django.db import transaction
from django.http import Http404

from annotate.images.models import Image
from annotate.projects.models import Project
from annotate.reading.models import Case, Read, ReadPair, Review


class CaseErasedError(Case.DoesNotExist, Http404):
    """The case was erased before its lock was acquired. A request gets the 404 that a later one would."""


@transaction.atomic
def add_cases(*, project: Project, images: Iterable[Image], filtered: bool = False) -> list[Case]:
    """Create a case for each of `images` that `project` does not have yet, and return the new cases."""
    image_ids = list(dict.fromkeys(image.pk for image in images))
    existing_ids = set(project.cases.filter(image_id__in=image_ids).values_list("image_id", flat=True))
    new_ids = [pk for pk in image_ids if pk not in existing_ids]
    readers = project.readers_per_case
    cases = (Case(project=project, image_id=pk, readers_wanted=readers, filtered=filtered) for pk in new_ids)
    Case.objects.bulk_create(cases, ignore_conflicts=True)
    return list(project.cases.filter(image_id__in=new_ids).order_by("id"))


def lock_case(case_id: int) -> Case:
    """Return the case, locked until the transaction ends. Call this before changing it or its reads."""
    cases = Case.objects.select_for_update(of=["self"], no_key=True).select_related("project", "image")
    try:
        return cases.get(pk=case_id)
    except Case.DoesNotExist:
        raise CaseErasedError(f"Case {case_id} has been erased.") from None


def lock_loaded_case(case: Case) -> Case:
    """Like `lock_case`, but reuse the project and image of `case` unless it has since been remeasured."""
    try:
        locked_case = Case.objects.select_for_update(no_key=True).get(pk=case.pk)
    except Case.DoesNotExist:
        raise CaseErasedError(f"Case {case.pk} has been erased.") from None
    if (locked_case.measured_at, locked_case.image_id) == (case.measured_at, case.image_id):
        locked_case.project, locked_case.image = case.project, case.image
    return locked_case


def get_case_read(case: Case, pk: int) -> Read:
    """Load read `pk` of `case` from the database, sharing the `case` instance."""
    read = Read.objects.get(case=case, pk=pk)
    read.case = case
    return read


class ReadCounts(NamedTuple):
    """Counts of a case's reads by readers and importers, excluding practice reads."""

    submitted: int
    returned: int
    finished: int
    leased: int


def count_reads(case: Case) -> ReadCounts:
    reads = Read.objects.filter(case=case, origin__in=Read.READERS, practice=False)
    rows = list(reads.values_list("state", "lease_until"))
    states = [state for state, _ in rows]
    return ReadCounts(
        submitted=states.count(Read.State.SUBMITTED),
        returned=states.count(Read.State.RETURNED),
        finished=sum(state in Read.FINISHED for state in states),
        leased=sum(lease_until is not None for _, lease_until in rows),
    )


def update_case_state(
    case: Case, *, changed: Iterable[str] | None = None, counts: ReadCounts | None = None
) -> None:
    """Derive the state of the locked `case` from its reads, and save it.

    If `changed` is given, only those fields and the derived ones are written, which avoids index updates.
    `counts` is the current result of `count_reads`, if the caller already has it.
    """
    counts = counts or count_reads(case)
    if case.excluded:
        case.state = Case.State.EXCLUDED
    elif case.gold_id:
        case.state = Case.State.APPROVED
    elif case.flag or counts.submitted >= case.readers_wanted:
        case.state = Case.State.IN_REVIEW
    elif counts.returned:
        case.state = Case.State.RETURNED
    else:
        case.state = Case.State.TO_READ
    is_open = case.state in (Case.State.TO_READ, Case.State.RETURNED)
    case.wants_reader = is_open and counts.submitted + counts.leased < case.readers_wanted
    derived_fields = ["state", "wants_reader"]
    if case.state != Case.State.IN_REVIEW and (case.reviewer_id or case.review_lease_until):
        case.reviewer = case.review_lease_until = None
        derived_fields += ["reviewer", "review_lease_until"]
    if changed is None:
        case.save()
    else:
        case.save(update_fields=[*derived_fields, *changed])


def get_independent_reads(case: Case) -> list[Read]:
    """Return each reader's last read of `case` before any review feedback."""
    reads = list(case.reads.filter_finished())
    returned_ids = case.reviews.filter(verdict=Review.Verdict.RETURNED).values_list("read_id", flat=True)
    return filter_reads_before_feedback(
        reads, returned_ids=set(returned_ids) if any(read.parent_id for read in reads) else set()
    )


def filter_reads_before_feedback(reads: Iterable[Read], *, returned_ids: set[int]) -> list[Read]:
    """Return each author's last read in `reads` that does not follow a return. `returned` has read IDs.

    Reads that were corrected after feedback would overstate agreement.
    """
    latest_by_author: dict[int | str, Read] = {}
    for read in reads:
        author = read.author_id or read.provenance
        previous_read = latest_by_author.get(author)
        revises_previous = previous_read is not None and previous_read.pk == read.parent_id
        if read.parent_id is None or (revises_previous and read.parent_id not in returned_ids):
            latest_by_author[author] = read
    return sorted(latest_by_author.values(), key=lambda read: read.pk)


def compare_readers(case: Case, *, counts: ReadCounts | None = None) -> None:
    """Store a comparison of each pair of current or independent reads of the locked `case`.

    Sets `case.disagreement`; the caller saves `case`.
    """
    counts = counts or count_reads(case)
    if counts.finished < 2:
        case.disagreement = 0
        return
    current_pairs = list(combinations(case.reads.filter_current().order_by("id"), 2))
    independent_pairs = list(combinations(get_independent_reads(case), 2))
    case.pairs.all().delete()
    case.disagreement = 0
    project, pairs = case.project, []
    for first, second in dict.fromkeys(current_pairs + independent_pairs):
        comparison = project.protocol.compare(
            first.annotations, second.annotations, case.metadata, project.thresholds
        )
        pair = ReadPair(case=case, first=first, second=second, comparison=comparison.model_dump())
        pair.standing = (first, second) in current_pairs
        pair.independent = (first, second) in independent_pairs
        pairs.append(pair)
        if pair.standing:
            case.disagreement = max(case.disagreement, comparison.size)
    ReadPair.objects.bulk_create(pairs)
