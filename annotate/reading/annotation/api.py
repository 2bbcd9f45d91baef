"""The annotation API, used by the workstation and by scripts."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import PermissionDenied
from django.http import FileResponse, Http404
from django.http.response import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.models import User
from annotate.accounts.requests import get_request_user
from annotate.common.http import ConflictError, IncompleteReadError, parse_request_body
from annotate.images.delivery import radiographs
from annotate.projects.models import Project, Role
from annotate.projects.permissions import get_in_project, get_user_projects, project_view
from annotate.reading.annotation import drafts, measurements
from annotate.reading.annotation.orientation import correct_orientation
from annotate.reading.annotation.queue import attach_suggestion, claim_next_read
from annotate.reading.annotation.schemas import (
    CalibrationRequest,
    OrientationRequest,
    ReadDetail,
    ReadErrorResponse,
    SaveDraftRequest,
    SavedRead,
    SkipRequest,
    SubmitRequest,
)
from annotate.reading.annotation.serializers import (
    serialize_case_image,
    serialize_project,
    serialize_read,
    serialize_saved_read,
)
from annotate.reading.annotation.tracking import track_draft
from annotate.reading.blinding import get_read, open_read
from annotate.reading.models import Case, Read
from annotate.reading.schemas import CaseImage, ProjectDetail, ProjectList
from inference.common.errors import UserError
from inference.shapes.shape import AnnotationSet

SAVE_TRACKING_TIME_LIMIT_S = 15
SAVE_RESPONSES = {200: SavedRead, 400: ReadErrorResponse, 409: ReadErrorResponse}


def get_case(request: Request, pk: int, role: Role = Role.READER) -> Case:
    """Return case `pk` if the caller has at least `role` in its project."""
    return get_in_project(Case.objects.select_related("image"), get_request_user(request), role, pk=pk)


def build_read_response(read: Read, user: User) -> Response:
    """Open `read` for `user`, which records what they are shown, and return it as a `ReadDetail`."""
    open_read(read=read, user=user)
    return Response(serialize_read(read, user).to_json())


@extend_schema(operation_id="projects_list", responses=ProjectList)
@api_view(["GET"])
def list_projects(request: Request) -> Response:
    """List the caller's projects."""
    projects = get_user_projects(get_request_user(request)).order_by("slug")
    return Response([serialize_project(project).to_json() for project in projects])


@extend_schema(responses=ProjectDetail)
@api_view(["GET"])
@project_view(Role.READER)
def get_project_detail(request: Request, project: Project) -> Response:
    """Return a project's instructions, labels and questions."""
    return Response(serialize_project(project).to_json())


@extend_schema(request=None, responses={200: ReadDetail, 204: None})
@api_view(["POST"])
@project_view(Role.READER)
def claim_next_case(request: Request, project: Project) -> Response:
    """Return the caller's unfinished draft, or a new draft of the next case. 204 if the queue is empty."""
    user = get_request_user(request)
    if read := claim_next_read(project=project, user=user):
        return build_read_response(read, user)
    return Response(status=204)


@extend_schema(methods=["GET"], responses=ReadDetail)
@extend_schema(methods=["PUT"], request=SaveDraftRequest, responses=SAVE_RESPONSES)
@api_view(["GET", "PUT"])
def get_or_save_read(request: Request, pk: int) -> Response:
    """Return a read, or save a draft. 409 if `revision` is stale or the read was submitted."""
    user = get_request_user(request)
    read = get_read(user, pk)
    if request.method != "PUT":
        return build_read_response(read, user)
    body = parse_request_body(request, SaveDraftRequest)
    with _attach_read_to_errors(user, pk):
        read = drafts.save_draft(
            read=read, user=user, revision=body.revision, annotations=body, seconds=body.seconds
        )
    if body.follow:
        track_draft(read=read, time_limit_s=SAVE_TRACKING_TIME_LIMIT_S)
    return Response(serialize_saved_read(read).to_json())


@contextmanager
def _attach_read_to_errors(user: User, pk: int) -> Iterator[None]:
    """Add the current state of read `pk` to an error response, so that the client can retry from it."""
    try:
        yield
    except (ConflictError, IncompleteReadError) as error:
        error.details["read"] = serialize_saved_read(get_read(user, pk)).to_json()
        raise


