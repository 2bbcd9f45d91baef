"""The live tutor page and the attempt pages. Users below reviewer see only their own attempts."""

from dataclasses import asdict

from django import forms
from django.conf import settings
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from django.views.decorators.http import require_GET, require_POST
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user
from annotate.common.pagination import FilterForm
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.tutor import services, tickets
from annotate.tutor.models import Attempt, Level
from annotate.tutor.results import AttemptResult
from annotate.tutor.schemas import TutorTicket
from inference.coaching.summary import STATES
from inference.common.errors import UserError
from inference.procedure.vocabulary import GROUPS, STEPS

PAGE_SIZE = 50
VERDICTS = {"done": True, "missed": False, "undo": None}


class AttemptFilters(FilterForm):
    trainee = forms.ChoiceField(required=False)


def _require_tutor(project: Project) -> None:
    if not project.media.has_tutor:
        raise Http404("This project has no tutor.")


def _get_visible_attempts(project: Project, user: User) -> QuerySet[Attempt]:
    _require_tutor(project)
    rows = (
        project.attempts.filter(summary__isnull=False)
        .select_related("trainee")
        .prefetch_related("rulings__by")
    )
    return rows if project.can_review else rows.filter(trainee=user)


@require_GET
@project_view(Role.TRAINEE)
def show_live_tutor(request: HttpRequest, project: Project) -> HttpResponseBase:
    _require_tutor(project)
    socket, phantom = tickets.get_socket_url(request), project.phantom
    setup = {
        "urls": {"socket": socket, "ticket": reverse("api-tutor-ticket", args=[project.slug])},
        "steps": [asdict(step) for step in STEPS],
        "groups": GROUPS,
        "states": STATES,
        "levels": Level.labels,
        "vessels": phantom.model_dump(mode="json")["vessels"] if phantom else None,
    }

    connect_sources: list[str] = [CSP.SELF, socket] if socket else [CSP.SELF]

    @csp_override({**settings.SECURE_CSP, "connect-src": connect_sources})
    def render_page(request: HttpRequest) -> HttpResponse:
        return render(request, "tutor/live.html", {"project": project, "setup": setup, "running": socket})

    response: HttpResponseBase = render_page(request)
    return response


@extend_schema(request=None, responses=TutorTicket)
@api_view(["POST"])
@project_view(Role.TRAINEE)
def create_ticket(request: Request, project: Project) -> Response:
    """Issue a ticket for the tutor's WebSocket, valid for the calling page's origin."""
    _require_tutor(project)
    origin = tickets.get_page_origin(request)
    ticket = tickets.issue_ticket(user=get_request_user(request), project=project, origin=origin)
    return Response(TutorTicket(ticket=ticket).to_json())


@require_GET
@project_view(Role.TRAINEE)
def list_attempts(request: HttpRequest, project: Project) -> HttpResponse:
    rows = _get_visible_attempts(project, get_request_user(request))
    names = sorted(rows.prefetch_related(None).values_list("trainee__username", flat=True).distinct())
    filters = AttemptFilters(request.GET)
    filters.fields["trainee"].choices = [("", "Everyone"), *zip(names, names, strict=True)]  # type: ignore[attr-defined]
    if name := filters.get_selected_filters().get("trainee"):
        rows = rows.filter(trainee__username=name)
    page = filters.get_page(rows, size=PAGE_SIZE, newest_first=True)
    results = [AttemptResult(attempt) for attempt in page.rows]
    is_single_trainee = len(results) > 1 and (name or len(names) == 1)
    context = {
        "project": project,
        "results": results,
        "after": page.after,
        "filters": filters,
        "progress": [result.metrics for result in reversed(results)] if is_single_trainee else None,
    }
    return render(request, "tutor/attempts.html", context)


@require_GET
@project_view(Role.TRAINEE)
def show_attempt(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    rows = _get_visible_attempts(project, user := get_request_user(request))
    attempt = get_object_or_404(rows, pk=pk)
    if attempt.trainee != user:
        record_audit_event("opened an attempt", user=user, project_id=project.pk, case_id=attempt.case_id)
    earlier = rows.filter(trainee=attempt.trainee, pk__lt=pk).order_by("pk").last()
    context = {
        "project": project,
        "attempt": attempt,
        "result": AttemptResult(attempt),
        "before": earlier and AttemptResult(earlier),
        "may_overrule": services.can_override_step(attempt, user),
    }
    return render(request, "tutor/attempt.html", context)


@require_POST
@project_view(Role.REVIEWER)
def submit_step_override(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    attempt = get_object_or_404(_get_visible_attempts(project, user := get_request_user(request)), pk=pk)
    if (verdict := request.POST.get("verdict", "")) not in VERDICTS:
        raise UserError("Say whether the step was done or missed.")
    services.override_step(
        attempt=attempt, step=request.POST.get("step", ""), done=VERDICTS[verdict], actor=user
    )
    return redirect("attempt", project.slug, pk)
