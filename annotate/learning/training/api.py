"""The API route for a model version, which scripts and the live training curves use."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.learning.training.schemas import VersionState
from annotate.learning.versions import get_active_version
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view


@extend_schema(responses=VersionState)
@api_view(["GET"])
@project_view(Role.ADMIN)
def get_version_state(request: Request, project: Project, number: int) -> Response:
    """Return a model version and its training curves so far. Version 0 is the starter model."""
    active = get_active_version(project)
    version = get_object_or_404(project.model_versions, number=number)
    state = VersionState(
        number=number,
        ready=version.is_ready,
        active=version == active,
        job=version.job_id,
        steps=version.steps,
        curve=version.curve,
        sample_curve=version.sample_curve,
    )
    return Response(state.to_json())
