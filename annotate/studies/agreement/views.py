"""The agreement page and its CSV downloads."""

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.common.csv_responses import build_csv_response
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.studies.agreement import visibility
from annotate.studies.agreement.metrics import Agreement
from annotate.studies.agreement.pairs import RECORDINGS_HEADER, TABLE_HEADER, StoredPairs
from inference.imaging.types import MediaType


def _is_unaided_only(request: HttpRequest) -> bool:
    return request.GET.get("reads") == "unaided"


def _load_visible_pairs(request: HttpRequest, project: Project) -> StoredPairs:
    return StoredPairs(
        visibility.get_visible_cases(project, get_request_user(request)),
        unaided_only=_is_unaided_only(request),
    )


@require_http_methods(["GET", "POST"])
@project_view(Role.REVIEWER)
def show_agreement(request: HttpRequest, project: Project) -> HttpResponse:
    user = get_request_user(request)
    blinded_cases = visibility.get_blinded_cases(project, user)
    if request.method == "POST":
        visibility.recuse_from_cases(
            project=project, cases=blinded_cases, user=user, action="gave up reading cases to see agreement"
        )
        return redirect("agreement", project.slug)
    stored_pairs = _load_visible_pairs(request, project)
    context = {
        "project": project,
        "stored": stored_pairs,
        "unaided": _is_unaided_only(request),
        "waiting": blinded_cases.count(),
        "excluded": project.cases.filter(excluded=True).count(),
    }
    if len(stored_pairs):
        agreement = Agreement(project, stored_pairs)
        patients = len(set(agreement.panel.patients.tolist()))
        context |= {"agreement": agreement, "plots": agreement.build_plots(), "patients": patients}
    return render(request, "studies/agreement.html", context)


@require_GET
@project_view(Role.REVIEWER)
def download_metrics(request: HttpRequest, project: Project) -> StreamingHttpResponse:
    stored_pairs, scores = _load_visible_pairs(request, project), []
    if len(stored_pairs):
        agreement = Agreement(project, stored_pairs)
        scores = [*agreement.scores, *agreement.by_readers]
    record_audit_event("downloaded agreement figures", user=get_request_user(request), project_id=project.pk)
    rows = (
        [score.group, score.title, score.unit, score.value, score.low, score.high, score.n]
        for score in scores
    )
    return build_csv_response(
        f"{project.slug}-agreement.csv", ("about", "figure", "unit", "value", "low_95", "high_95", "n"), rows
    )


@require_POST
@project_view(Role.REVIEWER)
def download_pairs(request: HttpRequest, project: Project) -> StreamingHttpResponse:
    """Download per-case differences. The user is recused from these cases, even if approval is withdrawn."""
    user = get_request_user(request)
    compared = visibility.get_visible_cases(project, user).filter(pairs__independent=True).distinct()
    visibility.recuse_from_cases(
        project=project, cases=compared, user=user, action="downloaded readers' differences"
    )
    stored_pairs = StoredPairs(compared.filter(recusals__user=user), unaided_only=_is_unaided_only(request))
    of_recordings = project.protocol.media_type is MediaType.RECORDING
    header, rows = (
        RECORDINGS_HEADER if of_recordings else TABLE_HEADER,
        stored_pairs.iterate_table_rows(of_recordings=of_recordings),
    )
    return build_csv_response(f"{project.slug}-reader-pairs.csv", header, list(rows))
