"""The API route for the findings of a case's report."""

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.requests import get_request_user
from annotate.common.http import parse_request_body
from annotate.findings.corrections import correct_findings, get_report_version, view_report
from annotate.findings.schemas import FindingsCorrectionRequest, ReportFindings
from annotate.projects.models import Role
from annotate.reading.annotation.api import get_case


@extend_schema(methods=["GET"], responses=ReportFindings)
@extend_schema(methods=["PUT"], request=FindingsCorrectionRequest, responses=ReportFindings)
@api_view(["GET", "PUT"])
def get_or_update_findings(request: Request, pk: int) -> Response:
    """Return the tube and line findings of a case's report. PUT replaces all of them."""
    case, user = get_case(request, pk, Role.READER), get_request_user(request)
    if request.method == "PUT":
        body = parse_request_body(request, FindingsCorrectionRequest)
        report = correct_findings(case=case, user=user, findings=body.findings, version=body.version)
    else:
        report = view_report(case=case, user=user)
    response = ReportFindings(
        text=report.text,
        findings=report.parsed_findings,
        evidence=report.evidence,
        version=get_report_version(report),
        corrected_at=report.corrected_at,
    )
    return Response(response.model_dump(mode="json"))
