"""Erasure of a patient and all derived data from every project."""

from collections.abc import Callable, Collection
from functools import partial

from django.apps import apps
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.locks import LockName, exclusive_lock
from annotate.exchange.lookup import hash_lookup_name
from annotate.exchange.models import Erasure, ExportedFilm, Link, LookupKey
from annotate.exchange.privacy.cleanup import delete_leftovers
from annotate.exchange.privacy.deletion import delete_images, delete_pending_rows
from annotate.images.models import Image, Subject
from annotate.images.pseudonyms import get_pseudonyms
from annotate.images.signals import subject_erased
from annotate.jobs.models import Job
from annotate.projects.models import Project
from annotate.reading.models import Case

LOCK_TIMEOUT_MS = 200
"""Well below PostgreSQL's `deadlock_timeout` of 1 s, so that the erasure yields and is retried."""
MAX_ATTEMPTS = 300
RETRYABLE_SQLSTATES = ("55P03", "40P01")
"""lock_not_available and deadlock_detected."""


def erase_subject(*, subject: Subject, user: User | None) -> int:
    """Erase `subject` and return the number of deleted images. Trained models keep their weights."""
    with exclusive_lock(LockName.SUBJECTS):
        image_count = _retry_lock_conflicts(partial(_delete_subject, subject.pseudonym, user))
    transaction.on_commit(delete_leftovers)
    return image_count


def _retry_lock_conflicts(operation: Callable[[], int]) -> int:
    """Run `operation` in a transaction that rolls back rather than deadlock with a multi-row update."""
    for remaining_attempts in reversed(range(MAX_ATTEMPTS)):
        try:
            with transaction.atomic(), connection.cursor() as cursor:
                if connection.vendor == "postgresql":
                    cursor.execute(f"SET LOCAL lock_timeout = {LOCK_TIMEOUT_MS}")
                result = operation()
            break
        except OperationalError as error:
            if not remaining_attempts or getattr(error.__cause__, "sqlstate", "") not in RETRYABLE_SQLSTATES:
                raise
    return result


def _delete_subject(pseudonym: str, user: User | None) -> int:
    images = Image.objects.filter(subject__pseudonym=pseudonym)
    image_ids = list(images.values_list("pk", flat=True))
    cases = Case.objects.filter(image__in=images).order_by("pk").select_for_update()
    for project_id in set(cases.values_list("project_id", flat=True)):
        record_audit_event("erased a patient", user=user, project_id=project_id, detail=pseudonym)
    exports = Job.objects.filter(pk__in=ExportedFilm.objects.filter(image__in=images).values("job"))
    exports.filter(state=Job.State.RUNNING).update(
        state=Job.State.FAILED,
        error="An image was erased during the export. Export again.",
        finished_at=timezone.now(),
    )
    digests = list(LookupKey.objects.filter(image__in=images).values_list("digest", flat=True))
    _apply_erasure(Erasure(pseudonym=pseudonym, digests=digests))
    delete_images(apps, image_ids)
    Subject.objects.filter(pseudonym=pseudonym).delete()
    return len(image_ids)


def erase_pending_rows(*, name: str) -> int:
    """Erase the pending table rows of the patient ID or accession number `name`, and return their number."""
    with exclusive_lock(LockName.SUBJECTS), transaction.atomic():
        erasure = Erasure(
            pseudonym=get_pseudonyms().hash_patient_id(name), accession=hash_lookup_name("accession", name)
        )
        row_count = _apply_erasure(erasure)
    transaction.on_commit(delete_leftovers)
    return row_count


def _apply_erasure(erasure: Erasure) -> int:
    """Save the tombstone, delete the patient's pending table rows, and return their number."""
    row_count = delete_pending_rows(apps, erasure)
    erasure.save()
    subject_erased.send(Erasure, pseudonym=erasure.pseudonym)
    return row_count


@transaction.atomic
def discard_unused_images(*, project: Project, image_ids: Collection[int]) -> None:
    """Delete `image_ids`, which got no case in `project`, unless another project uses them."""
    for model in (LookupKey, Link):
        model.objects.filter(project=project, image__in=image_ids).delete()
    unused_images = Image.objects.filter(pk__in=image_ids, cases=None, lookup_keys=None)
    delete_images(apps, list(unused_images.values_list("pk", flat=True)))
