"""Views for reviewing quarantined images, and for finding or erasing a patient."""

import json
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from drf_spectacular.utils import extend_schema
from pydantic import TypeAdapter, ValidationError
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.exchange.lookup import filter_images_by_identifier
from annotate.exchange.models import Link, ScannerMask
from annotate.exchange.privacy import quarantine
from annotate.exchange.privacy.erasure import erase_subject
from annotate.exchange.privacy.reidentification import decrypt_link
from annotate.images.delivery.radiographs import build_no_store_response, render_jpeg
from annotate.images.delivery.recordings import render_streams
from annotate.images.models import Image, QuarantineReason
from annotate.images.storage.clips import encode_png, open_frames
from annotate.jobs.models import Job
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, project_view
from annotate.reading.annotation.schemas import FrameRangeQuery
from annotate.reading.models import Case
from inference.common.errors import UserError, parse_model
from inference.imaging.display import get_svg_view
from inference.imaging.types import MediaType
from inference.procedure.recording import encode_jpeg

MAX_LISTED_CASES = 50
PREVIEW_SIZE_PX = 2048
_BOXES_ADAPTER = TypeAdapter(list[tuple[int, int, int, int]])


def _get_case(request: HttpRequest | Request, pk: int, role: Role = Role.ADMIN) -> Case:
    return get_in_project(
        Case.objects.select_related("image__subject"), get_request_user(request), role, pk=pk
    )


@require_GET
@project_view(Role.ADMIN)
def list_quarantined_images(request: HttpRequest, project: Project) -> HttpResponse:
    quarantined_cases = (
        Case.objects.filter(project=project, image__held=True).select_related("image").order_by("pk")
    )
    context = {
        "project": project,
        "quarantined_cases": Paginator(
            quarantined_cases.exclude(image__hold_reason=QuarantineReason.PENDING), MAX_LISTED_CASES
        ).page(1),
        "pending_count": quarantined_cases.filter(image__hold_reason=QuarantineReason.PENDING).count(),
        "redaction_jobs": quarantine.redact_frames.get_jobs().filter(project=project, state__in=Job.OPEN),
        "masks": ScannerMask.objects.filter(project=project)
        .select_related("confirmed_by")
        .order_by("scanner"),
    }
    return render(request, "exchange/checks.html", context)


@require_POST
@project_view(Role.ADMIN)
def delete_scanner_mask(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    ScannerMask.objects.filter(project=project, pk=pk).delete()
    record_audit_event("forgot a scanner's mask", user=get_request_user(request), project_id=project.pk)
    messages.success(request, f"New {project.noun}s from that scanner will be held again.")
    return redirect("film-checks", project.slug)


@require_http_methods(["GET", "POST"])
def review_quarantined_image(request: HttpRequest, pk: int) -> HttpResponse:
    case = _get_case(request, pk)
    if request.method == "GET":
        context = {
            "project": case.project,
            "case": case,
            "view": get_svg_view(case.metadata),
            "can_save_mask": quarantine.can_save_scanner_mask(case.image),
            "proposed_boxes": json.dumps(case.image.proposed_boxes),
            "is_frozen": case.image.cases.exclude(frozen_in="").exists(),
        }
        return render(request, "exchange/check_text.html", context)
    try:
        boxes = _BOXES_ADAPTER.validate_json(request.POST.get("boxes", ""))
    except ValidationError:
        raise UserError("The boxes could not be read. Draw them again.") from None
    is_released = quarantine.release_image(
        case=case, boxes=boxes, user=get_request_user(request), save_mask="remember" in request.POST
    )
    if not is_released:
        prefix = "Once the text is blanked in every frame, readers see"
    elif boxes:
        prefix = "The text is blanked, and readers see"
    else:
        prefix = "Readers see"
    messages.success(request, f"{prefix} the {case.project.noun}.")
    return redirect("film-checks", case.project.slug)


@require_GET
def get_quarantined_preview(request: HttpRequest, pk: int) -> HttpResponse:
    """Return an audited preview. No other view serves a quarantined image."""
    case = _get_case(request, pk)
    record_audit_event(
        f"looked at a {case.project.noun} to check it",
        user=get_request_user(request),
        project_id=case.project_id,
        case_id=case.pk,
    )
    if case.image.media_type is MediaType.RECORDING:
        frame = min(parse_model(FrameRangeQuery, request.GET.dict()).first, case.image.frames - 1)
        return build_no_store_response(encode_jpeg(render_streams(case.image, frame)), "image/jpeg")
    if case.image.media_type is MediaType.CLIP:
        with open_frames(case.image) as frames:
            return build_no_store_response(
                encode_png(frames.read_max_projection() if "all" in request.GET else frames[0]), "image/png"
            )
    return build_no_store_response(render_jpeg(case.image, PREVIEW_SIZE_PX), "image/jpeg")


@extend_schema(request=None, responses={204: None})
@api_view(["POST"])
def flag_case_text(request: Request, pk: int) -> Response:
    """Report identifying text on the case's image, which hides it until an admin has reviewed it."""
    quarantine.flag_identifying_text(case=_get_case(request, pk, Role.READER), user=get_request_user(request))
    return Response(status=204)


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def find_patient(request: HttpRequest, project: Project) -> HttpResponse:
    """Search by patient identifier. It is sent by POST to keep it out of URLs and logs."""
    context: dict[str, Any] = {"project": project}
    if name := request.POST.get("name", "").strip():
        images = filter_images_by_identifier(Image.objects.filter(cases__project=project), name)
        cases = Case.objects.filter(project=project, image__in=images).select_related("image__subject")
        linked_image_ids = set(
            Link.objects.filter(project=project, image__in=images).values_list("image", flat=True)
        )
        context |= {"has_searched": True, "cases": cases.order_by("pk"), "linked_image_ids": linked_image_ids}
        record_audit_event(
            project.protocol.substitute_noun("looked up a patient"),
            user=get_request_user(request),
            project_id=project.pk,
        )
    return render(request, "exchange/find_patient.html", context)


@require_POST
def show_patient_link(request: HttpRequest, pk: int) -> HttpResponse:
    case = _get_case(request, pk, Role.REVIEWER)
    context = {
        "project": case.project,
        "case": case,
        **decrypt_link(case=case, user=get_request_user(request)),
    }
    return render(request, "exchange/link.html", context)


@require_http_methods(["GET", "POST"])
def erase_patient(request: HttpRequest, pk: int) -> HttpResponse:
    case = _get_case(request, pk)
    subject = case.image.subject
    if request.POST.get("understood"):
        erase_subject(subject=subject, user=get_request_user(request))
        messages.success(
            request, case.project.protocol.substitute_noun("The patient was erased from every project.")
        )
        return redirect("find-patient", case.project.slug)
    context = {
        "project": case.project,
        "subject": subject,
        "image_count": subject.images.count(),
        "project_count": Case.objects.filter(image__subject=subject).values("project").distinct().count(),
    }
    return render(request, "exchange/erase.html", context)
