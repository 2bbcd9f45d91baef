"""Saving, submitting, skipping and revising drafts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError, IncompleteReadError
from annotate.projects.models import Project
from annotate.reading.annotation.measurements import build_read_fields, set_read_fields
from annotate.reading.annotation.queue import renew_lease
from annotate.reading.annotation.tracking import track_annotations, track_draft
from annotate.reading.cases import (
    compare_readers,
    count_reads,
    get_case_read,
    lock_case,
    lock_loaded_case,
    update_case_state,
)
from annotate.reading.models import Case, Read
from inference.common.errors import UserError
from inference.imaging.types import MediaType
from inference.protocols.base import validate_answers
from inference.shapes.shape import AnnotationSet

NOT_AUTHOR_MESSAGE = "Only the author of a read can change it."


def get_submission_errors(project: Project, annotations: AnnotationSet) -> list[str]:
    """Return a message for each requirement of the protocol or `project` that `annotations` do not meet."""
    required_labels = [label for label in project.required_labels if label not in project.retired_labels]
    unanswered_errors = [
        f"Answer “{question.title}”."
        for question in project.questions
        if question.required and annotations.answers.get(question.name) is None
    ]
    return project.protocol.get_submission_errors(annotations, required_labels) + unanswered_errors


def _check_author(read: Read, user: User) -> None:
    if read.author_id != user.pk:
        raise PermissionDenied(NOT_AUTHOR_MESSAGE)


def _lock_authored_read(read: Read, user: User) -> Read:
    _check_author(read, user)
    return get_case_read(lock_case(read.case_id), read.pk)


def _lock_draft(read: Read, user: User, revision: int | None = None) -> Read:
    read = _lock_authored_read(read, user)
    _check_editable(read, revision)
    return read


def _check_editable(read: Read, revision: int | None) -> None:
    if read.state != Read.State.DRAFT:
        action = "skipped" if read.state == Read.State.SKIPPED else "submitted"
        raise ConflictError(f"This read was {action}, and can no longer change.", code="submitted")
    if revision is not None and revision != read.revision:
        raise ConflictError("This read was changed elsewhere, perhaps in another tab.", code="stale")


@contextmanager
def _edit_draft(
    read: Read, user: User, revision: int, annotations: AnnotationSet, seconds: float | None
) -> Iterator[tuple[Read, list[str]]]:
    """Lock the draft `read` and set `annotations` on it. Yield it with the field names to save."""
    validate_answers(read.case.project.questions, annotations.answers)
    annotations = read.attach_tracks(annotations)
    # Measure before acquiring the lock, which on SQLite blocks every other writer.
    measured_at, fields = read.case.measured_at, build_read_fields(read.case, annotations)
    with transaction.atomic():
        _check_author(read, user)
        read = get_case_read(lock_loaded_case(read.case), read.pk)
        _check_editable(read, revision)
        if read.case.measured_at != measured_at:
            fields = build_read_fields(read.case, annotations)
        # Another request may have tracked more frames since `read` was loaded.
        fields.pop("tracks", None)
        fields |= {"revision": revision + 1, "seconds": max(seconds or 0, read.seconds)}
        yield read, set_read_fields(read, fields)


def _store_draft(draft: Read, changed_fields: Sequence[str]) -> None:
    draft.save(update_fields=changed_fields)
    renew_lease(draft, draft.case)


def save_draft(
    *, read: Read, user: User, revision: int, annotations: AnnotationSet, seconds: float | None = None
) -> Read:
    with _edit_draft(read, user, revision, annotations, seconds) as (draft, changed_fields):
        _store_draft(draft, changed_fields)
    return draft


def save_and_submit(
    *, read: Read, user: User, revision: int, annotations: AnnotationSet, seconds: float | None = None
) -> Read:
    """Save `annotations` and submit the draft. They stay saved if the submission is rejected.

    Except for a clip, a successful submission takes one transaction.
    """
    with _edit_draft(read, user, revision, annotations, seconds) as (draft, changed_fields):
        if draft.case.image.media_type is not MediaType.CLIP and _check_submission(draft) is None:
            return _finalize_submission(draft, user, changed_fields)
        _store_draft(draft, changed_fields)
    return submit_draft(read=draft, user=user, revision=draft.revision)


def submit_draft(*, read: Read, user: User, revision: int | None = None) -> Read:
    """Submit the draft `read`. A clip is fully tracked first, which is too slow to do under the lock."""
    if read.case.image.media_type is MediaType.CLIP and read.author_id == user.pk:
        read.refresh_from_db()
        track_draft(read=read)
    with transaction.atomic():
        read = _lock_draft(read, user, revision)
        if error := _check_submission(read):
            raise error
        return _finalize_submission(read, user)


def _check_submission(read: Read) -> UserError | None:
    """Return the error that prevents submitting `read`, or None."""
    case = read.case
    if case.state in Case.CLOSED and not read.practice:
        return ConflictError(f"This case was {case.state} while you were reading it.", code="closed")
    if submission_errors := get_submission_errors(case.project, read.annotations):
        return IncompleteReadError(submission_errors)
    return None


def _finalize_submission(read: Read, user: User, changed_fields: Sequence[str] = ()) -> Read:
    """Submit the locked draft `read`, also saving its `changed_fields`, and update its case."""
    case = read.case
    read.state, read.submitted_at, read.lease_until = Read.State.SUBMITTED, timezone.now(), None
    final_fields: dict[str, object] = {}
    if case.image.media_type is MediaType.CLIP:
        final_fields = build_read_fields(case, track_annotations(case, read.annotations))
    if case.image.report_id and not read.report_shown and case.report_sightings.filter(user=user).exists():
        final_fields["report_shown"] = True
    submission_fields = ["state", "submitted_at", "lease_until", *set_read_fields(read, final_fields)]
    read.save(update_fields=[*changed_fields, *submission_fields])
    if read.parent_id and read.origin in Read.READERS:
        case.reads.filter(pk=read.parent_id).update(state=Read.State.REPLACED)
    if case.assigned_to_id == user.pk:
        case.assigned_to = None
    counts = count_reads(case)
    compare_readers(case, counts=counts)
    update_case_state(case, changed=["assigned_to", "disagreement"], counts=counts)
    record_audit_event("submitted a read", user=user, project_id=case.project_id, case_id=case.pk)
    return read


@transaction.atomic
def skip_draft(*, read: Read, user: User, reason: str = "", flag: bool = False) -> Read:
    """Release the case to other readers or, with `flag`, send it directly to review."""
    if flag and not reason.strip():
        raise UserError("Say why you are flagging this case.")
    read = _lock_draft(read, user)
    case = read.case
    read.state, read.lease_until = Read.State.SKIPPED, None
    read.save(update_fields=["state", "lease_until"])
    if read.origin in Read.READERS:
        case.reads.filter(children=read, state=Read.State.RETURNED).update(state=Read.State.REPLACED)
    if flag and not read.practice:
        case.flag = reason
    if case.assigned_to_id == user.pk:
        case.assigned_to = None
    update_case_state(case)
    action = "flagged a case" if flag else "skipped a case"
    record_audit_event(action, user=user, project_id=case.project_id, case_id=case.pk, detail=reason)
    return read


@transaction.atomic
def start_revision(*, read: Read, user: User) -> Read:
    """Return a draft that replaces the submitted `read` once it is itself submitted."""
    read = _lock_authored_read(read, user)
    if read.case.state in Case.CLOSED or read.practice:
        raise ConflictError("This case has been reviewed, so your read of it is final.", code="closed")
    if draft := read.case.reads.filter(author=user, state=Read.State.DRAFT).first():
        return draft
    if read.state != Read.State.SUBMITTED:
        raise ConflictError("Only your latest submitted read of a case can be revised.", code="submitted")
    if read.case.recusals.filter(user=user).exists():
        raise ConflictError("You have seen others' reads of this case, so yours is final.", code="closed")
    return create_draft_from_read(read, author=user)


def create_draft_from_read(read: Read, *, author: User, lease_until: datetime | None = None) -> Read:
    """Create a draft that corrects `read`, with its annotations, `model_shown` and `report_shown`."""
    copied_field_names = (
        "shapes",
        "answers",
        "measurements",
        "seconds",
        "model_shown",
        "report_shown",
        "suggestion_id",
    )
    fields = {name: getattr(read, name) for name in copied_field_names}
    return Read.objects.create(
        case=read.case, author=author, parent=read, tracks=read.tracks, lease_until=lease_until, **fields
    )
