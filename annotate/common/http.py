"""Request parsing and error handling that HTML views and the API share."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, QueryDict
from pydantic import BaseModel
from pydantic_core import from_json
from rest_framework import exceptions
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request
from rest_framework.response import Response

from inference.common.errors import UserError, parse_model


class ConflictError(UserError):
    """A valid request that conflicts with the current state (409). `details` are added to the response."""

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details


class IncompleteReadError(UserError):
    """A read that cannot be submitted. `missing` has a message for each unmet requirement."""

    def __init__(self, missing: list[str]) -> None:
        super().__init__(" ".join(missing))
        self.details: dict[str, Any] = {"missing": missing}


def get_form_data(request: HttpRequest) -> QueryDict | None:
    """Return the POST data to bind a form to, or None for an unbound form."""
    return request.POST if request.method == "POST" else None


def parse_request_body[Body: BaseModel](request: Request, model: type[Body]) -> Body:
    return parse_model(model, request.data)


class JsonParser(JSONParser):
    """A JSON parser that limits nesting depth. Django limits the body's size."""

    def parse(
        self, stream: IO[Any], media_type: str | None = None, parser_context: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return from_json(stream.read(), allow_inf_nan=False)
        except ValueError as error:
            raise exceptions.ParseError(f"The request is not JSON: {error}.") from None


class JsonContentNegotiation(DefaultContentNegotiation):
    """Ignores the `Accept` header, so that routes that return images or files never respond with 406."""

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


def handle_api_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Convert `UserError` to a 400 or 409 response, and delegate other exceptions to DRF."""
    # Imported here, because `rest_framework.views` imports the classes above through the settings.
    from rest_framework.views import exception_handler

    if isinstance(error, RequestDataTooBig):
        error = UserError(f"The request is larger than {settings.DATA_UPLOAD_MAX_MEMORY_SIZE // 2**20} MB.")
    if isinstance(error, UserError):
        status = 409 if isinstance(error, ConflictError) else 400
        return Response({"detail": str(error), **getattr(error, "details", {})}, status=status)
    return exception_handler(error, context)
