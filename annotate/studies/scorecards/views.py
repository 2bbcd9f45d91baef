"""The readers page and individual scorecards."""

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.reading.models import Read
from annotate.studies.scorecards.metrics import ScoredReads, count_verdicts
from annotate.studies.scorecards.tasks import get_human_reads, score_pending_reads
from inference.common.errors import UserError
from inference.metrics.measures import TOLERANCE_MM


class CheckForm(forms.Form):
    check_percent = forms.IntegerField(label="Checks in every 100 cases", min_value=0, max_value=50)


def set_check_percent(*, project: Project, percent: int, user: User) -> None:
    Project.objects.filter(pk=project.pk).update(check_percent=percent)
    record_audit_event("set the rate of checks", user=user, project_id=project.pk, detail=f"{percent} in 100")


@require_GET
@project_view(Role.REVIEWER)
def list_scorecards(request: HttpRequest, project: Project) -> HttpResponse:
    unscored = score_pending_reads(project)
    scored = ScoredReads(project, get_request_user(request))
    authors = get_human_reads().filter(case__project=project).values_list("author_id", "author__username")
    case_count = Count("case", distinct=True, filter=Q(practice=False))
    readers = [
        {"id": pk, "name": name, "cases": cases, "scores": scored.score_reader(pk)}
        for pk, name, cases in authors.annotate(cases=case_count).order_by("author__username")
    ]
    context = {
        "project": project,
        "readers": readers,
        "effort": scored.compute_effort(),
        "unscored": unscored,
        "near_mm": TOLERANCE_MM,
        "form": CheckForm(initial={"check_percent": project.check_percent}),
    }
    return render(request, "studies/scorecards.html", context)


@require_POST
@project_view(Role.ADMIN)
def set_check_rate(request: HttpRequest, project: Project) -> HttpResponse:
    if not (form := CheckForm(request.POST)).is_valid():
        raise UserError("The rate of checks is a whole number from 0 to 50.")
    set_check_percent(
        project=project, percent=form.cleaned_data["check_percent"], user=get_request_user(request)
    )
    messages.success(request, "The rate of checks is saved.")
    return redirect("quality", project.slug)


@require_GET
@project_view(Role.READER)
def show_scorecard(request: HttpRequest, project: Project, pk: int | None = None) -> HttpResponse:
    """Show the user's own scorecard or, to a reviewer, that of the reader `pk`."""
    reader = viewer = get_request_user(request)
    if pk is not None and pk != viewer.pk:
        if not project.can_review:
            raise PermissionDenied("Only reviewers see other people's scorecards.")
        authors = Read.objects.filter(case__project=project, author=pk).values("author_id")
        reader = get_object_or_404(User, pk__in=authors)
    unscored = score_pending_reads(project)
    scored = ScoredReads(project, viewer, reader)
    context = {
        "project": project,
        "reader": reader,
        "cases": Read.objects.filter_current().filter(case__project=project, author=reader).count(),
        "verdicts": count_verdicts(project, reader),
        "kinds": list(scored.score_by_kind()),
        "effort": scored.compute_effort(),
        "unscored": unscored,
        "near_mm": TOLERANCE_MM,
    }
    return render(request, "studies/scorecard.html", context)