@extend_schema(request=SubmitRequest, responses=SAVE_RESPONSES)
@api_view(["POST"])
def submit_read(request: Request, pk: int) -> Response:
    """Submit a draft. If it is incomplete, the 400 response lists the errors in `missing`."""
    user = get_request_user(request)
    read = get_read(user, pk)
    body = parse_request_body(request, SubmitRequest)
    updated_fields = {name: getattr(body, name) for name in body.model_fields_set & {"shapes", "answers"}}
    with _attach_read_to_errors(user, pk):
        if not updated_fields:
            read = drafts.submit_draft(read=read, user=user, revision=body.revision)
        elif body.revision is None:
            raise UserError(
                "revision is required when shapes or answers are sent. Send the draft's revision."
            )
        else:
            stored_fields = {"shapes": read.shapes, "answers": read.answers}
            annotations = AnnotationSet.model_validate(stored_fields | updated_fields)
            read = drafts.save_and_submit(
                read=read, user=user, revision=body.revision, annotations=annotations, seconds=body.seconds
            )
    return Response(serialize_saved_read(read).to_json())


@extend_schema(request=None, responses=ReadDetail)
@api_view(["POST"])
def get_suggestion(request: Request, pk: int) -> Response:
    """Return a draft that `awaits_model`, with the model's suggestion if one now exists."""
    user = get_request_user(request)
    read = get_read(user, pk)
    if read.author_id != user.pk:
        raise PermissionDenied(drafts.NOT_AUTHOR_MESSAGE)
    return build_read_response(attach_suggestion(read=read), user)


@extend_schema(request=SkipRequest, responses=SavedRead)
@api_view(["POST"])
def skip_read(request: Request, pk: int) -> Response:
    """Release a case to other readers or, with `flag`, send it to a reviewer."""
    user = get_request_user(request)
    read = get_read(user, pk)
    body = parse_request_body(request, SkipRequest)
    read = drafts.skip_draft(read=read, user=user, reason=body.reason, flag=body.flag)
    return Response(serialize_saved_read(read).to_json())


@extend_schema(request=None, responses=ReadDetail)
@api_view(["POST"])
def revise_read(request: Request, pk: int) -> Response:
    """Start a draft that will replace the caller's submitted read. Allowed until the case is reviewed."""
    user = get_request_user(request)
    return build_read_response(drafts.start_revision(read=get_read(user, pk), user=user), user)


def _get_adjustable_case(request: Request, pk: int) -> Case:
    """Return case `pk` if the caller has a draft of it while it is open, or is a reviewer."""
    case = get_case(request, pk)
    user_drafts = case.reads.filter(author=get_request_user(request), state=Read.State.DRAFT)
    if case.state not in Case.CLOSED and user_drafts.exists():
        return case
    return get_case(request, pk, Role.REVIEWER)


@extend_schema(request=OrientationRequest, responses=CaseImage)
@api_view(["POST"])
def set_orientation(request: Request, pk: int) -> Response:
    """Correct the orientation of a case's image and remeasure its reads. For its reader or a reviewer."""
    case = _get_adjustable_case(request, pk)
    body = parse_request_body(request, OrientationRequest)
    case = correct_orientation(case=case, user=get_request_user(request), orientation=body.orientation)
    return Response(serialize_case_image(case).to_json())


@extend_schema(request=CalibrationRequest, responses=CaseImage)
@api_view(["POST"])
def calibrate_case(request: Request, pk: int) -> Response:
    """Set a case's scale from a known length, or confirm the stored one. For its reader or a reviewer."""
    case = _get_adjustable_case(request, pk)
    body = parse_request_body(request, CalibrationRequest)
    case = measurements.set_calibration(
        case=case, user=get_request_user(request), endpoints=body.points, length_mm=body.length_mm
    )
    return Response(serialize_case_image(case, case.suggestion if case.shows_model else None).to_json())


@extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
@api_view(["GET"])
def get_case_image(request: Request, pk: int, kind: str) -> HttpResponseBase:
    """Return a case's `thumbnail` or `preview` as JPEG, or its `pixels` as DICOM, without annotations."""
    return radiographs.build_image_response(request, get_case(request, pk).image, kind)


@extend_schema(responses={(200, "image/png"): OpenApiTypes.BINARY})
@api_view(["GET"])
def get_probability_map(request: Request, pk: int) -> HttpResponseBase:
    """Return the model's line probability map, to the author of a read that started from its suggestion."""
    case = get_case(request, pk)
    read = case.reads.filter(author=get_request_user(request), suggestion__probability_map__gt="").last()
    if case.image.held or not (read and read.suggestion):
        raise Http404("No model has marked this case for you.")
    return FileResponse(read.suggestion.probability_map.open(), content_type="image/png")
