"""The automatic check of radiographs for burned-in text. It quarantines images and never changes pixels."""

import logging
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from django.db import transaction
from django.db.models import QuerySet

from annotate.images.models import IS_RADIOGRAPH, Image, QuarantineReason, TextCheck
from annotate.jobs.models import Job
from annotate.jobs.runner import JobRun, ProgressCallback, task
from inference.imaging.types import MediaType

if TYPE_CHECKING:
    from inference.imaging.dicom.burned_in import Box

logger = logging.getLogger(__name__)

AUTOMATIC_HOLDS = ("", QuarantineReason.PENDING, QuarantineReason.FAILED)
"""The values of `hold_reason` that a check's result replaces. Any other needs an admin."""
JOB_DURATION_S = 10
"""After this long the job queues itself again, so that imports and exports can run in between."""
MAX_THREADS = 8


def filter_unchecked(images: QuerySet[Image]) -> QuerySet[Image]:
    """Return the radiographs of `images` that neither the automatic check nor a person has checked."""
    return images.filter(IS_RADIOGRAPH, text_check__in=(TextCheck.PENDING, TextCheck.FAILED))


def check_images(
    *, images: QuerySet[Image], timeout_s: float | None = None, progress: ProgressCallback | None = None
) -> None:
    """Check the unchecked `images` in this process, held ones first, starting none after `timeout_s`."""
    started = time.monotonic()
    image_ids = list(filter_unchecked(images).order_by("-held", "pk").values_list("pk", flat=True))
    thread_count = min(os.process_cpu_count() or 1, MAX_THREADS)
    with ThreadPoolExecutor(thread_count) as pool:
        for start in range(0, len(image_ids), thread_count):
            if timeout_s is not None and time.monotonic() - started >= timeout_s:
                return
            # Another process may have checked or erased some since the first query.
            batch = list(
                filter_unchecked(Image.objects.filter(pk__in=image_ids[start : start + thread_count]))
            )
            for image, boxes in zip(batch, pool.map(_find_boxes, batch), strict=True):
                _save_result(image, boxes)
            if progress:
                progress(min(start + thread_count, len(image_ids)), len(image_ids))


def check_before_display(image: Image) -> None:
    """Check and refresh `image` if it is visible but unchecked, as those of an earlier release are."""
    if not image.held and image.text_check == TextCheck.PENDING and image.media_type is MediaType.RADIOGRAPH:
        check_images(images=Image.objects.filter(pk=image.pk))
        image.refresh_from_db(fields=["held", "hold_reason", "text_check"])


def skip_check(*, images: QuerySet[Image]) -> None:
    """Record that a person has checked the unchecked `images`."""
    unchecked = filter_unchecked(images).filter(hold_reason__in=AUTOMATIC_HOLDS)
    unchecked.update(text_check=TextCheck.MANUAL, held=False, hold_reason="")


def get_pending_images() -> QuerySet[Image]:
    return filter_unchecked(Image.objects.filter(text_check=TextCheck.PENDING))


def schedule_text_check() -> None:
    """Queue the background check, unless no image is pending or the job is queued already."""
    if (
        get_pending_images().exists()
        and not check_pending_images.get_jobs().filter(state=Job.State.QUEUED).exists()
    ):
        check_pending_images.enqueue(project=None)


def retry_failed_checks() -> None:
    """Make failed checks pending again. Their images stay held meanwhile."""
    if (failed := Image.objects.filter(text_check=TextCheck.FAILED)).exists():
        failed.update(text_check=TextCheck.PENDING)


@task(name="images.check_pending_images", title="Check for burned-in text")
def check_pending_images(run: JobRun) -> None:
    check_images(images=get_pending_images(), timeout_s=JOB_DURATION_S, progress=run.report_progress)
    schedule_text_check()


def _find_boxes(image: Image) -> list[Box] | None:
    """Return the boxes of identifying text in `image`, or None if the check failed."""
    try:
        # The decoders and SciPy are slow to import, and most commands need neither.
        from annotate.images.storage.radiographs import load_radiograph
        from inference.imaging.text.detection import find_identifying_text

        return find_identifying_text(load_radiograph(image))
    except Exception as error:
        # The exception's message could quote recognised text.
        logger.error("The text check of image_id=%s failed with %s", image.pk, type(error).__name__)
        return None


@transaction.atomic
def _save_result(image: Image, boxes: list[Box] | None) -> None:
    """Store the result, unless the pixels were replaced or a person checked them during the check."""
    unchanged = filter_unchecked(Image.objects.filter(pk=image.pk, file=image.file.name))
    reason = ""
    if boxes is None:
        reason = QuarantineReason.FAILED
    elif boxes:
        reason = QuarantineReason.TEXT
    unchanged.filter(hold_reason__in=AUTOMATIC_HOLDS).exclude(held=True, hold_reason="").update(
        held=bool(reason), hold_reason=reason
    )
    state = TextCheck.FAILED if boxes is None else TextCheck.AUTOMATIC
    unchanged.update(text_check=state, proposed_boxes=boxes or [])
