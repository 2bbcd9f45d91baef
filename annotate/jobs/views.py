"""Status and cancellation of jobs, as JSON and as HTML."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_http_methods
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.requests import get_request_user
from annotate.jobs.models import Job
from annotate.jobs.runner import cancel_job
from annotate.jobs.schemas import JobStatus
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, project_view

MAX_LISTED_JOBS = 50


def serialize_job(job: Job) -> dict[str, Any]:
    return JobStatus.model_validate(job).to_json()


def _get_job(request: HttpRequest | Request, pk: int) -> Job:
    return get_in_project(Job.objects.all(), get_request_user(request), Role.ADMIN, pk=pk)


@extend_schema(responses=JobStatus)
@api_view(["GET"])
def get_job_status(request: Request, pk: int) -> Response:
    """Return a job's state and progress."""
    return Response(serialize_job(_get_job(request, pk)))


@extend_schema(request=None, responses=JobStatus)
@api_view(["POST"])
def request_job_cancellation(request: Request, pk: int) -> Response:
    """Cancel a job. Work that it has completed is not undone."""
    cancel_job(job=_get_job(request, pk))
    return Response(serialize_job(_get_job(request, pk)))


@require_http_methods(["GET", "POST"])
def show_job_progress(request: HttpRequest, pk: int) -> HttpResponse:
    """Render the polled progress bar, which reloads the page when the job ends. POST cancels the job."""
    job = _get_job(request, pk)
    if request.method == "POST":
        cancel_job(job=job)
        job.refresh_from_db()
    response = render(request, "jobs/progress.html", {"job": job})
    if not job.is_open:
        response["HX-Refresh"] = "true"
    return response


@require_GET
@project_view(Role.ADMIN)
def list_jobs(request: HttpRequest, project: Project) -> HttpResponse:
    jobs = (
        project.jobs.select_related("created_by")
        .defer("arguments", "result")
        .order_by("-id")[:MAX_LISTED_JOBS]
    )
    return render(request, "jobs/list.html", {"project": project, "jobs": jobs})
