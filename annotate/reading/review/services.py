"""Review decisions. Each adds a `Review` to the case's history, which is append-only."""

from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError, IncompleteReadError
from annotate.projects.models import MAX_READERS, Role
from annotate.projects.permissions import get_user_projects
from annotate.reading.annotation.drafts import create_draft_from_read, get_submission_errors
from annotate.reading.approval import can_approve, is_own_work
from annotate.reading.blinding import unblind_case
from annotate.reading.cases import compare_readers, lock_case, update_case_state
from annotate.reading.models import RETURNED_LEASE_DURATION, Case, Read, Review
from annotate.reading.review.proposals import (
    get_approvable_reads,
    lock_case_in_review,
    lock_open_case,
    require_read_in,
)
from inference.common.errors import UserError
from inference.shapes.shape import Point

AUDIT_ACTIONS = {
    Review.Verdict.APPROVED: "approved a read",
    Review.Verdict.RETURNED: "returned a read",
    Review.Verdict.EXCLUDED: "excluded a case",
    Review.Verdict.WITHDRAWN: "withdrew a decision",
    Review.Verdict.REQUEUED: "sent a flagged case back to the queue",
    Review.Verdict.REREAD: "asked for one more reader",
}


def _record_verdict(case: Case, reviewer: User, verdict: Review.Verdict, **fields: Any) -> Review:
    """Store and audit a `Review` of the locked `case`, clear its flag and update its state."""
    review = Review.objects.create(case=case, reviewer=reviewer, verdict=verdict, flag=case.flag, **fields)
    case.flag = ""
    update_case_state(case)
    # A return comment is omitted from the audit log, because an admin who sees it may still read the case.
    detail = "" if verdict == Review.Verdict.RETURNED else review.comment
    record_audit_event(
        AUDIT_ACTIONS[verdict], user=reviewer, project_id=case.project_id, case_id=case.pk, detail=detail
    )
    return review


@transaction.atomic
def approve_read(*, read: Read, reviewer: User) -> Review:
    """Make `read` its case's gold standard."""
    case = lock_open_case(read.case_id)
    read = require_read_in(get_approvable_reads(case), read)
    if not can_approve(read, reviewer):
        raise PermissionDenied("A read needs a second person's approval.")
    lock_case_in_review(case.pk)
    is_consensus = read.origin == Read.Origin.CONSENSUS
    submission_errors = get_submission_errors(case.project, read.annotations) if is_consensus else []
    if submission_errors:
        raise IncompleteReadError(
            ["The readers did not agree on everything, so correct the consensus.", *submission_errors]
        )
    case.gold = read
    return _record_verdict(
        case, reviewer, Review.Verdict.APPROVED, read=read, own_work=is_own_work(read, reviewer)
    )


@transaction.atomic
def return_read(*, read: Read, reviewer: User, comment: str, point: Point | None = None) -> Review:
    """Return `read` to its author or, if the author is not an active member, reopen the reader slot."""
    if not comment.strip():
        raise UserError("Say what should change.")
    if read.origin in Read.PROPOSALS:
        raise UserError(f"A {read.origin} has no reader to go back to. Correct it, or choose another read.")
    case = lock_open_case(read.case_id)
    read = require_read_in(case.reads.filter_current(), read)
    read.state = Read.State.RETURNED
    author = read.author
    if author and author.is_active and get_user_projects(author).contains(case.project):
        drafts = case.reads.filter(author=author, state=Read.State.DRAFT)
        # A user can have one draft of a case, and their returned read takes precedence over a correction.
        drafts.filter(origin=Read.Origin.CORRECTION).update(state=Read.State.SKIPPED)
        draft = drafts.first() or create_draft_from_read(read, author=author)
        draft.lease_until = timezone.now() + RETURNED_LEASE_DURATION
        draft.save(update_fields=["lease_until"])
    elif author:
        read.state = Read.State.REPLACED
    read.save(update_fields=["state"])
    compare_readers(case)
    return _record_verdict(case, reviewer, Review.Verdict.RETURNED, read=read, comment=comment, point=point)


@transaction.atomic
def exclude_case(*, case: Case, reviewer: User, reason: str) -> Review:
    if not reason.strip():
        raise UserError("Say why this case is excluded.")
    case = lock_open_case(case.pk)
    case.excluded = True
    return _record_verdict(case, reviewer, Review.Verdict.EXCLUDED, comment=reason)


@transaction.atomic
def withdraw_decision(*, case: Case, reviewer: User, reason: str = "") -> Review:
    """Withdraw an approval or exclusion. The state of `case` is derived from its reads again."""
    case = lock_case(case.pk)
    if case.state not in Case.CLOSED:
        raise ConflictError("This case is neither approved nor excluded.", code="open")
    if case.frozen_in:
        raise ConflictError(f"This approval is final: the gold set “{case.frozen_in}” was frozen with it.")
    read = case.gold
    case.gold = None
    case.excluded = False
    if last_review := case.reviews.last():
        case.flag = last_review.flag
    review = Review.objects.create(
        case=case, read=read, reviewer=reviewer, verdict=Review.Verdict.WITHDRAWN, comment=reason
    )
    update_case_state(case)
    action = AUDIT_ACTIONS[Review.Verdict.WITHDRAWN]
    record_audit_event(action, user=reviewer, project_id=case.project_id, case_id=case.pk, detail=reason)
    return review


@transaction.atomic
def requeue_case(*, case: Case, reviewer: User) -> Review:
    """Clear the flag of `case`, which returns it to the reader queue."""
    case = lock_open_case(case.pk)
    if not case.flag:
        raise ConflictError("This case is not flagged.", code="stale")
    return _record_verdict(case, reviewer, Review.Verdict.REQUEUED)


def count_eligible_readers(case: Case) -> int:
    """Return the number of project members who could still read `case` blind."""
    members = case.project.memberships.filter(active=True, user__is_active=True, role__gte=Role.READER)
    author_ids = case.reads.filter(author__isnull=False).values("author")
    return members.exclude(user__in=author_ids).exclude(user__in=case.recusals.values("user")).count()


@transaction.atomic
def add_reader(*, case: Case, reviewer: User) -> Review:
    """Return `case` to the reader queue for one more blind read."""
    case = lock_case_in_review(case.pk)
    unblind_case(case=case, user=reviewer)
    read_count = case.reads.filter_current().count()
    if read_count > MAX_READERS:
        raise UserError(f"This case has {read_count} reads, which is the most there can be.")
    if not count_eligible_readers(case):
        raise UserError("Everyone in this project has read or seen this case. Invite another reader first.")
    case.readers_wanted = read_count + 1
    case.assigned_to = None
    return _record_verdict(case, reviewer, Review.Verdict.REREAD)
