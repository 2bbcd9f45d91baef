"""Serialisation of projects, images and reads for the annotation API. It writes nothing."""

from datetime import datetime
from typing import Any, cast

from django.urls import reverse
from django.utils import timezone

from annotate.accounts.models import User
from annotate.images.delivery import radiographs
from annotate.images.delivery.recordings import serialize_recording
from annotate.images.models import Image
from annotate.projects.models import Project, Role
from annotate.reading.annotation.drafts import get_submission_errors
from annotate.reading.annotation.queue import get_upcoming_case, is_awaiting_suggestion
from annotate.reading.annotation.schemas import (
    CorrectionContext,
    DerivedPoint,
    ModelWarning,
    ReadDetail,
    ReturnFeedback,
    SavedRead,
)
from annotate.reading.approval import can_approve
from annotate.reading.models import Case, Read, Review
from annotate.reading.schemas import CaseImage, CaseReport, ProjectDetail, Protocol
from inference.imaging.dicom.calibration import format_scale_note
from inference.imaging.orientation import OrientationSource
from inference.imaging.types import MediaType
from inference.imaging.video.clips import get_frame_times
from inference.models.core.warnings import ORIENTATION_WARNINGS, PredictionWarning
from inference.shapes.shape import AnnotationSet


def get_start_of_today() -> datetime:
    """Return the most recent midnight in the site's time zone."""
    return timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)


def serialize_project(project: Project) -> ProjectDetail:
    protocol = cast(Protocol, project.protocol.to_json(project.questions))
    for label in protocol["labels"]:
        label["retired"] = label["name"] in project.retired_labels
    return ProjectDetail(
        slug=project.slug,
        name=project.name,
        instructions=project.instructions,
        noun=project.noun,
        pitch=project.frame_pitch,
        one_person=project.one_person,
        role=Role(project.role).name.lower(),
        protocol=protocol,
    )


def serialize_case_image(case: Case, suggestion: Read | None = None) -> CaseImage:
    """Return the image of `case`, with the URL of the probability map of `suggestion` if it has one."""
    image, metadata = case.image, case.metadata

    def build_url(route_name: str, *arguments: str) -> str:
        return f"{reverse(route_name, args=[case.pk, *arguments])}?v={image.version}"

    has_probability_map = bool(suggestion and suggestion.probability_map)
    fields = radiographs.serialize_image(image) | {
        "case": case.pk,
        "spacing_mm": (metadata.spacing.row_mm, metadata.spacing.column_mm) if metadata.spacing else None,
        "scale_note": "Scale set by hand" if case.manual_mm_per_px else format_scale_note(metadata),
        "scale_doubtful": metadata.scale_doubtful,
        "preview_url": build_url("api-case-image", "preview"),
        "pixels_url": build_url("api-case-image", "pixels"),
        "probability_url": reverse("api-case-probability", args=[case.pk]) if has_probability_map else None,
    }
    if image.media_type is not MediaType.RADIOGRAPH:
        fields["frames_url"] = build_url("api-case-frames")
        fields["times_s"] = get_frame_times(metadata).tolist()
        fields["rate_assumed"] = metadata.frames > 1 and not metadata.times_s
    if image.media_type is MediaType.RECORDING:
        fields |= serialize_recording(image, case.project.phantom)
    return CaseImage(**fields)


def _count_submitted_today(project: Project, user: User) -> int:
    return Read.objects.filter(
        author=user, state=Read.State.SUBMITTED, submitted_at__gte=get_start_of_today(), case__project=project
    ).count()


def serialize_read_overlay(case: Case, reference: AnnotationSet, candidate: AnnotationSet) -> dict[str, Any]:
    """Return the page data that draws two sets of annotations, with their tracked frames, over an image."""

    def serialize_shapes(annotations: AnnotationSet) -> list[dict[str, Any]]:
        return [shape.to_json() for shape in case.project.protocol.get_all_shapes(annotations, case.metadata)]

    return {
        "image": serialize_case_image(case).to_json(),
        "pitch": case.project.frame_pitch,
        "answer": serialize_shapes(reference),
        "own": serialize_shapes(candidate),
    }


def serialize_report(case: Case) -> CaseReport | None:
    if report := case.image.report:
        return CaseReport(
            text=report.text, evidence=[(span["start"], span["end"]) for span in report.evidence]
        )
    return None


