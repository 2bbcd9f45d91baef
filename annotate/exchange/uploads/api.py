"""API views for resumable uploads."""

from django.http import HttpRequest
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.requests import get_request_user
from annotate.common.http import parse_request_body
from annotate.exchange.models import Upload
from annotate.exchange.uploads import spool
from annotate.exchange.uploads.schemas import (
    ChunkReceipt,
    UploadConflictResponse,
    UploadRequest,
    UploadSession,
)
from annotate.exchange.uploads.single_file import get_report_url, set_report_key_cookie
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, project_view
from inference.common.errors import UserError

MAX_CHUNK_BYTES = 16 * 2**20


def get_upload(request: HttpRequest, pk: int) -> Upload:
    return get_in_project(Upload.objects.all(), get_request_user(request), Role.ADMIN, pk=pk)


@extend_schema(request=UploadRequest, responses=UploadSession)
@api_view(["POST"])
@project_view(Role.ADMIN)
def create_upload(request: Request, project: Project) -> Response:
    """Start an upload of the listed files. Repeating the same request resumes it."""
    upload = spool.start_upload(
        project=project,
        user=get_request_user(request),
        request=parse_request_body(request, UploadRequest),
    )
    manifest = spool.read_manifest(upload)
    session = UploadSession(
        id=upload.pk, received=spool.get_received_sizes(upload), key=manifest.key, page=get_report_url(upload)
    )
    response = Response(session.to_json())
    set_report_key_cookie(request, response, upload, manifest.key)
    return response


@extend_schema(
    request={"application/octet-stream": OpenApiTypes.BINARY},
    parameters=[OpenApiParameter("offset", int, description="Where in the file this piece starts.")],
    responses={200: ChunkReceipt, 409: UploadConflictResponse},
)
@api_view(["PUT"])
def upload_chunk(request: Request, pk: int, number: int) -> Response:
    """Append up to 16 MB to the file with the zero-based index `number`."""
    upload = get_upload(request, pk)
    offset = request.query_params.get("offset", "0")
    if not (offset.isascii() and offset.isdigit() and len(offset) < 16):
        raise UserError("The offset must be a number of bytes.")
    content = request.stream.read(MAX_CHUNK_BYTES + 1) if request.stream else b""
    if len(content) > MAX_CHUNK_BYTES:
        raise UserError(f"Send a file in pieces of up to {MAX_CHUNK_BYTES // 2**20} MB.")
    return Response(
        ChunkReceipt(
            received=spool.append_chunk(upload=upload, file_index=number, offset=int(offset), chunk=content)
        ).to_json()
    )
