"""Detection of two patients who share a patient ID. Issuers and birth dates are stored as keyed hashes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import QuerySet

from annotate.images.models import Image, Subject
from annotate.images.storage.rows import PendingImage
from inference.imaging.dicom.header import MAX_AGE_YEARS

BIRTH_DATE = "PatientBirthDate"
YEAR = timedelta(days=365.25)
MAX_BIRTH_ESTIMATE_RANGE = 2 * YEAR
"""Ages are whole years, which scanners round either way."""


def register_identities(entries: Sequence[PendingImage]) -> list[str | None]:
    """Record each entry's identity on its subject, and return per entry the keyword that conflicts, if any.

    Call it under `LockName.SUBJECTS`, in the transaction that saves the entries without a conflict.
    """
    subjects = Subject.objects.in_bulk({entry.subject.pseudonym for entry in entries}, field_name="pseudonym")
    original_digests = {subject.pk: subject.identity_digests for subject in subjects.values()}
    # A subject of an earlier release has no hash, so its images' ages stand in for the birth date.
    unhashed_ids = [pk for pk, digests in original_digests.items() if BIRTH_DATE not in digests]
    birth_estimates = _estimate_birth_dates(Image.objects.filter(subject__in=unhashed_ids))
    conflicts: list[str | None] = []
    for entry in entries:
        digests = entry.subject.identity_digests
        subject = subjects.setdefault(entry.subject.pseudonym, entry.subject)
        stored = subject.identity_digests
        conflict = next((key for key, value in digests.items() if stored.get(key, value) != value), None)
        estimate = _estimate_birth_date(entry.image.acquired_at, entry.image.age_years)
        estimates = birth_estimates.get(subject.pk, []) if BIRTH_DATE in digests else []
        gaps = [abs(estimate - other) for other in estimates] if estimate else []
        if gaps and min(gaps) > MAX_BIRTH_ESTIMATE_RANGE:
            conflict = conflict or BIRTH_DATE
        if not conflict:
            subject.identity_digests = stored | digests
        conflicts.append(conflict)
    for entry in entries:
        entry.subject.identity_digests = subjects[entry.subject.pseudonym].identity_digests
    changed = [
        subject
        for subject in subjects.values()
        if subject.pk and subject.identity_digests != original_digests[subject.pk]
    ]
    Subject.objects.bulk_update(changed, ["identity_digests"])
    return conflicts


def find_merged_subjects() -> Iterable[Subject]:
    """Return the subjects whose images' headers imply different birth dates."""
    estimates_by_subject = _estimate_birth_dates(Image.objects.filter(simulated=False))
    subject_ids = [
        pk
        for pk, estimates in estimates_by_subject.items()
        if max(estimates) - min(estimates) > MAX_BIRTH_ESTIMATE_RANGE
    ]
    return Subject.objects.in_bulk(subject_ids).values()


def _estimate_birth_date(acquired_at: datetime | None, age_years: float | None) -> datetime | None:
    """Return the shifted birth date. An age of 0 often means unknown, and `MAX_AGE_YEARS` is a cap."""
    if acquired_at is None or not age_years or age_years >= MAX_AGE_YEARS:
        return None
    return acquired_at - age_years * YEAR


def _estimate_birth_dates(images: QuerySet[Image]) -> dict[int, list[datetime]]:
    estimates = defaultdict(list)
    rows = images.values_list("subject", "acquired_at", "age_years", "from_metadata").iterator()
    for subject_id, acquired_at, age_years, from_metadata in rows:
        is_from_header = {"age_years", "acquired_at"}.isdisjoint(from_metadata)
        if is_from_header and (estimate := _estimate_birth_date(acquired_at, age_years)):
            estimates[subject_id].append(estimate)
    return estimates
