"""Computing a read's measurements from its annotations, the calibration and the project's thresholds."""

from collections.abc import Iterable
from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.images.models import Image
from annotate.jobs.runner import JobRun, task
from annotate.reading.cases import CaseErasedError, compare_readers, lock_case
from annotate.reading.models import Case, Read
from inference.common.errors import UserError
from inference.imaging.types import Spacing
from inference.protocols import PROTOCOLS
from inference.protocols.measurements import Measurements
from inference.shapes.geometry import compute_distance
from inference.shapes.shape import AnnotationSet, Point
from inference.shapes.tracks import ClipAnnotationSet, pack_tracks

MIN_CALIBRATION_PX = 10


def measure_annotations(case: Case, annotations: AnnotationSet) -> Measurements:
    """Return the measurements of `annotations`.

    The report is used only if readers are shown it, so that a blind read reveals nothing of it.
    """
    protocol, thresholds = case.project.protocol, case.project.thresholds
    if protocol.uses_report and case.shows_report and (report := case.image.report):
        return protocol.measure_with_report(annotations, case.metadata, thresholds, report.parsed_findings)
    return protocol.measure(annotations, case.metadata, thresholds)


def build_read_fields(case: Case, annotations: AnnotationSet) -> dict[str, object]:
    """Validate `annotations` against the protocol and image of `case`, and return them as `Read` fields."""
    annotations = case.project.protocol.validate_annotations(annotations, case.metadata)
    fields = annotations.to_json()
    if isinstance(annotations, ClipAnnotationSet):
        fields["tracks"] = pack_tracks(annotations.tracks)
    fields["measurements"] = measure_annotations(case, annotations)
    return fields


def set_read_fields(read: Read, fields: dict[str, object]) -> list[str]:
    """Assign `fields` to `read` without saving it, and return their names."""
    for field, value in fields.items():
        setattr(read, field, value)
    return list(fields)


@transaction.atomic
def remeasure_case(case_id: int) -> None:
    """Recompute the measurements and comparisons of every read of the case."""
    case = lock_case(case_id)
    reads = list(case.reads.all())
    for read in reads:
        read.measurements = measure_annotations(case, read.annotations)
    Read.objects.bulk_update(reads, ["measurements"])
    compare_readers(case)
    case.measured_at = timezone.now()
    case.save()


def remeasure_images(images: Iterable[Image]) -> None:
    """Remeasure the cases of `images`, after their spacing or patient age changed."""
    cases = Case.objects.filter(image__in=[image.pk for image in images], reads__isnull=False)
    for case_id in cases.order_by("pk").values_list("pk", flat=True).distinct():
        remeasure_case(case_id)


def remeasure_for_reports(*, images: Iterable[Image]) -> None:
    """Remeasure the cases whose measurements depend on the reports of `images`, after those changed."""
    cases = Case.objects.filter(
        image__in=[image.pk for image in images],
        project__protocol_name__in=[name for name, protocol in PROTOCOLS.items() if protocol.uses_report],
        blind=False,
        frozen_in="",
        reads__isnull=False,
    )
    for case_id in cases.order_by("pk").values_list("pk", flat=True).distinct():
        with suppress(CaseErasedError):
            remeasure_case(case_id)


@task(name="reading.remeasure_project", title="Measuring again")
def remeasure_project(run: JobRun) -> None:
    """Remeasure every case of the job's project, after its thresholds changed."""
    cases = Case.objects.filter(project=run.job.project, reads__isnull=False)
    case_ids = list(cases.values_list("pk", flat=True).distinct())
    for completed_count, case_id in enumerate(case_ids, 1):
        with suppress(CaseErasedError):
            remeasure_case(case_id)
        run.report_progress(completed_count, len(case_ids))


@transaction.atomic
def set_calibration(
    *, case: Case, user: User, endpoints: tuple[Point, Point] | None, length_mm: float | None
) -> Case:
    """Set the scale of `case` from two points `length_mm` apart or, without them, confirm the stored one."""
    case = lock_case(case.pk)
    spacing = case.image.spacing
    if endpoints and length_mm:
        if compute_distance(*endpoints, None) < MIN_CALIBRATION_PX:
            raise UserError(f"Calibrate on something at least {MIN_CALIBRATION_PX} px long.")
        relative_spacing = Spacing(case.image.metadata.pixel_aspect_ratio, 1)
        case.manual_mm_per_px = length_mm / compute_distance(*endpoints, relative_spacing)
        detail = f"{case.manual_mm_per_px:.4f} mm a pixel"
    elif spacing:
        case.scale_confirmed = True
        detail = "confirmed the film's own"
    else:
        raise UserError(
            f"This {case.project.noun} has no scale to confirm. Measure something of known length instead."
        )
    case.save()
    remeasure_case(case.pk)
    record_audit_event("set the scale", user=user, project_id=case.project_id, case_id=case.pk, detail=detail)
    return case
