"""The reader queue. Each draft leases one of its case's reader slots, so no slot is assigned twice."""

from contextlib import suppress
from datetime import timedelta
from functools import lru_cache

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.projects.models import Project
from annotate.reading.annotation.measurements import build_read_fields, set_read_fields
from annotate.reading.annotation.practice import is_quality_check_due, select_practice_case
from annotate.reading.cases import CaseErasedError, get_case_read, lock_case, update_case_state
from annotate.reading.models import LEASE_DURATION, Case, Read, Recusal
from inference.shapes.shape import AnnotationSet

LEASE_RENEWAL_INTERVAL = timedelta(minutes=1)


@lru_cache(maxsize=256)
def _build_queues(project_id: int, user_id: int) -> tuple[QuerySet[Case], QuerySet[Case]]:
    """Return the assigned and the unassigned cases with a free reader slot that the user may still read.

    Each ordering matches a partial index of `Case`. Unassigned cases of a gold set come first.
    These querysets cost more to build than to run, so they are cached. Evaluate only copies of them.
    """
    user_reads = Read.objects.filter(case=OuterRef("pk"), author=user_id)
    user_recusals = Recusal.objects.filter(case=OuterRef("pk"), user=user_id)
    cases = Case.objects.filter(project=project_id, wants_reader=True, image__held=False)
    cases = cases.filter(~Exists(user_reads), ~Exists(user_recusals)).select_related("image")
    return (
        cases.filter(assigned_to=user_id).order_by("-priority", "id"),
        cases.filter(assigned_to=None).order_by("-blind", "-priority", "id"),
    )


def _get_queues(project: Project, user: User) -> list[QuerySet[Case]]:
    """Return the queues of `user` in order of precedence."""
    assigned, unassigned = _build_queues(project.pk, user.pk)
    # Most users have no assigned case, and this query costs far less than the queue's.
    if Case.objects.filter(project=project, assigned_to=user, wants_reader=True).exists():
        return [assigned.all(), unassigned.all()]
    return [unassigned.all()]


def _lock_first_case(queue: QuerySet[Case]) -> Case | None:
    case = queue.select_for_update(of=["self"], no_key=True, skip_locked=True).first()
    if case is None and connection.features.has_select_for_update:
        # A case that another transaction has locked may still have a free slot afterwards.
        return queue.select_for_update(of=["self"], no_key=True).first()
    return case


def get_upcoming_case(project: Project, user: User) -> Case | None:
    """Return the case that `user` would be given now."""
    for queue in _get_queues(project, user):
        if case := queue.first():
            return case
    return None


def get_open_drafts(project: Project, user: User) -> QuerySet[Read]:
    """Return the drafts of `user` that can be resumed, oldest first, excluding corrections."""
    drafts = Read.objects.filter_in_progress().filter(
        author=user, case__project=project, case__image__held=False
    )
    drafts = drafts.exclude(origin=Read.Origin.CORRECTION)
    return drafts.exclude(case__state__in=Case.CLOSED, practice=False).order_by("id")


def _get_resumable_drafts(project: Project, user: User) -> list[Read]:
    # Most users have no draft when they ask for a case, and this query costs far less than the next.
    if not Read.objects.filter(author=user, state=Read.State.DRAFT).exists():
        return []
    return list(get_open_drafts(project, user).exclude(practice=True, unannounced=False))


def _lock_user(user: User) -> None:
    """Lock the row of `user`, so that their concurrent requests get the same draft."""
    if connection.features.has_select_for_update:
        User.objects.select_for_update(no_key=True).filter(pk=user.pk).exists()


@transaction.atomic
def claim_next_read(*, project: Project, user: User) -> Read | None:
    """Return the unfinished draft of `user`, or a new draft of the next case or of a quality check."""
    _lock_user(user)
    for draft in _get_resumable_drafts(project, user):
        if resumed_draft := _resume_draft(draft):
            return resumed_draft
    # Quality checks are inserted only if there is a real case, so that an empty queue stays empty.
    is_check_due = is_quality_check_due(project) and get_upcoming_case(project, user)
    if is_check_due and (practice_case := select_practice_case(project, user)):
        return start_draft(case=lock_case(practice_case.pk), user=user, practice=True, unannounced=True)
    for queue in _get_queues(project, user):
        if case := _lock_first_case(queue):
            case.project = project
            return start_draft(case=case, user=user)
    return None


