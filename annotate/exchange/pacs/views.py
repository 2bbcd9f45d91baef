"""Views of the PACS page. Searches use POST, so that no identifier reaches a URL or a log."""

import re
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.exchange.models import PacsRoute
from annotate.exchange.pacs import transfers
from annotate.exchange.pacs.archive import RADIOGRAPH_MODALITIES, Query
from annotate.exchange.pacs.config import get_pacs_config
from annotate.exchange.uploads.single_file import redirect_to_report
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from inference.common.errors import UserError
from inference.imaging.dicom.deidentification import BODY_PARTS, VIEWS

_DATE_WIDGET = forms.DateInput({"type": "date"})
_ANY_CHOICE = ("", "Any")


class SearchForm(forms.Form):
    accession = forms.CharField(label="Accession number", required=False)
    patient = forms.CharField(label="Patient ID", required=False)
    since = forms.DateField(label="From", required=False, widget=_DATE_WIDGET)
    until = forms.DateField(label="To", required=False, widget=_DATE_WIDGET)


class PullForm(forms.Form):
    accessions = forms.CharField(
        label="Accession numbers",
        help_text="One on each line. Their radiographs are de-identified and imported.",
        widget=forms.Textarea({"rows": 9}),
    )

    def clean_accessions(self) -> list[str]:
        accessions = [value.strip() for value in re.split(r"[\r\n\t,;]", self.cleaned_data["accessions"])]
        if not any(accessions):
            raise forms.ValidationError("Give at least one accession number.")
        return list(filter(None, accessions))


class RouteForm(forms.Form):
    modality = forms.ChoiceField(
        choices=[_ANY_CHOICE, *((name, name) for name in RADIOGRAPH_MODALITIES)], required=False
    )
    body_part = forms.ChoiceField(
        choices=[_ANY_CHOICE, *((name, name.title()) for name in sorted(BODY_PARTS))],
        required=False,
        initial="CHEST",
    )
    view = forms.ChoiceField(choices=[_ANY_CHOICE, *((name, name) for name in sorted(VIEWS))], required=False)


def _render_page(request: HttpRequest, project: Project, **extra_context: Any) -> HttpResponse:
    context = {
        "project": project,
        "config": get_pacs_config(),
        "search_form": SearchForm(),
        "pull_form": PullForm(),
        "route_form": RouteForm(),
        "routes": PacsRoute.objects.filter(project=project).order_by("pk"),
        "job": transfers.run_send_job.get_jobs().filter(project=project).last(),
        "studies": None,
    }
    return render(request, "exchange/pacs.html", context | extra_context)


def _get_integer_field(request: HttpRequest, name: str) -> int:
    value = request.POST.get(name, "")
    return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else 0


@require_GET
@project_view(Role.ADMIN)
def show_pacs_page(request: HttpRequest, project: Project) -> HttpResponse:
    return _render_page(request, project)


@require_POST
@project_view(Role.ADMIN)
def search_studies(request: HttpRequest, project: Project) -> HttpResponse:
    form, offset = SearchForm(request.POST), _get_integer_field(request, "offset")
    if form.is_valid():
        try:
            datasets = transfers.connect_archive().search(
                Query(**form.cleaned_data), offset=offset, limit=transfers.PAGE_SIZE
            )
        except UserError as error:
            form.add_error(None, str(error))
        else:
            record_audit_event("searched the PACS", user=get_request_user(request), project_id=project.pk)
            studies = transfers.filter_radiograph_studies(datasets)
            next_offset = offset + len(datasets) if len(datasets) == transfers.PAGE_SIZE else None
            return _render_page(request, project, search_form=form, studies=studies, next_offset=next_offset)
    return _render_page(request, project, search_form=form)


@require_POST
@project_view(Role.ADMIN)
def pull_studies(request: HttpRequest, project: Project) -> HttpResponse:
    form = PullForm(
        {"accessions": request.POST.get("accessions") or "\n".join(request.POST.getlist("chosen"))}
    )
    if not form.is_valid():
        return _render_page(request, project, pull_form=form)
    return redirect_to_report(
        request, *transfers.start_pull(project=project, user=get_request_user(request), **form.cleaned_data)
    )


@require_POST
@project_view(Role.ADMIN)
def send_reads(request: HttpRequest, project: Project) -> HttpResponse:
    transfers.run_send_job.enqueue(project=project, user=get_request_user(request))
    return redirect("pacs", project.slug)


@require_POST
@project_view(Role.ADMIN)
def update_routes(request: HttpRequest, project: Project) -> HttpResponse:
    if "remove" in request.POST:
        transfers.remove_route(
            project=project, user=get_request_user(request), pk=_get_integer_field(request, "remove")
        )
    elif (form := RouteForm(request.POST)).is_valid():
        transfers.add_route(project=project, user=get_request_user(request), **form.cleaned_data)
    return redirect("pacs", project.slug)