def serialize_saved_read(read: Read) -> SavedRead:
    project, annotations = read.case.project, read.annotations
    saved_read = SavedRead(
        id=read.pk,
        case=read.case_id,
        revision=read.revision,
        state=read.state,
        shapes=read.shapes,
        answers=read.answers,
        seconds=read.seconds,
        measurements=read.measurements,
        summary=project.protocol.summarise_measurements(read.measurements),
        landmarks=cast(
            list[DerivedPoint], project.protocol.get_derived_points(annotations, read.case.metadata)
        ),
        missing=get_submission_errors(project, annotations),
    )
    if read.practice and not read.unannounced and read.state == Read.State.SUBMITTED:
        saved_read.answer_url = reverse("practice-answer", args=[read.pk])
    return saved_read


def serialize_read(read: Read, user: User) -> ReadDetail:
    """Return `read` as the workstation displays it to `user`.

    A draft includes the report only if `report_shown` is set, which `open_read` does. A caller that omits
    `open_read` therefore cannot show a report without it being recorded.
    """
    case, project = read.case, read.case.project
    includes_report = case.shows_report and (read.report_shown or read.state != Read.State.DRAFT)
    previous_case = _get_previous_case(case)
    upcoming_case = get_upcoming_case(project, user)
    awaits_model = is_awaiting_suggestion(read)
    # The reason quotes both the model and the report.
    reason = case.reason if read.model_shown and case.shows_report else ""
    saved_read = serialize_saved_read(read)
    return ReadDetail(
        **{name: getattr(saved_read, name) for name in saved_read.model_fields_set},
        author=read.author_name,
        model_shown=read.model_shown,
        model_name=read.suggestion.author_name if read.suggestion else "",
        awaits_model=awaits_model,
        model_problem=_get_model_problem(case) if awaits_model else "",
        model_warning=_serialize_model_warning(read),
        report_shown=read.report_shown,
        reason=reason,
        reason_model=_get_ranking_model_name(read) if reason else "",
        returned=_serialize_return_feedback(read),
        correction=_serialize_correction(read, user),
        report=serialize_report(case) if includes_report else None,
        done_today=_count_submitted_today(project, user),
        image=serialize_case_image(case, read.suggestion),
        previous_image=serialize_case_image(previous_case) if previous_case else None,
        upcoming_image=serialize_case_image(upcoming_case) if upcoming_case else None,
    )


def _get_model_problem(case: Case) -> str:
    """Return the reason that the model skipped or failed on `case`, or "" if it has not."""
    problems = Case.objects.filter(pk=case.pk).values_list("prediction__problem", flat=True)
    return case.project.protocol.substitute_noun(problems.first() or "")


def _get_ranking_model_name(read: Read) -> str:
    """Return the name of the model whose prediction ranked the case. An imported suggestion ranks nothing."""
    if read.suggestion and not read.suggestion.digest:
        return read.suggestion.author_name
    names = Case.objects.filter(pk=read.case_id).values_list("prediction__read__provenance", flat=True)
    return names.first() or ""


def _serialize_model_warning(read: Read) -> ModelWarning | None:
    """Return the warning of the prediction that `read` started from, unless a reader has resolved it."""
    if not (read.suggestion and read.suggestion.warning):
        return None
    warning = PredictionWarning(read.suggestion.warning)
    if warning in ORIENTATION_WARNINGS and read.case.image.orientation_source == OrientationSource.READER:
        return None
    return ModelWarning(code=warning.value, message=warning.message)


def _serialize_return_feedback(read: Read) -> ReturnFeedback | None:
    if not read.parent_id:
        return None
    return_reviews = Review.objects.filter(read=read.parent_id, verdict=Review.Verdict.RETURNED)
    if review := return_reviews.select_related("reviewer").last():
        return ReturnFeedback(comment=review.comment, point=review.point, reviewer=str(review.reviewer))
    return None


def _serialize_correction(read: Read, user: User) -> CorrectionContext | None:
    if read.origin != Read.Origin.CORRECTION:
        return None
    return CorrectionContext(
        review_url=reverse("review", args=[read.case.project.slug]), may_approve=can_approve(read, user)
    )


def _get_previous_case(case: Case) -> Case | None:
    """Return the project's case of the same patient's previous radiograph, if there is one."""
    if case.image.media_type is not MediaType.RADIOGRAPH or not (acquired_at := case.image.acquired_at):
        return None
    earlier_images = Image.objects.filter(
        subject=case.image.subject_id, acquired_at__lt=acquired_at, held=False
    )
    cases = Case.objects.filter(project=case.project, image__in=earlier_images).select_related("image")
    return cases.order_by("-image__acquired_at").first()
