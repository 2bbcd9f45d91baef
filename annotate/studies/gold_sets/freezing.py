"""Freezing of a gold set, and verification of its checksum."""

import hashlib
import json
from collections.abc import Iterable
from itertools import groupby

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.reading.cases import filter_reads_before_feedback
from annotate.reading.models import Case, Read, Review
from annotate.studies.gold_sets.sampling import get_ineligibility_reason, lock_cases, lock_unfrozen_set
from annotate.studies.gold_sets.selectors import METADATA_ADAPTER
from annotate.studies.models.gold import GoldMember, GoldSet
from inference.common.errors import UserError


def compute_set_checksum(digests: Iterable[str]) -> str:
    return hashlib.sha256("".join(sorted(digests)).encode()).hexdigest()


@transaction.atomic
def freeze_gold_set(*, gold_set: GoldSet, user: User | None) -> GoldSet:
    """Record each member's read, metadata and digest. Afterwards only patient erasure changes the set."""
    gold_set = lock_unfrozen_set(gold_set)
    included_members = gold_set.members.filter(left_out="")
    cases = Case.objects.filter(pk__in=included_members.values("case"))
    members = {member.case_id: member for member in included_members}
    if not members:
        raise UserError(
            f"This gold set has no eligible {gold_set.project.noun}. Discard it and draw another."
        )
    for case in lock_cases(cases):
        _freeze_member(members[case.pk], case, gold_set)
    GoldMember.objects.bulk_create(
        members.values(),
        update_conflicts=True,
        unique_fields=["id"],
        update_fields=["read", "facts", "digest"],
    )
    cases.update(frozen_in=gold_set.name)
    _link_blind_reads(members, cases)
    approvals = Review.objects.filter(case__in=cases, verdict=Review.Verdict.APPROVED).order_by("id")
    gold_set.one_person = any(dict(approvals.values_list("case", "own_work")).values())
    gold_set.frozen_at, gold_set.frozen_by, gold_set.frozen_size = timezone.now(), user, len(members)
    gold_set.checksum = compute_set_checksum(member.digest for member in members.values())
    gold_set.thresholds = gold_set.project.thresholds
    gold_set.save()
    detail = f"{gold_set.name}, checksum {gold_set.checksum}"
    record_audit_event("froze a gold set", user=user, project_id=gold_set.project_id, detail=detail)
    return gold_set


def _freeze_member(member: GoldMember, case: Case, gold_set: GoldSet) -> None:
    if get_ineligibility_reason(gold_set, case):
        raise UserError(f"Some {gold_set.project.noun}s have become ineligible. Replace them first.")
    if case.image.held:
        # Redacting it afterwards would invalidate the checksum.
        raise UserError(f"Case {case.pk} is still queued for the text check. Freeze the set when it is done.")
    if not (read := case.gold):
        subject = f"Some {gold_set.project.noun}s"
        raise UserError(f"{subject} have no approved read yet. Leaving them out would drop the hard ones.")
    member.read, member.facts = read, METADATA_ADAPTER.dump_python(case.metadata, mode="json")
    member.digest = _compute_member_digest(case, read, member.facts)


def _compute_member_digest(case: Case, read: Read, metadata: object) -> str:
    content = {
        "pixels": case.image.checksum,
        "facts": metadata,
        "shapes": read.shapes,
        "answers": read.answers,
    }
    if read.tracks:
        content["tracks"] = hashlib.sha256(read.tracks).hexdigest()
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def verify_frozen_set(gold_set: GoldSet) -> bool:
    """Return whether each member matches its digest and, if none was erased, the set its checksum."""
    members = list(gold_set.members.filter(read__isnull=False).select_related("read", "case__image"))
    is_set_intact = (
        gold_set.erased or compute_set_checksum(member.digest for member in members) == gold_set.checksum
    )
    return bool(is_set_intact) and all(
        member.read and _compute_member_digest(member.case, member.read, member.facts) == member.digest
        for member in members
    )


def _link_blind_reads(members: dict[int, GoldMember], cases: QuerySet[Case]) -> None:
    returns = Review.objects.filter(case__in=cases, verdict=Review.Verdict.RETURNED)
    returned = set(returns.values_list("read", flat=True))
    reads = Read.objects.filter(case__in=cases).filter_finished().defer_shapes().order_by("case", "id")
    link_model = GoldMember.blind_reads.through
    link_model.objects.bulk_create(
        link_model(goldmember_id=members[case_id].pk, read_id=read.pk)
        for case_id, case_reads in groupby(reads, lambda read: read.case_id)
        for read in filter_reads_before_feedback(case_reads, returned_ids=returned)
        if not (read.model_shown or read.report_shown)
    )
