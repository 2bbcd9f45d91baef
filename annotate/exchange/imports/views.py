"""Views of the import page and the import report."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_GET, require_http_methods

from annotate.accounts.requests import get_request_user
from annotate.exchange.imports.tasks import decrypt_import_issues
from annotate.exchange.models import ImportSettings, WaitingRow
from annotate.exchange.privacy.reidentification import set_import_options
from annotate.exchange.uploads.api import get_upload
from annotate.exchange.uploads.single_file import KEY_COOKIE
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view

MAX_LISTED_UPLOADS = 10
ISSUES_PER_PAGE = 500


class ImportOptionsForm(forms.Form):
    keep_link = forms.BooleanField(required=False)
    keep_whole_reports = forms.BooleanField(required=False)


@require_http_methods(["GET", "POST"])
@ensure_csrf_cookie
@project_view(Role.ADMIN)
def show_import_page(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method == "POST" and (form := ImportOptionsForm(request.POST)).is_valid():
        set_import_options(project=project, user=get_request_user(request), **form.cleaned_data)
        messages.success(request, "Saved. It applies to what is imported from now on.")
        return redirect("import", project.slug)
    context = {
        "project": project,
        "options": ImportSettings.objects.filter(project=project).first(),
        "uploads": project.uploads.exclude(job=None)
        .select_related("job", "user")
        .defer("sealed_problems")
        .order_by("-pk")[:MAX_LISTED_UPLOADS],
        "pending_row_count": WaitingRow.objects.filter(project=project).count(),
    }
    return render(request, "exchange/import.html", context)


@require_GET
@ensure_csrf_cookie
def show_import_report(request: HttpRequest, pk: int) -> HttpResponse:
    upload = get_upload(request, pk)
    issues = decrypt_import_issues(upload, request.COOKIES.get(KEY_COOKIE, ""))
    context = {
        "project": upload.project,
        "upload": upload,
        "job": upload.job,
        "has_names": issues is not None,
        "issues": Paginator(issues or [], ISSUES_PER_PAGE).get_page(request.GET.get("page")),
    }
    return render(request, "exchange/import_report.html", context)
