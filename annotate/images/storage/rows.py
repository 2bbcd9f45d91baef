"""Builds and saves the `Image` and `Subject` rows of a stored file, for every media type."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.core.files.storage import default_storage
from django.db import transaction

from annotate.images.models import REGIONS, Image, Split, Subject, TextCheck
from annotate.images.pseudonyms import get_pseudonyms
from inference.imaging.dicom.deidentification import (
    BODY_PARTS,
    VIEWS,
    Identity,
    RetainedAttributes,
    filter_coded_value,
)
from inference.imaging.dicom.header import MAX_AGE_YEARS
from inference.imaging.types import ImageMetadata


@dataclass(frozen=True)
class PendingImage:
    """An unsaved image and its unsaved subject."""

    image: Image
    subject: Subject


def shift_acquisition_time(acquired_at: datetime | None, pseudonym: str) -> datetime | None:
    return acquired_at and acquired_at.replace(tzinfo=UTC) + get_pseudonyms().get_date_shift(pseudonym)


def pseudonymize_study_uid(identity: Identity) -> str:
    """Return a pseudonymous study UID, or "" if `identity` names no study.

    The patient ID and accession number are hashed too, which separates studies that reuse a UID.
    """
    if not (identity.study_uid or identity.accession):
        return ""
    return get_pseudonyms().hash_uid(f"study {identity.patient} {identity.study_uid} {identity.accession}")


def build_image(
    metadata: ImageMetadata, checksum: str, identity: Identity, retained_attributes: RetainedAttributes
) -> PendingImage:
    pseudonyms = get_pseudonyms()
    # The checksum is included because some anonymisers give every file the same UID.
    instance = f"{identity.instance_uid} {metadata.rows} {checksum}"
    study = pseudonymize_study_uid(identity) or pseudonyms.hash_uid(f"study {instance}")
    pseudonym = pseudonyms.hash_patient_id(identity.patient or f"unnamed {study}")
    image = Image(
        checksum=checksum,
        instance_uid=pseudonyms.hash_uid(instance),
        series_uid=pseudonyms.hash_uid(f"series {study} {identity.series_uid or instance}"),
        study=study,
        acquired_at=shift_acquisition_time(identity.acquired_at, pseudonym),
        rows=metadata.rows,
        columns=metadata.columns,
        frames=metadata.frames,
        times_s=list(metadata.times_s),
        regions=REGIONS.dump_python(metadata.regions, mode="json"),
        row_mm=metadata.spacing.row_mm if metadata.spacing else None,
        column_mm=metadata.spacing.column_mm if metadata.spacing else None,
        at_detector=metadata.at_detector,
        spacing_correction=metadata.spacing_correction.value,
        magnification_factor=metadata.magnification_factor,
        stated_aspect_ratio=metadata.stated_aspect_ratio,
        scale_doubtful=metadata.scale_doubtful,
        orientation=metadata.orientation.value,
        orientation_source=metadata.orientation_source.value,
        view=filter_coded_value(VIEWS, metadata.view),
        body_part=filter_coded_value(BODY_PARTS, metadata.body_part),
        age_years=metadata.age_years and min(metadata.age_years, MAX_AGE_YEARS),
        modality=retained_attributes.modality,
        sex=retained_attributes.sex,
        scanner=retained_attributes.scanner,
        attributes=retained_attributes.attributes,
        name_digests=sorted(set(pseudonyms.hash_words(identity.names).values())),
    )
    # An image with no patient may belong to a training patient, so it is never held out by default.
    split = pseudonyms.choose_split(pseudonym) if identity.patient else Split.TRAIN.value
    subject = Subject(pseudonym=pseudonym, split=split, unnamed=not identity.patient)
    subject.identity_digests = {
        keyword: pseudonyms.hash_value(keyword, f"{pseudonym} {value}")[:8]
        for keyword, value in identity.qualifiers.items()
    }
    return PendingImage(image, subject)


@transaction.atomic
def save_images(*, pending_images: Sequence[PendingImage]) -> list[Image]:
    """Return the saved row for each of `pending_images`. For an existing image, the new file is deleted."""
    uids = [entry.image.instance_uid for entry in pending_images]
    stored_images = Image.objects.in_bulk(uids, field_name="instance_uid")
    new_entries = {
        entry.image.instance_uid: entry
        for entry in pending_images
        if entry.image.instance_uid not in stored_images
    }
    if new_entries:
        required_subjects = {entry.subject.pseudonym: entry.subject for entry in new_entries.values()}
        Subject.objects.bulk_create(required_subjects.values(), ignore_conflicts=True)
        subjects = Subject.objects.in_bulk(list(required_subjects), field_name="pseudonym")
        for entry in new_entries.values():
            entry.image.subject = subjects[entry.subject.pseudonym]
        # A concurrent import may be saving the same image.
        Image.objects.bulk_create([entry.image for entry in new_entries.values()], ignore_conflicts=True)
        stored_images = Image.objects.in_bulk(uids, field_name="instance_uid")
    for entry in pending_images:
        if (
            entry.image.file.name
            and entry.image.file.name != stored_images[entry.image.instance_uid].file.name
        ):
            default_storage.delete(entry.image.file.name)
    return [stored_images[uid] for uid in uids]


def save_generated_image(pending_image: PendingImage, simulated: bool, split: str | None) -> Image:
    pending_image.image.simulated = pending_image.subject.simulated = simulated
    # Only simulated images and the bundled demo are stored this way.
    pending_image.image.text_check = TextCheck.MANUAL
    if split:
        pending_image.subject.split, pending_image.subject.split_given = split, True
    return save_images(pending_images=[pending_image])[0]
