"""Gold set pages. Reviewers can view sets; admins sample and freeze them."""

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.common.csv_responses import build_csv_response
from annotate.common.http import get_form_data
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.studies.gold_sets import sampling
from annotate.studies.gold_sets.flow_table import build_flow_table
from annotate.studies.gold_sets.forms import SamplingForm
from annotate.studies.gold_sets.freezing import compute_set_checksum, freeze_gold_set
from annotate.studies.gold_sets.selectors import format_erasure_note
from annotate.studies.gold_sets.strata import STRATA
from inference.common.errors import UserError

PAGE_SIZE = 100


@require_GET
@project_view(Role.REVIEWER)
def list_gold_sets(request: HttpRequest, project: Project) -> HttpResponse:
    is_included = Q(members__left_out="")
    sets = project.gold_sets.annotate(
        films=Count("members", filter=is_included),
        approved=Count("members", filter=is_included & Q(members__case__gold__isnull=False)),
    )
    return render(request, "studies/gold_sets/list.html", {"project": project, "sets": sets.order_by("-id")})


@require_http_methods(["GET", "POST"])
@project_view(Role.ADMIN)
def create_gold_set(request: HttpRequest, project: Project) -> HttpResponse:
    form = SamplingForm(get_form_data(request), project)
    if form.is_valid():
        fields = dict(form.cleaned_data)
        try:
            gold_set = sampling.sample_gold_set(
                project=project,
                user=get_request_user(request),
                blind_only=not fields.pop("take_aided"),
                **fields,
            )
        except UserError as error:
            form.add_error(None, str(error))
        else:
            return redirect("gold-set", project.slug, gold_set.pk)
    counts_by_split = dict(project.cases.values_list("image__subject__split").annotate(Count("id")))
    return render(
        request, "studies/gold_sets/create.html", {"project": project, "form": form, "there": counts_by_split}
    )


@require_GET
@project_view(Role.REVIEWER)
def show_gold_set(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    gold_set = get_object_or_404(project.gold_sets, pk=pk)
    flow = build_flow_table(gold_set)
    context = {
        "project": project,
        "set": gold_set,
        "flow": flow,
        "page": Paginator(flow.statuses, PAGE_SIZE).get_page(request.GET.get("page")),
        "balanced_by": [STRATA[name].title.lower() for name in gold_set.strata],
        "erasure": format_erasure_note(gold_set),
        "checksum_now": compute_set_checksum(entry.member.digest for entry in flow.included),
    }
    return render(request, "studies/gold_sets/detail.html", context)


@require_GET
@project_view(Role.REVIEWER)
def download_flow_table(request: HttpRequest, project: Project, pk: int) -> StreamingHttpResponse:
    gold_set = get_object_or_404(project.gold_sets, pk=pk)
    rows, step = [], ""
    for title, image_count, is_substep in build_flow_table(gold_set).steps:
        step = step if is_substep else title
        rows.append((step, title if is_substep else "", image_count))
    record_audit_event(
        "exported a flow table", user=get_request_user(request), project_id=project.pk, detail=gold_set.name
    )
    return build_csv_response(f"{project.slug}-flow-{pk}.csv", ("step", "of which", "films"), rows)


@require_POST
@project_view(Role.ADMIN)
def update_gold_set(request: HttpRequest, project: Project, pk: int, action: str) -> HttpResponse:
    gold_set, user = get_object_or_404(project.gold_sets, pk=pk), get_request_user(request)
    try:
        if action == "discard":
            sampling.discard_gold_set(gold_set=gold_set, user=user)
            messages.success(
                request, f"“{gold_set.name}” was discarded. Its {project.noun}s keep their reads."
            )
            return redirect("gold-sets", project.slug)
        if action == "freeze":
            freeze_gold_set(gold_set=gold_set, user=user)
        elif added := sampling.replace_ineligible_members(gold_set=gold_set, user=user):
            messages.success(request, f"{added} {project.noun}{pluralize(added)} came in.")
        else:
            messages.warning(request, f"No eligible {project.noun} is left to draw in their place.")
    except UserError as error:
        messages.error(request, str(error))
    return redirect("gold-set", project.slug, pk)
