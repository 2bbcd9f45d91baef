"""Application of metadata tables to images. Header values take precedence, unless implausible."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db import transaction

from annotate.common.batching import split_into_batches
from annotate.exchange.imports.result import ImportIssue, ImportResult
from annotate.exchange.imports.splits import resolve_conflicts
from annotate.exchange.imports.table_joins import JoinedRow
from annotate.exchange.lookup import save_lookup_keys
from annotate.exchange.privacy.reidentification import save_links
from annotate.images.models import Image, Split, Subject
from annotate.images.pseudonyms import get_pseudonyms
from annotate.projects.models import Project
from annotate.reading.annotation.measurements import remeasure_images
from annotate.reading.models import Read
from inference.common.errors import UserError
from inference.imaging.dicom.calibration import is_scale_implausible
from inference.imaging.types import ImageMetadata, MediaType, SpacingCorrection

_UPDATED_FIELDS = [
    *("subject", "row_mm", "column_mm", "at_detector", "scale_doubtful", "view", "body_part", "sex"),
    *("age_years", "acquired_at", "study", "name_digests", "from_metadata", "version", "regions"),
    *("spacing_correction", "magnification_factor"),
]
TRANSACTION_ROW_COUNT = 250


class _ImageSnapshot(NamedTuple):
    field_values: list[Any]
    metadata: ImageMetadata
    subject_id: int


def apply_metadata(*, project: Project, joined_rows: list[JoinedRow], result: ImportResult) -> None:
    """Update the images and subjects of `joined_rows`, and add rejected values to `result`."""
    for chunk in split_into_batches(resolve_conflicts(joined_rows, result), TRANSACTION_ROW_COUNT):
        with transaction.atomic():
            _apply_batch(project, chunk, result)


def _apply_batch(project: Project, joined_rows: list[JoinedRow], result: ImportResult) -> None:
    images = Image.objects.select_related("subject").in_bulk(
        {pk for entry in joined_rows for pk in entry.image_ids}
    )
    snapshots = {
        pk: _ImageSnapshot(_get_field_values(image), image.metadata, image.subject_id)
        for pk, image in images.items()
    }
    assigner = _SubjectAssigner(joined_rows, list(images.values()))
    for entry in joined_rows:
        content = entry.row.content
        for image in map(images.__getitem__, entry.image_ids):
            try:
                is_patient_overruled = assigner.assign_subject(image, content["patient"], content["split"])
                if content.get("has_invalid_patient"):
                    assigner.unassign_unnamed(image)
            except UserError as error:
                result.problems.append(
                    ImportIssue(f"The patient or split in {entry.row.label}", str(error), "row")
                )
                is_patient_overruled = False
            _apply_details(image, content)
            is_spacing_overruled = _apply_spacing(image, content["spacing"])
            result.counts["header_won"] += int(is_spacing_overruled or is_patient_overruled)
    rescaled_images = [image for pk, image in images.items() if image.metadata != snapshots[pk].metadata]
    for image in rescaled_images:
        image.version += 1
    changed_images = [
        image for pk, image in images.items() if _get_field_values(image) != snapshots[pk].field_values
    ]
    # An upsert, because bulk_update builds a CASE for every field of every row and is ten times slower.
    Image.objects.bulk_create(
        changed_images, update_conflicts=True, unique_fields=["id"], update_fields=_UPDATED_FIELDS
    )
    Subject.objects.filter(
        pk__in={snapshot.subject_id for snapshot in snapshots.values()}, images=None
    ).delete()
    remeasure_images(images=rescaled_images)
    pairs = [(pk, entry.row.content) for entry in joined_rows for pk in entry.image_ids]
    save_lookup_keys(
        project=project, digests=[(pk, digest) for pk, content in pairs for digest in content["digests"]]
    )
    save_links(project=project, ciphertexts={pk: content["link"] for pk, content in pairs})


def _get_field_values(image: Image) -> list[Any]:
    return [getattr(image, name) for name in _UPDATED_FIELDS]


def _claim_field(image: Image, field: str, *, is_missing: bool) -> bool:
    """Return whether metadata may set `field`, and record it in `image.from_metadata` if so.

    Metadata may set a field that `is_missing` or that earlier metadata set.
    """
    if is_missing and field not in image.from_metadata:
        image.from_metadata = [*image.from_metadata, field]
    return field in image.from_metadata


def _apply_details(image: Image, content: dict[str, Any]) -> None:
    for field in ("view", "body_part", "sex", "age_years"):
        if content[field] not in (None, "") and _claim_field(
            image, field, is_missing=getattr(image, field) in (None, "")
        ):
            setattr(image, field, content[field])
    if content["taken"] and _claim_field(image, "acquired_at", is_missing=image.acquired_at is None):
        image.acquired_at = _reshift_acquisition_time(
            content["patient"], image.subject.pseudonym, datetime.fromisoformat(content["taken"])
        )
    if content["study"] and _claim_field(image, "study", is_missing=not image.modality):
        image.study = content["study"]
    image.name_digests = sorted({*image.name_digests, *content["name_digests"]})


def _apply_spacing(image: Image, spacing: list[float] | None) -> bool:
    """Set `spacing` (row, column) in millimetres. Return True if the header's value overrides it."""
    if spacing and spacing != [image.row_mm, image.column_mm]:
        if not _claim_field(
            image, "spacing", is_missing=not image.metadata.has_scale or image.scale_doubtful
        ):
            return True
        image.row_mm, image.column_mm = spacing
        image.at_detector, image.regions = False, []
        image.spacing_correction, image.magnification_factor = SpacingCorrection.NONE.value, None
        image.scale_doubtful = image.media_type is not MediaType.CLIP
    # An age from metadata can also make the spacing plausible, because a child's chest is narrow.
    image.scale_doubtful &= is_scale_implausible(image.columns, image.spacing, image.age_years)
    return False


