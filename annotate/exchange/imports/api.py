"""API views that start imports and return their reports."""

import json

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.audit import record_audit_event
from annotate.accounts.requests import get_request_user
from annotate.common.http import parse_request_body
from annotate.common.temporary_directories import create_temporary_directory
from annotate.exchange.imports.pipeline import import_images
from annotate.exchange.imports.schemas import ImportReport, TableImportResult, TablesRequest
from annotate.exchange.imports.tasks import decrypt_import_issues, finish_upload
from annotate.exchange.uploads.api import get_upload
from annotate.exchange.uploads.schemas import (
    UploadConflictResponse,
)
from annotate.jobs.schemas import JobStatus
from annotate.jobs.views import serialize_job
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view


@extend_schema(request=None, responses={200: JobStatus, 409: UploadConflictResponse})
@api_view(["POST"])
def complete_upload(request: Request, pk: int) -> Response:
    """Start the import of a fully received upload."""
    return Response(serialize_job(finish_upload(upload=get_upload(request, pk))))


@extend_schema(parameters=[OpenApiParameter("Upload-Key", str, "header")], responses=ImportReport)
@api_view(["GET"])
def get_import_report(request: Request, pk: int) -> Response:
    """Return the import's job status and, once it has finished, the rejected files and rows."""
    upload = get_upload(request, pk)
    job = upload.job and JobStatus.model_validate(upload.job)
    return Response(
        ImportReport(
            job=job, problems=decrypt_import_issues(upload, request.headers.get("Upload-Key", ""))
        ).to_json()
    )


@extend_schema(request=TablesRequest, responses=TableImportResult)
@api_view(["POST"])
@project_view(Role.ADMIN)
def import_tables(request: Request, project: Project) -> Response:
    """Join report and metadata rows to current or future images. A later report replaces an earlier one."""
    with create_temporary_directory() as directory:
        paths = {}
        for name, rows in parse_request_body(request, TablesRequest):
            if rows:
                paths[name] = directory / f"{name}.jsonl"
                paths[name].write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
        result = import_images(
            project=project, metadata=paths.get("metadata", ()), reports=paths.get("reports", ())
        )
    record_audit_event(
        "sent reports or metadata",
        user=get_request_user(request),
        project_id=project.pk,
        detail=result.format_summary()[0],
    )
    return Response(TableImportResult(counts=+result.counts, problems=result.problems).to_json())
