"""The annotation API's routes for clips and recordings: frames, M-mode images and contour tracking."""

from django.http.response import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from pydantic import BaseModel
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.requests import get_request_user
from annotate.common.http import parse_request_body
from annotate.images.delivery import clips
from annotate.reading.annotation.api import get_case
from annotate.reading.annotation.clip_serializers import serialize_tracking
from annotate.reading.annotation.schemas import FrameRangeQuery, MModeQuery, TrackingProgress, TrackingRequest
from annotate.reading.annotation.tracking import track_draft
from annotate.reading.blinding import get_read, unblind_case
from inference.common.errors import UserError, parse_model
from inference.imaging.types import MediaType

FIRST_CHUNK_S = 0.05
CHUNK_S = 0.4


def _build_query_parameters(model: type[BaseModel]) -> list[OpenApiParameter]:
    return [
        OpenApiParameter(name, int if field.annotation is int else float, required=field.is_required())
        for name, field in model.model_fields.items()
    ]


@extend_schema(
    parameters=_build_query_parameters(FrameRangeQuery), responses={(200, "*/*"): OpenApiTypes.BINARY}
)
@api_view(["GET"])
def get_frames(request: Request, pk: int) -> HttpResponseBase:
    """Return a clip's frame `first` as PNG or, with `count`, concatenated frames that end at `Frame-Ends`.

    A recording's frame consists of the lengths of two JPEGs as little-endian 32-bit integers, the video
    JPEG, the ultrasound JPEG, and the poses as JSON.
    """
    case = get_case(request, pk)
    query = parse_model(FrameRangeQuery, request.query_params.dict())
    phantom = case.project.phantom if case.image.media_type is MediaType.RECORDING else None
    return clips.build_frames_response(case.image, query.first, query.count, phantom)


@extend_schema(
    parameters=_build_query_parameters(MModeQuery), responses={(200, "image/png"): OpenApiTypes.BINARY}
)
@api_view(["GET"])
def get_m_mode(request: Request, pk: int) -> HttpResponseBase:
    """Return a clip's M-mode image: the intensities along a line, against time."""
    image = get_case(request, pk).image
    query = parse_model(MModeQuery, request.query_params.dict())
    line = ((query.x0, query.y0), (query.x1, query.y1))
    return clips.build_m_mode_response(image, line, query.start_s, query.end_s)


@extend_schema(request=TrackingRequest, responses=TrackingProgress)
@api_view(["POST"])
def track_read(request: Request, pk: int) -> Response:
    """Return a read's tracked outlines and curves. For a draft, repeat the request until `waiting` is 0."""
    user = get_request_user(request)
    read = get_read(user, pk)
    body = parse_request_body(request, TrackingRequest)
    if read.case.image.media_type is not MediaType.CLIP or read.case.image.held:
        raise UserError("Only a clip that readers may see can be followed.")
    if read.author_id != user.pk:
        unblind_case(case=read.case, user=user)
    read = track_draft(read=read, time_limit_s=FIRST_CHUNK_S if body.quickly else CHUNK_S)
    return Response(serialize_tracking(read, body.known).to_json())
