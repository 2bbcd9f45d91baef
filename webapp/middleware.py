"""Middleware that renders error pages and disables caching by default."""

import logging
from collections.abc import Callable
from typing import Any

from django.db import DatabaseError, InterfaceError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from annotate.common.infrastructure_errors import classify_infrastructure_error
from inference.common.errors import UserError

logger = logging.getLogger(__name__)


class PageMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def process_view(self, request: HttpRequest, view: Any, *arguments: Any) -> HttpResponse | None:
        """Load the user here, because Django reports a database error in later middleware as a 500."""
        try:
            bool(request.user.is_authenticated)
        except (DatabaseError, InterfaceError, OSError) as error:
            return self.process_exception(request, error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, UserError):
            return render(request, "refused.html", {"message": str(error)}, status=400)
        if cause := classify_infrastructure_error(error):
            logger.error("%s (%s)", cause.message, type(error).__name__)
            response: HttpResponse
            if request.path.startswith("/api/"):
                response = JsonResponse({"detail": cause.message}, status=503)
            else:
                # Rendered without the request, whose context processors would query the user.
                response = HttpResponse(render_to_string("503.html", {"message": cause.message}), status=503)
            response["Retry-After"] = "5"
            return response
        return None
