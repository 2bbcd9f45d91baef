"""Random sampling of a gold set's cases, and replacement of ineligible ones."""

import hashlib
import secrets
from collections import Counter
from typing import Any, NamedTuple

from django.db import transaction
from django.db.models import Count, Max, QuerySet

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError
from annotate.images.models import QuarantineReason
from annotate.projects.models import Project
from annotate.projects.services import lock_project
from annotate.reading.cases import update_case_state
from annotate.reading.models import Case, Read, Review
from annotate.studies.gold_sets.strata import STRATA, allocate_quotas
from annotate.studies.models.gold import GoldMember, GoldSet
from inference.common.errors import UserError

MAX_GOLD_SET_SIZE = 2000


class Candidate(NamedTuple):
    case_id: int
    subject_id: int
    stratum: str


def lock_unfrozen_set(gold_set: GoldSet) -> GoldSet:
    locked = GoldSet.objects.select_for_update(no_key=True).filter(pk=gold_set.pk).first()
    if not locked or locked.frozen_at:
        raise ConflictError(f"The gold set “{gold_set.name}” has been {'frozen' if locked else 'discarded'}.")
    return locked


def get_included_members(gold_set: GoldSet) -> QuerySet[GoldMember]:
    members = gold_set.members.filter(left_out="").select_related("case__image__subject", "case__gold")
    return members.defer("case__gold__shapes").order_by("case_id")


def get_ineligibility_reason(gold_set: GoldSet, case: Case) -> GoldMember.LeftOut | None:
    """Return why `case` cannot be in the set, or None.

    Reader disagreement is never a reason, because excluding those cases would bias the set towards easy ones.
    """
    causes, blind, read = GoldMember.LeftOut, gold_set.blind_only, case.gold
    conditions = {
        causes.EXCLUDED: case.excluded,
        # Every new image awaits the text check, so leaving those out would bias a draw after an import.
        causes.HELD: case.image.held and case.image.hold_reason != QuarantineReason.PENDING,
        causes.SPLIT: case.image.subject.split != gold_set.split,
        causes.MODEL: blind and read and read.model_shown,
        causes.REPORT: blind and read and read.report_shown,
    }
    return next((cause for cause, applies in conditions.items() if applies), None)


def shuffle_candidates(gold_set: GoldSet) -> list[Candidate]:
    """Return the pool in an order that depends only on the seed and the images, so replacements extend it."""
    cases = gold_set.project.cases.filter(image__subject__split=gold_set.split, pk__lte=gold_set.last_case_id)
    if gold_set.approved_only:
        cases = cases.filter(state=Case.State.APPROVED)
    strata = [STRATA[name] for name in gold_set.strata]
    fields = ("image__checksum", "pk", "image__subject", *(stratum.field for stratum in strata))
    rows = sorted(
        cases.values_list(*fields), key=lambda row: (_compute_random_key(gold_set.seed, row[0]), row[1])
    )
    if gold_set.one_per_patient:
        # Give each patient one image and one random key, or patients with many images would be oversampled.
        row_by_subject = {row[2]: row for row in rows}
        rows = sorted(
            row_by_subject.values(),
            key=lambda row: _compute_random_key(gold_set.seed, f"patient of {row[0]}"),
        )
    return [
        Candidate(
            pk,
            subject,
            ", ".join(stratum.format_value(value) for stratum, value in zip(strata, values, strict=True)),
        )
        for _, pk, subject, *values in rows
    ]


def _compute_random_key(seed: int, key: str) -> bytes:
    return hashlib.sha256(f"{seed} {key}".encode()).digest()


@transaction.atomic
def sample_gold_set(*, project: Project, user: User | None, name: str, size: int, **options: Any) -> GoldSet:
    """Create a gold set of `size` random cases, and queue the unread ones. `options` are model fields."""
    if not 1 <= size <= MAX_GOLD_SET_SIZE:
        raise UserError(f"A gold set has 1 to {MAX_GOLD_SET_SIZE:,} {project.noun}s.")
    lock_project(project)
    if project.gold_sets.filter(name=name).exists():
        raise UserError(f"There is already a gold set called “{name}”.")
    if options.get("seed") is None:
        options["seed"] = secrets.randbelow(1_000_000)
    gold_set = GoldSet(project=project, created_by=user, name=name, size=size, **options)
    if gold_set.split not in GoldSet.Patients:
        raise UserError("A gold set is drawn from validation or test patients, never from training ones.")
    totals = project.cases.aggregate(last=Max("pk", default=0), count=Count("pk"))
    gold_set.last_case_id, gold_set.project_films = totals["last"], totals["count"]
    pool = shuffle_candidates(gold_set)
    _check_pool_size(gold_set, pool)
    pools = dict(sorted(Counter(candidate.stratum for candidate in pool).items()))
    quotas = allocate_quotas(size, pools, equal=gold_set.equal_strata)
    gold_set.quotas = [{"title": key, "pool": pools[key], "quota": quotas[key]} for key in pools]
    gold_set.save()
    _fill_quotas(gold_set, pool)
    record_audit_event("drew a gold set", user=user, project_id=project.pk, detail=name)
    return gold_set


def _check_pool_size(gold_set: GoldSet, pool: list[Candidate]) -> None:
    noun = f"{gold_set.project.noun}s"
    if gold_set.approved_only:
        noun = f"approved {noun}"
    split = gold_set.split
    kind = f"{split} patients with {noun}" if gold_set.one_per_patient else f"{noun} of {split} patients"
    if len(pool) < gold_set.size:
        remedy = "Ask for fewer, or add more." if pool else "Add some first."
        raise UserError(f"The {kind} in this project number {len(pool):,}, not {gold_set.size:,}. {remedy}")


