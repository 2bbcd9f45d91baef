"""The review API."""

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view
from rest_framework.request import Request
from rest_framework.response import Response

from annotate.accounts.requests import get_request_user
from annotate.common.http import parse_request_body
from annotate.projects.models import Project, Role
from annotate.projects.permissions import project_view
from annotate.reading.annotation.api import build_read_response, get_case
from annotate.reading.annotation.schemas import ReadDetail
from annotate.reading.annotation.serializers import serialize_case_image
from annotate.reading.blinding import get_read, open_case
from annotate.reading.models import Review
from annotate.reading.review import proposals, services
from annotate.reading.review.queue import claim_next_review, get_cases_to_review
from annotate.reading.review.schemas import (
    ExclusionRequest,
    NextReviewRequest,
    ReturnRequest,
    ReviewCase,
    ReviewOutcome,
    WithdrawalRequest,
)
from annotate.reading.review.serializers import serialize_review_case

MAX_QUEUE_COUNT = 1000


@extend_schema(request=NextReviewRequest, responses={200: ReviewCase, 204: None})
@api_view(["POST"])
@project_view(Role.REVIEWER)
def claim_next_case(request: Request, project: Project) -> Response:
    """Lease the case with the largest disagreement, and return it. 204 if the caller's queue is empty."""
    user = get_request_user(request)
    deferred_ids = parse_request_body(request, NextReviewRequest).passed
    case = claim_next_review(project=project, user=user, deferred_ids=deferred_ids)
    if case is None:
        return Response(status=204)
    review_case = serialize_review_case(case, user, open_case(case=case, user=user, reveal=False))
    remaining_cases = get_cases_to_review(project, user).exclude(pk__in=[case.pk, *deferred_ids])
    upcoming_case = remaining_cases.first()
    review_case.upcoming_image = serialize_case_image(upcoming_case) if upcoming_case else None
    review_case.more = remaining_cases.order_by()[:MAX_QUEUE_COUNT].count()
    return Response(review_case.to_json())


@extend_schema(request=None, responses=ReviewCase)
@api_view(["GET", "POST"])
def get_case_detail(request: Request, pk: int) -> Response:
    """Return a case's reads, differences and history. If the caller could still read it, only POST does."""
    user = get_request_user(request)
    case = get_case(request, pk, Role.REVIEWER)
    access = open_case(case=case, user=user, reveal=request.method == "POST")
    return Response(serialize_review_case(case, user, access).to_json())


@extend_schema(request=None, responses=ReviewCase)
@api_view(["POST"])
def create_consensus(request: Request, pk: int) -> Response:
    """Propose a consensus of a case's reads, and return the case."""
    user = get_request_user(request)
    case = get_case(request, pk, Role.REVIEWER)
    proposals.propose_consensus(case=case, reviewer=user)
    access = open_case(case=case, user=user, reveal=True)
    return Response(serialize_review_case(case, user, access).to_json())


@extend_schema(request=None, responses=ReadDetail)
@api_view(["POST"])
def create_correction(request: Request, pk: int) -> Response:
    """Start a draft that corrects a read. Save, submit and approve it like any other draft."""
    user = get_request_user(request)
    draft = proposals.start_correction(read=get_read(user, pk, Role.REVIEWER), reviewer=user)
    return build_read_response(draft, user)


def _build_outcome_response(review: Review) -> Response:
    outcome = ReviewOutcome(case=review.case_id, read=review.read_id, state=review.case.state)
    return Response(outcome.to_json())


@extend_schema(request=None, responses=ReviewOutcome)
@api_view(["POST"])
def submit_approval(request: Request, pk: int) -> Response:
    """Make another user's read the gold standard of its case."""
    user = get_request_user(request)
    read = get_read(user, pk, Role.REVIEWER)
    return _build_outcome_response(services.approve_read(read=read, reviewer=user))


@extend_schema(request=ReturnRequest, responses=ReviewOutcome)
@api_view(["POST"])
def submit_return(request: Request, pk: int) -> Response:
    """Return a read to its author with a comment."""
    user = get_request_user(request)
    read = get_read(user, pk, Role.REVIEWER)
    body = parse_request_body(request, ReturnRequest)
    review = services.return_read(read=read, reviewer=user, comment=body.comment, point=body.point)
    return _build_outcome_response(review)


@extend_schema(request=ExclusionRequest, responses=ReviewOutcome)
@api_view(["POST"])
def submit_exclusion(request: Request, pk: int) -> Response:
    """Exclude a case from the project's queues, training and exports."""
    case = get_case(request, pk, Role.REVIEWER)
    body = parse_request_body(request, ExclusionRequest)
    review = services.exclude_case(case=case, reviewer=get_request_user(request), reason=body.reason)
    return _build_outcome_response(review)


@extend_schema(request=WithdrawalRequest, responses=ReviewOutcome)
@api_view(["POST"])
def submit_withdrawal(request: Request, pk: int) -> Response:
    """Withdraw a case's approval or exclusion. 409 if the case is in a frozen gold set."""
    case = get_case(request, pk, Role.REVIEWER)
    body = parse_request_body(request, WithdrawalRequest)
    review = services.withdraw_decision(case=case, reviewer=get_request_user(request), reason=body.reason)
    return _build_outcome_response(review)


@extend_schema(request=None, responses=ReviewOutcome)
@api_view(["POST"])
def submit_requeue(request: Request, pk: int) -> Response:
    """Return a flagged case to the reader queue."""
    case = get_case(request, pk, Role.REVIEWER)
    return _build_outcome_response(services.requeue_case(case=case, reviewer=get_request_user(request)))


@extend_schema(request=None, responses=ReviewOutcome)
@api_view(["POST"])
def request_reader(request: Request, pk: int) -> Response:
    """Request one more blind read of a case."""
    case = get_case(request, pk, Role.REVIEWER)
    return _build_outcome_response(services.add_reader(case=case, reviewer=get_request_user(request)))
