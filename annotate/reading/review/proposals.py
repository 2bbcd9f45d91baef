"""Reads that a reviewer derives from the readers' reads: a consensus or a correction."""

import hashlib
from collections.abc import Collection

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.http import ConflictError
from annotate.reading.annotation.measurements import build_read_fields
from annotate.reading.blinding import unblind_case
from annotate.reading.cases import lock_case
from annotate.reading.models import Case, Read
from inference.common.errors import UserError


def _compute_consensus_digest(read_ids: Collection[int]) -> str:
    return hashlib.sha256(str(sorted(read_ids)).encode()).hexdigest()


def get_approvable_reads(case: Case) -> QuerySet[Read]:
    """Return the reads of `case` that can be approved. A consensus is stale once its sources change."""
    current_ids = list(case.reads.filter_current().values_list("pk", flat=True))
    is_current_consensus = Q(origin=Read.Origin.CONSENSUS, digest=_compute_consensus_digest(current_ids))
    is_approvable = Q(pk__in=current_ids) | is_current_consensus | Q(origin=Read.Origin.CORRECTION)
    return case.reads.filter(is_approvable, state=Read.State.SUBMITTED).order_by("id")


def lock_case_in_review(case_id: int) -> Case:
    """Lock and return the case. Raise `ConflictError` if it is closed or lacks reads."""
    case = lock_open_case(case_id)
    if case.reads.filter_current().count() < case.readers_wanted:
        required_reads = "a read" if case.readers_wanted == 1 else f"{case.readers_wanted} reads"
        raise ConflictError(f"This case needs {required_reads} before one is approved.", code="early")
    return case


def lock_open_case(case_id: int) -> Case:
    """Lock and return the case. Raise `ConflictError` if it is approved or excluded."""
    case = lock_case(case_id)
    if case.state in Case.CLOSED:
        raise ConflictError(f"This case is already {case.state}.", code="closed")
    return case


def require_read_in(reads: QuerySet[Read], read: Read) -> Read:
    """Return `read` reloaded from `reads`. Raise `ConflictError` if it is not among them."""
    if current_read := reads.filter(pk=read.pk).first():
        return current_read
    raise ConflictError("This read is no longer waiting for review.", code="stale")


@transaction.atomic
def propose_consensus(*, case: Case, reviewer: User) -> Read:
    """Return a read that combines the current reads, and inherits their `model_shown` and `report_shown`."""
    case = lock_case_in_review(case.pk)
    unblind_case(case=case, user=reviewer)
    sources = list(case.reads.filter_current().order_by("id"))
    if len(sources) < 2:
        raise UserError("A consensus needs at least two reads.")
    if existing_consensus := get_approvable_reads(case).filter(origin=Read.Origin.CONSENSUS).first():
        return existing_consensus
    annotations = case.project.protocol.build_consensus([read.annotations for read in sources], case.metadata)
    record_audit_event("proposed a consensus", user=reviewer, project_id=case.project_id, case_id=case.pk)
    return Read.objects.create(
        case=case,
        origin=Read.Origin.CONSENSUS,
        provenance=f"Consensus of {len(sources)} reads",
        digest=_compute_consensus_digest([read.pk for read in sources]),
        state=Read.State.SUBMITTED,
        submitted_at=timezone.now(),
        model_shown=any(read.model_shown for read in sources),
        report_shown=any(read.report_shown for read in sources),
        **build_read_fields(case, annotations),
    )


@transaction.atomic
def start_correction(*, read: Read, reviewer: User) -> Read:
    """Return the reviewer's draft that corrects `read`. The readers' reads stay current.

    Its `model_shown` and `report_shown` cover what the review page shows and what the readers were shown.
    """
    case = lock_case_in_review(read.case_id)
    unblind_case(case=case, user=reviewer)
    approvable_reads = get_approvable_reads(case)
    read = require_read_in(approvable_reads, read)
    drafts = case.reads.filter(author=reviewer, state=Read.State.DRAFT)
    if draft := drafts.filter(Q(parent=read) | Q(revision__gt=0)).first():
        return draft
    drafts.delete()
    shows_model = case.shows_model and case.suggestion_id is not None
    shows_report = case.shows_report and case.image.report_id is not None
    return Read.objects.create(
        case=case,
        origin=Read.Origin.CORRECTION,
        author=reviewer,
        parent=read,
        shapes=read.shapes,
        tracks=read.tracks,
        answers=read.answers,
        measurements=read.measurements,
        model_shown=shows_model or approvable_reads.filter(model_shown=True).exists(),
        report_shown=shows_report or approvable_reads.filter(report_shown=True).exists(),
    )
