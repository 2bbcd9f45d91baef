"""The case list. It shows each case's state but no reads, so it does not affect blinding."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user
from annotate.common.pagination import FilterForm
from annotate.dashboard.schemas import CasePage, CaseRow
from annotate.dashboard.services import assign_cases
from annotate.images.models import Split
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.reading.models import Case, Read
from annotate.reading.review import services
from inference.common.errors import UserError

PAGE_SIZE = 30
ANY = [("", "Any")]
LOOKUPS = {"state": "state", "split": "image__subject__split", "assigned": "assigned_to", "number": "pk"}
COLUMNS = {
    "id": "id",
    "state": "state",
    "readers_wanted": "readers_wanted",
    "flag": "flag",
    "split": "image__subject__split",
    "view": "image__view",
    "held": "image__held",
    "simulated": "image__simulated",
    "assigned_to": "assigned_to__username",
}


def get_project_readers(project: Project) -> QuerySet[User]:
    readers = project.memberships.filter(active=True, role__gte=Role.READER)
    return User.objects.filter(memberships__in=readers).order_by("username")


class CaseFilters(FilterForm):
    state = forms.ChoiceField(required=False, choices=ANY + Case.State.choices)
    split = forms.ChoiceField(required=False, choices=ANY + Split.choices)
    assigned = forms.ModelChoiceField(
        User.objects.none(), label="Assigned to", required=False, empty_label="Any"
    )
    number = forms.IntegerField(label="Case number", required=False, min_value=1)
    order = forms.ChoiceField(
        required=False, choices=[("oldest", "Oldest first"), ("newest", "Newest first")]
    )
    flagged = forms.BooleanField(required=False)

    def __init__(self, data: QueryDict, project: Project) -> None:
        super().__init__(data)
        self.project = project
        self.fields["assigned"].queryset = get_project_readers(project)  # type: ignore[attr-defined]

    def get_case_page(self) -> tuple[list[dict[str, Any]], int | None]:
        """Return one page of case rows, and the cursor of the next page."""
        selected = self.get_selected_filters()
        cases = self.project.cases.filter(
            **{lookup: selected[name] for name, lookup in LOOKUPS.items() if name in selected}
        )
        if selected["flagged"]:
            cases = cases.exclude(flag="")
        page = self.get_page(
            cases.only("id", "project"), size=PAGE_SIZE, newest_first=selected.get("order") == "newest"
        )
        ids = [case.pk for case in page.rows]
        reads = dict(
            Read.objects.filter_current().filter(case__in=ids).values_list("case").annotate(Count("id"))
        )
        rows = {row[0]: row for row in Case.objects.filter(pk__in=ids).values_list(*COLUMNS.values())}
        return [
            dict(zip(COLUMNS, rows[pk], strict=True), reads=reads.get(pk, 0)) for pk in ids if pk in rows
        ], page.after


class BulkForm(forms.Form):
    action = forms.ChoiceField(
        label="With the ticked cases",
        choices=[("assign", "Assign"), ("add_reader", "Ask for one more reader"), ("exclude", "Exclude")],
    )
    to = forms.ModelChoiceField(User.objects.none(), label="Assign to", required=False, empty_label="Anyone")
    reason = forms.CharField(label="Reason to exclude", required=False, max_length=500)

    def __init__(self, data: QueryDict | None, project: Project) -> None:
        super().__init__(data)
        self.fields["to"].queryset = get_project_readers(project)  # type: ignore[attr-defined]


@require_GET
@project_view(Role.REVIEWER)
def show_cases(request: HttpRequest, project: Project) -> HttpResponse:
    filters = CaseFilters(request.GET, project)
    rows, after = filters.get_case_page()
    for row in rows:
        row |= {"state_title": Case.State(row["state"]).label, "split_title": Split(row["split"]).label}
    context = {
        "project": project,
        "filters": filters,
        "cases": rows,
        "after": after,
        "bulk": BulkForm(None, project),
    }
    return render(request, "dashboard/cases.html", context)


@extend_schema(
    parameters=[
        OpenApiParameter("state", enum=Case.State.values),
        OpenApiParameter("split", enum=Split.values),
        OpenApiParameter("assigned", int, description="The ID of the user that the cases are assigned to."),
        OpenApiParameter("number", int, description="A case ID."),
        OpenApiParameter("flagged", bool),
        OpenApiParameter("order", enum=["oldest", "newest"]),
        OpenApiParameter("after", int, description="The `after` of the page before."),
    ],
    responses=CasePage,
)
@api_view(["GET"])
@project_view(Role.REVIEWER)
def list_cases(request: Request, project: Project) -> Response:
    """List one page of the project's cases."""
    rows, after = CaseFilters(request.query_params, project).get_case_page()
    return Response(CasePage(cases=[CaseRow(**row) for row in rows], after=after).to_json())


@require_POST
@project_view(Role.ADMIN)
def update_cases(request: HttpRequest, project: Project) -> HttpResponse:
    form, user = BulkForm(request.POST, project), get_request_user(request)
    selected_ids = [int(pk) for pk in request.POST.getlist("case") if pk.isdecimal() and len(pk) < 18]
    if not form.is_valid() or not selected_ids:
        raise UserError("Tick some cases, and choose what to do with them.")
    action, reason = form.cleaned_data["action"], form.cleaned_data["reason"]
    changed_count, errors = 0, set()
    if action == "assign":
        changed_count = assign_cases(
            case_ids=selected_ids, project=project, assignee=form.cleaned_data["to"], actor=user
        )
        if changed_count < len(selected_ids):
            errors.add("A case is not assigned once it is decided, or to someone who has read or seen it.")
    for case in project.cases.filter(pk__in=selected_ids) if action != "assign" else ():
        try:
            if action == "exclude":
                services.exclude_case(case=case, reviewer=user, reason=reason)
            else:
                services.add_reader(case=case, reviewer=user)
            changed_count += 1
        except (UserError, PermissionDenied) as error:
            errors.add(str(error))
    level = messages.SUCCESS if changed_count == len(selected_ids) else messages.WARNING
    messages.add_message(
        request,
        level,
        f"{changed_count} of {len(selected_ids)} case{pluralize(len(selected_ids))} changed. "
        + " ".join(sorted(errors)),
    )
    return redirect(f"{reverse('cases', args=[project.slug])}?{request.GET.urlencode()}")
