"""Pages for creating a project and editing its settings and questions."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from annotate.accounts.requests import get_request_user
from annotate.common.http import get_form_data
from annotate.dashboard import services
from annotate.dashboard.forms.projects import NewProjectForm, QuestionForm, SettingsForm
from annotate.projects.models import Project, Role
from annotate.projects.permissions import can_create_projects, project_view
from annotate.projects.services import create_project


@require_http_methods(["GET", "POST"])
def add_project(request: HttpRequest) -> HttpResponse:
    if not can_create_projects(get_request_user(request)):
        raise PermissionDenied("Only an admin makes projects.")
    form = NewProjectForm(get_form_data(request))
    if form.is_valid():
        return redirect(
            "project", create_project(creator=get_request_user(request), **form.get_project_fields()).slug
        )
    return render(request, "dashboard/new_project.html", {"form": form})


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def edit_settings(request: HttpRequest, project: Project) -> HttpResponse:
    form = SettingsForm(get_form_data(request), project)
    if form.is_valid():
        services.change_settings(project=project, actor=get_request_user(request), **form.cleaned_data)
        messages.success(request, "The settings are saved.")
        return redirect("project-settings", project.slug)
    return render(request, "dashboard/settings.html", {"project": project, "form": form})


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def edit_questions(request: HttpRequest, project: Project) -> HttpResponse:
    form = QuestionForm(get_form_data(request))
    if name := request.POST.get("retire"):
        services.retire_question(project=project, actor=get_request_user(request), name=name)
    elif form.is_valid():
        services.add_question(project=project, actor=get_request_user(request), **form.cleaned_data)
    else:
        return render(request, "dashboard/questions.html", {"project": project, "form": form})
    return redirect("project-questions", project.slug)
