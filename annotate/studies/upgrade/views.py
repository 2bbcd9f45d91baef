from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from annotate.accounts.requests import get_request_user
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.studies.models.upgrade import UpgradeAudit
from annotate.studies.upgrade.findings import (
    apply_project_findings,
    get_applicable_findings,
    get_open_findings,
)

PAGE_SIZE = 100


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def show_findings(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method == "POST":
        apply_project_findings.enqueue(project=project, user=get_request_user(request))
        return redirect("project", project.slug)
    findings = get_open_findings().filter(case__project=project)
    context = {
        "project": project,
        "page": Paginator(findings, PAGE_SIZE).get_page(request.GET.get("page")),
        "applicable_count": get_applicable_findings().filter(case__project=project).count(),
        "is_pending": UpgradeAudit.objects.filter(project=project, is_finished=False).exists(),
    }
    return render(request, "studies/upgrade.html", context)