def _reshift_acquisition_time(old_patient: str, new_patient: str, acquired_at: datetime) -> datetime:
    return (
        acquired_at
        - get_pseudonyms().get_date_shift(old_patient)
        + get_pseudonyms().get_date_shift(new_patient)
    )


class _SubjectAssigner:
    """Assigns images to subjects and subjects to splits, without moving a submitted read to another split."""

    def __init__(self, joined_rows: list[JoinedRow], images: list[Image]) -> None:
        self.subjects = Subject.objects.in_bulk(
            {entry.row.patient for entry in joined_rows}, field_name="pseudonym"
        )
        for image in images:
            image.subject = self.subjects.setdefault(image.subject.pseudonym, image.subject)
        reads = Read.objects.filter(case__image__subject__in=self.subjects.values(), origin__in=Read.READERS)
        self.read_subject_ids = set(
            reads.filter(submitted_at__isnull=False).values_list("case__image__subject", flat=True)
        )

    def assign_subject(self, image: Image, pseudonym: str, split: str | None) -> bool:
        """Assign `pseudonym` and `split` to `image`. Return True if the header's patient overrides them."""
        previous_subject = subject = image.subject
        differs = pseudonym not in ("", previous_subject.pseudonym)
        if differs and _claim_field(image, "patient", is_missing=previous_subject.unnamed):
            subject = self.subjects.get(pseudonym) or self._create_subject(pseudonym, split, previous_subject)
            if self._was_read_in_split(previous_subject) and subject.split != previous_subject.split:
                raise UserError(
                    f"its film was read in the {previous_subject.split} split, and the patient is in another"
                )
            if previous_subject.pk in self.read_subject_ids:
                self.read_subject_ids.add(subject.pk)
            image.subject = subject
            image.acquired_at = image.acquired_at and _reshift_acquisition_time(
                previous_subject.pseudonym, pseudonym, image.acquired_at
            )
        is_permanent = subject.split != Split.UNASSIGNED and (
            subject.split_given or subject.pk in self.read_subject_ids
        )
        if is_permanent and split not in (None, Split.UNASSIGNED, subject.split):
            raise UserError(f"that patient is in the {subject.split} split, and a split is permanent")
        if split and (split == subject.split or not is_permanent):
            _save_split(subject, split, split_given=True)
        return differs and subject == previous_subject

    def unassign_unnamed(self, image: Image) -> None:
        """Withhold the default split from an image whose patient is unknown, and may be a test patient."""
        subject = image.subject
        if subject.unnamed and not subject.split_given and subject.pk not in self.read_subject_ids:
            _save_split(subject, Split.UNASSIGNED, split_given=False)

    def _was_read_in_split(self, subject: Subject) -> bool:
        return subject.pk in self.read_subject_ids and subject.split != Split.UNASSIGNED

    def _create_subject(self, pseudonym: str, split: str | None, previous_subject: Subject) -> Subject:
        inherits = self._was_read_in_split(previous_subject) or (previous_subject.split_given and not split)
        self.subjects[pseudonym] = Subject.objects.create(
            pseudonym=pseudonym,
            split=previous_subject.split if inherits else split or get_pseudonyms().choose_split(pseudonym),
            split_given=inherits or bool(split),
        )
        return self.subjects[pseudonym]


def _save_split(subject: Subject, split: str, *, split_given: bool) -> None:
    if (subject.split, subject.split_given) != (split, split_given):
        subject.split, subject.split_given = split, split_given
        subject.save(update_fields=["split", "split_given"])
