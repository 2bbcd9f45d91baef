"""The root URL configuration."""

from django.http import HttpRequest
from django.urls import include, path
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, permission_classes
from rest_framework.permissions import AllowAny
from rest_framework.response import Response

from webapp.health import report_health


@extend_schema(exclude=True)
@api_view(["GET"])
@permission_classes([AllowAny])
def get_api_schema(request: HttpRequest) -> Response:
    return Response(SchemaGenerator().get_schema(public=True))


urlpatterns = [
    path("health/", report_health, name="health"),
    path("api/schema/", get_api_schema, name="schema"),
    path("", include("annotate.accounts.urls")),
    path("", include("annotate.jobs.urls")),
    path("", include("annotate.reading.urls")),
    path("", include("annotate.findings.urls")),
    path("", include("annotate.dashboard.urls")),
    path("", include("annotate.studies.urls")),
    path("", include("annotate.learning.urls")),
    path("", include("annotate.exchange.urls")),
    path("", include("annotate.tutor.urls")),
]
