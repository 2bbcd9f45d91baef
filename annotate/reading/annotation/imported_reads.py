"""Storing reads that were made outside the workstation, by another tool or by a model."""

import hashlib
import json
from typing import Any, Literal

from django.db import transaction
from django.utils import timezone

from annotate.accounts.models import User
from annotate.reading.annotation.measurements import build_read_fields
from annotate.reading.cases import compare_readers, lock_case, update_case_state
from annotate.reading.models import Case, Read, Review
from inference.common.errors import UserError
from inference.shapes.shape import AnnotationSet
from inference.ultrasound.suggestions import mark_provisional

ImportStatus = Literal["approved", "unreviewed", "suggestions"]


def _build_submitted_read(case: Case, annotations: AnnotationSet, **fields: Any) -> Read:
    return Read(
        case=case,
        state=Read.State.SUBMITTED,
        submitted_at=timezone.now(),
        **build_read_fields(case, annotations),
        **fields,
    )


@transaction.atomic
def save_suggestion(*, case: Case, annotations: AnnotationSet, provenance: str, **fields: Any) -> Read:
    """Store a model's read for new drafts of `case` to start from. Existing drafts are not changed."""
    case = lock_case(case.pk)
    shapes = [shape.model_copy(update={"source": "model"}) for shape in annotations.shapes]
    annotations = mark_provisional(annotations.model_copy(update={"shapes": shapes}))
    read = _build_submitted_read(case, annotations, origin=Read.Origin.MODEL, provenance=provenance, **fields)
    read.save()
    case.suggestion = read
    case.save(update_fields=["suggestion"])
    return read


@transaction.atomic
def import_read(
    *,
    case: Case,
    annotations: AnnotationSet,
    import_status: ImportStatus,
    provenance: str,
    user: User | None = None,
) -> Read | None:
    """Add an external read to `case` and return it, or return None if it was already imported.

    It never replaces a gold standard. In an open case of a blind gold set it is stored as a suggestion,
    which occupies no reader slot.
    """
    case = lock_case(case.pk)
    if case.blind and case.state not in Case.CLOSED:
        import_status = "suggestions"
    digest = hashlib.sha256(
        json.dumps([annotations.to_json(), provenance], sort_keys=True).encode()
    ).hexdigest()
    origin = Read.Origin.MODEL if import_status == "suggestions" else Read.Origin.IMPORT
    read = case.reads.filter(origin=origin, digest=digest).first()
    is_first_approval = import_status == "approved" and not case.reviews.exists()
    if read and not is_first_approval:
        return None
    if import_status == "suggestions":
        return read or save_suggestion(
            case=case, annotations=annotations, provenance=provenance, digest=digest
        )
    if case.state in Case.CLOSED:
        raise UserError(f"Its case is already {case.state}.")
    if submission_errors := case.project.protocol.get_submission_errors(annotations):
        raise UserError(f"Its read is incomplete. {' '.join(submission_errors)}")
    if not read:
        read = _build_submitted_read(case, annotations, origin=origin, provenance=provenance, digest=digest)
        read.model_shown = any(shape.source == "model" for shape in annotations.shapes)
        read.save()
    if import_status == "approved":
        case.gold = read
        verdict = Review.Verdict.APPROVED
        Review.objects.create(
            case=case,
            read=read,
            reviewer=user,
            verdict=verdict,
            comment="Imported as approved",
            imported=True,
        )
    compare_readers(case)
    update_case_state(case)
    return read
