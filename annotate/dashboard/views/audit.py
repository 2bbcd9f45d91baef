"""The audit log page and its CSV download."""

from datetime import date, datetime, time

from django import forms
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_GET

from annotate.accounts.audit import record_audit_event
from annotate.accounts.models import AuditEvent
from annotate.accounts.requests import get_request_user
from annotate.common.csv_responses import build_csv_response
from annotate.common.pagination import FilterForm
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view

PAGE_SIZE = 100


class AuditFilters(FilterForm):
    words = forms.CharField(label="Person or action", required=False, max_length=100)
    case = forms.IntegerField(label="Case number", required=False, min_value=1)
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))

    def filter_events(self, project: Project) -> QuerySet[AuditEvent]:
        selected = self.get_selected_filters()
        events = AuditEvent.objects.filter(project_id=project.pk)
        for word in selected.get("words", "").split():
            events = events.filter(
                Q(user__username__icontains=word) | Q(action__icontains=word) | Q(detail__icontains=word)
            )
        if "case" in selected:
            events = events.filter(case_id=selected["case"])
        if "since" in selected:
            events = events.filter(at__gte=_to_aware_datetime(selected["since"], time.min))
        return (
            events.filter(at__lte=_to_aware_datetime(selected["until"], time.max))
            if "until" in selected
            else events
        )


def _to_aware_datetime(day: date, time_of_day: time) -> datetime:
    return timezone.make_aware(
        datetime.combine(min(max(day, date(1970, 1, 2)), date(9000, 1, 1)), time_of_day)
    )


@require_GET
@project_view(Role.ADMIN)
def show_audit_log(request: HttpRequest, project: Project) -> HttpResponse:
    filters = AuditFilters(request.GET)
    page = filters.get_page(
        filters.filter_events(project).select_related("user"), size=PAGE_SIZE, newest_first=True
    )
    return render(request, "dashboard/audit.html", {"project": project, "filters": filters, "page": page})


@require_GET
@project_view(Role.ADMIN)
def download_audit_log(request: HttpRequest, project: Project) -> StreamingHttpResponse:
    events = AuditFilters(request.GET).filter_events(project).order_by("id")
    record_audit_event("downloaded the audit trail", user=get_request_user(request), project_id=project.pk)
    rows = events.values_list("at", "user__username", "action", "case_id", "detail").iterator()
    return build_csv_response(
        f"{project.slug}-audit.csv", ("time", "person", "action", "case", "detail"), rows
    )
