"""Blinding: a user who has seen other reads of a case cannot read it, and report views are recorded."""

from collections.abc import Collection
from enum import Enum, auto

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.projects.models import Role
from annotate.projects.permissions import NOT_FOUND_MESSAGE, require_role
from annotate.reading.cases import lock_case
from annotate.reading.models import Case, Read, Recusal, ReportSighting

OPEN_DRAFT_MESSAGE = "You are reading this case. Submit or skip it before looking at others' reads."


class CaseAccess(Enum):
    """What a reviewer who opened a case may see besides its image."""

    FULL = auto()
    OPEN_DRAFT = auto()
    """Nothing, because the reviewer has a draft of the case."""
    POTENTIAL_READER = auto()
    """Nothing until the reviewer chooses to be unblinded, because they could still read the case."""


def get_read(user: User, pk: int, role: Role = Role.READER) -> Read:
    """Return read `pk` if it is `user`'s own or, for a reviewer, if it is not a draft.

    Call `unblind_case` before showing another user's read.
    """
    try:
        read = Read.objects.select_related("case__image", "case__project").get(pk=pk)
    except Read.DoesNotExist:
        raise Http404(NOT_FOUND_MESSAGE) from None
    require_role(read.case.project, user, role)
    if read.author_id != user.pk and (read.state == Read.State.DRAFT or not read.case.project.can_review):
        raise Http404(NOT_FOUND_MESSAGE)
    if read.origin == Read.Origin.MODEL and not can_see_model(read.case):
        raise Http404(NOT_FOUND_MESSAGE)
    return read


def can_see_model(case: Case) -> bool:
    """Return whether a reviewer may see the model's read of `case`.

    What is hidden from readers is hidden from reviewers until the case is closed, because they correct reads.
    """
    return case.shows_model or case.state in Case.CLOSED


def is_reading(case: Case, user: User) -> bool:
    """Return whether `user` has a draft of `case` in progress. For a closed case, only practice counts."""
    drafts = case.reads.filter_in_progress().filter(author=user, origin=Read.Origin.PERSON)
    return (drafts.filter(practice=True) if case.state in Case.CLOSED else drafts).exists()


def can_still_read(case: Case, user: User) -> bool:
    """Return whether `case` needs more readers and `user` is eligible to be one."""
    needs_readers = (
        case.state not in Case.CLOSED and case.reads.filter_current().count() < case.readers_wanted
    )
    return needs_readers and not any(
        rows.exists() for rows in (case.reads.filter(author=user), case.recusals.filter(user=user))
    )


@transaction.atomic
def recuse_user(*, cases: QuerySet[Case], user: User) -> int:
    """Make `user` ineligible to read `cases`, and return the number of cases.

    Their abandoned drafts are skipped, or they could be submitted after an approval is withdrawn.
    """
    case_ids = list(cases.values_list("pk", flat=True))
    drafts = Read.objects.filter(author=user, state=Read.State.DRAFT, origin=Read.Origin.PERSON)
    abandoned_drafts = drafts.filter(case__in=cases, practice=False).exclude(
        parent__state=Read.State.RETURNED
    )
    abandoned_drafts.update(state=Read.State.SKIPPED, lease_until=None)
    Case.objects.filter(pk__in=cases, assigned_to=user).update(assigned_to=None)
    Recusal.objects.bulk_create((Recusal(case_id=pk, user=user) for pk in case_ids), ignore_conflicts=True)
    return len(case_ids)


@transaction.atomic
def unblind_case(*, case: Case, user: User) -> None:
    """Record that `user` sees the reads of `case`, which makes them ineligible to read it."""
    case = lock_case(case.pk)
    if is_reading(case, user):
        raise PermissionDenied(OPEN_DRAFT_MESSAGE)
    recuse_user(cases=Case.objects.filter(pk=case.pk), user=user)
    record_audit_event("viewed a case's reads", user=user, project_id=case.project_id, case_id=case.pk)


def record_report_views(*, case_ids: Collection[int], user: User) -> None:
    """Record that `user` saw the reports of `case_ids`. Their later submissions have `report_shown`."""
    sightings = (ReportSighting(case_id=pk, user=user) for pk in case_ids)
    ReportSighting.objects.bulk_create(sightings, ignore_conflicts=True)
    Read.objects.filter(case__in=case_ids, author=user, state=Read.State.DRAFT).update(report_shown=True)


def open_read(*, read: Read, user: User) -> None:
    """Record what `user` sees by opening `read`: another author's annotations, or a draft's report."""
    case = read.case
    if read.author_id != user.pk:
        unblind_case(case=case, user=user)
    if (
        read.state == Read.State.DRAFT
        and not read.report_shown
        and case.shows_report
        and case.image.report_id
    ):
        Read.objects.filter(pk=read.pk, state=Read.State.DRAFT).update(report_shown=True)
        read.report_shown = True


def open_case(*, case: Case, user: User, reveal: bool) -> CaseAccess:
    """Record what the reviewer `user` sees by opening `case`, and return their access.

    A reviewer who could still read the case is unblinded only if `reveal` is true.
    """
    if is_reading(case, user):
        return CaseAccess.OPEN_DRAFT
    shows_suggestion = case.shows_model and case.suggestion_id is not None
    shows_report = case.shows_report and case.image.report_id is not None
    if not (shows_suggestion or shows_report or case.reads.filter_finished().exists()):
        _record_image_view(case, user)
        return CaseAccess.FULL
    if not reveal and can_still_read(case, user):
        _record_image_view(case, user)
        return CaseAccess.POTENTIAL_READER
    unblind_case(case=case, user=user)
    if shows_report:
        record_report_views(case_ids=[case.pk], user=user)
    return CaseAccess.FULL


def _record_image_view(case: Case, user: User) -> None:
    record_audit_event(
        f"viewed a {case.project.noun}", user=user, project_id=case.project_id, case_id=case.pk
    )
