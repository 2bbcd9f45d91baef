"""Manual quarantine, redaction and release of images with identifying text."""

from collections.abc import Iterator, Sequence
from functools import partial

from django.core.files.storage import default_storage
from django.db import transaction

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.common.locks import storage_write_lock
from annotate.exchange.models import ScannerMask
from annotate.images.models import Image, QuarantineReason, TextCheck
from annotate.images.storage.backends import get_storage_backend
from annotate.images.text_check import filter_unchecked, schedule_text_check
from annotate.jobs.models import Job
from annotate.jobs.runner import JobRun, task
from annotate.reading.models import Case
from inference.common.errors import UserError
from inference.imaging.dicom.burned_in import Box
from inference.imaging.types import MediaType


@transaction.atomic
def flag_identifying_text(*, case: Case, user: User) -> None:
    """Quarantine the image of `case` in every project until an admin reviews it."""
    Image.objects.filter(pk=case.image_id).update(held=True, hold_reason=QuarantineReason.FLAGGED)
    record_audit_event("flagged identifying text", user=user, project_id=case.project_id, case_id=case.pk)


def describe_text_warnings() -> Iterator[str]:
    """Describe the visible radiographs that are unchecked, and the cases that the automatic check holds."""
    if unchecked_count := filter_unchecked(Image.objects.filter(held=False)).count():
        yield (
            f"Warning: images not yet checked for burned-in text: {unchecked_count:,}. "
            "`tipline serve` checks them, as does an export."
        )
    cases = Case.objects.filter(image__hold_reason=QuarantineReason.TEXT).order_by("pk")
    for case_id, slug in cases.values_list("pk", "project__slug"):
        yield f"Warning: case {case_id} of {slug} shows text that may identify a patient. See Held films."


def can_save_scanner_mask(image: Image) -> bool:
    """Return whether the redaction boxes of `image` may be reused for its scanner and size.

    Flagged or detected text is specific to one image. A radiograph must name its scanner. Videos never do, so
    their masks apply to all videos of one size.
    """
    is_per_image = image.hold_reason in (
        QuarantineReason.FLAGGED,
        QuarantineReason.PENDING,
        QuarantineReason.TEXT,
        QuarantineReason.FAILED,
    )
    return (bool(image.scanner) or image.media_type is not MediaType.RADIOGRAPH) and not is_per_image


def release_image(*, case: Case, boxes: Sequence[Box], user: User, save_mask: bool = False) -> bool:
    """Permanently redact `boxes` and release the image of `case`. Empty `boxes` confirm that it has no text.

    With `save_mask`, the boxes also become a scanner mask. Return False if the image stays quarantined until
    a worker has redacted all frames.
    """
    image = case.image
    if redact_frames.get_jobs().filter(state__in=Job.OPEN, arguments__image_id=image.pk).exists():
        raise UserError(f"This {case.project.noun} is being blanked. Look at it again when that is done.")
    if any(not (0 <= x0 < x1 <= image.columns and 0 <= y0 < y1 <= image.rows) for x0, y0, x1, y1 in boxes):
        size = f"{image.columns} x {image.rows} pixels"
        raise UserError(f"Each box must lie inside the {case.project.noun}, which is {size}.")
    is_immediate = not boxes or image.frames == 1
    if is_immediate:
        _redact(image, boxes)
    else:
        Image.objects.filter(pk=image.pk, held=False).update(held=True, hold_reason=QuarantineReason.FLAGGED)
        reason = image.hold_reason or QuarantineReason.FLAGGED
        redact_frames.enqueue(project=case.project, user=user, image_id=image.pk, boxes=boxes, reason=reason)
    if save_mask and can_save_scanner_mask(image):
        mask, _ = ScannerMask.objects.update_or_create(
            project=case.project,
            scanner=image.scanner,
            rows=image.rows,
            columns=image.columns,
            reason=image.hold_reason,
            defaults={"boxes": boxes, "confirmed_by": user},
        )
        apply_mask.enqueue(project=case.project, user=user, mask_id=mask.pk)
    action = "blanked identifying text" if boxes else "found no identifying text"
    record_audit_event(action, user=user, project_id=case.project_id, case_id=case.pk)
    return is_immediate


@task(name="privacy.redact_frames", title="Blank the text in every frame")
def redact_frames(run: JobRun, image_id: int, boxes: list[Box], reason: str) -> None:
    """Redact `boxes` in every frame, and release the image unless its quarantine `reason` has changed."""
    for image in Image.objects.filter(pk=image_id):
        _redact(image, boxes, release=image.hold_reason == reason)


@task(name="privacy.apply_scanner_mask", title="Blank a scanner's text")
def apply_mask(run: JobRun, mask_id: int) -> None:
    for mask in ScannerMask.objects.filter(pk=mask_id):
        scanner_filter = {
            "scanner": mask.scanner,
            "rows": mask.rows,
            "columns": mask.columns,
            "hold_reason": mask.reason,
        }
        images = list(Image.objects.filter(cases__project=mask.project_id, held=True, **scanner_filter))
        for done_count, image in enumerate(images, 1):
            _redact(image, mask.boxes, recheck=image.media_type is MediaType.RADIOGRAPH)
            run.report_progress(done_count, len(images))
    schedule_text_check()


@storage_write_lock()
def _redact(image: Image, boxes: Sequence[Box], *, release: bool = True, recheck: bool = False) -> None:
    """Replace the file of `image` by a redacted copy, and end its quarantine if `release` is set.

    Set `recheck` for boxes that were drawn on another image. The automatic check then decides on the release.
    """
    changes: dict[str, object] = {"proposed_boxes": []}
    if recheck:
        changes |= {"held": True, "hold_reason": QuarantineReason.PENDING, "text_check": TextCheck.PENDING}
    elif release:
        changes |= {"held": False, "hold_reason": "", "text_check": TextCheck.MANUAL}
    new_file_name = ""
    if boxes:
        new_file_name, checksum = get_storage_backend(image).write_redacted(image, boxes)
        changes |= {"file": new_file_name, "checksum": checksum, "version": image.version + 1}
    # Two admins who start from the same pixels must not undo each other's boxes.
    unchanged_image = Image.objects.filter(pk=image.pk, file=image.file.name, hold_reason=image.hold_reason)
    updated_count = unchanged_image.update(**changes)
    if boxes:
        transaction.on_commit(
            partial(default_storage.delete, str(image.file.name) if updated_count else new_file_name)
        )
    if not updated_count:
        raise UserError("Someone else changed this film just now. Look at it again.")
