"""The review page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET

from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.reading.annotation.serializers import serialize_project


@require_GET
@ensure_csrf_cookie
@project_view(Role.REVIEWER)
def show_review_screen(request: HttpRequest, project: Project) -> HttpResponse:
    context = {"project": project, "setup": serialize_project(project).to_json()}
    return render(request, "reading/review.html", context)