@transaction.atomic
def replace_ineligible_members(*, gold_set: GoldSet, user: User | None) -> int:
    """Replace each ineligible member with the next case of its stratum, and return the number added."""
    gold_set = lock_unfrozen_set(gold_set)
    for member in get_included_members(gold_set):
        if cause := get_ineligibility_reason(gold_set, member.case):
            _exclude_member(member, cause)
            member.save()
    _clear_blinding(gold_set, gold_set.members.exclude(left_out=""))
    added_count = _fill_quotas(gold_set, shuffle_candidates(gold_set))
    record_audit_event(
        f"replaced a gold set's {gold_set.project.noun}s",
        user=user,
        project_id=gold_set.project_id,
        detail=gold_set.name,
    )
    return added_count


def lock_cases(cases: QuerySet[Case]) -> QuerySet[Case]:
    """Lock `cases` as `lock_case` does, selecting each one's subject and approved read."""
    locked = cases.select_for_update(of=["self"], no_key=True).order_by("pk")
    return locked.select_related("image__subject", "gold")


def _fill_quotas(gold_set: GoldSet, pool: list[Candidate]) -> int:
    """Add members until each stratum meets its quota or is exhausted. Ineligible ones are recorded too."""
    added_count = 0
    while stratum_by_case := _select_next_candidates(gold_set, pool):
        cases = lock_cases(Case.objects.filter(pk__in=stratum_by_case)).defer("gold__shapes")
        members = [
            GoldMember(gold_set=gold_set, case=case, stratum=stratum_by_case[case.pk]) for case in cases
        ]
        for member in members:
            if cause := get_ineligibility_reason(gold_set, member.case):
                _exclude_member(member, cause)
        GoldMember.objects.bulk_create(members)
        included_cases = [member.case for member in members if not member.left_out]
        _queue_for_reading(gold_set, included_cases)
        added_count += len(included_cases)
        gold_set.drawn += len(members)
        pool = [candidate for candidate in pool if candidate.case_id not in stratum_by_case]
    gold_set.save(update_fields=["drawn"])
    return added_count


def _select_next_candidates(gold_set: GoldSet, pool: list[Candidate]) -> dict[int, str]:
    """Return the stratum of each case that would fill the open slots if all were eligible."""
    rows = list(gold_set.members.values_list("case", "case__image__subject", "stratum", "left_out"))
    drawn = {case_id for case_id, *_ in rows}
    patients = {subject for _, subject, _, left_out in rows if gold_set.one_per_patient and not left_out}
    open_slots = Counter({stratum["title"]: stratum["quota"] for stratum in gold_set.quotas})
    open_slots.subtract(stratum for _, _, stratum, left_out in rows if not left_out)
    stratum_by_case = {}
    for case_id, subject, stratum in pool:
        if open_slots[stratum] > 0 and case_id not in drawn and subject not in patients:
            open_slots[stratum] -= 1
            stratum_by_case[case_id] = stratum
    return stratum_by_case


def _queue_for_reading(gold_set: GoldSet, cases: list[Case]) -> None:
    """Apply the set's reader count and blinding to the locked `cases`."""
    understaffed_cases = [
        case for case in cases if case.state not in Case.CLOSED and case.readers_wanted < gold_set.readers
    ]
    Case.objects.filter(pk__in=[case.pk for case in understaffed_cases]).update(
        readers_wanted=gold_set.readers
    )
    for case in understaffed_cases:
        # A case that is already queued stays in the same state.
        if not case.wants_reader:
            case.readers_wanted = gold_set.readers
            update_case_state(case)
    if gold_set.blind_only:
        _reserve_reader_slots(gold_set, cases)
        Case.objects.filter(pk__in=[case.pk for case in cases]).update(blind=True)


def _reserve_reader_slots(gold_set: GoldSet, cases: list[Case]) -> None:
    """Give each open, locked case one more slot for each imported read, so that people still read it."""
    open_cases = {case.pk: case for case in cases if case.state not in Case.CLOSED}
    imported = Read.objects.filter_current().filter(case__in=open_cases, origin=Read.Origin.IMPORT)
    for case_id, import_count in imported.values_list("case").annotate(Count("id")):
        case = open_cases[case_id]
        case.readers_wanted = max(case.readers_wanted, gold_set.readers + import_count)
        update_case_state(case)


def _exclude_member(member: GoldMember, cause: GoldMember.LeftOut) -> None:
    member.left_out = cause
    if cause == GoldMember.LeftOut.EXCLUDED:
        review = member.case.reviews.filter(verdict=Review.Verdict.EXCLUDED).last()
        member.detail = review.comment.strip()[:500] if review else ""


def _clear_blinding(gold_set: GoldSet, members: QuerySet[GoldMember]) -> None:
    """Clear the blind flag of the cases of `members`, unless another gold set requires it."""
    other_set_members = GoldMember.objects.filter(left_out="", gold_set__blind_only=True).exclude(
        gold_set=gold_set
    )
    cases = Case.objects.filter(pk__in=members.values("case"), blind=True)
    cases.exclude(pk__in=other_set_members.values("case")).update(blind=False)


@transaction.atomic
def discard_gold_set(*, gold_set: GoldSet, user: User | None) -> None:
    """Delete an unfrozen set. Its cases keep their reads, and the audit log keeps the sampling event."""
    gold_set = lock_unfrozen_set(gold_set)
    _clear_blinding(gold_set, gold_set.members.all())
    record_audit_event(
        "discarded a gold set", user=user, project_id=gold_set.project_id, detail=gold_set.name
    )
    gold_set.delete()
