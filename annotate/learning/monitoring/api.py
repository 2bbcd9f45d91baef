"""API routes for report agreement, the worklist, omitted devices and draft sentences."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.requests import get_request_user
from annotate.learning.monitoring import services
from annotate.learning.monitoring.forms import DEFAULT_DAYS, TimeWindowForm
from annotate.learning.monitoring.schemas import DraftSentence, ReportAgreement, WorklistPage
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, project_view
from annotate.reading.models import Case
from inference.common.errors import UserError

DAYS_PARAMETER = OpenApiParameter(
    "days", int, description=f"Since import; {DEFAULT_DAYS} unless given, and 0 for all."
)
PAGE_PARAMETER = OpenApiParameter("page", int)


@extend_schema(parameters=[DAYS_PARAMETER], responses=ReportAgreement)
@api_view(["GET"])
@project_view(Role.ADMIN)
def get_report_agreement(request: Request, project: Project) -> Response:
    """Return the agreement between each case's first prediction and its report."""
    since = TimeWindowForm(request.GET).get_start_time()
    return Response(services.build_report_agreement(project=project, since=since).model_dump(mode="json"))


@extend_schema(parameters=[DAYS_PARAMETER, PAGE_PARAMETER], responses=WorklistPage)
@api_view(["GET"])
@project_view(Role.ADMIN)
def list_worklist_entries(request: Request, project: Project, omitted: bool) -> Response:
    """List the worklist, severe malpositions first, or the cases whose report omits a device."""
    page_number = request.GET.get("page", "1")
    listing, page = services.view_worklist(
        project=project,
        user=get_request_user(request),
        since=TimeWindowForm(request.GET).get_start_time(),
        page_number=page_number,
        omissions=omitted,
    )
    if page_number != str(page.number):
        raise UserError(f"page is a number from 1 to {listing.pages}.")
    return Response(listing.model_dump(mode="json"))


@extend_schema(responses=DraftSentence)
@api_view(["GET"])
def get_draft_sentence(request: Request, pk: int) -> Response:
    """Return a draft sentence for the case's report, from the approved read or else from the prediction."""
    user = get_request_user(request)
    project = get_in_project(Case.objects.all(), user, Role.ADMIN, pk=pk).project
    sentence = services.view_draft_sentence(project=project, user=user, case_id=pk)
    return Response(sentence.model_dump(mode="json"))
