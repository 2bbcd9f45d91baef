"""The Monitoring, Worklist and Omissions pages."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET

from annotate.accounts.requests import get_request_user
from annotate.learning.monitoring import services
from annotate.learning.monitoring.forms import TimeWindowForm
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view


@require_GET
@project_view(Role.ADMIN)
def show_report_agreement(request: HttpRequest, project: Project) -> HttpResponse:
    form = TimeWindowForm(request.GET, label_suffix="")
    agreement = services.build_report_agreement(project=project, since=form.get_start_time())
    plots = agreement.model_dump(mode="json", include={"points", "periods"})
    context = {"project": project, "filters": form, "agreement": agreement, "plots": plots}
    return render(request, "learning/monitoring.html", context)


@require_GET
@project_view(Role.ADMIN)
def show_worklist(request: HttpRequest, project: Project, omitted: bool) -> HttpResponse:
    form = TimeWindowForm(request.GET, label_suffix="")
    listing, page = services.view_worklist(
        project=project,
        user=get_request_user(request),
        since=form.get_start_time(),
        page_number=request.GET.get("page"),
        omissions=omitted,
    )
    context = {"project": project, "filters": form, "omitted": omitted, "listing": listing, "page": page}
    return render(request, "learning/worklist.html", context)
