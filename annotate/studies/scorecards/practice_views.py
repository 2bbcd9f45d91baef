"""Practice on approved cases, showing the approved read after each submission."""

from collections.abc import Iterator

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.projects.models import Project, Role
from annotate.projects.permissions import NOT_FOUND_MESSAGE, get_in_project, project_view
from annotate.reading.annotation.api import build_read_response
from annotate.reading.annotation.practice import get_practice_cases
from annotate.reading.annotation.queue import claim_next_practice_read, get_open_drafts
from annotate.reading.annotation.schemas import ReadDetail
from annotate.reading.annotation.serializers import serialize_project, serialize_read_overlay
from annotate.reading.models import Read
from annotate.studies.scorecards.tasks import compare_reads
from inference.metrics.estimate import format_value
from inference.metrics.measures import is_landmark_missing, is_within_tolerance
from inference.protocols.comparison import (
    ClipComparison,
    Comparison,
    RadiographComparison,
    RecordingComparison,
)
from inference.protocols.procedure import format_transition_differences

RECENT_READ_COUNT = 20
SUBMITTED_PRACTICE_FILTER = {"practice": True, "unannounced": False, "state": Read.State.SUBMITTED}


@require_GET
@project_view(Role.READER)
def show_practice(request: HttpRequest, project: Project) -> HttpResponse:
    user = get_request_user(request)
    unfinished = get_open_drafts(project, user).filter(practice=True, unannounced=False).count()
    submitted_reads = (
        Read.objects.defer_shapes()
        .filter(author=user, case__project=project, **SUBMITTED_PRACTICE_FILTER)
        .order_by("-id")
    )
    remaining_count = get_practice_cases(project, user).count() + unfinished
    context = {
        "project": project,
        "left": remaining_count,
        "done": submitted_reads.count(),
        "recent": submitted_reads[:RECENT_READ_COUNT],
    }
    return render(request, "studies/practice.html", context)


@require_GET
@ensure_csrf_cookie
@project_view(Role.READER)
def show_practice_workstation(request: HttpRequest, project: Project) -> HttpResponse:
    urls = {
        "next_url": reverse("api-practice-next", args=[project.slug]),
        "home_url": reverse("practice", args=[project.slug]),
    }
    return render(
        request,
        "reading/read.html",
        {"project": project, "setup": serialize_project(project).to_json() | {"practice": urls}},
    )


@extend_schema(request=None, responses={200: ReadDetail, 204: None})
@api_view(["POST"])
@project_view(Role.READER)
def claim_practice_case(request: Request, project: Project) -> Response:
    """Start a practice draft, or return 204 if there is none. Its submit response has an `answer_url`."""
    if read := claim_next_practice_read(project=project, user=get_request_user(request)):
        return build_read_response(read, get_request_user(request))
    return Response(status=204)


@require_GET
def show_practice_answer(request: HttpRequest, pk: int) -> HttpResponse:
    user = get_request_user(request)
    reads = Read.objects.filter(author=user, **SUBMITTED_PRACTICE_FILTER).select_related(
        "case__image", "case__gold"
    )
    read = get_in_project(reads, user, Role.READER, pk=pk, via="case__project")
    case, project = read.case, read.case.project
    if case.image.held:
        raise Http404(NOT_FOUND_MESSAGE)
    if not (gold := case.gold):
        return render(request, "studies/answer.html", {"project": project})
    record_audit_event("viewed a practice answer", user=user, project_id=project.pk, case_id=case.pk)
    comparison = compare_reads(case, gold, read)
    sides = [("Approved answer", gold), ("Your read", read)]
    context = {
        "project": project,
        "close": is_within_tolerance(comparison),
        "differences": list(_format_differences(comparison)),
        "sides": [
            (
                title,
                [
                    *project.protocol.summarise_measurements(side_read.measurements),
                    *_format_answers(project, side_read),
                ],
            )
            for title, side_read in sides
        ],
        "scene": serialize_read_overlay(case, gold.annotations, read.annotations)
        | {"protocol": project.protocol.to_json()},
    }
    return render(request, "studies/answer.html", context)


def _format_answers(project: Project, read: Read) -> Iterator[dict[str, str]]:
    for question in project.questions:
        yield {
            "title": question.title,
            "text": question.choices.get(read.answers.get(question.name), "Not answered"),
        }


def _format_differences(comparison: Comparison) -> Iterator[str]:
    expected_count, marked_count = comparison.devices
    if isinstance(comparison, RecordingComparison):
        for row in format_transition_differences(comparison):
            yield f"{row['title']}: {row['text'].lower()}."
    elif expected_count != marked_count:
        yield f"Devices: the answer has {expected_count or 'none'}, and you marked {marked_count or 'none'}."
    elif is_landmark_missing(comparison):
        yield "The answer has a tip or carina as seen that you left out, or only estimated."
    if isinstance(comparison, RadiographComparison):
        yield from _format_distances(comparison)
    if isinstance(comparison, ClipComparison):
        reference_index, reader_index = comparison.index
        if reference_index is not None and reader_index is not None:
            yield f"Your index is {100 * abs(reader_index - reference_index):.0f} points from the answer's."
    if isinstance(comparison, RadiographComparison | RecordingComparison):
        for label, dice in comparison.area_dice.items():
            yield f"Your {label} overlaps the answer's with a Dice of {dice:.2f}."


def _format_distances(comparison: RadiographComparison) -> Iterator[str]:
    for pair in comparison.pairs:
        if pair.tip_error is not None:
            yield f"Your tip is {format_value(pair.tip_error, comparison.unit)} from the answer's."
        if pair.centreline_distance is not None:
            distance = format_value(pair.centreline_distance, comparison.unit)
            yield f"Your line is {distance} from the answer's on average."
    if comparison.carina_error is not None:
        yield f"Your carina is {format_value(comparison.carina_error, comparison.unit)} from the answer's."