@transaction.atomic
def claim_next_practice_read(*, project: Project, user: User) -> Read | None:
    """Return the unfinished practice draft of `user`, or a new one on an approved case."""
    _lock_user(user)
    if draft := get_open_drafts(project, user).filter(practice=True, unannounced=False).first():
        return draft
    practice_case = select_practice_case(project, user)
    return start_draft(case=lock_case(practice_case.pk), user=user, practice=True) if practice_case else None


def _resume_draft(draft: Read) -> Read | None:
    """Renew the lease of `draft` and return it. Return None if it lost its slot while still unmodified."""
    draft = get_case_read(lock_case(draft.case_id), draft.pk)
    if draft.state != Read.State.DRAFT:
        return None
    renew_lease(draft, draft.case)
    if not (draft.lease_until or draft.revision or draft.parent_id or draft.practice):
        return None
    return attach_suggestion(read=draft) if is_awaiting_suggestion(draft) else draft


def renew_lease(draft: Read, case: Case) -> None:
    """Extend the lease of `draft` on the locked `case`, or reacquire an expired one if a slot is free."""
    if draft.practice:
        return
    current_expiry, new_expiry = draft.lease_until, timezone.now() + LEASE_DURATION
    if current_expiry and current_expiry > new_expiry - LEASE_RENEWAL_INTERVAL:
        return
    if current_expiry or (
        case.wants_reader and not case.reads.filter_current().filter(author=draft.author_id).exists()
    ):
        draft.lease_until = new_expiry
        draft.save(update_fields=["lease_until"])
        if not current_expiry:
            update_case_state(case)


def start_draft(*, case: Case, user: User, practice: bool = False, unannounced: bool = False) -> Read:
    """Create a draft that leases a slot of the locked `case`.

    It starts from a returned imported read if there is one, and otherwise from the suggestion.
    """
    draft = Read(case=case, author=user, practice=practice, unannounced=unannounced)
    draft.lease_until = None if practice else timezone.now() + LEASE_DURATION
    if case.state == Case.State.RETURNED:
        draft.parent = case.reads.filter(state=Read.State.RETURNED, author=None, children=None).first()
    if draft.parent:
        draft.model_shown = draft.parent.model_shown
        set_read_fields(draft, build_read_fields(case, draft.parent.annotations))
    elif _may_show_model(draft) and case.suggestion_id:
        set_read_fields(draft, _build_suggestion_fields(case))
    else:
        set_read_fields(draft, build_read_fields(case, AnnotationSet()))
    draft.report_shown = case.shows_report and case.image.report_id is not None
    draft.save()
    if draft.lease_until and case.wants_reader and case.readers_wanted == 1:
        # The draft took the only slot, so the reads need not be counted.
        case.wants_reader = False
        case.save(update_fields=["wants_reader"])
    else:
        update_case_state(case, changed=())
    record_audit_event("opened a case", user=user, project_id=case.project_id, case_id=case.pk)
    return draft


def _may_show_model(draft: Read) -> bool:
    return draft.case.shows_model and (draft.unannounced or not draft.practice)


def _build_suggestion_fields(case: Case) -> dict[str, object]:
    """Return the fields of a draft that starts from the suggestion of `case`."""
    case.suggestion = get_case_read(case, case.suggestion_id or 0)
    # The model's answers are not copied: only the reader may state that a device is absent.
    annotations = case.suggestion.annotations.model_copy(update={"answers": {}})
    return build_read_fields(case, annotations) | {"suggestion": case.suggestion, "model_shown": True}


def is_awaiting_suggestion(draft: Read) -> bool:
    """Return whether `draft` was opened before a prediction existed and has not been saved since."""
    is_unmodified = draft.state == Read.State.DRAFT and not (
        draft.revision or draft.parent_id or draft.model_shown
    )
    return is_unmodified and draft.case.project.protocol.has_model and _may_show_model(draft)


@transaction.atomic
def attach_suggestion(*, read: Read) -> Read:
    """Reload the draft `read`, and copy the case's suggestion into it if it is awaiting one."""
    draft = get_case_read(lock_case(read.case_id), read.pk)
    if is_awaiting_suggestion(draft) and draft.case.suggestion_id:
        draft.save(update_fields=set_read_fields(draft, _build_suggestion_fields(draft.case)))
    return draft


def release_leases(drafts: QuerySet[Read]) -> None:
    """Release the reader slots of `drafts`. The drafts and their annotations are kept."""
    leased_drafts = drafts.filter(lease_until__isnull=False)
    for case_id in set(leased_drafts.values_list("case_id", flat=True)):
        with suppress(CaseErasedError), transaction.atomic():
            case = lock_case(case_id)
            leased_drafts.filter(case=case).update(lease_until=None)
            update_case_state(case)
