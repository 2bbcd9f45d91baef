"""The page on which an admin defines the project's phantom."""

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from annotate.accounts.requests import get_request_user
from annotate.common.http import get_form_data
from annotate.dashboard.forms.phantom import PhantomForms, parse_phantom_file
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.projects.services import set_phantom
from inference.common.errors import UserError


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def edit_phantom(request: HttpRequest, project: Project) -> HttpResponse:
    if not project.media.has_tutor:
        raise Http404("Only a project of recordings has a phantom.")
    if "download" in request.GET and project.phantom_json:
        disposition = {"Content-Disposition": f'attachment; filename="{project.slug}-phantom.json"'}
        return JsonResponse(project.phantom_json, headers=disposition, json_dumps_params={"indent": 1})
    uploaded_file, error_message = request.FILES.get("phantom"), ""
    form_data = None if uploaded_file else get_form_data(request)
    forms = PhantomForms(form_data, request.FILES if form_data else None, project.phantom)
    try:
        if phantom := parse_phantom_file(uploaded_file) if uploaded_file else forms.build_phantom():
            set_phantom(project=project, phantom=phantom, user=get_request_user(request))
            messages.success(request, "The phantom is saved.")
            return redirect("phantom", project.slug)
        error_message = "See what is marked below." if form_data else ""
    except UserError as error:
        error_message = str(error)
    return render(
        request, "dashboard/phantom.html", {"project": project, "forms": forms, "problem": error_message}
    )
